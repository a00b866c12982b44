package repair

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/rawjson"
	"tsugi/internal/schema"
)

var (
	errTwoReadings = errors.New("it gives more than one name or set of arguments")
	errNoArguments = errors.New(`it has no "arguments"`)
)

const inData = "the call is part of other data"

// A shapeReader reads a call that is an object: one string that names a tool, and one set of members for that tool,
// inside one member or beside the name. The usual keys only tell a faulty call from data, and a call from a record.
type shapeReader struct {
	*Conversation
	marked bool   // an envelope says that this is a call
	called string // the tool that is already named, if the object was given as its arguments
}

type member struct {
	key   string
	value rawjson.Value
}

// An object is an object's members, sorted by what they mean for a call.
type object struct {
	names   []string
	nameKey string
	respelt bool          // the first name is not written as it is declared
	takes   schema.Schema // the schema of the first name's tool

	wrapped []member // may each hold whole calls
	holders []member // may each hold the arguments
	idle    []member // belong to the envelope, such as an id
	others  []member
}

func (o *object) lists(m member) bool { return o.takes.Lists(m.key) }

// callsIn finds the calls at the top of a value or under a wrapper, and never deeper in other data.
func (r shapeReader) callsIn(v rawjson.Value, listed bool) (found []attempt) {
	if v.Kind() == rawjson.KindArray && !listed {
		for item := range v.Items() {
			found = append(found, r.callsIn(item, true)...)
		}
		record := func(a attempt) bool { return a.name == "" }
		firm := func(a attempt) bool { return a.name != "" && !a.loose }
		if !r.marked && slices.ContainsFunc(found, record) && !slices.ContainsFunc(found, firm) {
			return []attempt{{err: errNoArguments}} // a list of records, of which some happen to look like calls
		}
		return found
	}
	if v.Kind() != rawjson.KindObject {
		return []attempt{{err: errEmpty}}
	}
	o := r.sort(v)
	if len(o.wrapped) == 0 {
		return []attempt{r.callOf(&o, listed)}
	}
	for _, m := range o.wrapped {
		found = append(found, r.callsIn(m.value, false)...)
	}
	for i := range found {
		a := &found[i]
		other := func(name string) bool { return name != a.name }
		switch beside := len(o.holders)+len(o.others) > 0; {
		case beside && a.nameOnly, slices.ContainsFunc(o.names, func(n string) bool { return other(n) && r.declares(n) }):
			a.err = cmp.Or(a.err, errTwoReadings)
		case beside, slices.ContainsFunc(o.names, other):
			a.doubt = inData
		}
	}
	return found
}

func (r shapeReader) sort(v rawjson.Value) (o object) {
	given := r.schemaOf(r.called)
	var rest []member
	for key, value := range v.Members() {
		m := member{key.Decode(), value}
		name := r.nameOf(m)
		if name == "" || given.Lists(m.key) {
			rest = append(rest, m)
		} else if !slices.Contains(o.names, name) {
			if o.names = append(o.names, name); len(o.names) == 1 {
				o.nameKey, o.respelt = m.key, name != r.resolve(value.Str())
			}
		}
	}
	if o.takes = given; len(o.names) > 0 {
		o.takes = r.schemaOf(o.names[0])
	}
	for _, m := range rest {
		isObject := m.value.Kind() == rawjson.KindObject
		switch {
		case given.Lists(m.key):
			o.others = append(o.others, m)
		case wrapperKeys[m.key] && !o.lists(m) && (m.value.Kind() == rawjson.KindArray || isObject && !o.holds(m.value)):
			o.wrapped = append(o.wrapped, m)
		case isIdle(m):
			o.idle = append(o.idle, m)
		case argumentKeys[m.key], isObject && !o.lists(m) && (o.holds(m.value) || count(m.value) == 0):
			o.holders = append(o.holders, m)
		default:
			o.others = append(o.others, m)
		}
	}
	// Beside arguments under a usual key, an object under another is no rival unless it holds some too.
	if slices.ContainsFunc(o.holders, func(m member) bool { return argumentKeys[m.key] }) {
		o.holders = slices.DeleteFunc(o.holders, func(m member) bool { return !argumentKeys[m.key] && count(m.value) == 0 })
	}
	return o
}

// nameOf returns the tool that a member names, or "". Under a usual key, any string is a name.
func (r shapeReader) nameOf(m member) string {
	if m.value.Kind() != rawjson.KindString || !nameKeys[m.key] && len(m.value.Raw()) > maxName {
		return ""
	}
	name := r.resolve(m.value.Str())
	if isNameKey(m.key) && (r.marked || nameKeys[m.key]) {
		name = r.resolveCall(name)
	}
	if nameKeys[m.key] || r.declares(name) && (m.key != "type" && m.key != "role" || !idleValues[name]) {
		return name
	}
	return ""
}

// isNameKey reports whether a key says by itself that its value may be a tool.
func isNameKey(key string) bool {
	return nameKeys[key] || key == "type" || strings.HasPrefix(key, "tool") || strings.HasPrefix(key, "func")
}

func isIdle(m member) bool {
	switch m.key {
	case "type", "role":
		return idleValues[m.value.Str()]
	case "content":
		return !m.value.Exists() || m.value.Is("")
	}
	return idleKeys[m.key]
}

// holds reports whether v is a set of the tool's arguments: it has one at least, and is not a whole call.
func (o *object) holds(v rawjson.Value) (found bool) {
	for key, value := range v.Members() {
		if len(o.names) > 0 && nameKeys[key.Decode()] && value.Is(o.names[0]) {
			return false
		}
		found = found || o.takes.Lists(key.Decode())
	}
	return found
}

func (s *Conversation) schemaOf(name string) schema.Schema {
	if tool := s.tool(name); tool != nil {
		return schema.Load(tool.Schema)
	}
	return schema.Schema{}
}

func (r shapeReader) callOf(o *object, listed bool) attempt {
	if len(o.names) == 0 && r.called == "" {
		return r.keyedCall(o, listed)
	}
	a := attempt{name: r.called}
	if len(o.names) > 0 {
		a.name = o.names[0]
	}
	switch {
	case len(o.names) > 1 || len(o.holders) > 1:
		a.err = errTwoReadings
	case len(o.holders) == 1:
		o.readInside(&a)
	default:
		o.readBeside(&a)
	}
	if r.marked {
		return a
	}
	return r.outsideEnvelope(o, a)
}

// outsideEnvelope tells a call from a record that happens to hold a tool's name. The less usual its keys are, the
// better the rest must fit.
func (r shapeReader) outsideEnvelope(o *object, a attempt) attempt {
	usualArguments := slices.ContainsFunc(o.holders, func(m member) bool { return argumentKeys[m.key] })
	extra := slices.ContainsFunc(o.others, func(m member) bool { return !o.lists(m) })
	described := len(o.holders) == 0 && len(o.others) == 1 && o.others[0].key == "description"
	sound := a.err == nil && o.fits(a.arguments)
	switch {
	case o.respelt && (!usualArguments || !sound), described:
		return attempt{err: errNoArguments}
	case usualArguments && isNameKey(o.nameKey):
	case !sound && (extra || len(o.names) > 1 || !isNameKey(o.nameKey)):
		return attempt{err: errNoArguments}
	case extra, !isNameKey(o.nameKey):
		a.doubt, a.loose = "the call may be a record of data", true
	case !a.nameOnly:
		a.loose = true
	}
	return a
}

func (o *object) fits(arguments []byte) bool {
	_, err := o.takes.Mend(arguments)
	return err == nil
}

// readInside reads arguments that one member holds.
func (o *object) readInside(a *attempt) {
	holder := o.holders[0]
	if isSchema(holder.value) {
		a.err = errSignature
		return
	}
	a.arguments, a.err = argumentsOf(holder.value)
	if o.lists(holder) && !o.takes.Lists(o.nameKey) { // it may be one argument, and not all of them
		beside := objectOf(append(slices.Clone(o.others), holder))
		switch inside := a.err == nil && o.fits(a.arguments); {
		case !o.fits(beside):
		case !inside:
			a.arguments, a.err = beside, nil
			return
		case holder.key != "arguments":
			a.err = errTwoReadings
		}
	}
	if i := slices.IndexFunc(o.others, func(m member) bool { return o.lists(m) && m.key != "description" }); i >= 0 {
		a.err = fmt.Errorf(`the argument %q must be inside "arguments"`, o.others[i].key)
	} else if len(o.others) > 0 {
		a.doubt, a.loose = inData, true
	}
}

// readBeside reads arguments that stand beside the name.
func (o *object) readBeside(a *attempt) {
	a.arguments = objectOf(o.others)
	// A key such as "id" may be the envelope's or the tool's. It is the tool's only if the tool cannot do without it.
	shared := slices.DeleteFunc(slices.Clone(o.idle), func(m member) bool {
		return !o.lists(m) || idleValues[m.value.Str()] && !o.fits(a.arguments) || strings.HasPrefix(m.value.Str(), "call_")
	})
	with := objectOf(slices.Concat(o.others, shared))
	switch unlisted := slices.ContainsFunc(o.others, func(m member) bool { return !o.lists(m) }); {
	case len(shared) > 0 && o.fits(a.arguments) && o.fits(with), len(o.others) > 0 && o.takes.Lists(o.nameKey):
		a.err = errors.New(`one of its keys may be an argument or not, so the arguments must be inside "arguments"`)
	case len(shared) > 0 && !o.fits(a.arguments):
		a.arguments = with
	case len(o.others) == 0:
		typed := slices.ContainsFunc(o.idle, func(m member) bool { return m.key == "type" })
		a.nameOnly = !typed || o.nameKey == "name" // with "name", it is also how a tool is declared or chosen
		if !isNameKey(o.nameKey) && o.nameKey != "" {
			a.doubt = "the tool's name may be an argument of a call that has lost its own"
		}
	case unlisted && (!isNameKey(o.nameKey) || !slices.ContainsFunc(o.others, o.lists)):
		a.err = errNoArguments
	}
}

// keyedCall reads {"name": arguments}, which is Apertus's form when it is in a list and may be anything when it is not.
func (r shapeReader) keyedCall(o *object, listed bool) attempt {
	all := slices.Concat(o.others, o.holders)
	if len(all) != 1 || argumentKeys[all[0].key] || all[0].value.Kind() != rawjson.KindObject {
		return attempt{err: errEmpty}
	}
	a := attempt{name: all[0].key, arguments: all[0].value.Raw(), loose: true}
	if r.marked {
		a.name = r.resolveCall(a.name)
	}
	if !listed {
		a.doubt = "the tool's name is only a key"
	}
	return a
}

func objectOf(members []member) []byte {
	w := new(rawjson.Writer).Object()
	for _, m := range members {
		w.Name(rawjson.Escape(m.key)).Raw(m.value.Raw())
	}
	return w.EndObject().B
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

func count(object rawjson.Value) (members int) {
	for range object.Members() {
		members++
	}
	return members
}
