package corpus

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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

// ReadTools reads the tools of a request on any client wire, or a JSON list of tools, bare or under "tools".
func ReadTools(data []byte) ([]llm.Tool, error) {
	data = jsonl.TrimBOM(data)
	if req := decodeRequest(data); req != nil {
		return req.Tools, nil
	}
	return readDeclarations(data)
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

func readDeclarations(data []byte) ([]llm.Tool, error) {
	var request struct {
		Tools []declaration `json:"tools"`
	}
	var into any = &request
	if jsontext.Value(data).Kind() == '[' {
		into = &request.Tools
	}
	const wanted = `tools must be a JSON list, or a request with a list under "tools"`
	if err := json.Unmarshal(data, into, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, fmt.Errorf("%s: %w", wanted, err)
	}
	if request.Tools == nil {
		return nil, errors.New(wanted)
	}
	tools := make([]llm.Tool, len(request.Tools))
	for i, d := range request.Tools {
		if d.Function != nil {
			d = *d.Function
		}
		if d.Name == "" {
			return nil, fmt.Errorf("tool %d has no name", i+1)
		}
		if tools[i] = (llm.Tool{Name: d.Name, Schema: d.Parameters}); d.InputSchema != nil {
			tools[i].Schema = d.InputSchema
		}
	}
	return tools, nil
}
