package bench

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Function is a tool that is declared, or a call of one.
type Function struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
	Arguments   string         `json:"arguments,omitzero"`
}

// A Tool wraps a function, as the Chat wire does in both places.
type Tool struct {
	ID       string   `json:"id,omitzero"`
	Type     string   `json:"type"`
	Function Function `json:"function"`
}

// A Message is one of a conversation on the Chat wire.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []Tool `json:"tool_calls,omitzero"`
	CallID  string `json:"tool_call_id,omitzero"`
}

// A Request has the fields of the Chat wire that the benchmarks use.
type Request struct {
	Model       string         `json:"model"`
	Messages    []Message      `json:"messages"`
	Tools       []Tool         `json:"tools,omitzero"`
	MaxTokens   int            `json:"max_tokens"`
	Seed        int            `json:"seed"`
	Temperature jsontext.Value `json:"temperature,omitzero"`
}

// NewRequest returns a request with no messages yet. The temperature is as ParseTemperature gives it.
func NewRequest(subject Subject, tools []Function, temperature string, seed int) Request {
	request := Request{Model: subject.Model, MaxTokens: subject.MaxTokens, Seed: seed}
	if temperature != DefaultTemperature {
		request.Temperature = jsontext.Value(temperature)
	}
	for _, tool := range tools {
		request.Tools = append(request.Tools, Tool{Type: "function", Function: tool})
	}
	return request
}

// body takes a model's text back as it came, valid UTF-8 or not.
func (r Request) body() ([]byte, error) { return json.Marshal(r, jsontext.AllowInvalidUTF8(true)) }

// Tokens guesses the size of the prompt.
func (r Request) Tokens() int {
	const bytesInToken = 3 // on the dear side
	body, _ := r.body()    // sending it reports the error
	return len(body) / bytesInToken
}

// DefaultTemperature leaves the temperature to the model's server.
const DefaultTemperature = "default"

// ParseTemperature checks a temperature, and spells it in one way.
func ParseTemperature(given string) (string, error) {
	text := strings.TrimSpace(given)
	if text == DefaultTemperature {
		return text, nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || value < 0 || value > 2 {
		return "", fmt.Errorf("the temperature %q is neither a number from 0 to 2 nor %q", given, DefaultTemperature)
	}
	return strconv.FormatFloat(value, 'f', -1, 64), nil
}
