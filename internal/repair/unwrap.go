package repair

import (
	"fmt"

	"tsugi/internal/rawjson"
	"tsugi/internal/schema"
)

// unwrap returns the arguments inside arguments that are a whole call of the same tool. Whether they fit as they are
// proves nothing: a tool that requires none would run without them.
func (conv *Conversation) unwrap(name string, params schema.Schema, v rawjson.Value) (rawjson.Value, error) {
	const deepest = 3
	for depth := 0; conv.isEnvelope(name, params, v); depth++ {
		found := shapeReader{Conversation: conv, marked: true, called: name}.callsIn(v, false)
		if depth < deepest && len(found) == 1 && found[0].name == name && found[0].err == nil && found[0].doubt == "" {
			if inner, err := schema.Arguments(found[0].arguments); err == nil {
				v = inner
				continue
			}
		}
		return v, fmt.Errorf("%w: in the call of %s, give only that tool's own arguments", errEnvelope, name)
	}
	return v, nil
}

// isEnvelope looks among the members that the tool does not list for a tool's name or a set of its arguments.
func (conv *Conversation) isEnvelope(name string, params schema.Schema, v rawjson.Value) bool {
	o := object{params: params}
	var own, other, held, usual bool
	for key, value := range v.Members() {
		key := key.Decode()
		if params.Lists(key) {
			continue
		}
		if value.Kind() == rawjson.KindString && isNameKey(key) {
			named := conv.resolveCall(value.Str())
			own, other = own || named == name, other || conv.declares(named) && !params.Expects(key)
		}
		if argumentKeys[key] {
			inner, _ := argumentsOf(value)
			value, _ = rawjson.Parse(inner)
		}
		if value.Kind() != rawjson.KindObject {
			continue
		}
		if wrapperKeys[key] && conv.resolveCall(value.Get("name").Str()) == name {
			return true
		}
		usual = usual || argumentKeys[key]
		held = held || argumentKeys[key] && (o.holds(value) || !params.Expects(key) && count(v) == 1) ||
			key == "arguments" && !o.holds(v)
	}
	if params.Open() { // any key may be the tool's own, so it takes both parts
		return own && usual
	}
	return own || other || held
}
