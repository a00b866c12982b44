// Package corpus reads labelled replies, and scores repair on them: tsugi bench repair.
package corpus

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	builtin "tsugi/corpus"
	"tsugi/internal/bench/jsonl"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
)

// A Case is one labelled reply of a repair corpus. corpus/README.md describes its fields.
type Case struct {
	ID         string         `json:"id"`
	Class      string         `json:"class,omitzero"`
	Tools      jsontext.Value `json:"tools"` // a toolset's name, or the tools themselves
	Disallowed []string       `json:"disallowed,omitempty"`
	Forced     bool           `json:"forced,omitzero"`
	Working    bool           `json:"working,omitzero"`
	User       string         `json:"user"`
	Results    []string       `json:"results,omitempty"`
	Text       string         `json:"text"`
	Finish     string         `json:"finish,omitzero"`
	Expect     repair.Verdict `json:"expect"`
	Calls      []Call         `json:"calls,omitempty"`
	Unchecked  bool           `json:"unchecked,omitzero"` // the label is a guess, and may lack its calls
	Why        string         `json:"why,omitzero"`

	tools []llm.Tool
}

// A Call is a call as a corpus and `tsugi repair` write it.
type Call struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// CallsOf returns calls in that form.
func CallsOf(calls []llm.Call) (written []Call) {
	for _, call := range calls {
		written = append(written, Call{call.Name, call.Arguments})
	}
	return written
}

// Conversation returns the request that the case's reply answers.
func (c *Case) Conversation() repair.Conversation {
	conv := NewConversation(c.tools, c.User, c.Results)
	conv.Disallowed, conv.Forced, conv.Working = append(conv.Disallowed, c.Disallowed...), c.Forced, func() bool { return c.Working }
	return conv
}

// Read returns what repair makes of the case's reply.
func (c *Case) Read() repair.Result { return repair.Read(c.Conversation(), c.Text, c.Cut()) }

// Cut reports whether the reply ended on a token limit.
func (c *Case) Cut() bool { return c.Finish == "length" }

// Load reads files of cases, one a line, or with no path the built-in corpus. A file's toolsets are those of a
// toolsets.json beside it, then the built-in ones.
func Load(paths ...string) (all []Case, _ error) {
	if len(paths) == 0 {
		return readCases(builtin.Cases, bytes.NewReader(builtin.CasesText), nil)
	}
	for _, path := range paths {
		text, err := jsonl.ReadFile(path)
		if err != nil {
			return nil, err
		}
		own, err := loadToolsets(filepath.Join(filepath.Dir(path), builtin.Toolsets))
		if err != nil {
			return nil, err
		}
		cases, err := readCases(path, bytes.NewReader(text), own)
		if err != nil {
			return nil, err
		}
		all = append(all, cases...)
	}
	return all, nil
}

func readCases(name string, r io.Reader, own toolsets) (cases []Case, _ error) {
	sets, err := readToolsets(builtin.Toolsets, builtin.ToolsetsText)
	if err != nil {
		return nil, err
	}
	maps.Copy(sets, own)
	lines := map[string]int{}
	err = jsonl.Read(name, r, func(number int, line []byte) error {
		c, err := readCase(line, sets)
		if c.ID = cmp.Or(c.ID, fmt.Sprintf("%s:%d", name, number)); err == nil && lines[c.ID] > 0 {
			return fmt.Errorf("the id %q is already that of line %d", c.ID, lines[c.ID])
		}
		cases, lines[c.ID] = append(cases, c), number
		return err
	})
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("%s holds no cases", name)
	}
	return cases, err
}

// Parse reads one case that lists its own tools.
func Parse(line []byte) (Case, error) { return readCase(line, nil) }

func readCase(line []byte, sets toolsets) (c Case, err error) {
	if err := jsonl.Line(line, &c, "tools", "text", "expect"); err != nil {
		return c, err
	}
	if err := CheckLabel(c.Expect); err != nil {
		return c, fmt.Errorf(`"expect" %w`, err)
	}
	if c.Finish != "" && c.Finish != "stop" && !c.Cut() {
		return c, fmt.Errorf(`"finish" must be length or stop, not %q`, c.Finish)
	}
	if c.Expect == repair.Calls && len(c.Calls) == 0 && !c.Unchecked {
		return c, errors.New(`a case that expects calls must list them under "calls"`)
	}
	if err := CheckCalls(c.Calls); err != nil {
		return c, err
	}
	c.Class = cmp.Or(c.Class, "none")
	c.tools, err = sets.find(c.Tools)
	return c, err
}

// CheckLabel returns an error that lacks only its subject.
func CheckLabel(label repair.Verdict) error {
	if label != repair.Calls && label != repair.Text && label != repair.Broken {
		return fmt.Errorf("must be calls, text or broken, not %q", label)
	}
	return nil
}

// CheckCalls checks the calls of a label.
func CheckCalls(calls []Call) error {
	for i, call := range calls {
		if call.Name == "" {
			return fmt.Errorf(`call %d has no "name"`, i+1)
		}
		if call.Arguments.Kind() != '{' {
			return fmt.Errorf(`the "arguments" of call %d must be an object, or {} for none`, i+1)
		}
	}
	return nil
}
