package repair

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/schema"
)

// ErrSchema is the fault of a call that is whole and allowed, and does not fit its tool.
var ErrSchema = errors.New("the arguments miss the tool's schema")

// The other faults of a structured call. CheckCalls's errors wrap one each, and read as advice to the model.
var (
	errNotOneObject = errors.New("the arguments are not one whole JSON object")
	errUndeclared   = errors.New("no such tool can be called")
	errEnvelope     = errors.New("the arguments hold another call, or a second set of arguments")
	errMarkup       = errors.New("an argument holds the markup of a tool call")
)

// CheckCalls checks structured calls, and mends the form of their names and arguments. Blank arguments are an empty object.
//
// With ErrSchema it still returns the calls, each as far converted as it could be: they are whole and allowed, so as a
// last resort the client may judge them. Any other fault comes first, and returns none.
func CheckCalls(conv Conversation, native []llm.Call) ([]llm.Call, error) {
	calls := slices.Clone(native)
	var missed error
	for i := range calls {
		call := &calls[i]
		tool, err := conv.callable(conv.resolveCall(call.Name))
		if err != nil {
			return nil, err
		}
		if blank := bytes.TrimSpace(call.Arguments); len(blank) == 0 || string(blank) == "null" {
			call.Arguments = []byte("{}")
		}
		call.Name = tool.Name
		if call.Arguments, err = conv.mend(tool, call.Arguments, false); err != nil && !errors.Is(err, ErrSchema) {
			return nil, err
		}
		missed = cmp.Or(missed, err)
	}
	return calls, missed
}

// GuardCalls judges structured calls that tsugi has had a hand in, by mending or by asking again. Like written ones, they
// are not made against the user's wish. The result's Source is the calls as text, for the user who wanted to see them.
func GuardCalls(conv Conversation, calls []llm.Call) Result {
	b, e := block{marked: true}, evidence{acts: true}
	var slot error
	var all []BrokenCall
	for _, call := range calls {
		arguments, _ := rawjson.Parse(call.Arguments) // they have been checked
		slot = cmp.Or(slot, conv.checkResults(call.Name, arguments))
		all = append(all, BrokenCall{Name: call.Name, Arguments: call.Arguments})
		b.add(parsedCall{name: call.Name, arguments: call.Arguments})
	}
	conv.weighUser([]block{b}, calls, &e)
	result := Result{Verdict: Calls, Calls: calls, Source: Enveloped(calls...), Reason: e.reason}
	switch {
	case e.stance == shown:
		result.Verdict, result.Calls, result.Shown = Text, nil, true
	case slot != nil:
		return Result{Verdict: Broken, Source: result.Source, BrokenCalls: toCorrect(all, slot), Reason: slot.Error()}
	case e.stance == doubted:
		result.Verdict, result.Doubted = Unsure, true
	}
	return result
}

func (conv *Conversation) callable(name string) (*llm.Tool, error) {
	if tool := conv.tool(name); tool != nil {
		return tool, nil
	}
	if conv.declares(name) {
		return nil, fmt.Errorf("%w: %q is not allowed here", errUndeclared, name)
	}
	return nil, fmt.Errorf("%w: %.80q is not among the declared tools", errUndeclared, name)
}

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
		return nil, fmt.Errorf("%w: in the call of %s, %w", errNotOneObject, tool.Name, err)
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
