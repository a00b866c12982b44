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
	names    []string
	nameKey  string
	misspelt bool          // the first name is not written as it is declared
	params   schema.Schema // the schema of the first name's tool

	wrapped  []member // may each hold whole calls
	holders  []member // may each hold the arguments
	metadata []member // belong to the envelope, such as an id
	others   []member // may each be an argument
}

func (m member) hasArgumentsKey() bool { return argumentKeys[m.key] }

// lists reports whether a member's key is a parameter of the tool.
func (o *object) lists(m member) bool { return o.params.Lists(m.key) }

func (o *object) hasUnlisted() bool {
	return slices.ContainsFunc(o.others, func(m member) bool { return !o.lists(m) })
}

// callsIn finds the calls at the top of a value or under a wrapper, and never deeper in other data. listed says that
// the value is an item of a list.
func (r shapeReader) callsIn(v rawjson.Value, listed bool) (found []parsedCall) {
	if v.Kind() == rawjson.KindArray && !listed {
		for item := range v.Items() {
			found = append(found, r.callsIn(item, true)...)
		}
		record := func(c parsedCall) bool { return c.name == "" }
		firm := func(c parsedCall) bool { return c.name != "" && !c.loose }
		if !r.marked && slices.ContainsFunc(found, record) && !slices.ContainsFunc(found, firm) {
			return []parsedCall{{err: errNoArguments}} // a list of records, of which some happen to look like calls
		}
		return found
	}
	if v.Kind() != rawjson.KindObject {
		return []parsedCall{{err: errEmpty}}
	}
	o := r.classify(v)
	if len(o.wrapped) == 0 {
		return []parsedCall{r.callOf(&o, listed)}
	}
	for _, m := range o.wrapped {
		found = append(found, r.callsIn(m.value, false)...)
	}
	for i := range found {
		c := &found[i]
		otherName := func(name string) bool { return name != c.name }
		otherTool := func(name string) bool { return name != c.name && r.declares(name) }
		switch beside := len(o.holders)+len(o.others) > 0; {
		case beside && c.nameOnly, slices.ContainsFunc(o.names, otherTool):
			c.err = cmp.Or(c.err, errTwoReadings)
		case beside, slices.ContainsFunc(o.names, otherName):
			c.doubt = inData
		}
	}
	return found
}

// classify finds the names first, since the named tool's schema says what the other members are.
func (r shapeReader) classify(v rawjson.Value) (o object) {
	given := r.schemaOf(r.called)
	var rest []member
	for key, value := range v.Members() {
		m := member{key.Decode(), value}
		name := r.nameOf(m)
		if name == "" || given.Lists(m.key) {
			rest = append(rest, m)
		} else if !slices.Contains(o.names, name) {
			if o.names = append(o.names, name); len(o.names) == 1 {
				o.nameKey, o.misspelt = m.key, name != r.resolve(value.Str())
			}
		}
	}
	if o.params = given; len(o.names) > 0 {
		o.params = r.schemaOf(o.names[0])
	}
	for _, m := range rest {
		isObject := m.value.Kind() == rawjson.KindObject
		switch {
		case given.Lists(m.key):
			o.others = append(o.others, m)
		case wrapperKeys[m.key] && !o.lists(m) && (m.value.Kind() == rawjson.KindArray || isObject && !o.holds(m.value)):
			o.wrapped = append(o.wrapped, m)
		case isMetadata(m):
			o.metadata = append(o.metadata, m)
		case argumentKeys[m.key], isObject && !o.lists(m) && (o.holds(m.value) || m.value.Size() == 0):
			o.holders = append(o.holders, m)
		default:
			o.others = append(o.others, m)
		}
	}
	// Beside arguments under a usual key, an object under another is no rival unless it holds some too.
	if slices.ContainsFunc(o.holders, member.hasArgumentsKey) {
		o.holders = slices.DeleteFunc(o.holders, func(m member) bool { return !argumentKeys[m.key] && m.value.Size() == 0 })
	}
	return o
}

// nameOf returns the tool that a member names, or "". Under a usual key, any string is a name.
func (r shapeReader) nameOf(m member) string {
	if m.value.Kind() != rawjson.KindString || !nameKeys[m.key] && len(m.value.Raw()) > maxName {
		return ""
	}
	name := r.resolveAs(m.value.Str(), nameKeys[m.key] || r.marked && isNameKey(m.key))
	if nameKeys[m.key] || r.declares(name) && (m.key != "type" && m.key != "role" || !metadataValues[name]) {
		return name
	}
	return ""
}

// isNameKey reports whether a key says by itself that its value may be a tool.
func isNameKey(key string) bool {
	return nameKeys[key] || key == "type" || strings.HasPrefix(key, "tool") || strings.HasPrefix(key, "func")
}

func isMetadata(m member) bool {
	switch m.key {
	case "type", "role":
		return metadataValues[m.value.Str()]
	case "content":
		return !m.value.Exists() || m.value.Is("")
	}
	return metadataKeys[m.key]
}

// holds reports whether v is a set of the tool's arguments: it has one at least, and is not a whole call.
func (o *object) holds(v rawjson.Value) (found bool) {
	for key, value := range v.Members() {
		if len(o.names) > 0 && nameKeys[key.Decode()] && value.Is(o.names[0]) {
			return false
		}
		found = found || o.params.Lists(key.Decode())
	}
	return found
}

func (conv *Conversation) schemaOf(name string) schema.Schema {
	if tool := conv.tool(name); tool != nil {
		return schema.Load(tool.Schema)
	}
	return schema.Schema{}
}

func (r shapeReader) callOf(o *object, listed bool) parsedCall {
	if len(o.names) == 0 && r.called == "" {
		return r.keyedCall(o, listed)
	}
	c := parsedCall{name: r.called}
	if len(o.names) > 0 {
		c.name = o.names[0]
	}
	switch {
	case len(o.names) > 1 || len(o.holders) > 1:
		c.err = errTwoReadings
	case len(o.holders) == 1:
		o.readInside(&c)
	default:
		o.readBeside(&c)
	}
	if r.marked {
		return c
	}
	return o.outsideEnvelope(c)
}

// outsideEnvelope tells a call from a record that happens to hold a tool's name. The less usual its keys are, the
// better the rest must fit.
func (o *object) outsideEnvelope(c parsedCall) parsedCall {
	usualArguments := slices.ContainsFunc(o.holders, member.hasArgumentsKey)
	extra := o.hasUnlisted()
	described := len(o.holders) == 0 && len(o.others) == 1 && o.others[0].key == "description" // as in a list of tools
	sound := c.err == nil && o.fits(c.arguments)
	switch {
	case o.misspelt && (!usualArguments || !sound), described:
		return parsedCall{err: errNoArguments}
	case usualArguments && isNameKey(o.nameKey): // both keys say that it is a call
	case !sound && (extra || len(o.names) > 1 || !isNameKey(o.nameKey)):
		return parsedCall{err: errNoArguments}
	case extra, !isNameKey(o.nameKey):
		c.doubt, c.loose = "the call may be a record of data", true
	case !c.nameOnly:
		c.loose = true
	}
	return c
}

func (o *object) fits(arguments []byte) bool {
	_, err := o.params.Mend(arguments)
	return err == nil
}

// readInside reads arguments that one member holds.
func (o *object) readInside(c *parsedCall) {
	holder := o.holders[0]
	if isSchema(holder.value) {
		c.err = errSignature
		return
	}
	c.arguments, c.err = argumentsOf(holder.value)
	if o.lists(holder) && !o.params.Lists(o.nameKey) { // it may be one argument, and not all of them
		beside := objectOf(append(slices.Clone(o.others), holder))
		switch inside := c.err == nil && o.fits(c.arguments); {
		case !o.fits(beside): // so it is all of them
		case !inside:
			c.arguments, c.err = beside, nil
			return
		case holder.key != "arguments":
			c.err = errTwoReadings
		}
	}
	if i := slices.IndexFunc(o.others, func(m member) bool { return o.lists(m) && m.key != "description" }); i >= 0 {
		c.err = fmt.Errorf(`the argument %q must be inside "arguments"`, o.others[i].key)
	} else if len(o.others) > 0 {
		c.doubt, c.loose = inData, true
	}
}

// readBeside reads arguments that stand beside the name.
func (o *object) readBeside(c *parsedCall) {
	c.arguments = objectOf(o.others)
	// A key such as "id" may be the envelope's or the tool's. It is the tool's only if the tool cannot do without it.
	shared := slices.DeleteFunc(slices.Clone(o.metadata), func(m member) bool {
		return !o.lists(m) || metadataValues[m.value.Str()] && !o.fits(c.arguments) || strings.HasPrefix(m.value.Str(), "call_")
	})
	with := objectOf(slices.Concat(o.others, shared))
	switch {
	case len(shared) > 0 && o.fits(c.arguments) && o.fits(with), len(o.others) > 0 && o.params.Lists(o.nameKey):
		c.err = errors.New(`one of its keys may be an argument or not, so the arguments must be inside "arguments"`)
	case len(shared) > 0 && !o.fits(c.arguments):
		c.arguments = with
	case len(o.others) == 0:
		typed := slices.ContainsFunc(o.metadata, func(m member) bool { return m.key == "type" })
		c.nameOnly = !typed || o.nameKey == "name" // with "name", it is also how a tool is declared or chosen
		if !isNameKey(o.nameKey) && o.nameKey != "" {
			c.doubt = "the tool's name may be an argument of a call that has lost its own"
		}
	case o.hasUnlisted() && (!isNameKey(o.nameKey) || !slices.ContainsFunc(o.others, o.lists)):
		c.err = errNoArguments
	}
}

// keyedCall reads {"name": arguments}, which is Apertus's form when it is in a list and may be anything when it is not.
func (r shapeReader) keyedCall(o *object, listed bool) parsedCall {
	all := slices.Concat(o.others, o.holders)
	if len(all) != 1 || argumentKeys[all[0].key] || all[0].value.Kind() != rawjson.KindObject {
		return parsedCall{err: errEmpty}
	}
	c := parsedCall{name: all[0].key, arguments: all[0].value.Raw(), loose: true}
	if r.marked {
		c.name = r.resolveCall(c.name)
	}
	if !listed {
		c.doubt = "the tool's name is only a key"
	}
	return c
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
