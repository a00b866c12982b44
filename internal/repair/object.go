package repair

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tsugi/internal/rawjson"
	"tsugi/internal/schema"
)

// objects reads calls that carry their names inside: an object, or an array of them.
func (r *reader) objects(b *block, announced bool) bool {
	start := r.pos
	if !announced && !r.sees(r.callLike) {
		return false
	}
	doubled := r.has("{{") && r.eat("{") // a template's escaped brace
	text, err := r.literal()
	if doubled && err == nil && !r.try(func() bool { r.space(); return r.eat("}") }) {
		err = r.unexpected("}")
	}
	if err != nil {
		r.skipBody(start)
		b.add(attempt{name: r.nameIn(r.src[start:r.pos]), err: err})
		return true
	}
	v, err := schema.Parse(text)
	found := r.callsIn(v, false)
	if len(found) == 0 {
		found = append(found, attempt{err: errEmpty})
	}
	for _, a := range found {
		if a.err == nil {
			a.err = err
		}
		b.add(a)
	}
	return true
}

// callLike looks at the first keys of an object, so that other data is not held back while it is written.
func (r *reader) callLike() bool {
	if r.eat("[") {
		r.space()
	}
	if !r.eatAny("{{", "{") {
		return false
	}
	for range len(idleKeys) {
		key := r.key()
		if !nameKeys[key] && !idleKeys[key] {
			return argumentKeys[key] || wrapperKeys[key] || r.scene.declares(key)
		}
		if r.space(); r.has("{") || r.has("[") {
			return true
		}
		value, err := r.literal()
		if nameKeys[key] && r.scene.declares(r.resolve(strings.Trim(string(value), `"`))) {
			return true
		}
		if r.space(); err != nil || !r.eat(",") {
			return false
		}
	}
	return false
}

func (r *reader) key() string {
	r.space()
	r.eatAny(`"`, `'`)
	key := r.word(".-")
	r.eatAny(`"`, `'`)
	if r.space(); !r.eat(":") {
		return ""
	}
	return key
}

var namePair = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\w+)["']?\s*:\s*["']([^"'\s]+)["']`)
})

// nameIn finds the declared tool that an unreadable object names near either of its ends.
func (r *reader) nameIn(text string) string {
	for _, pair := range namePair().FindAllStringSubmatch(bothEnds(text, 200), -1) {
		if name := r.resolve(pair[2]); nameKeys[pair[1]] && r.scene.declares(name) {
			return name
		}
	}
	return ""
}

// bothEnds returns text, or its first and last n bytes if it is longer than those.
func bothEnds(text string, n int) string {
	if len(text) <= 2*n {
		return text
	}
	return text[:n] + "\n" + text[len(text)-n:]
}

// callsIn finds the calls at the top of a value or under a wrapper, and never deeper in other data.
func (r *reader) callsIn(v rawjson.Value, listed bool) []attempt {
	if v.Kind() == rawjson.KindArray && !listed {
		var found []attempt
		for item := range v.Items() {
			found = append(found, r.callsIn(item, true)...)
		}
		return found
	}
	if v.Kind() != rawjson.KindObject {
		return []attempt{{err: errEmpty}}
	}
	o := sortMembers(v)
	if len(o.wrapped) == 0 {
		return []attempt{r.callOf(o, listed)}
	}
	var found []attempt
	for _, inner := range o.wrapped {
		found = append(found, r.callsIn(inner, false)...)
	}
	if len(found) > 0 && len(o.names)+len(o.arguments)+len(o.others) > 0 {
		found[0].doubt = "the call is part of other data"
	}
	return found
}

// An object is an object's members, sorted by what they mean for a call.
type object struct {
	whole              rawjson.Value
	names, others      []string
	arguments, wrapped []rawjson.Value
}

func sortMembers(v rawjson.Value) object {
	o := object{whole: v}
	for name, value := range v.Members() {
		key, kind := name.Decode(), value.Kind()
		switch {
		case nameKeys[key] && kind == rawjson.KindString:
			o.names = append(o.names, value.Str())
		case wrapperKeys[key] && (kind == rawjson.KindObject || kind == rawjson.KindArray):
			o.wrapped = append(o.wrapped, value)
		case argumentKeys[key]:
			o.arguments = append(o.arguments, value)
		case !idleKeys[key],
			(key == "type" || key == "role") && !idleValues[value.Str()],
			key == "content" && value.Exists() && !value.Is(""):
			o.others = append(o.others, key)
		}
	}
	return o
}

var (
	errTwoNames    = errors.New("it gives more than one name or set of arguments")
	errNoArguments = errors.New(`it has no "arguments"`)
)

func (r *reader) callOf(o object, listed bool) attempt {
	if len(o.names) == 0 {
		return r.keyedCall(o, listed)
	}
	a := attempt{name: r.resolve(o.names[0]), arguments: []byte("{}")}
	var takes schema.Schema
	if tool := r.scene.tool(a.name); tool != nil && len(o.others) > 0 {
		takes = schema.Load(tool.Schema)
	}
	stray := slices.IndexFunc(o.others, func(key string) bool { _, listed := takes.Property(key); return listed })
	switch {
	case len(slices.Compact(o.names)) > 1 || len(o.arguments) > 1:
		a.err = errTwoNames
	case len(o.arguments) == 1 && isSchema(o.arguments[0]):
		a.err = errSignature
	case stray >= 0 && o.others[stray] != "description":
		a.err = fmt.Errorf(`the argument %q must be inside "arguments"`, o.others[stray])
	case len(o.arguments) == 0 && len(o.others) > 0:
		return attempt{err: errNoArguments} // a record that happens to have a name
	case len(o.arguments) == 0:
		a.nameOnly = true
	default:
		a.arguments, a.err = argumentsOf(o.arguments[0])
		if len(o.others) > 0 {
			a.doubt, a.loose = "the call is part of other data", true
		}
	}
	return a
}

// keyedCall reads {"name": arguments}, which is Apertus's form when it is in a list and may be anything when it is not.
func (r *reader) keyedCall(o object, listed bool) attempt {
	if len(o.others) != 1 || len(o.arguments) > 0 || o.whole.Get(o.others[0]).Kind() != rawjson.KindObject {
		return attempt{err: errEmpty}
	}
	a := attempt{name: o.others[0], arguments: o.whole.Get(o.others[0]).Raw(), loose: true}
	if !listed {
		a.doubt = "the tool's name is only a key"
	}
	return a
}

// argumentsOf returns an arguments member as an object, which APIs write as a string of JSON.
func argumentsOf(v rawjson.Value) ([]byte, error) {
	switch {
	case !v.Exists(), v.Kind() == rawjson.KindString && strings.TrimSpace(v.Str()) == "":
		return []byte("{}"), nil
	case v.Kind() == rawjson.KindString:
		return wholeLiteral(v.Str())
	}
	return v.Raw(), nil
}

func isSchema(v rawjson.Value) bool {
	return v.Get("type").Is("object") && v.Get("properties").Kind() == rawjson.KindObject
}
