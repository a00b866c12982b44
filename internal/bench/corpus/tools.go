package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	builtin "tsugi/corpus"
	"tsugi/internal/bench/jsonl"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/repair"
	"tsugi/internal/wire/wires"
)

// NewConversation returns what repair knows of a request with these tools. A hosted tool is barred, as it is when serving.
func NewConversation(tools []llm.Tool, user string, results []string) repair.Conversation {
	conv := repair.Conversation{User: func() string { return user }, Results: func() []string { return results }}
	for _, tool := range tools {
		if tool.Form == llm.Hosted {
			conv.Disallowed = append(conv.Disallowed, tool.Name)
		} else {
			conv.Tools = append(conv.Tools, tool)
		}
	}
	return conv
}

// A declaration is a tool in the form of the corpus, of Anthropic, or of OpenAI.
type declaration struct {
	Name        string         `json:"name"`
	Parameters  jsontext.Value `json:"parameters"`
	InputSchema jsontext.Value `json:"input_schema"`
	Function    *declaration   `json:"function"`
}

// LoadTools reads a file with the tools of a request on any client wire, or a JSON list of tools, bare or under "tools".
func LoadTools(path string) ([]llm.Tool, error) {
	text, err := jsonl.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if req := decodeRequest(text); req != nil {
		return req.Tools, nil
	}
	var request struct {
		Tools []declaration `json:"tools"`
	}
	var into any = &request.Tools
	if jsontext.Value(text).Kind() == '{' {
		into = &request
	}
	if err := jsonl.Document(path, text, into); err != nil {
		return nil, err
	}
	if request.Tools == nil {
		return nil, fmt.Errorf(`%s: tools must be a JSON list, or a request with a list under "tools"`, path)
	}
	tools, err := declared(request.Tools)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tools, nil
}

// toolsets are lists of tools by their names.
type toolsets map[string][]llm.Tool

// loadToolsets returns none if there is no such file.
func loadToolsets(path string) (toolsets, error) {
	text, err := jsonl.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return readToolsets(path, text)
}

func readToolsets(file string, text []byte) (toolsets, error) {
	var written map[string]jsontext.Value
	if err := jsonl.Document(file, text, &written); err != nil {
		return nil, err
	}
	sets := toolsets{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		tools, err := readTools(written[name])
		if err != nil {
			return nil, fmt.Errorf("%s:%d: toolset %q: %w", file, jsonl.LineAt(text, max(0, bytes.Index(text, written[name]))), name, err)
		}
		sets[name] = tools
	}
	return sets, nil
}

// find returns the tools that a case names or lists.
func (sets toolsets) find(tools jsontext.Value) ([]llm.Tool, error) {
	var name string
	if jsonl.Value(tools, &name) != nil {
		listed, err := readTools(tools)
		if err != nil {
			return nil, fmt.Errorf(`"tools": %w`, err)
		}
		return listed, nil
	}
	if sets[name] == nil {
		return nil, fmt.Errorf("there is no toolset %q in %s; there are %s",
			name, builtin.Toolsets, strings.Join(slices.Sorted(maps.Keys(sets)), ", "))
	}
	return sets[name], nil
}

// readTools reads a list of tools, or a request that has one.
func readTools(value jsontext.Value) ([]llm.Tool, error) {
	if req := decodeRequest(value); req != nil {
		return req.Tools, nil
	}
	var request struct {
		Tools jsontext.Value `json:"tools"`
	}
	if jsonl.Value(value, &request) == nil {
		value = request.Tools
	}
	if value.Kind() != '[' {
		return nil, errors.New("this must be a list of tools")
	}
	var list []declaration
	if err := jsonl.Value(value, &list); err != nil {
		return nil, err
	}
	return declared(list)
}

// decodeRequest returns nil if no wire takes the body. A file has no route to tell its wire by, and a wire takes another's
// tools for hosted ones, so the right one is that which finds the most that can be called.
func decodeRequest(data []byte) (best *llm.Request) {
	most := -1
	for _, spec := range wires.All {
		if spec.Client == nil {
			continue
		}
		body, err := rawjson.Parse(data) // afresh, since a body keeps its first fault
		if err != nil || body.Kind() != rawjson.KindObject {
			return nil
		}
		if req, err := spec.Client.Decode(body); err == nil {
			if callable := len(NewConversation(req.Tools, "", nil).Tools); callable > most {
				best, most = req, callable
			}
		}
	}
	return best
}

func declared(list []declaration) ([]llm.Tool, error) {
	tools := make([]llm.Tool, len(list))
	for i, d := range list {
		if d.Function != nil {
			d = *d.Function
		}
		if d.InputSchema != nil {
			d.Parameters = d.InputSchema
		}
		switch kind := d.Parameters.Kind(); {
		case d.Name == "":
			return nil, fmt.Errorf("tool %d has no name", i+1)
		case slices.ContainsFunc(tools, func(tool llm.Tool) bool { return tool.Name == d.Name }):
			return nil, fmt.Errorf("the tool %q is declared twice", d.Name)
		case kind == '"' || kind == '[' || kind == '0':
			return nil, fmt.Errorf("the parameters of the tool %q must be a JSON Schema, which is an object", d.Name)
		}
		tools[i] = llm.Tool{Name: d.Name, Schema: d.Parameters}
	}
	return tools, nil
}
