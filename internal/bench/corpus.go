// Package bench measures tsugi with the code that serves: repair on a corpus, routing on a trace, and live models.
package bench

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

	"tsugi/corpus"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
)

// A Case is one labelled reply of a repair corpus.
type Case struct {
	ID      string         `json:"id"`
	Class   string         `json:"class"`
	Tools   jsontext.Value `json:"tools"` // a toolset's name, or the tools themselves
	User    string         `json:"user"`
	Results []string       `json:"results"`
	Text    string         `json:"text"`
	Finish  string         `json:"finish"`
	Expect  repair.Verdict `json:"expect"`
	Calls   []WrittenCall  `json:"calls"`

	tools []llm.Tool
}

// A WrittenCall is a call as a corpus and `tsugi repair` write it.
type WrittenCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// Conversation returns the request that the case's reply answers.
func (c *Case) Conversation() repair.Conversation {
	return NewScene(c.tools, c.User, c.Results)
}

// Cut reports whether the reply ended on a token limit.
func (c *Case) Cut() bool { return c.Finish == "length" }

// ShippedCorpus returns the public corpus that is built in.
func ShippedCorpus() ([]Case, error) { return readCorpus(corpus.Files, corpus.Cases, corpus.Cases) }

// ReadCorpus reads a file of cases, one a line. Toolsets are those of a toolsets.json beside it, then the shipped ones.
func ReadCorpus(path string) ([]Case, error) {
	return readCorpus(os.DirFS(filepath.Dir(path)), filepath.Base(path), path)
}

func readCorpus(dir fs.FS, name, shownAs string) ([]Case, error) {
	data, err := fs.ReadFile(dir, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shownAs, cmp.Or(errors.Unwrap(err), err))
	}
	toolsets, err := readToolsets(corpus.Files, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(filepath.Dir(shownAs), corpus.Toolsets), err)
	}
	var cases []Case
	number := 0
	for line := range bytes.Lines(withoutBOM(data)) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		c, err := readCase(line, toolsets)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", shownAs, number, err)
		}
		c.ID = cmp.Or(c.ID, fmt.Sprintf("%s:%d", shownAs, number))
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("%s holds no cases", shownAs)
	}
	return cases, nil
}

// readToolsets merges the toolsets of several folders. A later one wins.
func readToolsets(dirs ...fs.FS) (map[string]jsontext.Value, error) {
	toolsets := map[string]jsontext.Value{}
	for _, dir := range dirs {
		data, err := fs.ReadFile(dir, corpus.Toolsets)
		if err == nil {
			err = json.Unmarshal(withoutBOM(data), &toolsets)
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
			return c, fmt.Errorf("there is no toolset %q in %s", name, corpus.Toolsets)
		}
	}
	c.Class = cmp.Or(c.Class, "none")
	c.tools, err = ReadTools(tools)
	return c, err
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }
