package launch

import (
	"encoding/json"
	"maps"
)

// An object holds an agent's settings in JSON. Those that tsugi does not touch pass as they are.
type object map[string]json.RawMessage

func (o object) set(name string, value any) { o[name] = json.RawMessage(encode(value)) }

// member returns a member that is an object. For any other it returns an empty one.
func (o object) member(name string) object {
	var inner object
	if json.Unmarshal(o[name], &inner) != nil || inner == nil {
		return object{}
	}
	return inner
}

// merge adds the members of a map to a member, in place of those that have the same names.
func (o object) merge(name string, members any) {
	inner := o.member(name)
	o.set(name, members)
	maps.Copy(inner, o.member(name))
	o.set(name, inner)
}
