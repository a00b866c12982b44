package repair

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"tsugi/internal/llm"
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

func (s *Conversation) callable(name string) (*llm.Tool, error) {
	if tool := s.tool(name); tool != nil {
		return tool, nil
	}
	if s.declares(name) {
		return nil, fmt.Errorf("%w: %q is not allowed here", ErrUndeclared, name)
	}
	return nil, fmt.Errorf("%w: %.80q is not among the declared tools", ErrUndeclared, name)
}
