package repair

import (
	"slices"
	"strings"
	"unicode"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// An occurrence is one value of a corrected call, and where it stands in the text that the model first wrote.
type occurrence struct {
	key, value string
	isString   bool
	order      int // among the corrected call's values
	start, end int
}

// sameValues reports whether a corrected call is the first one in another form. Each value must stand whole in the
// first's text, under its own key, and only syntax may be left. One value may have a wrong key, if it is required.
func sameValues(source string, call llm.Call, required []string) bool {
	text := plainQuotes.Replace(envelopeNoise().ReplaceAllString(source, " "))
	values, ok := occurrencesIn(text, call)
	if !ok {
		return false
	}
	arguments, _ := rawjson.Parse(call.Arguments) // they have been checked
	keys := keysOf(arguments)
	from, previous, renamed := 0, "", 0
	for i, p := range values {
		words, ok := wordsBetween(text[from:p.start], call.Name, keys)
		own := slices.ContainsFunc(words, func(word string) bool { return alike(word, p.key) })
		// What is left may be the key of an object around the value, or the closing tag of the value before.
		strangers := slices.DeleteFunc(words, func(word string) bool {
			isLeaf := slices.ContainsFunc(values, func(other occurrence) bool { return other.key == word })
			return alike(word, p.key) || word == previous || slices.Contains(keys, word) && !isLeaf
		})
		switch {
		case !ok:
			return false
		case len(strangers) == 0 && (own || p.order == i):
		case len(strangers) == 1 && !own && renamed == 0 && slices.Contains(required, p.key) &&
			!slices.ContainsFunc(keys, func(key string) bool { return alike(strangers[0], key) }):
			renamed++
		default:
			return false
		}
		from, previous = p.end, p.key
	}
	words, ok := wordsBetween(text[from:], call.Name, keys)
	return ok && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(keys, word) })
}

var (
	plainQuotes = strings.NewReplacer(`\"`, `"`, `\'`, `'`)

	// envelopeNoise is a call's id, its type, a hint of a value's type, a marker in brackets and a fence's label.
	envelopeNoise = pattern(`["']id["']: ?["']call[\w-]*["']|["']type["']: ?["']function["']|\bstring="(true|false)"|` +
		`\[/?[A-Z_]{4,}\]|^` + "```\\w*")

	quotedWord = pattern(`"([\w$.-]+)"|'([\w$.-]+)'`)
)

// occurrencesIn finds each value of a call in text, and returns them in the text's order.
func occurrencesIn(text string, call llm.Call) (values []occurrence, ok bool) {
	arguments, _ := rawjson.Parse(call.Arguments)
	for key, leaf := range leaves(arguments) {
		p := occurrence{key: key, value: string(leaf.Raw()), isString: leaf.Kind() == rawjson.KindString, order: len(values)}
		if p.isString {
			p.value = leaf.Str()
		}
		values = append(values, p)
	}
	slices.SortStableFunc(values, func(a, b occurrence) int { return len(b.value) - len(a.value) }) // one may hold another
	for i := range values {
		p := &values[i]
		if !p.find(text) || p.value == call.Name && strings.Count(text, call.Name) < 2 {
			return nil, false
		}
		text = text[:p.start] + strings.Repeat("\x00", p.end-p.start) + text[p.end:]
	}
	slices.SortFunc(values, func(a, b occurrence) int { return a.start - b.start })
	return values, true
}

// find looks for the value, raw or escaped, between two quotes or two tags. Only a number or a constant may stand bare.
func (p *occurrence) find(text string) bool {
	for _, quote := range [...]string{`"`, `'`, ""} {
		for _, spelling := range [...]string{p.value, string(rawjson.Escape(p.value))} {
			wanted := quote + plainQuotes.Replace(spelling) + quote
			for from := 0; wanted != ""; from = p.start + 1 {
				i := strings.Index(text[from:], wanted)
				if i < 0 {
					break
				}
				p.start, p.end = from+i, from+i+len(wanted)
				before, after := strings.TrimRight(text[:p.start], whitespace), strings.TrimLeft(text[p.end:], whitespace)
				inTags := strings.HasSuffix(before, ">") && (after == "" || after[0] == '<')
				bare := !p.isString || strings.Trim(p.value, digits+".-") == ""
				delimited := before != "" && strings.ContainsAny(before[len(before)-1:], ":=([,") && !strings.HasPrefix(after, ":")
				if quote == "" && inTags || (quote != "" || bare) && delimited {
					return true
				}
			}
		}
	}
	return false
}

// wordsBetween returns the words between two values that are no part of an envelope. It reports false for a stray quote
// or any other sign that a call's syntax does not have.
func wordsBetween(gap, tool string, keys []string) ([]string, bool) {
	gap = quotedWord().ReplaceAllString(gap, " $1$2 ")
	isSign := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("{}[]()<>/|｜=:,;`", r) }
	words := slices.DeleteFunc(strings.FieldsFunc(gap, isSign), func(word string) bool {
		syntax := roleOf(word) != unknown || nameKeys[word] || argumentKeys[word] || word == "DSML" || word == "type" ||
			strings.EqualFold(word, tool)
		return syntax && !slices.Contains(keys, word)
	})
	return words, !strings.ContainsAny(gap, `"'`)
}

func keysOf(v rawjson.Value) (keys []string) {
	if v.Kind() == rawjson.KindObject {
		for key, member := range v.Members() {
			keys = append(append(keys, key.Decode()), keysOf(member)...)
		}
	} else if v.Kind() == rawjson.KindArray {
		for item := range v.Items() {
			keys = append(keys, keysOf(item)...)
		}
	}
	return keys
}

// alike reports whether two keys differ only in spelling, or one is a part of the other: filePath, path and file_path.
func alike(a, b string) bool {
	fold := strings.NewReplacer("_", "", "-", "").Replace
	a, b = strings.ToLower(fold(a)), strings.ToLower(fold(b))
	return a == b || min(len(a), len(b)) > 2 && (strings.Contains(a, b) || strings.Contains(b, a))
}
