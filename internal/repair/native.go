package repair

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// The faults of a structured call. CheckCalls's errors wrap one each, and read as advice to the model.
var (
	ErrCutOff     = errors.New("the arguments are not one whole JSON object")
	ErrUndeclared = errors.New("no such tool can be called")
	ErrSchema     = errors.New("the arguments miss the tool's schema")
	ErrEnvelope   = errors.New("the arguments hold another call, or a second set of arguments")
	ErrMarkup     = errors.New("an argument holds the markup of a tool call")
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
	result := Result{Verdict: Calls, Calls: calls, Source: enveloped(calls...), Reason: e.reason}
	switch {
	case e.stance == shown:
		result.Verdict, result.Calls = Text, nil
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
		return nil, fmt.Errorf("%w: %q is not allowed here", ErrUndeclared, name)
	}
	return nil, fmt.Errorf("%w: %.80q is not among the declared tools", ErrUndeclared, name)
}
