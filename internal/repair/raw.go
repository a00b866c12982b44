package repair

import (
	"errors"
	"fmt"
	"html"
	"slices"
	"strings"

	"tsugi/internal/rawjson"
	"tsugi/internal/schema"
)

// element reads a call that is one tag: <function=add>, <invoke name="add"> or <add>. This is not XML. A value is the
// bytes between its tags, with no entities and no escapes, and is a string unless the schema says otherwise.
func (r *reader) element(b *block) bool {
	t, ok := r.tag()
	if t.closing || !ok && (!t.cut || t.value == "" && len(t.attrs) == 0) {
		return false
	}
	c := parsedCall{name: t.name}
	own := r.conv.declares(t.name)
	switch {
	case !ok:
		r.pos = len(r.src)
		if c.err = errUnfinished; !own {
			c.name = r.conv.resolve(t.label())
		}
		b.add(c)
		return true
	case own && len(t.attrs) > 0:
		if !t.empty && !r.try(func() bool { r.space(); return r.eatTag(closes(t)) }) {
			return false
		}
		c.arguments, c.err = r.newFields(c.name).ofAttributes(t.attrs)
		b.add(c)
		return true
	case own:
		if !t.empty && !r.sees(func() bool { r.space(); return r.eatAny("{", "<", minimaxPrefix) }) {
			return false
		}
	case (t.role == element || t.role == opener) && t.label() != "":
		b.marked = b.marked || t.value != "" || t.role == opener || strings.Contains(t.name, "invoke")
		c.name = r.conv.resolveAs(t.label(), b.marked)
	default:
		return false
	}
	if c.arguments, c.err = r.content(t, c.name); c.err != nil {
		r.skipPast(closes(t))
	}
	b.add(c)
	return true
}

// content reads the arguments of an element, and its closing tag.
func (r *reader) content(open tag, name string) (arguments []byte, err error) {
	switch written := open.attr("arguments", "parameters", "args"); {
	case written != "":
		return wholeLiteral(written)
	case len(open.attrs) > 1 && open.attr("index", "id") == "":
		return nil, errors.New("its arguments must be inside the element, not beside its name")
	case open.empty:
		return []byte("{}"), nil
	}
	if r.space(); r.has("{") {
		arguments, err = r.argumentObject()
		r.try(func() bool { r.space(); return r.eatTag(closes(open)) })
		return arguments, err
	}
	f := r.newFields(name)
	f.named = open.name == name
	if arguments, err = f.read(); err == nil && !r.eatTag(closes(open)) && !r.seesTag(tag.ends) {
		err = r.unexpected("another argument or </" + open.name + ">")
	}
	return arguments, err
}

// parameters reads the arguments of a call whose name stood bare, as GLM writes it.
func (r *reader) parameters(name string) ([]byte, error) {
	arguments, err := r.newFields(name).read()
	if err == nil && !r.done() && !r.seesTag(tag.ends) {
		err = r.unexpected("another argument or the closing tag")
	}
	if err != nil {
		r.skipPast(tag.ends)
	}
	return arguments, err
}

// fields reads the tags that are the members of one object.
type fields struct {
	*reader
	schema schema.Schema
	named  bool // every tag is named after its key, even one called <parameter>
	depth  int
	out    rawjson.Writer // the members or items so far
}

func (r *reader) newFields(name string) *fields {
	return &fields{reader: r, schema: r.conv.schemaOf(name)}
}

func (f *fields) read() ([]byte, error) {
	for f.space(); ; f.space() {
		t, ok := f.tagIf(func(t tag) bool { return !t.closing && t.role != closer })
		if !ok {
			return f.object(), nil
		}
		key, text, err := f.field(t)
		if err == nil {
			err = f.put(key, text, t)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (f *fields) field(t tag) (key, text string, err error) {
	switch {
	case t.role == parameter && t.label() != "":
		key = t.label()
		if !t.empty {
			text, err = f.fixedValue(t)
		}
		if t.name == cdataTag && t.value == "" {
			return key, withoutCDATA(unframed(text)), err
		}
	case t.role == argKey && !f.named:
		if key, err = f.namedValue(t); err != nil {
			return "", "", err
		}
		f.space()
		value, ok := f.tagIf(opens(argValue))
		if !ok {
			return "", "", f.unexpected("<arg_value>")
		}
		key = strings.TrimSpace(key)
		text, err = f.fixedValue(value)
	default:
		key = t.name
		text, err = f.namedValue(t)
	}
	return key, unframed(text), err
}

// fixedValue reads up to the closing tag that has another argument or the end of the call after it.
func (f *fields) fixedValue(open tag) (string, error) {
	start := f.pos
	follows := func(t tag) bool { return t.ends() || !t.closing && (t.role == parameter || t.role == argKey) }
	for f.seek("<") {
		end := f.pos
		t, ok := f.tag()
		switch {
		case !ok:
			f.pos++
		case closes(open)(t) && f.sees(func() bool { f.space(); return f.done() || f.eatTag(follows) }):
			return f.src[start:end], nil
		case opens(argKey)(t), opens(parameter)(t) && f.isKey(t.label(), end):
			return "", errors.New("one of its arguments has no closing tag")
		default:
			f.pos = end + 1
		}
	}
	return "", errUnfinished
}

// isKey reports whether a parameter tag inside a value may be the start of the next argument.
func (f *fields) isKey(label string, at int) bool {
	return f.schema.Lists(label) || label != "" && (f.src[at-1] == '\n' || f.src[at-1] == '>')
}

// namedValue reads up to the closing tag that balances open.
func (f *fields) namedValue(open tag) (string, error) {
	start, depth := f.pos, 1
	if open.empty {
		return "", nil
	}
	for f.seek("<") {
		end := f.pos
		t, ok := f.tagIf(func(t tag) bool { return t.name == open.name && !t.empty })
		switch {
		case !ok:
			f.pos++
		case !t.closing:
			depth++
		case depth == 1:
			return f.src[start:end], nil
		default:
			depth--
		}
	}
	return "", errUnfinished
}

// unframed removes the line breaks that set a value off from its tags. Templates pad both ends or neither,
// so a last line break with no first one is content.
func unframed(text string) string {
	text = strings.TrimSuffix(text, minimaxPrefix)
	for _, newline := range [...]string{"\n", "\r\n"} {
		if inner, padded := strings.CutPrefix(text, newline); padded {
			return strings.TrimSuffix(inner, newline)
		}
	}
	return text
}

func withoutCDATA(text string) string {
	rest, opened := strings.CutPrefix(text, "<![CDATA[")
	if inner, after, closed := strings.Cut(rest, "]]>"); opened && closed && after == "" {
		return inner
	}
	return text
}

func (f *fields) ofAttributes(attrs []attribute) ([]byte, error) {
	for _, a := range attrs {
		if strings.Contains(a.value, ";") && html.UnescapeString(a.value) != a.value {
			return nil, fmt.Errorf("the attribute %q holds an entity, which can be read in two ways", a.key)
		}
		if err := f.put(a.key, a.value, tag{}); err != nil {
			return nil, err
		}
	}
	return f.object(), nil
}

func (f *fields) put(key, text string, t tag) error {
	hinted := t.attr("string") == "false" || t.attr("type") != "" && t.attr("type") != "string"
	value, err := f.typed(f.schema.Property(key), text, hinted)
	if err != nil {
		return fmt.Errorf("the argument %.60q: %w", key, err)
	}
	f.out.Name(rawjson.Escape(key)).Raw(value)
	return nil
}

func (f *fields) object() []byte { return new(rawjson.Writer).Object().Raw(f.out.B).EndObject().B }

var errNullOrText = errors.New("null may be the value or the word; leave the argument out for no value")

// typed turns a value's text into JSON. hinted says that its tag calls it something other than a string.
func (f *fields) typed(s schema.Schema, text string, hinted bool) ([]byte, error) {
	kinds := s.Kinds()
	takes := func(kind rawjson.Kind) bool { return slices.Contains(kinds, kind) }
	trimmed := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), minimaxPrefix))
	switch {
	case !hinted && takes(rawjson.KindString) && takes(rawjson.KindNull) && constants[text] == "null":
		return nil, errNullOrText
	case takes(rawjson.KindString) && (!hinted || len(kinds) == 1), len(kinds) == 0 && !hinted:
		return appendString(nil, text), nil
	case strings.HasPrefix(trimmed, "<") && (takes(rawjson.KindArray) || takes(rawjson.KindObject)):
		return f.nested(s, trimmed, takes(rawjson.KindArray))
	}
	if value, err := wholeLiteral(text); err == nil {
		return value, nil
	}
	return appendString(nil, text), nil // the schema then says what was wanted
}

// nested reads an object whose members are tags, or an array of <item> tags.
func (f *fields) nested(s schema.Schema, text string, array bool) (value []byte, err error) {
	const deepest = 16 // each level reads its text again
	if f.depth == deepest {
		return nil, errTooDeep
	}
	inner := fields{reader: &reader{cursor{src: text}, f.conv}, schema: s, named: true, depth: f.depth + 1}
	if array {
		value, err = inner.items()
	} else {
		value, err = inner.read()
	}
	if err == nil && !inner.done() {
		err = inner.unexpected("a tag")
	}
	return value, err
}

func (f *fields) items() ([]byte, error) {
	for f.space(); ; f.space() {
		t, ok := f.tagIf(func(t tag) bool { return t.name == "item" && !t.closing })
		if !ok {
			return new(rawjson.Writer).Array().Raw(f.out.B).EndArray().B, nil
		}
		text, err := f.namedValue(t)
		if err != nil {
			return nil, err
		}
		value, err := f.typed(f.schema.Items(), unframed(text), false)
		if err != nil {
			return nil, err
		}
		f.out.Raw(value)
	}
}
