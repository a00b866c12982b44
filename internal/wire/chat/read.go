package chat

import (
	"bytes"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// A reader is lenient: a member of the wrong type reads as absent.
type reader struct {
	prompt   *wire.Prompt
	sameWire bool
	notes    extraReader

	answer, thought channel
	calls           assembler
	streamedCalls   bool
	encrypted       rawjson.Writer
	lastSealed      []byte // the latest piece of encrypted reasoning
	sealed          int    // the bytes of all such pieces

	finished bool
	end      llm.End
	usage    usageCounter
}

// A channel is the answer or the reasoning.
type channel struct {
	kind     llm.EventKind
	streamed bool // some came in a delta, so a whole message only repeats it
	pieces   rawjson.Pieces
}

func (c *channel) add(dst []llm.Event, piece rawjson.String, whole bool) []llm.Event {
	if len(piece) == 0 || whole && c.streamed {
		return dst
	}
	c.streamed = !whole
	return llm.AppendText(dst, c.kind, c.pieces.Decode(piece))
}

func newReader(prompt *wire.Prompt) wire.Reader {
	sameWire := prompt.Wire == wireName
	return wire.DeferNotes(&reader{
		prompt:   prompt,
		sameWire: sameWire,
		answer:   channel{kind: llm.EventText},
		thought:  channel{kind: llm.EventReasoning},
		calls:    assembler{tools: prompt.Tools, keepExtra: sameWire},
	}, sameWire)
}

func (r *reader) Read(dst []llm.Event, frame rawjson.Value) (_ []llm.Event, err error) {
	if frame.Kind() == rawjson.KindArray { // as Gemini's errors are
		for chunk := range frame.Items() {
			if dst, err = r.Read(dst, chunk); err != nil {
				break
			}
		}
		return dst, err
	}
	if frame.Is(wire.Done) {
		r.finishUnsaid()
		return dst, nil
	}
	r.usage.read(frame)
	if failure := failureIn(frame); failure.Exists() {
		return dst, wire.ReadError(0, failure.Raw())
	}
	if r.sameWire {
		dst = r.notes.read(dst, frame) // first, so that it goes out with the text of its chunk
	}
	// There is one choice, whatever the indexes say: some gateways number a reply's text and its calls apart.
	for choice := range frame.Get("choices").Items() {
		delta, message := choice.Get("delta"), choice.Get("message")
		dst = r.message(r.message(dst, delta, false), message, true)
		if err := r.finish(choice); err != nil {
			return dst, err
		}
		if message.Exists() && !delta.Exists() && !frame.Get("object").Is("chat.completion.chunk") {
			r.finished = true // a body that was not streamed, and parses, is all there
		}
	}
	return dst, nil
}

// failureIn returns the part of a frame that reports an error, if any does.
func failureIn(frame rawjson.Value) rawjson.Value {
	choices := frame.Get("choices")
	for _, holder := range [...]rawjson.Value{frame, choices.First(), frame.Get("x_groq")} {
		if v := holder.Get("error"); len(v.Raw()) > len(`{}`) && v.Kind() >= rawjson.KindString {
			return holder
		}
	}
	if !choices.Exists() && (frame.Get("object").Is("error") || frame.Get("type").Is("error") ||
		frame.Get("message").Kind() == rawjson.KindString || frame.Get("detail").Exists()) {
		return frame
	}
	return rawjson.Value{}
}

// message reads a delta, or a whole message, which counts only for what no delta has brought.
func (r *reader) message(dst []llm.Event, v rawjson.Value, whole bool) []llm.Event {
	if !v.Exists() {
		return dst
	}
	r.readEncrypted(v.Get("reasoning_details"))
	if text := reasoning(v); text != nil {
		dst = r.thought.add(dst, text, whole)
	} else {
		dst = r.content(dst, &r.thought, v.Get("reasoning_details"), whole)
	}
	dst = r.content(dst, &r.answer, v.Get("content"), whole)
	if refusal := v.Get("refusal"); refusal.Kind() == rawjson.KindString && len(refusal.Text()) > 0 {
		dst, r.end.Stop = r.answer.add(dst, refusal.Text(), whole), llm.StopRefusal
	}
	if whole && r.streamedCalls {
		return dst
	}
	calls := v.Get("tool_calls")
	for call := range calls.Items() {
		r.calls.add(call, whole)
	}
	if legacy := v.Get("function_call"); legacy.Exists() && calls.Len() == 0 {
		r.calls.add(legacy, whole)
	}
	r.streamedCalls = r.streamedCalls || !whole && len(r.calls.drafts) > 0
	return dst
}

func (r *reader) readEncrypted(details rawjson.Value) {
	keepEncrypted(&r.encrypted, details)
	for entry := range details.Items() {
		if data := entry.Get("data").Text(); len(data) > 0 && !bytes.Equal(data, r.lastSealed) {
			r.lastSealed, r.sealed = append(r.lastSealed[:0], data...), r.sealed+len(data)
		}
	}
}

// content reads a string, a part, or an array of either.
func (r *reader) content(dst []llm.Event, to *channel, v rawjson.Value, whole bool) []llm.Event {
	switch v.Kind() {
	case rawjson.KindString:
		return to.add(dst, v.Text(), whole)
	case rawjson.KindArray:
		for part := range v.Items() {
			dst = r.content(dst, to, part, whole)
		}
	case rawjson.KindObject:
		switch kind := v.Get("type"); {
		case kind.Is("thinking"), kind.Is("reasoning"):
			to = &r.thought
		case kind.Is("refusal"):
			r.end.Stop = llm.StopRefusal
		}
		for _, name := range [...]string{"text", "thinking", "summary", "refusal"} {
			dst = r.content(dst, to, v.Get(name), whole)
		}
	default:
	}
	return dst
}

var stops = map[string]llm.Stop{
	"stop": llm.StopEnd, "eos": llm.StopEnd, "eos_token": llm.StopEnd, "end_turn": llm.StopEnd,
	"stop_sequence": llm.StopEnd,
	// These are StopCalls only if calls came.
	"tool_calls": llm.StopEnd, "tool_call": llm.StopEnd, "function_call": llm.StopEnd, "tool_use": llm.StopEnd,

	"length": llm.StopLength, "max_tokens": llm.StopLength, "max_output_tokens": llm.StopLength,

	"content_filter": llm.StopRefusal, "refusal": llm.StopRefusal, "safety": llm.StopRefusal,
	"recitation": llm.StopRefusal, "sensitive": llm.StopRefusal, "prohibited_content": llm.StopRefusal,
	"blocklist": llm.StopRefusal, "spii": llm.StopRefusal, "content_filtered": llm.StopRefusal, "guardrail_intervened": llm.StopRefusal,
}

// failedStops are words in the finish reasons of replies that were not finished.
var failedStops = []struct {
	word string
	kind llm.FaultKind
}{
	{"malformed", llm.Broken},
	{"insufficient_system_resource", llm.Down},
	{"error", llm.Cut},
	{"abort", llm.Cut},
	{"cancel", llm.Cut},
}

func (r *reader) finish(choice rawjson.Value) error {
	reason := choice.Get("finish_reason").Str()
	if reason == "" || reason == "null" {
		return nil
	}
	word := strings.ToLower(reason)
	for _, failed := range failedStops {
		if strings.Contains(word, failed.word) {
			return llm.Faultf(failed.kind, "the backend gave up with the finish reason %q", reason)
		}
	}
	r.finished = true
	switch stop, known := stops[word]; {
	case wire.WindowFull(word):
		r.end.Stop, r.end.WindowFull = llm.StopLength, true
	case !known:
		r.end.Native = reason
	case stop != llm.StopEnd && r.end.Stop != llm.StopLength: // so a closing "stop" does not hide an earlier reason
		r.end.Stop = stop
	}
	for _, name := range [...]string{"stop_reason", "matched_stop"} { // vLLM's and SGLang's
		if met := choice.Get(name); r.end.Stop == llm.StopEnd && slices.ContainsFunc(r.prompt.Stop, met.Is) {
			r.end.Stop, r.end.Sequence = llm.StopSequence, met.Str()
		}
	}
	return nil
}

// finishUnsaid ends a stream that closes in good order, as some gateways' do, but has given no reason. A limit may have
// cut it, so each call must show that it is whole.
func (r *reader) finishUnsaid() {
	if r.finished {
		return
	}
	for _, draft := range r.calls.drafts {
		if arguments, err := rawjson.Parse(draft.arguments.text); err != nil || arguments.Kind() != rawjson.KindObject {
			return
		}
	}
	if r.finished = true; r.prompt.MaxTokens > 0 && r.usage.total().Output >= r.prompt.MaxTokens {
		r.end.Stop = llm.StopLength
	}
}

func (r *reader) Tally() wire.Tally {
	tally := r.calls.tally
	if tally.Written += r.sealed; r.finished {
		tally.Written++ // its counts are still to come
	}
	return tally
}

func (r *reader) End() (llm.Event, error) {
	end := r.end
	end.Usage, end.Bill = r.usage.total(), r.usage.bill
	for _, draft := range r.calls.drafts {
		end.Bill.CallTokens += llm.Tokens(draft.Name) + llm.Tokens(draft.arguments.text)
	}
	event := llm.Event{Kind: llm.EventEnd, End: &end}
	if !r.finished {
		return event, llm.Faultf(llm.Cut, "the reply ended with no finish reason")
	}
	if r.sameWire {
		event.Extra = r.usage.extra
	}
	cut := end.Stop == llm.StopLength || end.Stop == llm.StopRefusal
	if end.Calls = r.calls.finish(cut); len(end.Calls) > 0 && !cut {
		end.Stop, end.Sequence, end.Native = llm.StopCalls, "", ""
		if r.encrypted.B != nil {
			end.Calls[0].Signature = "[" + string(r.encrypted.B) + "]"
		}
	}
	return event, nil
}
