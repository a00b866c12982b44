// Package corpus reads labelled replies, and scores repair on them: tsugi bench repair.
package corpus

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	builtin "tsugi/corpus"
	"tsugi/internal/bench/jsonl"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
)

// A Case is one labelled reply of a repair corpus.
type Case struct {
	ID      string         `json:"id"`
	Class   string         `json:"class,omitzero"`
	Tools   jsontext.Value `json:"tools"` // a toolset's name, or the tools themselves
	User    string         `json:"user"`
	Results []string       `json:"results,omitzero"`
	Text    string         `json:"text"`
	Finish  string         `json:"finish,omitzero"`
	Expect  repair.Verdict `json:"expect"`
	Calls   []Call         `json:"calls,omitzero"`

	tools []llm.Tool
}

// A Call is a call as a corpus and `tsugi repair` write it.
type Call struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// Conversation returns the request that the case's reply answers.
func (c *Case) Conversation() repair.Conversation {
	return NewConversation(c.tools, c.User, c.Results)
}

// Cut reports whether the reply ended on a token limit.
func (c *Case) Cut() bool { return c.Finish == "length" }

// Load reads files of cases, one a line, or with no path the built-in corpus. A file's toolsets are those of a
// toolsets.json beside it, then the built-in ones.
func Load(paths ...string) (all []Case, _ error) {
	if len(paths) == 0 {
		return readFile(builtin.Files, builtin.Cases, builtin.Cases)
	}
	for _, path := range paths {
		cases, err := readFile(os.DirFS(filepath.Dir(path)), filepath.Base(path), path)
		if err != nil {
			return nil, err
		}
		all = append(all, cases...)
	}
	return all, nil
}

func readFile(dir fs.FS, name, shownAs string) ([]Case, error) {
	data, err := fs.ReadFile(dir, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shownAs, cmp.Or(errors.Unwrap(err), err))
	}
	toolsets, err := readToolsets(builtin.Files, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(filepath.Dir(shownAs), builtin.Toolsets), err)
	}
	var cases []Case
	err = jsonl.Read(shownAs, bytes.NewReader(data), func(number int, line []byte) error {
		c, err := readCase(line, toolsets)
		c.ID = cmp.Or(c.ID, fmt.Sprintf("%s:%d", shownAs, number))
		cases = append(cases, c)
		return err
	})
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("%s holds no cases", shownAs)
	}
	return cases, err
}

// readToolsets merges the toolsets of several folders. A later one wins.
func readToolsets(dirs ...fs.FS) (map[string]jsontext.Value, error) {
	toolsets := map[string]jsontext.Value{}
	for _, dir := range dirs {
		data, err := fs.ReadFile(dir, builtin.Toolsets)
		if err == nil {
			err = json.Unmarshal(jsonl.TrimBOM(data), &toolsets)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return toolsets, nil
}

func readCase(line []byte, toolsets map[string]jsontext.Value) (c Case, err error) {
	if err := json.Unmarshal(line, &c, jsontext.AllowInvalidUTF8(true)); err != nil {
		return c, err
	}
	if c.Expect != repair.Calls && c.Expect != repair.Text && c.Expect != repair.Broken {
		return c, fmt.Errorf(`"expect" must be calls, text or broken, not %q`, c.Expect)
	}
	if c.Expect == repair.Calls && len(c.Calls) == 0 {
		return c, errors.New(`a case that expects calls must list them under "calls"`)
	}
	tools := c.Tools
	if name := ""; json.Unmarshal(tools, &name) == nil {
		if tools = toolsets[name]; tools == nil {
			return c, fmt.Errorf("there is no toolset %q in %s", name, builtin.Toolsets)
		}
	}
	c.Class = cmp.Or(c.Class, "none")
	c.tools, err = ReadTools(tools)
	return c, err
}
