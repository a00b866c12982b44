package bench

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The parts of the Chat wire that the requests and their replies use.
type (
	function struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Parameters  jsontext.Value `json:"parameters,omitzero"`
		Arguments   string         `json:"arguments,omitzero"`
	}
	chatTool struct {
		ID       string   `json:"id,omitzero"`
		Type     string   `json:"type"`
		Function function `json:"function"`
	}
	chatMessage struct {
		Role    string     `json:"role"`
		Content string     `json:"content"`
		Calls   []chatTool `json:"tool_calls,omitzero"`
		CallID  string     `json:"tool_call_id,omitzero"`
	}
	chatRequest struct {
		Model       string         `json:"model"`
		Messages    []chatMessage  `json:"messages"`
		Tools       []chatTool     `json:"tools,omitzero"`
		MaxTokens   int            `json:"max_tokens"`
		Seed        int            `json:"seed"`
		Temperature jsontext.Value `json:"temperature,omitzero"`
	}
)

// newRequest returns a request with no messages yet. The temperature is as spellTemperature gives it.
func newRequest(subject Subject, tools []function, temperature string, seed int) chatRequest {
	request := chatRequest{Model: subject.Model, MaxTokens: subject.MaxTokens, Seed: seed}
	if temperature != DefaultTemperature {
		request.Temperature = jsontext.Value(temperature)
	}
	for _, tool := range tools {
		request.Tools = append(request.Tools, chatTool{Type: "function", Function: tool})
	}
	return request
}

// body takes a model's text back as it came, valid UTF-8 or not.
func (r chatRequest) body() ([]byte, error) { return json.Marshal(r, jsontext.AllowInvalidUTF8(true)) }

// tokens guesses the size of the prompt.
func (r chatRequest) tokens() int {
	body, _ := r.body() // sending it reports the error
	return len(body) / bytesInToken
}
