package script

import (
	"cmp"
	"crypto/rand"
)

func readResponses(req *Request) error {
	type item struct {
		Type, Role, Name         string
		CallID                   string `json:"call_id"`
		Encrypted                string `json:"encrypted_content"`
		Arguments, Input         arguments
		Content, Summary, Output content
	}
	return read(req, func(in item) Message {
		switch in.Type {
		case "reasoning":
			text := append(in.Summary, in.Content...).message("").Text
			return Message{Role: "assistant", Reasoning: text, Signature: in.Encrypted}
		case "function_call", "custom_tool_call":
			return Message{Role: "assistant", Calls: []Call{{in.CallID, in.Name, string(cmp.Or(in.Arguments, in.Input))}}}
		case "function_call_output", "custom_tool_call_output":
			return in.Output.result(in.CallID)
		}
		return in.Content.message(in.Role)
	})
}

type responsesEvent struct {
	Type         string        `json:"type"`
	Sequence     int           `json:"sequence_number"`
	Response     response      `json:"response,omitzero"`
	OutputIndex  *int          `json:"output_index,omitempty"`
	ContentIndex *int          `json:"content_index,omitempty"`
	SummaryIndex *int          `json:"summary_index,omitempty"`
	ItemID       string        `json:"item_id,omitempty"`
	Item         responsesItem `json:"item,omitzero"`
	Part         responsesPart `json:"part,omitzero"`
	Delta        string        `json:"delta,omitempty"`
}

type response struct {
	ID         string          `json:"id"`
	Object     string          `json:"object"`
	Model      string          `json:"model"`
	Status     string          `json:"status"`
	Output     []responsesItem `json:"output"`
	Usage      responsesUsage  `json:"usage,omitzero"`
	Error      problem         `json:"error,omitzero"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details,omitzero"`
}

type responsesItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Role      string          `json:"role,omitempty"`
	Content   []responsesPart `json:"content,omitzero"`
	Summary   []responsesPart `json:"summary,omitzero"`
	Encrypted string          `json:"encrypted_content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments *string         `json:"arguments,omitempty"`
}

type responsesPart struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type responsesUsage struct {
	Input   int         `json:"input_tokens"`
	Details cacheCounts `json:"input_tokens_details"`
	Output  int         `json:"output_tokens"`
	Total   int         `json:"total_tokens"`
}

// A responsesWriter numbers events and items, and keeps the finished items for the last event.
type responsesWriter struct {
	*stream
	reply    Reply
	response response
}

func (w *responsesWriter) emit(e responsesEvent) {
	e.Type, e.Sequence = "response."+e.Type, len(w.frames)
	if e.Response.ID == "" {
		e.OutputIndex = new(len(w.response.Output))
	}
	w.add(event(e.Type, e))
}

func (w *responsesWriter) deltas(e responsesEvent, text string) {
	for _, e.Delta = range w.reply.pieces(text) {
		w.emit(e)
	}
}

func (w *responsesWriter) done(item responsesItem) {
	w.emit(responsesEvent{Type: "output_item.done", Item: item})
	w.response.Output = append(w.response.Output, item)
}

func writeResponses(s *stream, r Reply) {
	w := &responsesWriter{s, r, response{
		ID: "resp_scripted", Object: "response", Model: Model, Status: "in_progress", Output: []responsesItem{},
	}}
	w.emit(responsesEvent{Type: "created", Response: w.response})
	if r.Reasoning != "" || r.Signature != "" {
		item := responsesItem{Type: "reasoning", ID: "rs_" + rand.Text(), Summary: []responsesPart{}}
		w.emit(responsesEvent{Type: "output_item.added", Item: item})
		w.deltas(responsesEvent{Type: "reasoning_summary_text.delta", ItemID: item.ID, SummaryIndex: new(0)}, r.Reasoning)
		item.Summary, item.Encrypted = []responsesPart{{"summary_text", r.Reasoning}}, r.Signature
		w.done(item)
	}
	s.afterText = len(s.frames)
	if r.Text != "" {
		item := responsesItem{Type: "message", ID: "msg_" + rand.Text(), Role: "assistant", Content: []responsesPart{}}
		part := responsesPart{Type: "output_text"}
		w.emit(responsesEvent{Type: "output_item.added", Item: item})
		w.emit(responsesEvent{Type: "content_part.added", ItemID: item.ID, ContentIndex: new(0), Part: part})
		w.deltas(responsesEvent{Type: "output_text.delta", ItemID: item.ID, ContentIndex: new(0)}, r.Text)
		s.afterText = len(s.frames)
		item.Content = []responsesPart{{part.Type, r.Text}}
		w.done(item)
	}
	for _, call := range r.Calls {
		item := responsesItem{
			Type: "function_call", ID: "fc_" + rand.Text(), CallID: call.ID, Name: call.Name, Arguments: new(""),
		}
		w.emit(responsesEvent{Type: "output_item.added", Item: item})
		w.deltas(responsesEvent{Type: "function_call_arguments.delta", ItemID: item.ID}, call.Arguments)
		item.Arguments = &call.Arguments
		w.done(item)
	}
	s.afterCalls = len(s.frames)
	u := r.Usage
	w.response.Status = r.stop("completed", "completed", "incomplete", "incomplete")
	w.response.Incomplete.Reason = r.stop("", "", "max_output_tokens", "content_filter")
	w.response.Usage = responsesUsage{u.Input, cacheCounts{u.CacheRead, u.CacheWrite}, u.Output, u.Input + u.Output}
	w.emit(responsesEvent{Type: w.response.Status, Response: w.response})
}

func failResponses(message string) string {
	return event("response.failed", responsesEvent{Type: "response.failed", Response: response{
		ID: "resp_scripted", Object: "response", Status: "failed", Error: problem{Code: "server_error", Message: message},
	}})
}
