package repair

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/schema"
)

// The faults of a structured call. Judge's errors wrap one each, and read as advice to the model.
var (
	ErrCutOff     = errors.New("the arguments are not one whole JSON object")
	ErrUndeclared = errors.New("no such tool can be called")
	ErrSchema     = errors.New("the arguments miss the tool's schema")
)

// Judge checks structured calls and converts their arguments losslessly. Blank arguments are an empty object.
//
// With ErrSchema it still returns the calls, each as far converted as it could be: they are whole and allowed, so as a
// last resort the client may judge them. Any other fault comes first, and returns none.
func Judge(scene Scene, native []llm.Call) ([]llm.Call, error) {
	calls := slices.Clone(native)
	var missed error
	for i := range calls {
		call := &calls[i]
		tool, err := scene.callable(call.Name)
		if err != nil {
			return nil, err
		}
		if blank := bytes.TrimSpace(call.Arguments); len(blank) == 0 || string(blank) == "null" {
			call.Arguments = []byte("{}")
		}
		fitted, err := schema.Fit(tool.Schema, call.Arguments)
		if err != nil {
			missed = cmp.Or(missed, fmt.Errorf("%w: in the call of %s, %w", ErrSchema, call.Name, err))
			if fitted, err = schema.Fit(nil, call.Arguments); err != nil {
				return nil, fmt.Errorf("%w: in the call of %s, %w", ErrCutOff, call.Name, err)
			}
		}
		call.Arguments = fitted
	}
	return calls, missed
}

func (s *Scene) callable(name string) (*llm.Tool, error) {
	if tool := s.tool(name); tool != nil {
		return tool, nil
	}
	if s.declares(name) {
		return nil, fmt.Errorf("%w: %q is not allowed here", ErrUndeclared, name)
	}
	return nil, fmt.Errorf("%w: %.80q is not among the declared tools", ErrUndeclared, name)
}
