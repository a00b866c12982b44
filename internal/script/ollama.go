package script

import "encoding/json"

type ollamaLine struct {
	Model      string        `json:"model"`
	Message    ollamaMessage `json:"message"`
	Done       bool          `json:"done"`
	DoneReason string        `json:"done_reason,omitempty"`
	Input      int           `json:"prompt_eval_count,omitempty"` // cached ones included, and not told apart
	Output     int           `json:"eval_count,omitempty"`
	Reading    int64         `json:"prompt_eval_duration,omitempty"`
}

type ollamaMessage struct {
	Role     string       `json:"role"`
	Content  string       `json:"content"`
	Thinking string       `json:"thinking,omitempty"`
	Calls    []ollamaCall `json:"tool_calls,omitempty"`
}

type ollamaCall struct {
	ID       string         `json:"id"`
	Function ollamaFunction `json:"function"`
}

type ollamaFunction struct {
	Index     int             `json:"index"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

func writeOllama(s *stream, r Reply) {
	emit := func(line ollamaLine) {
		line.Model, line.Message.Role = Model, "assistant"
		s.add(encode(line) + "\n")
	}
	for _, piece := range r.pieces(r.Reasoning) {
		emit(ollamaLine{Message: ollamaMessage{Thinking: piece}})
	}
	for _, piece := range r.pieces(r.Text) {
		emit(ollamaLine{Message: ollamaMessage{Content: piece}})
	}
	s.afterText = len(s.frames)
	for i, call := range r.Calls {
		function := ollamaFunction{i, call.Name, json.RawMessage(call.Arguments)}
		if !json.Valid(function.Arguments) {
			function.Arguments = json.RawMessage(encode(call.Arguments)) // the line itself must stay JSON
		}
		emit(ollamaLine{Message: ollamaMessage{Calls: []ollamaCall{{call.ID, function}}}})
	}
	s.afterCalls = len(s.frames)
	reason := r.stop("stop", "stop", "length", "content_filter")
	emit(ollamaLine{Done: true, DoneReason: reason, Input: r.Usage.Input, Output: r.Usage.Output, Reading: r.Reading.Nanoseconds()})
}

func failOllama(message string) string { return `{"error":` + encode(message) + "}\n" }
