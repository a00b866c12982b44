package repair

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/schema"
)

// check turns a parsed call into one that fits its tool, and notes in it any reason for doubt.
func (conv *Conversation) check(c *parsedCall) (llm.Call, error) {
	if errors.Is(c.err, errResult) {
		return llm.Call{}, c.err
	}
	if c.err != nil && c.name == "" {
		return llm.Call{}, fmt.Errorf("the tool call cannot be read: %w", c.err)
	}
	tool, err := conv.callable(c.name)
	if err != nil {
		return llm.Call{}, err
	}
	if c.err != nil {
		return llm.Call{}, fmt.Errorf("the call of %s cannot be read: %w", c.name, c.err)
	}
	arguments, err := conv.mend(tool, c.arguments, true)
	if err != nil {
		return llm.Call{}, err
	}
	v, _ := rawjson.Parse(arguments) // mend has read it
	if err := conv.checkValues(c, v); err != nil {
		return llm.Call{}, err
	}
	return llm.Call{Name: c.name, Arguments: arguments}, nil
}

// mend returns the arguments of a call, native or written, as its tool takes them: the same bytes if they are sound.
// Beside ErrSchema it returns them whole but unconverted.
func (conv *Conversation) mend(tool *llm.Tool, arguments []byte, written bool) ([]byte, error) {
	given, err := schema.Arguments(arguments)
	if err != nil {
		return nil, fmt.Errorf("%w: in the call of %s, %w", ErrCutOff, tool.Name, err)
	}
	params := schema.Load(tool.Schema)
	v, err := conv.unwrap(tool.Name, params, given)
	if err == nil {
		v, err = conv.withoutLeaks(tool.Name, params, v, written)
	}
	if err != nil {
		return nil, err
	}
	if v != given || bytes.TrimSpace(arguments)[0] != '{' {
		arguments = v.Raw()
	}
	fitted, err := params.Mend(arguments)
	if err != nil {
		return arguments, fmt.Errorf("%w: in the call of %s, %w", ErrSchema, tool.Name, err)
	}
	return fitted, nil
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
