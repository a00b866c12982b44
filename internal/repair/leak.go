package repair

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/lazy"
	"tsugi/internal/rawjson"
	"tsugi/internal/schema"
)

// A leak is the markup of a call inside one of its values, where a server's parser missed the value's end.
type leak struct {
	mark       string   // what the first tag starts with, such as </parameter
	head, tail string   // the value before that tag, and from it on
	members    []member // the arguments that the tail holds
	ofValue    bool     // the first tag is a value's, not a call's or an envelope's
	clear      bool     // the head is surely the whole value, and the tail is only those arguments
}

// withoutLeaks returns the arguments with leaked markup read as what it stands for, or v itself if there is none. In a
// written call no parser has looked for the call's end, so a tag for that inside a string is the model's own text.
func (conv *Conversation) withoutLeaks(name string, params schema.Schema, v rawjson.Value, written bool) (rawjson.Value, error) {
	if raw := v.Raw(); bytes.IndexByte(raw, '<') < 0 && !bytes.Contains(raw, []byte(`\u003`)) {
		return v, nil
	}
	var all []member
	changed := false
	for key, value := range v.Members() {
		m := member{key.Decode(), value}
		var more []member
		for inner, leaf := range leaves(value) {
			l := findLeak(params, cmp.Or(inner, m.key), leaf.Str())
			if l == nil || written && !l.ofValue || conv.isContent(l, m.key, v) {
				continue
			}
			given := func(n member) bool {
				return v.Get(n.key).Raw() != nil || slices.ContainsFunc(all, func(o member) bool { return o.key == n.key })
			}
			// Closing tags alone may be content after all, so they are never just taken off.
			if !l.clear || len(l.members) == 0 || leaf != value || slices.ContainsFunc(l.members, given) {
				return v, fmt.Errorf("%w: in the call of %s, the argument %.60q must end before %.60q", errMarkup, name, m.key, l.tail)
			}
			m.value, _ = rawjson.Parse(appendString(nil, l.head))
			more, changed = l.members, true
		}
		all = append(append(all, m), more...)
	}
	if !changed {
		return v, nil
	}
	mended, err := params.Mend(objectOf(all))
	if err != nil { // a reading that misses the schema is a guess, and must not go out as a last resort
		return v, fmt.Errorf("%w: in the call of %s, %s", errMarkup, name, err.Error())
	}
	return rawjson.Parse(mended)
}

// isContent reports whether the call or the conversation shows that the tags are what the model is working on.
func (conv *Conversation) isContent(l *leak, key string, arguments rawjson.Value) bool {
	alike, plain := false, false
	for other, value := range arguments.Members() {
		if text := value.Str(); !other.Is(key) && text != "" {
			if text == l.head && len(l.members) == 0 {
				return true // an edit that adds or removes just these tags
			}
			has := strings.Contains(text, l.mark)
			alike, plain = alike || has, plain || !has
		}
	}
	if alike && plain && len(l.members) == 0 {
		return true // both sides of an edit, and a path that no parser has spoilt
	}
	// Tags that spell another argument of this very tool are content only if they were seen just so.
	wanted := strings.TrimLeft(l.mark, "</")
	if len(l.members) > 0 {
		wanted = strings.TrimSpace(l.tail)
	}
	mentions := func(text string) bool {
		return strings.Contains(text, "<"+wanted) || strings.Contains(text, "</"+wanted) || strings.Contains(text, wanted+" tag") ||
			len(l.members) > 0 && strings.Contains(text, wanted)
	}
	return mentions(conv.user()) || slices.ContainsFunc(conv.results(), mentions)
}

// findLeak looks for a tag that ends a value or a call that nothing in the text has opened, with only more of a call
// after it; or for one that opens an argument of this tool and is never closed.
func findLeak(params schema.Schema, key, text string) *leak {
	if text != gemmaQuote && (strings.HasPrefix(text, gemmaQuote) || strings.HasSuffix(text, gemmaQuote)) {
		return &leak{mark: gemmaQuote, tail: gemmaQuote}
	}
	r := &reader{cursor: cursor{src: text}}
	open := map[string]int{}
	var unclosed *leak
	for r.seek("<") {
		at := r.pos
		t, ok := r.tag()
		if !ok || !isCallTag(t, key) {
			r.pos = at + 1
			if name := r.word(":"); isCallTag(tag{name: name, role: roleOf(name)}, key) {
				open[name]++ // with attributes that no dialect has
			}
			continue
		}
		mark := text[at : at+strings.Index(text[at:], t.name)+len(t.name)]
		l := &leak{mark: mark, head: strings.TrimSuffix(text[:at], minimaxPrefix), tail: text[at:], ofValue: !t.ends()}
		_, opened := open[t.name]
		switch {
		case t.empty:
		case !t.closing && t.role != closer:
			if len(open) == 0 && r.opensArgument(t, params) && !l.isMention() {
				unclosed = l
			}
			open[t.name]++
		case open[t.name] > 0:
			if open[t.name]--; t.role != argKey {
				unclosed = nil
			}
		case t.ends() && len(open) > 0, l.isMention():
		case r.sees(func() bool {
			r.space()
			return r.done() || r.eatTag(func(t tag) bool { return continuesCall(t, params) })
		}):
			if l.readTail(params, t); strings.TrimSpace(l.head) == "" && len(l.members) == 0 {
				return nil // the tags are the value
			}
			l.clear = l.clear && !opened && l.head != ""
			return l
		}
	}
	return unclosed
}

func isCallTag(t tag, key string) bool {
	return !everydayTags[t.name] && (t.name == key || t.role != unknown && t.role != wrapper && t.role != toolResult)
}

func continuesCall(t tag, params schema.Schema) bool {
	return t.ends() && isCallTag(t, "") || t.role == parameter || t.role == argKey || t.role == argValue ||
		!t.closing && params.Lists(t.name)
}

// opensArgument reports whether the tag just read starts an argument of the tool, and a value follows.
func (r *reader) opensArgument(t tag, params schema.Schema) bool {
	return r.sees(func() bool {
		if t.role == argKey {
			return params.Lists(r.word("-")) && r.eatTag(closes(t))
		}
		r.run("\r\n")
		return (t.role == argValue || t.role == parameter && params.Lists(t.label())) && r.word("/") != ""
	})
}

var patternEnd = lazy.Regexp(`((\.|\\\w|[\])])[*+?]+\)?|[|^])$`)

// isMention reports whether the tag stands in quotes, in a regular expression, or alone as a word.
func (l *leak) isMention() bool {
	const reach = 200
	before := lastLine(lastBytes(l.head, reach))
	after, _, _ := strings.Cut(l.tail[:min(len(l.tail), reach)], "\n")
	for _, quote := range [...]string{`"`, `'`, "`"} {
		if strings.Count(before, quote)%2 == 1 && strings.Count(after, quote)%2 == 1 {
			return true
		}
	}
	word := strings.HasSuffix(before, " ") && strings.TrimSpace(before) != ""
	return (word || patternEnd().MatchString(before)) && strings.Count(after, "<") == 1 && !strings.HasPrefix(l.tail[len(after):], "\n<")
}

// readTail reads the tail as the rest of a call, which starts with first.
func (l *leak) readTail(params schema.Schema, first tag) {
	f := &fields{reader: &reader{cursor: cursor{src: l.tail}}, schema: params}
	l.clear = true
	for f.space(); !f.done() && l.clear; f.space() {
		t, ok := f.tag()
		if ok && (t.ends() || t.closing && isCallTag(t, first.name)) {
			continue
		}
		key, text, err := f.lastField(t, first)
		if l.clear = ok && err == nil && params.Lists(key) && !hasCallTag(text); !l.clear {
			break
		}
		written, _ := f.typed(params.Property(key), text, false)
		value, err := rawjson.Parse(written)
		l.clear = err == nil && !slices.ContainsFunc(l.members, func(m member) bool { return m.key == key })
		l.members = append(l.members, member{key, value})
	}
	// A line break before the tag is framing in Qwen's dialect and content in GLM's. Alone, the tag does not say which.
	switch qwen := strings.Contains(l.tail, "<parameter=") || strings.Contains(l.tail, "</function>"); {
	case !strings.HasSuffix(l.head, "\n"), first.role == argValue:
	case qwen && l.head[0] != '\n':
		l.head = strings.TrimSuffix(strings.TrimSuffix(l.head, "\n"), "\r")
	default:
		l.clear = false
	}
}

// lastField is field for an argument whose closing tag may be the one that the server's parser took for the first's.
func (f *fields) lastField(t, first tag) (key, text string, err error) {
	start := f.pos
	if key, text, err = f.field(t); err == nil || first.role != parameter && first.role != argValue {
		return key, text, err
	}
	closer := f.src[:strings.IndexByte(f.src, '>')+1]
	closed := fields{reader: &reader{cursor: cursor{src: f.src + closer, pos: start}}}
	f.pos = len(f.src)
	return closed.field(t)
}

func hasCallTag(text string) bool {
	r := &reader{cursor: cursor{src: text}}
	return r.skipPast(func(t tag) bool { return isCallTag(t, "") })
}
