package chat

import (
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/sse"
	"tsugi/internal/wire"
)

type writer struct {
	req    *llm.Request
	head   wire.Head
	start  []byte // how every chunk begins
	opened bool
}

func newWriter(req *llm.Request, head wire.Head) wire.Writer {
	w := &writer{req: req, head: head}
	w.start = w.identify(sse.Begin(nil, ""), "chat.completion.chunk").B
	return w
}

// identify opens an object, and writes the members that say which reply it belongs to.
func (w *writer) identify(dst []byte, object string) *rawjson.Writer {
	out := &rawjson.Writer{B: dst}
	out.Object().Key("id").Str("chatcmpl-" + w.head.ID).Key("object").Str(object)
	return out.Key("created").Int(int(w.head.Created.Unix())).Key("model").Str(w.head.Model)
}

// delta opens a chunk as far as the inside of its delta, and endDelta closes it.
func (w *writer) delta(dst []byte) *rawjson.Writer {
	return &rawjson.Writer{B: append(append(dst, w.start...), `,"choices":[{"index":0,"delta":{`...)}
}

func endDelta(out *rawjson.Writer) []byte {
	return sse.End(append(out.B, `},"finish_reason":null}]}`...))
}

func (w *writer) open(dst, extra []byte) []byte {
	if w.opened {
		return dst
	}
	w.opened = true
	out := rawjson.Writer{B: append(dst, w.start...)}
	out.Raw(extra).Raw([]byte(`"choices":[{"index":0,"delta":{"role":"assistant","content":""`))
	return endDelta(&out)
}

func (w *writer) Write(dst []byte, event llm.Event) []byte {
	if event.Kind == llm.EventStart {
		return w.open(dst, event.Extra)
	}
	dst = w.open(dst, nil)
	switch event.Kind {
	case llm.EventText:
		return endDelta(w.delta(dst).Key("content").Str(event.Text))
	case llm.EventReasoning:
		return endDelta(w.delta(dst).Key("reasoning_content").Str(event.Text))
	case llm.EventNote:
		out := rawjson.Writer{B: append(dst, w.start...)}
		return sse.End(out.Raw(event.Extra).EndObject().B)
	case llm.EventEnd:
		return w.end(dst, event)
	default:
		return dst
	}
}

func (w *writer) end(dst []byte, event llm.Event) []byte {
	for _, held := range event.End.Held {
		dst = w.Write(dst, held)
	}
	for i, call := range event.End.Calls {
		out := w.delta(dst).Key("tool_calls").Array().Object().Key("index").Int(i)
		w.call(out, call)
		dst = endDelta(out.EndObject().EndArray())
	}
	out := w.delta(dst).EndObject().Key("finish_reason").Str(finishReason(event.End)).EndObject().EndArray()
	// A client that did not ask for a chunk of usage may take the first choice of every chunk for granted.
	if wantsUsage(w.req.Source) {
		out.B = append(sse.End(out.EndObject().B), w.start...)
		out.Key("choices").Array().EndArray()
	}
	writeUsage(out, event)
	return append(sse.End(out.EndObject().B), "data: [DONE]\n\n"...)
}

// KeepAlive sends an empty delta: opencode fails its task on an event that is not a chunk.
func (w *writer) KeepAlive(dst []byte) []byte { return endDelta(w.delta(w.open(dst, nil))) }

func (w *writer) Fail(dst []byte, fault *llm.Fault) []byte {
	return sse.End(wire.EncodeOpenAIError(sse.Begin(w.open(dst, nil), ""), fault))
}

func (w *writer) Whole(dst []byte, events []llm.Event) []byte {
	last, extras := events[len(events)-1], gatherExtras(llm.WithHeld(events))
	out := w.identify(dst, "chat.completion")
	wire.Merge(out, extras.replies, wire.JoinNothing, "choices")
	out.Key("choices").Array().Object().Key("index").Int(0)
	wire.Merge(out, extras.choices, wire.JoinArrays, "index", "delta", "finish_reason")
	out.Key("message").Object().Key("role").Str("assistant").Key("content")
	if text := textOf(events, llm.EventText); text == nil && len(last.End.Calls) > 0 {
		out.Null()
	} else {
		out.Quote(text)
	}
	if text := textOf(events, llm.EventReasoning); text != nil {
		out.Key("reasoning_content").Quote(text)
	}
	if len(last.End.Calls) > 0 {
		out.Key("tool_calls").Array()
		for _, call := range last.End.Calls {
			w.call(out.Object(), call)
			out.EndObject()
		}
		out.EndArray()
	}
	wire.Merge(out, extras.deltas, wire.JoinArrays)
	out.EndObject().Key("finish_reason").Str(finishReason(last.End)).EndObject().EndArray()
	writeUsage(out, last)
	return out.EndObject().B
}

func textOf(events []llm.Event, kind llm.EventKind) (text []byte) {
	for _, event := range events {
		if event.Kind == kind {
			text = append(text, event.Text...)
		}
	}
	return text
}

func (w *writer) call(out *rawjson.Writer, call llm.Call) {
	tool := w.req.Tool(call.Name)
	writeCall(out, call, tool != nil && tool.Form == llm.Freeform)
	out.Raw(call.Extra)
}

func finishReason(end *llm.End) string {
	switch {
	case end.Stop == llm.StopLength:
		return "length"
	case end.Stop == llm.StopRefusal:
		return "content_filter"
	case len(end.Calls) > 0:
		return "tool_calls"
	case end.Native != "":
		return end.Native
	}
	return "stop"
}

// writeUsage leaves out a cached count that the backend never gave. An EventEnd's Extra is more members of the usage.
func writeUsage(out *rawjson.Writer, event llm.Event) {
	usage := event.End.Usage
	out.Key("usage").Object().Key("prompt_tokens").Int(usage.Input).Key("completion_tokens").Int(usage.Output)
	out.Key("total_tokens").Int(usage.Input + usage.Output)
	if usage.CacheKnown {
		out.Key("prompt_tokens_details").Object().Key("cached_tokens").Int(usage.CacheRead)
		if usage.CacheWrite > 0 {
			out.Key("cache_write_tokens").Int(usage.CacheWrite)
		}
		out.EndObject()
	}
	if usage.Reasoning > 0 {
		out.Key("completion_tokens_details").Object().Key("reasoning_tokens").Int(usage.Reasoning).EndObject()
	}
	out.Raw(event.Extra).EndObject()
}
