package chat

import (
	"bytes"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// The members that tsugi reads or writes itself, at each level of a chunk. The rest pass between equal wires.
var (
	chunkMembers  = []string{"id", "object", "created", "model", "choices", "usage", "error", "obfuscation"}
	choiceMembers = []string{"index", "delta", "message", "finish_reason", "usage", "error"}
	deltaMembers  = slices.Concat([]string{"role", "content", "refusal", "tool_calls", "function_call"}, reasoningNames)
	callMembers   = []string{"index", "id", "type", "function", "custom", "name", "arguments"}
	usageMembers  = []string{
		"prompt_tokens", "completion_tokens", "total_tokens", "prompt_tokens_details", "completion_tokens_details",
	}
)

// appendUnknown appends those of an object's members that are neither known nor null.
func appendUnknown(dst []byte, object rawjson.Value, known []string) []byte {
	w := rawjson.Writer{B: dst}
	for name, value := range object.Members() {
		if value.Exists() && !slices.ContainsFunc(known, name.Is) {
			w.Name(name).Compact(value)
		}
	}
	return w.B
}

// An extraReader turns the unknown members of chunks into events. A note's Extra is the members of a chunk that
// holds nothing else, so that a writer can stream it as it is.
type extraReader struct {
	begun     bool
	top, last []byte // the top-level ones of this chunk, and of the last that had any: servers repeat them in each
}

func (n *extraReader) read(dst []llm.Event, chunk rawjson.Value) []llm.Event {
	var note rawjson.Writer
	if n.top = appendUnknown(n.top[:0], chunk, chunkMembers); len(n.top) > 0 && !bytes.Equal(n.top, n.last) {
		if n.begun {
			note.Raw(n.top)
		} else {
			dst = append(dst, llm.Event{Kind: llm.EventStart, Extra: bytes.Clone(n.top)})
		}
		n.top, n.last = n.last, n.top
	}
	n.begun = true
	choice := chunk.Get("choices").First()
	delta := choice.Get("delta")
	if !delta.Exists() {
		delta = choice.Get("message")
	}
	inChoice, inDelta := appendUnknown(nil, choice, choiceMembers), appendUnknown(nil, delta, deltaMembers)
	if note.B == nil && inChoice == nil && inDelta == nil {
		return dst
	}
	note.Key("choices").Array().Object().Key("index").Int(0).Key("delta").Object().Raw(inDelta).EndObject()
	note.Raw(inChoice).Key("finish_reason").Null().EndObject().EndArray()
	return append(dst, llm.Event{Kind: llm.EventNote, Extra: note.B})
}

// extras are the objects that a reply's events hold, by the level at which a whole reply has their members.
type extras struct{ replies, choices, deltas []rawjson.Value }

func gatherExtras(events []llm.Event) (all extras) {
	for _, event := range events {
		if event.Kind != llm.EventStart && event.Kind != llm.EventNote {
			continue
		}
		chunk := wire.ParseExtra(event.Extra)
		choice := chunk.Get("choices").First()
		all.replies = append(all.replies, chunk)
		all.choices = append(all.choices, choice)
		all.deltas = append(all.deltas, choice.Get("delta"))
	}
	return all
}
