//go:build linux

package load

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// A reply is what a client makes of a stream.
type reply struct {
	text, id, name, arguments string

	calls         int
	forTools, end bool // it stopped for its calls, and its last event came
}

// A reader adds the data of one event to a reply.
type reader func(r *reply, data []byte) error

// check returns the id of the call in a stream, or how the stream differs from the answer.
func check(stream []byte, read reader, want answer) (id string, err error) {
	var r reply
	for line := range bytes.Lines(stream) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			if err := read(&r, bytes.TrimSpace(data)); err != nil {
				return "", fmt.Errorf("the event %.300q: %w", data, err)
			}
		}
	}
	var arguments bytes.Buffer
	switch {
	case !r.end || !r.forTools:
		return "", fmt.Errorf("the stream did not end on a call: …%q", stream[max(0, len(stream)-300):])
	case strings.TrimSpace(r.text) != strings.TrimSpace(want.text()):
		return "", fmt.Errorf("the text is %.300q", r.text)
	case r.calls != 1 || r.id == "" || r.name != toolName:
		return "", fmt.Errorf("%d calls, the last of %q with the id %q", r.calls, r.name, r.id)
	case json.Compact(&arguments, []byte(r.arguments)) != nil || arguments.String() != want.arguments():
		return "", fmt.Errorf("the arguments are %.300s, want %s", r.arguments, want.arguments())
	}
	return r.id, nil
}

func readAnthropic(r *reply, data []byte) error {
	var event struct {
		Type  string
		Block struct{ Type, ID, Name, Text string } `json:"content_block"`
		Delta struct {
			Text string
			JSON string `json:"partial_json"`
			Stop string `json:"stop_reason"`
		}
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	if event.Block.Type == "tool_use" {
		r.calls, r.id, r.name = r.calls+1, event.Block.ID, event.Block.Name
	}
	r.text += event.Block.Text + event.Delta.Text
	r.arguments += event.Delta.JSON
	r.forTools = r.forTools || event.Delta.Stop == "tool_use"
	r.end = event.Type == "message_stop"
	return nil
}

// readChat reads the backend's own stream, which is what the bare proxy passes on.
func readChat(r *reply, data []byte) error {
	if r.end = string(data) == "[DONE]"; r.end {
		return nil
	}
	var event struct {
		Choices []struct {
			Finish string `json:"finish_reason"`
			Delta  struct {
				Content string
				Calls   []struct {
					ID       string
					Function struct{ Name, Arguments string }
				} `json:"tool_calls"`
			}
		}
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	for _, choice := range event.Choices {
		r.text += choice.Delta.Content
		r.forTools = r.forTools || choice.Finish == "tool_calls"
		for _, call := range choice.Delta.Calls {
			if call.ID != "" {
				r.calls, r.id = r.calls+1, call.ID
			}
			r.name = cmp.Or(call.Function.Name, r.name)
			r.arguments += call.Function.Arguments
		}
	}
	return nil
}
