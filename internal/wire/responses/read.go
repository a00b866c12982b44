package responses

import (
	"bytes"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// maxItems bounds a reply, so that finding an event's item stays cheap.
const maxItems = 4096

// modelRefused is End.Native for a refusal in the model's own words, which on this wire is a completed response.
const modelRefused = "refusal"

// responseMembers are those that a writer makes itself.
var responseMembers = func() []string {
	names := []string{
		"id", "object", "created_at", "status", "model", "output", "output_text", "error", "incomplete_details", "usage",
	}
	for _, member := range echoed {
		names = append(names, member.name)
	}
	return names
}()

// A reader reads one reply. The wire says everything up to four times: in deltas, and at the end of a part, of an item
// and of the response. Backends leave out any of these, so each is read for what it adds to those before it.
type reader struct {
	prompt   *wire.Prompt
	sameWire bool // the client is of this wire, and is given what tsugi does not know

	events    []llm.Event // those of the frame being read
	held      []llm.Event // unknown calls, which a client would start at once
	tally     wire.Tally  // less what the items have
	items     []*item
	lastDelta []byte
	refused   bool

	end          llm.End
	usageExtra   []byte // the unknown members of its usage
	finished     bool
	outputListed bool // the last event listed the output, so that nothing after it is new
}

func newReader(prompt *wire.Prompt) wire.Reader {
	sameWire := prompt.Wire == wireName
	return wire.DeferNotes(&reader{prompt: prompt, sameWire: sameWire}, sameWire)
}

func (r *reader) Read(dst []llm.Event, frame rawjson.Value) ([]llm.Event, error) {
	r.events = dst
	err := r.frame(frame)
	if err == nil && len(r.items) > maxItems {
		err = llm.Faultf(llm.Broken, "the reply has more than %d items", maxItems)
	}
	dst, r.events = r.events, nil
	return dst, err
}

func (r *reader) frame(frame rawjson.Value) error {
	if frame.Kind() == rawjson.KindArray {
		frame = frame.First() // Gemini wraps its errors so
	}
	kind := bytes.TrimPrefix(frame.Get("type").Text(), []byte("response."))
	if r.outputListed {
		r.usage(frame.Get("response"))
		return nil
	}
	if bytes.HasSuffix(kind, []byte(".delta")) && r.repeated(frame) {
		return nil
	}
	switch string(kind) {
	case "output_text.delta", "refusal.delta":
		r.refused = r.refused || string(kind) == "refusal.delta"
		r.textDelta(messageItem, frame)
	case "reasoning_summary_text.delta", "reasoning_text.delta", "reasoning.delta":
		r.textDelta(reasoningItem, frame)
	case "output_text.done":
		r.partDone(messageItem, frame, frame.Get("text").Text())
	case "refusal.done":
		r.refused = true
		r.partDone(messageItem, frame, frame.Get("refusal").Text())
	case "reasoning_summary_text.done", "reasoning_text.done", "reasoning.done":
		r.partDone(reasoningItem, frame, frame.Get("text").Text())
	case "content_part.done", "reasoning_summary_part.done":
		part := frame.Get("part")
		r.partDone(kindOfPart(part), frame, partText(part))
	case "output_text.annotation.added":
		r.annotate(r.find(messageItem, frame, rawjson.Value{}, false), frame.Get("annotation"))
	case "function_call_arguments.delta", "function_call_arguments.done":
		r.callPiece(llm.Function, frame)
	case "custom_tool_call_input.delta", "custom_tool_call_input.done":
		r.callPiece(llm.Freeform, frame)
	case "output_item.added":
		r.itemAdded(frame, frame.Get("item"))
	case "output_item.done":
		r.itemDone(frame, frame.Get("item"))
	case "created":
		r.pass(llm.EventStart, frame.Get("response"), responseMembers...)
	case "completed", "done", "incomplete", "failed", "cancelled":
		return r.finish(frame.Get("response"), string(kind))
	case "error":
		return readError(frame)
	default:
		if frame.Get("output").Exists() { // the whole reply of a backend that did not stream
			return r.finish(frame, "")
		}
		if frame.Get("error").Exists() {
			return readError(frame)
		}
		r.other(string(kind), frame)
	}
	return nil
}

// repeated reports whether a delta is the last one again, which only its number can prove. Some number every event 0.
func (r *reader) repeated(frame rawjson.Value) bool {
	number := frame.Get("sequence_number")
	if number.Kind() != rawjson.KindNumber || string(number.Raw()) == "0" {
		return false
	}
	same := bytes.Equal(frame.Raw(), r.lastDelta)
	r.lastDelta = append(r.lastDelta[:0], frame.Raw()...)
	return same
}

// unknown returns the members of v that a client of this wire is to be given as they are.
func (r *reader) unknown(v rawjson.Value, known ...string) []byte {
	if !r.sameWire {
		return nil
	}
	return rawjson.Others(v, known...)
}

func (r *reader) pass(kind llm.EventKind, v rawjson.Value, known ...string) {
	if extra := r.unknown(v, known...); extra != nil {
		r.events = append(r.events, llm.Event{Kind: kind, Extra: extra})
	}
}

// finish reads the last response. Either the event's name or the status may be the one that says it fell short.
func (r *reader) finish(response rawjson.Value, event string) error {
	r.usage(response)
	status := response.Get("status").Str()
	is := func(states ...string) bool { return slices.Contains(states, event) || slices.Contains(states, status) }
	switch {
	case response.Get("error").Exists():
		return readError(response)
	case is("failed"):
		return llm.Faultf(llm.Down, "the response failed, and the backend did not say why")
	case is("cancelled"), event == "" && is("queued", "in_progress"):
		return llm.Faultf(llm.Cut, "the response ended with the status %q", status)
	case is("incomplete"):
		reason := response.Get("incomplete_details").Get("reason").Str()
		r.end.WindowFull = wire.WindowFull(reason)
		if r.end.Stop = llm.StopLength; reason == "content_filter" {
			r.end.Stop = llm.StopRefusal
		} else if r.sameWire && reason != "max_output_tokens" {
			r.end.Native = reason
		}
	}
	r.pass(llm.EventStart, response, responseMembers...)
	r.reconcile(response.Get("output"))
	r.release()
	r.finished, r.outputListed = true, response.Get("output").Len() > 0
	return nil
}

func (r *reader) usage(response rawjson.Value) {
	wire.ReadBill(&r.end.Bill, response)
	v := response.Get("usage")
	input, output, details := v.Get("input_tokens").Int(), v.Get("output_tokens").Int(), v.Get("input_tokens_details")
	if input == 0 && output == 0 {
		return
	}
	r.usageExtra = r.unknown(v, "input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details", "total_tokens")
	r.end.Usage = llm.Usage{
		Input:      input,
		CacheRead:  details.Get("cached_tokens").Int(),
		CacheWrite: details.Get("cache_write_tokens").Int(),
		CacheKnown: details.Get("cached_tokens").Exists(),
		Output:     output,
		Reasoning:  v.Get("output_tokens_details").Get("reasoning_tokens").Int(),
	}
}

// readError sorts an error by its own words alone: a response also repeats the prompt's, which may be any.
func readError(v rawjson.Value) *llm.Fault {
	if inner := v.Get("error"); inner.Exists() {
		v = inner
	}
	return wire.ReadError(0, v.Raw())
}

func (r *reader) Tally() wire.Tally {
	tally := r.tally
	for i, it := range r.items {
		tally.Written += len(it.name) + max(len(it.opening)+len(it.deltas), len(it.whole)) + it.written
		if it.closed && (it.kind == reasoningItem || it.kind == unknownItem) {
			tally.Written++ // hidden reasoning and hosted tools may show no more of their work than its end
		}
		unseen := it.kind == reasoningItem && len(it.sent) == 0
		if it.closed && unseen {
			tally.Blanks++
		}
		tally.Other += wire.PartSize + len(it.id) + len(it.callID) + len(it.namespace) + len(it.extra) + len(it.progress) + len(it.sent)
		tally.Calling = tally.Calling || it.kind == callItem || it.kind == unknownItem
		tally.Thinking = unseen && i == len(r.items)-1
	}
	return tally
}

func (r *reader) End() (llm.Event, error) {
	end := r.end
	for _, it := range r.items {
		end.Bill.CallTokens += llm.Tokens(it.name) + llm.Tokens(it.arguments())
	}
	event := llm.Event{Kind: llm.EventEnd, End: &end, Extra: r.usageExtra}
	if !r.finished {
		return event, llm.Faultf(llm.Cut, "the stream ended before response.completed")
	}
	var err error
	switch end.Calls, err = r.calls(); {
	case end.Stop != llm.StopEnd:
	case len(end.Calls) > 0:
		end.Stop = llm.StopCalls
	case r.refused:
		if end.Stop = llm.StopRefusal; r.sameWire {
			end.Native = modelRefused
		}
	}
	return event, err
}
