package repair

import (
	"slices"
	"strings"
	"unicode"

	"tsugi/internal/lazy"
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
// first's text, under its own key, and only syntax may be left. One value may move to a required key from an unknown one.
func sameValues(source string, call llm.Call, tool outline) bool {
	// Between tags a value is raw. In quotes it has escapes, of which the unknown ones are its own backslashes.
	return keepsValues(source, false, call, tool) || keepsValues(unescaped(source), true, call, tool)
}

func keepsValues(text string, quoted bool, call llm.Call, tool outline) bool {
	arguments, _ := rawjson.Parse(call.Arguments) // they have been checked
	values, ok := occurrencesIn(text, quoted, call.Name, arguments)
	if !ok {
		return false
	}
	keys := keysOf(arguments)
	from, previous, renamed := 0, "", false
	if len(values) > 0 { // what comes before the name is the envelope's
		from = afterLast(text[:values[0].start], call.Name+`"`, call.Name+`'`, call.Name+">", call.Name+"(", call.Name+":", call.Name+" ",
			call.Name+"\n", call.Name+"[", call.Name+"<", call.Name+"{")
	}
	for i, p := range values {
		words, ok := wordsBetween(text[from:p.start], keys)
		own := slices.ContainsFunc(words, func(word string) bool { return alike(word, p.key) })
		// What is left may be the key of an object around the value, or the closing tag of the value before.
		strangers := slices.DeleteFunc(words, func(word string) bool {
			isLeaf := slices.ContainsFunc(values, func(other occurrence) bool { return other.key == word })
			return alike(word, p.key) || word == previous || slices.Contains(keys, word) && !isLeaf
		})
		inTurn := p.key == previous && p.order == i || i < len(tool.parameters) && tool.parameters[i] == p.key
		switch {
		case !ok:
			return false
		case len(strangers) == 0 && (own || inTurn):
		case len(strangers) == 1 && !own && !renamed && tool.mayRename(strangers[0], p.key):
			renamed = true
		default:
			return false
		}
		from, previous = p.end, p.key
	}
	words, ok := wordsBetween(text[from:], keys)
	return ok && !slices.ContainsFunc(words, func(word string) bool { return word != call.Name && !slices.Contains(keys, word) })
}

// An outline is the names of a tool's parameters, in their order.
type outline struct{ parameters, required []string }

func outlineOf(toolSchema []byte) (o outline) {
	root, _ := rawjson.Parse(toolSchema) // one that does not read has none
	for key := range root.Get("properties").Members() {
		o.parameters = append(o.parameters, key.Decode())
	}
	for key := range root.Get("required").Items() {
		o.required = append(o.required, key.Str())
	}
	return o
}

func (o outline) mayRename(from, to string) bool {
	means := func(parameter string) bool { return alike(from, parameter) }
	return slices.Contains(o.required, to) && from != "description" && !slices.ContainsFunc(o.parameters, means)
}

var (
	// knownEscape takes a surrogate pair as one escape.
	knownEscape = lazy.Regexp(`\\(u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|u[0-9a-fA-F]{4}|["'\\/nrt])`)
	windowsPath = lazy.Regexp(`\b[A-Za-z]:\\\w`) // whose \n and \t are no escapes

	// envelopeNoise is a call's id and type, a hint of a value's type, and the markers that are not tags.
	envelopeNoise = lazy.Regexp(`"(id|tool_call_id)": ?"[\w-]*"|"type": ?"(function|tool_use)"|\bstring="(true|false)"|` +
		`\[CALL_ID\]\w*|\[/?[A-Z_]{4,}\]|<\|\w+\|>|</s>|<end_of_turn>|^\d+<|Action Input|` + "```\\w*")

	quotedWord = lazy.Regexp(`"([\w$.-]+)"|'([\w$.-]+)'`)
)

func unescaped(text string) string {
	if windowsPath().MatchString(text) {
		return text
	}
	return knownEscape().ReplaceAllStringFunc(text, func(escape string) string {
		c := cursor{src: escape, pos: 1}
		r, _ := c.escape()
		return string(r)
	})
}

// occurrencesIn finds each value of a call in text, and returns them in the text's order.
func occurrencesIn(text string, quoted bool, tool string, arguments rawjson.Value) (values []occurrence, ok bool) {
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
		if !p.find(text, quoted) || p.value == tool && strings.Count(text, tool) < 2 {
			return nil, false
		}
		text = text[:p.start] + strings.Repeat("\x00", p.end-p.start) + text[p.end:]
	}
	slices.SortFunc(values, func(a, b occurrence) int { return a.start - b.start })
	return values, true
}

// find looks for the value between two quotes, or else two tags. Only a number or a constant may stand bare.
func (p *occurrence) find(text string, quoted bool) bool {
	spellings := []string{p.value}
	if quoted {
		spellings = []string{`"` + p.value + `"`, `'` + p.value + `'`}
		if !p.isString {
			spellings = append(spellings, p.value, strings.ToUpper(p.value[:1])+p.value[1:]) // Python's True
		} else if p.value != "" && strings.Trim(p.value, digits+".-") == "" {
			spellings = append(spellings, p.value)
		}
	}
	for _, wanted := range spellings {
		for from := 0; wanted != ""; from = p.start + 1 {
			i := strings.Index(text[from:], wanted)
			if i < 0 {
				break
			}
			p.start, p.end = from+i, from+i+len(wanted)
			before, after := strings.TrimRight(text[:p.start], whitespace), strings.TrimLeft(text[p.end:], whitespace)
			inTags := strings.HasSuffix(before, ">") && (after == "" || after[0] == '<')
			delimited := before != "" && strings.ContainsAny(before[len(before)-1:], ":=([,") && !strings.HasPrefix(after, ":")
			if quoted && delimited || !quoted && inTags {
				return true
			}
		}
	}
	return false
}

// wordsBetween returns the words between two values that are no part of an envelope. It reports false for a stray quote
// or any other sign that a call's syntax does not have.
func wordsBetween(gap string, keys []string) ([]string, bool) {
	gap = quotedWord().ReplaceAllString(envelopeNoise().ReplaceAllString(gap, " "), " $1$2 ")
	isSign := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("{}[]()<>/|｜=:,;`", r) }
	words := slices.DeleteFunc(strings.FieldsFunc(gap, isSign), func(word string) bool {
		syntax := roleOf(word) != unknown || nameKeys[word] || argumentKeys[word] || word == "DSML" || slices.Contains(headerWords, word)
		return syntax && !slices.Contains(keys, word)
	})
	return words, !strings.ContainsAny(gap, `"'`)
}

func keysOf(v rawjson.Value) (keys []string) {
	for key, member := range v.Members() {
		keys = append(append(keys, key.Decode()), keysOf(member)...)
	}
	for item := range v.Items() {
		keys = append(keys, keysOf(item)...)
	}
	return keys
}

// alike reports whether a written key is another spelling of a parameter, or a part of it: filePath or path for file_path.
func alike(written, parameter string) bool {
	fold := func(key string) string { return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key)) }
	return fold(written) == fold(parameter) || len(written) > 2 && strings.Contains(fold(parameter), fold(written))
}
