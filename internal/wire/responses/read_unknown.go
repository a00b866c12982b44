package responses

import (
	"bytes"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// ignoredEvents say nothing that a writer does not say itself.
var ignoredEvents = []string{
	"", "in_progress", "queued", "content_part.added", "reasoning_summary_part.added", "ping", "keepalive",
}

// other reads an event of a type that tsugi does not know. One about an unknown item waits for that item's end, and
// one about a call is dropped, since the call goes out whole.
func (r *reader) other(kind string, event rawjson.Value) {
	if slices.Contains(ignoredEvents, kind) {
		return
	}
	id, index := event.Get("item_id").Text(), event.Get("output_index").Raw()
	var about *item
	for _, it := range r.items {
		if same(it.id, id) || len(id) == 0 && same(it.index, index) {
			about = it
		}
	}
	switch {
	case about != nil && about.kind == callItem:
	case about != nil && about.kind == unknownItem:
		about.progress = append((&rawjson.Writer{B: about.progress}).Compact(event).B, '\n')
		about.written += len(event.Get("delta").Text())
	case r.sameWire:
		r.events = append(r.events, llm.Event{Kind: llm.EventOther, Extra: new(rawjson.Writer).Compact(event).B})
	default:
		r.prompt.LeaveOut(event.Get("type").Str() + " event")
	}
}

func (r *reader) closeUnknown(it *item, body rawjson.Value) {
	kind := body.Get("type").Text()
	if !r.sameWire {
		r.prompt.LeaveOut(kind.Decode() + " in the reply")
		return
	}
	event := llm.Event{Kind: llm.EventOpaque, Text: string(it.progress), Extra: new(rawjson.Writer).Compact(body).B}
	hosted := inContainer(body) || body.Get("execution").Is("server") || bytes.HasSuffix(kind, []byte("_output"))
	if body.Get("call_id").Exists() && !hosted {
		r.held, r.tally.Other = append(r.held, event), r.tally.Other+len(event.Extra)
	} else {
		r.events = append(r.events, event)
	}
}

// release lets the unknown calls go once the reply is whole. Beside calls that are still to be judged, they wait for
// the last event.
func (r *reader) release() {
	if slices.ContainsFunc(r.items, func(it *item) bool { return it.kind == callItem }) {
		r.end.Held = append(r.end.Held, r.held...)
	} else {
		r.events = append(r.events, r.held...)
	}
	r.held = nil
}

// note passes on something about the answer, as a member of an object.
func (r *reader) note(name string, value rawjson.Value) {
	if r.sameWire && value.Exists() {
		r.events = append(r.events, llm.Event{Kind: llm.EventNote, Extra: (&rawjson.Writer{B: []byte(name)}).Compact(value).B})
	}
}

func (r *reader) annotate(it *item, annotation rawjson.Value) {
	if it.annotated++; !r.sameWire {
		r.prompt.LeaveOut("annotations in the reply")
	}
	r.note(annotationNote, annotation)
}

func (r *reader) noteLogprobs(it *item, logprobs rawjson.Value) {
	if logprobs.Size() > 0 && logprobs.Kind() == rawjson.KindArray {
		it.logprobsSent = true
		r.note(logprobsNote, logprobs)
	}
}
