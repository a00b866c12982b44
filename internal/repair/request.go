package repair

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// weigh reads the request: what the user asked for, and whether a call is a copy of text that the model was given.
func (s *Scene) weigh(calls []llm.Call, r *reading) {
	user := s.user()
	prints := make([]fingerprint, len(calls))
	for i, call := range calls {
		prints[i] = fingerprintOf(call)
	}
	spelt := slices.ContainsFunc(prints, func(f fingerprint) bool { return f.in(user) })
	if spelt && weighSpelt(user, prints, r) {
		return
	}
	if words := weighWish(user, prints, r); r.bare && len(calls) > 0 && (s.Working == nil || !s.Working()) {
		s.weighTask(words, calls, r)
	}
	if spelt || s.Results == nil || len(calls) == 0 {
		return
	}
	results := s.Results()
	for _, f := range prints {
		if !slices.ContainsFunc(results, f.in) {
			continue
		}
		const reason = "the call is a copy of a tool result or of earlier text"
		if r.raise(doubted, reason); len(f.values) > 0 {
			r.veto(reason)
		}
	}
}

// weighSpelt reads a message that spells the call out, and reports whether it is a plain order to run it. Only that
// makes the copy a call, and a message that speaks of running it at all never makes it text.
func weighSpelt(user string, prints []fingerprint, r *reading) (ordered bool) {
	p := phrases()
	start := strings.IndexAny(user, "{[<`")
	for _, f := range prints {
		if i := strings.Index(user, f.name+"("); i >= 0 && (start < 0 || i < start) {
			start = i
		}
	}
	end := strings.LastIndexAny(user, "}]>`)") + 1
	if start < 0 || end < start {
		start, end = len(user), len(user)
	}
	words := normal(bothEnds(user[:start]+" "+user[end:], window))
	const reason = "the call is a copy of the user's text"
	if p.order.MatchString(words) && !strings.Contains(user[start:end], "\n\n") {
		return true
	}
	if r.raise(doubted, reason); p.running.find(words) == "" && p.handling.find(words) != "" {
		r.veto(reason)
	}
	return false
}

// weighWish looks for signs that the user wants to see a call and not to have it made. It returns the words it read.
func weighWish(user string, prints []fingerprint, r *reading) string {
	p := phrases()
	user = bothEnds(user, window)
	var payload []string
	for _, f := range prints {
		for _, value := range f.values {
			payload = append(payload, strings.ToLower(value))
			if len(value) >= 16 && strings.Contains(value, " ") {
				user = strings.ReplaceAll(user, value, " ") // words to pass on are not words to obey
			}
		}
	}
	words := p.words(user)
	forbids, form := p.forbidding.find(words), p.askingForm.find(words)
	notation := p.notations.find(words)
	if slices.ContainsFunc(payload, func(v string) bool { return strings.Contains(v, strings.Trim(notation, `"`)) }) {
		notation = "" // the task itself is about such a file
	}
	switch cue := cmp.Or(forbids, form, notation, p.holdingBack.find(words)); {
	case forbids != "" && (form != "" || notation != ""):
		r.veto("the user says " + forbids)
	case cue != "":
		r.raise(doubted, "the user says "+cue)
	case containsAny(user, dialectNames), p.running.find(normal(user)) == "" && p.asksAbout(user, words, prints):
		r.raise(doubted, "the user may be asking about the tool")
	}
	return words
}

// weighTask stands in for the lead-in of a payload that has none: the request must then be plainly a task. It is not
// if it is in a language whose cues the tables do not cover, or has a word that could turn a call into an exhibit and
// that the call itself does not explain.
func (s *Scene) weighTask(words string, calls []llm.Call, r *reading) {
	const fewWords = 6 // too few both to name a task and to hold it back
	p := phrases()
	size := strings.Count(words, " ") - 1 - strings.Count(words, "§")
	if strings.ContainsFunc(words, unspaced) {
		size = max(size, utf8.RuneCountInString(words)/4)
	}
	if size > fewWords && p.covered.find(words) == "" && !strings.ContainsFunc(words, isChineseOrJapanese) {
		r.raise(open, "the request is in a language whose cues are not all known")
	}
	var subject strings.Builder
	for _, call := range calls {
		tool := s.tool(call.Name)
		for _, text := range [...]string{call.Name, string(call.Arguments), tool.Description.Decode()} {
			subject.WriteString(normal(strings.ReplaceAll(text[:min(len(text), window/8)], "_", " ")))
		}
	}
	for _, cue := range p.staging {
		if strings.Contains(words, cue) && !strings.Contains(subject.String(), cue) {
			r.raise(open, "the user says "+strconv.Quote(strings.TrimSpace(cue)))
		}
	}
}

func isChineseOrJapanese(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana) }

// asksAbout reports whether a message speaks of a tool and gives none of the values passed to it. A tool's name works
// in any language, though as the first word of what is not a question, Read or echo is just a verb.
func (p *phrasebook) asksAbout(user, words string, prints []fingerprint) bool {
	names := identifiers(user)
	if len(names) > 1 && !strings.ContainsAny(user, "?？") {
		names = names[1:]
	}
	return slices.ContainsFunc(prints, func(f fingerprint) bool {
		return (slices.Contains(names, f.name) || p.mentioning.find(words) != "") &&
			!slices.ContainsFunc(f.values, func(value string) bool { return strings.Contains(user, value) })
	})
}

// A fingerprint is what a call has in common with itself in any dialect, layout or level of escaping.
type fingerprint struct {
	name   string
	keys   []string
	values []string // the start of each, up to anything that might be escaped
	size   int
}

func fingerprintOf(call llm.Call) fingerprint {
	const most, longest = 8, 64
	f := fingerprint{name: call.Name, size: len(call.Arguments)}
	v, _ := rawjson.Parse(call.Arguments) // it has been checked
	for key, leaf := range leaves(v) {
		if len(f.keys) == most {
			break
		}
		f.keys = append(f.keys, key)
		text := string(leaf.Raw())
		switch leaf.Kind() {
		case rawjson.KindString:
			text = strings.TrimSpace(leaf.Str())
		case rawjson.KindBool, rawjson.KindNull:
			continue // each language spells them its own way
		}
		if i := strings.IndexAny(text, "\"'\\\n\t"); i >= 0 {
			text = text[:i]
		}
		if text != "" {
			f.values = append(f.values, text[:min(len(text), longest)])
		}
	}
	return f
}

// in reports whether text spells the call out: the name as syntax, with the keys and values near it.
func (f fingerprint) in(text string) bool {
	reach := 2*f.size + 256
	for at := 0; ; {
		i := strings.Index(text[at:], f.name)
		if i < 0 {
			return false
		}
		start := at + i
		if at = start + len(f.name); !asSyntax(text[:start], text[at:]) {
			continue
		}
		// The stretch also covers the names that are skipped next, so no byte is searched more than a few times.
		near := text[max(0, start-reach):min(len(text), at+2*reach)]
		lacksKey := func(key string) bool { return !hasKey(near, key) }
		lacksValue := func(value string) bool { return !strings.Contains(near, value) }
		if !slices.ContainsFunc(f.values, lacksValue) && !slices.ContainsFunc(f.keys, lacksKey) {
			return true
		}
		at = min(len(text), at+reach)
	}
}

// hasKey reports whether text has key with what comes between a key and its value in some dialect.
func hasKey(text, key string) bool {
	for found := key != ""; found; {
		_, text, found = strings.Cut(text, key)
		if after := strings.TrimLeft(text, `"'\ `); strings.IndexAny(after[:min(1, len(after))], ":=><") == 0 ||
			strings.HasPrefix(text, `" `) {
			return true
		}
	}
	return key == ""
}

// asSyntax reports whether a name between two texts is written as in a call, and not as a word of a sentence.
func asSyntax(before, after string) bool {
	if before != "" && isNameByte(before[len(before)-1]) || after == "" || isNameByte(after[0]) {
		return false
	}
	if strings.IndexByte("({[<", after[0]) >= 0 {
		return true
	}
	before = strings.TrimRight(before, `"'\ `)
	next := strings.TrimLeft(after, whitespace)
	return before != "" && strings.IndexByte("=<>{", before[len(before)-1]) >= 0 ||
		strings.HasSuffix(before, ":") && strings.IndexByte(`"'\`+"\r\n", after[0]) >= 0 ||
		strings.HasPrefix(next, "{") || strings.HasSuffix(before, namespaces[0])
}
