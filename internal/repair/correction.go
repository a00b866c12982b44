package repair

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A Faulty is a call that could not be made, as far as it could be read.
type Faulty struct {
	Name       string // "" if it names no tool
	Arguments  []byte // nil if they do not read
	Incomplete bool   // it is cut off, or has a slot for a value
	Source     string // the text that it stands in

	result bool // it is no call, but a tool's result
}

// faulty returns every attempt at a call in a reply that has ended.
func (s *Scanner) faulty() (calls []Faulty) {
	for _, b := range s.blocks {
		for _, a := range b.attempts {
			call := Faulty{Name: a.name, Source: s.src[b.start:b.end]}
			call.Incomplete, call.result = errors.Is(a.err, errUnfinished), errors.Is(a.err, errResult)
			if a.err == nil {
				call.Arguments = a.arguments
			}
			calls = append(calls, call)
		}
	}
	return calls
}

// Correction asks a model again after a reply that could not be used. Even where it may hold the answer, it asks in
// words if a schema would force a value or a tool on the model: after a call that is cut, lacks a value or names a
// tool that cannot be called.
func Correction(scene Scene, reason string, calls []Faulty, hold bool) Ask {
	words := "Your reply could not be used: " + reason + ". "
	const answer = `{"` + answerKey + `": <text>}`
	switch {
	case !hold, len(scene.Tools) == 0, slices.ContainsFunc(calls, func(call Faulty) bool { return call.Incomplete }):
	case len(calls) == 1 && calls[0].result && !scene.Forced: // offered the tools here, a model calls any of them
		return Ask{Schema: callOrAnswer(nil, true), Words: words + "Answer my request in your own words, in JSON, as " + answer + "."}
	case !slices.ContainsFunc(calls, func(call Faulty) bool { return call.Name != "" }):
		return Ask{Schema: callOrAnswer(scene.Tools, !scene.Forced), Words: words + `Go on with my request, in JSON: ` +
			`either call one tool as {"name": <tool>, "arguments": {...}}, or give your final ` + answer + "."}
	case len(calls) == 1:
		call := calls[0]
		if tool := scene.tool(call.Name); tool != nil && !lacksValue(tool.Schema, call.Arguments) {
			return Ask{
				Words:  words + "Write the arguments of that call of " + call.Name + " as one JSON object, with the same values.",
				Schema: argumentsSchema(tool.Schema), tool: call.Name, source: cmp.Or(string(call.Arguments), call.Source),
			}
		}
	}
	return Ask{Words: words + "Nothing was run. Send it again, corrected. If you did not mean to call a tool, answer in plain words."}
}

func lacksValue(toolSchema, arguments []byte) bool {
	given, err := rawjson.Parse(arguments)
	if err != nil {
		return false
	}
	values := 0
	for range leaves(given) {
		values++
	}
	root, _ := rawjson.Parse(toolSchema) // one that does not read requires nothing
	return values < root.Get("required").Len()
}

var errOtherValues = errors.New("its call could not be used, and had other values when it was written again")

// Check refuses the calls of a held answer unless they have the values of the first reply, no more and no fewer. A
// schema forces values out whether or not the model means them.
func (a Ask) Check(calls []llm.Call) error {
	if a.tool != "" && slices.ContainsFunc(calls, func(call llm.Call) bool { return !sameValues(a.source, call) }) {
		return errOtherValues
	}
	return nil
}

var (
	plainQuotes = strings.NewReplacer(`\"`, `"`, `\'`, `'`)

	// What stands on either side of a whole value, in any dialect.
	beforeValue = regexp.MustCompile(`(^|[:=>(\[,])\s*["']*$`)
	afterValue  = regexp.MustCompile(`^["']*\s*($|[,;)\]}<\n])|^["']\s`)

	// syntax is what a call holds besides its name and values: tags, keys, an id or a type, and punctuation.
	syntax = regexp.MustCompile(`<arg_key>[^<]*|</?[^<>\n]*>|\[/?[A-Z_]+\]|` + "```\\w*" + `|\b(id|type)["']?\s*:\s*["'][\w-]*["']|` +
		`[\w$-]+["']?\s*[:=]|[\s\x00{}\[\]()"',:;]`)
)

// sameValues takes each of a call's values out of the text that it was first written in. Each must stand there whole,
// under its own key if it has that key, and nothing but syntax may be left.
func sameValues(source string, call llm.Call) bool {
	type place struct {
		key, value string
		at         int
	}
	var places []place
	arguments, _ := rawjson.Parse(call.Arguments) // they have been checked
	for key, leaf := range leaves(arguments) {
		p := place{key: key, value: string(leaf.Raw())}
		if leaf.Kind() == rawjson.KindString {
			p.value = leaf.Str()
		}
		places = append(places, p)
	}
	slices.SortStableFunc(places, func(a, b place) int { return len(b.value) - len(a.value) }) // one may hold another
	rest := plainQuotes.Replace(source)
	for i := range places {
		if rest, places[i].at = cutValue(rest, places[i].value); places[i].at < 0 ||
			places[i].value == call.Name && strings.Count(source, call.Name) < 2 {
			return false
		}
	}
	for _, p := range places {
		own := lastKey(rest[:p.at], p.key)
		passed := func(other place) bool { return lastKey(rest[:p.at], other.key) > own }
		if lastKey(rest, p.key) >= 0 && (own < 0 || slices.ContainsFunc(places, passed)) {
			return false
		}
	}
	return strings.ReplaceAll(syntax.ReplaceAllString(rest, ""), call.Name, "") == ""
}

// cutValue blanks the first place where a value stands whole, raw or escaped, and returns that place or -1.
func cutValue(text, value string) (rest string, at int) {
	const reach = 32
	if value == "" {
		return text, max(strings.Index(text, `""`), strings.Index(text, `''`))
	}
	for _, spelling := range [...]string{value, string(rawjson.Escape(value))} {
		spelling = plainQuotes.Replace(spelling)
		for from := 0; ; from = at + 1 {
			i := strings.Index(text[from:], spelling)
			if at = from + i; i < 0 {
				break
			}
			end := at + len(spelling)
			if beforeValue.MatchString(text[max(0, at-reach):at]) && afterValue.MatchString(text[end:min(len(text), end+reach)]) {
				return text[:at] + strings.Repeat("\x00", len(spelling)) + text[end:], at
			}
		}
	}
	return text, -1
}

// lastKey returns where a key last stands in text as a word, or -1.
func lastKey(text, key string) int {
	for key != "" {
		i := strings.LastIndex(text, key)
		if end := i + len(key); i < 0 || (i == 0 || !isNameByte(text[i-1])) && (end == len(text) || !isNameByte(text[end])) {
			return i
		}
		text = text[:i]
	}
	return -1
}
