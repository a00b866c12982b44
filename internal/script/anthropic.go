package script

import "encoding/json"

func readAnthropic(req *Request) error {
	type message struct {
		Role    string
		Content content
	}
	return read(req, func(m message) Message { return m.Content.message(m.Role) })
}

type anthropicEvent struct {
	Type    string           `json:"type"`
	Message anthropicMessage `json:"message,omitzero"`
	Index   *int             `json:"index,omitempty"`
	Block   anthropicBlock   `json:"content_block,omitzero"`
	Delta   anthropicBlock   `json:"delta,omitzero"`
	Usage   anthropicUsage   `json:"usage,omitzero"`
	Error   problem          `json:"error,omitzero"`
}

type anthropicMessage struct {
	ID      string           `json:"id"`
	Type    string           `json:"type"`
	Role    string           `json:"role"`
	Model   string           `json:"model"`
	Content []anthropicBlock `json:"content"`
	Usage   anthropicUsage   `json:"usage"`
}

// An anthropicBlock is the start of a block, or a delta.
type anthropicBlock struct {
	Type        string          `json:"type,omitempty"`
	Text        *string         `json:"text,omitempty"`
	Thinking    *string         `json:"thinking,omitempty"`
	Signature   string          `json:"signature,omitempty"`
	ID          string          `json:"id,omitempty"`
	Name        string          `json:"name,omitempty"`
	Input       json.RawMessage `json:"input,omitempty"`
	PartialJSON string          `json:"partial_json,omitempty"`
	StopReason  string          `json:"stop_reason,omitempty"`
}

type anthropicUsage struct {
	Input      *int `json:"input_tokens,omitempty"` // without the cached ones
	CacheRead  *int `json:"cache_read_input_tokens,omitempty"`
	CacheWrite *int `json:"cache_creation_input_tokens,omitempty"`
	Output     int  `json:"output_tokens"`
}

func writeAnthropic(s *stream, r Reply) {
	index := 0
	emit := func(e anthropicEvent) { s.add(event(e.Type, e)) }
	start := func(b anthropicBlock) { emit(anthropicEvent{Type: "content_block_start", Index: &index, Block: b}) }
	delta := func(d anthropicBlock) { emit(anthropicEvent{Type: "content_block_delta", Index: &index, Delta: d}) }
	stop := func() {
		emit(anthropicEvent{Type: "content_block_stop", Index: &index})
		index++
	}

	u := r.Usage
	emit(anthropicEvent{Type: "message_start", Message: anthropicMessage{
		ID: "msg_scripted", Type: "message", Role: "assistant", Model: Model, Content: []anthropicBlock{},
		Usage: anthropicUsage{new(u.Input - u.CacheRead - u.CacheWrite), &u.CacheRead, &u.CacheWrite, 1},
	}})
	if r.Reasoning != "" || r.Signature != "" {
		start(anthropicBlock{Type: "thinking", Thinking: new("")})
		for _, piece := range r.pieces(r.Reasoning) {
			delta(anthropicBlock{Type: "thinking_delta", Thinking: &piece})
		}
		if r.Signature != "" {
			delta(anthropicBlock{Type: "signature_delta", Signature: r.Signature})
		}
		stop()
	}
	s.afterText = len(s.frames)
	if r.Text != "" {
		start(anthropicBlock{Type: "text", Text: new("")})
		for _, piece := range r.pieces(r.Text) {
			delta(anthropicBlock{Type: "text_delta", Text: &piece})
		}
		s.afterText = len(s.frames)
		stop()
	}
	for _, call := range r.Calls {
		start(anthropicBlock{Type: "tool_use", ID: call.ID, Name: call.Name, Input: json.RawMessage("{}")})
		for _, piece := range r.pieces(call.Arguments) {
			delta(anthropicBlock{Type: "input_json_delta", PartialJSON: piece})
		}
		stop()
	}
	s.afterCalls = len(s.frames)
	emit(anthropicEvent{
		Type:  "message_delta",
		Delta: anthropicBlock{StopReason: r.stop("end_turn", "tool_use", "max_tokens", "refusal")},
		Usage: anthropicUsage{Output: u.Output},
	})
	emit(anthropicEvent{Type: "message_stop"})
}

func failAnthropic(message string) string {
	return event("error", anthropicEvent{Type: "error", Error: problem{Type: "overloaded_error", Message: message}})
}
