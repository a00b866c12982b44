package anthropic

import (
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

func (w *writer) Whole(dst []byte, events []llm.Event) []byte {
	w.B = dst
	events = llm.Fold(slices.DeleteFunc(llm.WithHeld(events), func(e llm.Event) bool { return e.Kind == llm.EventOther }))
	last := events[len(events)-1]
	var opening rawjson.Value
	if events[0].Kind == llm.EventStart {
		opening = wire.ParseExtra(events[0].Extra)
	}
	w.opening().Key("content").Array()
	for rest := events[:len(events)-1]; len(rest) > 0; {
		rest = w.wholeBlock(rest)
	}
	for _, call := range last.End.Calls {
		w.writeCall(call, call.Arguments)
	}
	w.EndArray()
	w.writeStop(last.End)
	closing := wire.ParseExtra(last.Extra)
	wire.Merge(&w.Writer, []rawjson.Value{opening, closing, closing.Get("delta")}, wire.JoinNothing, "delta", "usage")
	return w.writeUsage(last.End.Usage, closing.Get("usage")).EndObject().B
}

// wholeBlock writes the block that the events start with, and returns those after it.
func (w *writer) wholeBlock(events []llm.Event) []llm.Event {
	first, rest := events[0], events[1:]
	switch first.Kind {
	case llm.EventText, llm.EventNote:
		return w.wholeText(events)
	case llm.EventReasoning:
		var signature string
		if len(rest) > 0 && rest[0].Kind == llm.EventSignature && !strings.HasPrefix(rest[0].Text, redacted) {
			signature, rest = rest[0].Text, rest[1:]
		}
		encodeThinking(w.Object().Key("type"), rawjson.Escape(first.Text), rawjson.Escape(signature))
		w.EndObject()
	case llm.EventSignature:
		encodeThinking(w.Object().Key("type"), nil, rawjson.Escape(first.Text))
		w.EndObject()
	case llm.EventOpaque:
		w.Raw(first.Extra)
	default:
	}
	return rest
}

func (w *writer) wholeText(events []llm.Event) []llm.Event {
	var text []rawjson.String
	var citations rawjson.Writer
	for ; len(events) > 0 && (events[0].Kind == llm.EventText || events[0].Kind == llm.EventNote); events = events[1:] {
		text = append(text, rawjson.Escape(events[0].Text))
		if note, err := rawjson.Parse(events[0].Extra); err == nil {
			citations.Raw(note.Get("citation").Raw())
		}
	}
	w.Object().Key("type").Str("text").Key("text").Text(text...)
	if citations.B != nil {
		w.Key("citations").Array().Raw(citations.B).EndArray()
	}
	w.EndObject()
	return events
}
