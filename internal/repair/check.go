package repair

import (
	"fmt"
	"iter"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/schema"
)

// check turns an attempt into a call that fits its tool, and notes in it any reason for doubt.
func (s *Scene) check(a *attempt) (llm.Call, error) {
	if a.err != nil && a.name == "" {
		return llm.Call{}, fmt.Errorf("the tool call cannot be read: %w", a.err)
	}
	tool, err := s.callable(a.name)
	if err != nil {
		return llm.Call{}, err
	}
	if a.err != nil {
		return llm.Call{}, fmt.Errorf("the call of %s cannot be read: %w", a.name, a.err)
	}
	takes := schema.Load(tool.Schema)
	arguments, err := takes.Fit(a.arguments)
	if err != nil {
		return llm.Call{}, fmt.Errorf("in the call of %s, %w", a.name, err)
	}
	v, _ := rawjson.Parse(arguments) // Fit has read it
	for key := range v.Members() {
		if a.doubt == "" && !takes.Expects(key.Decode()) {
			a.doubt = fmt.Sprintf("%s lists no argument %.60q", a.name, key)
		}
	}
	if err := s.checkValues(a, v); err != nil {
		return llm.Call{}, err
	}
	return llm.Call{Name: a.name, Arguments: arguments}, nil
}

// leaves yields every value in v that is neither an array nor an object, with the nearest key above it.
func leaves(v rawjson.Value) iter.Seq2[string, rawjson.Value] {
	return func(yield func(string, rawjson.Value) bool) { walkLeaves("", v, yield) }
}

func walkLeaves(key string, v rawjson.Value, yield func(string, rawjson.Value) bool) bool {
	switch v.Kind() {
	case rawjson.KindObject:
		for name, member := range v.Members() {
			if !walkLeaves(name.Decode(), member, yield) {
				return false
			}
		}
	case rawjson.KindArray:
		for item := range v.Items() {
			if !walkLeaves(key, item, yield) {
				return false
			}
		}
	default:
		return yield(key, v)
	}
	return true
}
