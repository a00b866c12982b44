package anthropic

import (
	"bytes"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

func newReader(p *wire.Prompt) wire.Reader {
	sameWire := p.Wire == wireName
	return wire.DeferNotes(&reader{prompt: p, sameWire: sameWire, open: map[int]*heldBlock{}}, sameWire)
}

type reader struct {
	prompt   *wire.Prompt
	sameWire bool // the client speaks this wire, and so can be given what tsugi does not know
	open     map[int]*heldBlock
	calls    []*heldBlock
	pieces   rawjson.Pieces
	end      llm.End
	started  bool
	finished bool
	tally    wire.Tally

	// The unknown members at the reply's end. They travel in the shape of a message_delta event.
	eventExtra, deltaExtra []byte
	usageExtras            []rawjson.Value // the opening has one too
}

// A heldBlock is one that is passed on whole: a call, a signature, or a block of an unknown type.
type heldBlock struct {
	call      *llm.Call
	opaque    []rawjson.Value // an unknown block's members, but for its input, and then those of its unknown deltas
	input     []byte          // as the block's start gave it
	deltas    []byte
	pieces    rawjson.Pieces
	signature []byte
}

func (b *heldBlock) arguments() []byte {
	if len(bytes.TrimSpace(b.deltas)) > 0 {
		return b.deltas
	}
	return b.input
}

func (r *reader) Read(dst []llm.Event, frame rawjson.Value) ([]llm.Event, error) {
	index := frame.Get("index").Int()
	switch string(frame.Get("type").Text()) {
	case "content_block_delta":
		return r.delta(dst, index, frame.Get("delta")), nil
	case "content_block_start":
		return r.start(dst, index, frame.Get("content_block")), nil
	case "content_block_stop":
		return r.stop(dst, index), nil
	case "message_start":
		return r.message(dst, frame.Get("message")), nil
	case "message_delta":
		r.readEnd(frame.Get("delta"), frame)
		if r.sameWire {
			r.eventExtra = rawjson.Others(frame, "type", "delta", "usage")
			r.deltaExtra = rawjson.Others(frame.Get("delta"), "stop_reason", "stop_sequence")
		}
	case "message_stop":
		r.finished = true
	case "ping":
	default:
		if frame.Get("error").Exists() || frame.Get("type").Is("error") {
			return dst, wire.ReadError(0, frame.Raw())
		}
		if frame.Get("content").Kind() == rawjson.KindArray {
			r.finished = true // it is whole JSON, so it was not cut
			return r.message(dst, frame), nil
		}
		if kind := frame.Get("type").Str(); kind != "" && r.sameWire {
			dst = append(dst, llm.Event{Kind: llm.EventOther, Extra: new(rawjson.Writer).Compact(frame).B})
		} else if kind != "" {
			r.prompt.LeaveOut(kind + " event")
		}
	}
	return dst, nil
}

// message reads the opening of a stream, or a whole reply.
func (r *reader) message(dst []llm.Event, message rawjson.Value) []llm.Event {
	r.readEnd(message, message)
	if r.sameWire && !r.started {
		extra := rawjson.Others(message, "id", "type", "role", "model", "content", "stop_reason", "stop_sequence", "usage")
		dst = append(dst, llm.Event{Kind: llm.EventStart, Extra: extra, End: &llm.End{Usage: r.end.Usage}})
	}
	r.started = true
	for block := range message.Get("content").Items() {
		dst = r.stop(r.start(dst, 0, block), 0)
	}
	return dst
}

func (r *reader) start(dst []llm.Event, index int, block rawjson.Value) []llm.Event {
	kind, id := block.Get("type").Str(), block.Get("id").Str()
	if again := r.open[index]; again != nil && again.call != nil && again.call.ID == id && id != "" {
		return dst
	}
	dst = r.stop(dst, index)
	held := &heldBlock{input: bytes.Clone(block.Get("input").Raw())}
	r.open[index] = held
	r.tally.Other += wire.PartSize + len(block.Raw())
	switch kind {
	case "text":
		dst = r.appendText(dst, llm.EventText, block.Get("text"))
		for citation := range block.Get("citations").Items() {
			note := new(rawjson.Writer).Object().Key("type").Str("citations_delta").Key("citation").Compact(citation)
			dst = append(dst, llm.Event{Kind: llm.EventNote, Extra: note.EndObject().B})
		}
	case "thinking":
		dst, held.signature = r.appendText(dst, llm.EventReasoning, block.Get("thinking")), block.Get("signature").Text().Bytes()
	case "redacted_thinking":
		held.signature = []byte(redacted + block.Get("data").Str())
	case "tool_use":
		held.call = &llm.Call{ID: id, Name: block.Get("name").Str()}
		if input := block.Get("input"); input.Kind() != rawjson.KindObject {
			held.input = []byte(input.Str())
		}
		if r.sameWire {
			held.call.Extra = rawjson.Others(block, "type", "id", "name", "input")
			callToolset(held.call, r.prompt, block)
		}
		r.calls, r.tally.Calling = append(r.calls, held), true
		r.tally.Written += len(held.call.Name)
	default:
		r.tally.Calling = r.tally.Calling || held.input != nil
		if members := rawjson.Others(block, "input"); members != nil {
			held.opaque = []rawjson.Value{wire.ParseExtra(members)}
		}
	}
	return dst
}

func (r *reader) delta(dst []llm.Event, index int, delta rawjson.Value) []llm.Event {
	kind, held := delta.Get("type"), r.open[index]
	switch {
	case kind.Is("text_delta"):
		return r.appendText(dst, llm.EventText, delta.Get("text"))
	case kind.Is("thinking_delta"):
		return r.appendText(dst, llm.EventReasoning, delta.Get("thinking"))
	case held == nil:
		// Arguments with no start are a call with no name. It is kept, so that the reply is judged broken.
		held, r.tally.Other = &heldBlock{}, r.tally.Other+wire.PartSize
		if r.open[index] = held; kind.Is("input_json_delta") {
			held.call, r.calls = &llm.Call{}, append(r.calls, held)
		}
	}
	switch {
	case kind.Is("input_json_delta"):
		piece := delta.Get("partial_json").Text()
		r.tally.CountBlank(piece)
		held.deltas = r.extend(held.deltas, held.pieces.Decode(piece))
	case kind.Is("signature_delta"):
		held.signature = r.extend(held.signature, delta.Get("signature").Str())
	case held.opaque != nil:
		held.opaque = append(held.opaque, wire.ParseExtra(rawjson.Others(delta, "type")))
		r.tally.Other += 2*wire.PartSize + len(delta.Raw())
		r.tally.Written += len(delta.Get("content").Text()) // a compaction's summary
	case held.call != nil:
		r.prompt.LeaveOut(kind.Str() + " in a call")
	default:
		dst = append(dst, llm.Event{Kind: llm.EventNote, Extra: new(rawjson.Writer).Compact(delta).B})
	}
	return dst
}

func (r *reader) extend(held []byte, piece string) []byte {
	r.tally.Written += len(piece)
	return append(held, piece...)
}

func (r *reader) stop(dst []llm.Event, index int) []llm.Event {
	held := r.open[index]
	switch {
	case held == nil || held.call != nil: // a call stays open, for arguments that come after its stop
		return dst
	case len(held.signature) > 0:
		dst = append(dst, llm.Event{Kind: llm.EventSignature, Text: string(held.signature)})
	case held.opaque != nil:
		w := new(rawjson.Writer).Object()
		wire.Merge(w, held.opaque, wire.JoinAll)
		if input, err := rawjson.Parse(held.arguments()); err == nil {
			w.Key("input").Compact(input)
		}
		dst = append(dst, llm.Event{Kind: llm.EventOpaque, Extra: w.EndObject().B})
	}
	delete(r.open, index)
	return dst
}

func (r *reader) appendText(dst []llm.Event, kind llm.EventKind, text rawjson.Value) []llm.Event {
	return llm.AppendText(dst, kind, r.pieces.Decode(text.Text()))
}

// readEnd takes the stop reason and usage.
func (r *reader) readEnd(from, usageHolder rawjson.Value) {
	if reason := from.Get("stop_reason").Str(); reason != "" {
		stop := slices.Index(stopReasons, reason)
		r.end.Stop, r.end.Sequence, r.finished = llm.Stop(max(0, stop)), from.Get("stop_sequence").Str(), true
		if stop < 0 {
			r.end.Native = reason
		}
		if r.end.WindowFull = wire.WindowFull(reason); r.end.WindowFull {
			r.end.Stop = llm.StopLength
		}
	}
	usage := usageHolder.Get("usage")
	wire.ReadBill(&r.end.Bill, usageHolder)
	count(&r.end, usage, !r.started && !r.finished)
	if r.sameWire {
		extra := rawjson.Others(usage,
			"input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
		r.usageExtras = append(r.usageExtras, wire.ParseExtra(extra))
		r.tally.Other += 2*wire.PartSize + len(extra)
	}
}

func (r *reader) Tally() wire.Tally { return r.tally }

func (r *reader) End() (llm.Event, error) {
	event := llm.Event{Kind: llm.EventEnd, End: &r.end}
	if r.usageExtras != nil {
		w := new(rawjson.Writer).Raw(r.eventExtra).Key("delta").Object().Raw(r.deltaExtra).EndObject()
		wire.Merge(w.Key("usage").Object(), r.usageExtras, wire.JoinNothing)
		event.Extra = w.EndObject().B
	}
	for _, held := range r.calls {
		r.end.Bill.CallTokens += llm.Tokens(held.call.Name) + llm.Tokens(held.arguments())
	}
	if !r.finished {
		return event, llm.Faultf(llm.Cut, "the stream ended before its stop reason")
	}
	for i, held := range r.calls {
		held.call.Arguments = held.arguments()
		if cutShort := r.end.Stop == llm.StopLength && i == len(r.calls)-1; cutShort && len(held.input) <= len("{}") {
			held.call.Arguments = held.deltas // the {} of a block's start is not the model's word
		} else if len(held.call.Arguments) == 0 {
			held.call.Arguments = []byte("{}")
		}
		r.end.Calls = append(r.end.Calls, *held.call)
	}
	if len(r.calls) > 0 && r.end.Stop == llm.StopEnd {
		r.end.Stop = llm.StopCalls
	}
	return event, nil
}
