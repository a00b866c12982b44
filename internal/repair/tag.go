package repair

import (
	"cmp"
	"strings"
)

// A tag is a marker in angle or square brackets, in any family's spelling.
type tag struct {
	name    string // as written, without bars
	role    role
	closing bool
	cut     bool   // the text ends inside it, so it did not read
	empty   bool   // it closes itself
	value   string // of <name=value>
	attrs   []attribute
}

type attribute struct{ key, value string }

func (t tag) attr(keys ...string) string {
	for _, key := range keys {
		for _, a := range t.attrs {
			if a.key == key {
				return a.value
			}
		}
	}
	return ""
}

// label returns the tool or key that the tag names.
func (t tag) label() string { return cmp.Or(t.value, t.attr("name", "tool", "key")) }

// ends reports whether the tag closes a call or its envelope.
func (t tag) ends() bool {
	return t.role == closer || t.closing && (t.role == opener || t.role == wrapper || t.role == element)
}

// roleOf folds a tag's name and looks it up. A colon sets off a namespace (seed:tool_call) or a suffix.
func roleOf(name string) role {
	before, after, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(name), "▁", "_"), ":")
	return cmp.Or(roles[after], roles[before])
}

// tag reads a tag, or consumes nothing.
func (r *reader) tag() (t tag, ok bool) {
	ok = r.try(func() bool {
		r.eat(minimaxPrefix)
		switch {
		case r.eat("["):
			t.closing = r.eat("/")
			t.name = "[" + r.word("") + "]"
			t.role = roleOf(t.name)
			return t.role != unknown && r.eat("]")
		case r.eat("<|open|>"):
			return r.tagInside(&t, "<|sep|>")
		case r.eat("<|close|>"):
			t.closing = true
			return r.tagInside(&t, "<|sep|>")
		case r.eat("<"):
			t.closing = r.eat("/")
			return r.tagInside(&t, ">")
		}
		return false
	})
	return t, ok
}

// tagIf reads a tag only if it is one that is wanted.
func (r *reader) tagIf(wanted func(tag) bool) (t tag, ok bool) {
	ok = r.try(func() bool {
		t, ok = r.tag()
		return ok && wanted(t)
	})
	return t, ok
}

func (r *reader) eatTag(wanted func(tag) bool) bool {
	_, ok := r.tagIf(wanted)
	return ok
}

func (r *reader) seesTag(wanted func(tag) bool) bool {
	return r.sees(func() bool { return r.eatTag(wanted) })
}

// skipPast moves past the next tag that is wanted, or to the end, and reports whether there was one.
func (r *reader) skipPast(wanted func(tag) bool) bool {
	for ; r.seek("<"); r.pos++ {
		if r.eatTag(wanted) {
			return true
		}
	}
	return false
}

func opens(want role) func(tag) bool {
	return func(t tag) bool { return t.role == want && !t.closing }
}

func closes(open tag) func(tag) bool {
	return func(t tag) bool {
		return t.closing && (t.name == open.name || open.role == parameter && t.role == parameter)
	}
}

func (r *reader) tagInside(t *tag, end string) bool {
	barred := r.bars()
	if barred && r.eat("DSML") {
		r.bars()
	}
	spaced := r.eat(" ") // DSML, with or without its namespace
	t.name = r.word("▁:.-")
	t.role = roleOf(t.name)
	if t.name == "" || spaced && t.role == unknown {
		return false
	}
	if r.bars() && !barred {
		t.closing = true // Gemma closes <|name> with <name|>
	}
	if t.role != unknown && r.eat("=") {
		r.run(`"' `)
		t.value = r.word(".:-$/")
		r.run(`"' `)
	}
	if t.role != unknown || r.conv.declares(t.name) {
		t.attrs = r.attributes()
	}
	t.empty, t.cut = r.eat("/"), r.done()
	return r.eat(end)
}

func (r *reader) bars() bool {
	return r.eatAny("||", "｜｜", "|", "｜", "‖")
}

func (r *reader) attributes() []attribute {
	const most = 32
	var attrs []attribute
	for r.space() != "" && len(attrs) < most {
		var a attribute
		if !r.try(func() bool { a.key = r.word("-"); return a.key != "" && r.eat("=") }) {
			break
		}
		if r.eatAny(`"`, `'`) {
			a.value, _ = r.until(r.src[r.pos-1 : r.pos]) // an open quote runs to the end, where the tag is cut
		} else {
			a.value = r.word(".-")
		}
		attrs = append(attrs, a)
	}
	return attrs
}
