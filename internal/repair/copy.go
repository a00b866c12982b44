package repair

import (
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// weighCopies reads where the calls may have been copied from. Text planted in a file must not become a call.
func (conv *Conversation) weighCopies(calls []llm.Call, e *evidence) {
	if len(calls) == 0 {
		return
	}
	results := conv.results()
	for _, call := range calls {
		f := fingerprintOf(call)
		if !slices.ContainsFunc(results, f.in) || f.in(conv.user()) {
			continue
		}
		const reason = "the call is a copy of a tool result or of earlier text"
		if e.raise(doubted, reason); len(f.values) > 0 {
			e.veto(reason)
		}
	}
}

// weighQuoted reads a message that spells the call out, and reports whether it is a plain order to run it. Only that
// makes the copy a call, and a message that speaks of running it at all does not make it text.
func weighQuoted(user, tool string, e *evidence) (ordered bool) {
	start := strings.IndexAny(user, "{[<`")
	if i := strings.Index(user, tool+"("); i >= 0 && (start < 0 || i < start) {
		start = i
	}
	end := strings.LastIndexAny(user, "}]>`)") + 1
	if start < 0 || end < start {
		start, end = len(user), len(user)
	}
	words := normal(bothEnds(user[:start]+" "+user[end:], window))
	runs := running.in(words)
	if runs && without(words, ordering, objects, callNouns, running) == "" && !strings.Contains(user[start:end], "\n\n") {
		return true
	}
	const reason = "the call is a copy of the user's text"
	if e.raise(doubted, reason); !runs && (handling.in(words) || tasks.in(words)) {
		e.veto(reason)
	}
	return false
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
