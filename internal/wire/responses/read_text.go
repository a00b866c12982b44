package responses

import (
	"cmp"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// itemText is the part of an item that messages and reasoning use.
type itemText struct {
	sent         []byte // all the text passed on so far
	part         string // the index of the part being read
	partStart    int    // where that begins in sent
	summary      bool   // the reasoning comes as a summary; some backends send the same in full beside it
	ahead        bool   // the end of the part came before its deltas, which would repeat it
	pieces       rawjson.Pieces
	annotated    int
	logprobsSent bool
	signed       bool
}

func (r *reader) emit(it *item, text string) {
	if text == "" {
		return
	}
	it.sent = append(it.sent, text...)
	if it.kind == reasoningItem {
		r.events = append(r.events, llm.Event{Kind: llm.EventReasoning, Text: text, ID: it.id})
	} else {
		r.events = append(r.events, llm.Event{Kind: llm.EventText, Text: text})
	}
}

// extend passes on what a whole text adds to that sent from an offset on. Where they disagree, what was sent stands.
func (r *reader) extend(it *item, from int, whole string) {
	if sent := it.sent[from:]; len(whole) > len(sent) && whole[:len(sent)] == string(sent) {
		r.emit(it, whole[len(sent):])
		it.ahead = true
	}
}

// enterPart returns the item of an event that holds text, or nil if that text is of a part already dealt with.
func (r *reader) enterPart(kind itemKind, event rawjson.Value) *item {
	it := r.find(kind, event, rawjson.Value{}, false)
	index := event.Get("summary_index").Raw()
	summary := index != nil
	if !summary {
		index = event.Get("content_index").Raw()
	}
	if len(it.sent) == 0 {
		it.summary = summary
	}
	order := cmp.Or(cmp.Compare(len(index), len(it.part)), strings.Compare(string(index), it.part))
	switch {
	case summary != it.summary, index != nil && order < 0:
		return nil
	case order > 0 && it.part != "":
		if it.closed {
			return nil
		}
		if kind == reasoningItem && len(it.sent) > 0 {
			r.emit(it, paragraphBreak)
		}
		it.partStart, it.ahead = len(it.sent), false
		fallthrough
	case order > 0:
		it.part = string(index)
	}
	return it
}

func (r *reader) textDelta(kind itemKind, event rawjson.Value) {
	text := event.Get("delta").Text()
	if len(text) == 0 {
		return
	}
	it := r.enterPart(kind, event)
	if it == nil || it.ahead {
		return
	}
	r.noteLogprobs(it, event.Get("logprobs"))
	r.emit(it, it.pieces.Decode(text))
}

func (r *reader) partDone(kind itemKind, event rawjson.Value, text rawjson.String) {
	if len(text) == 0 {
		return
	}
	if it := r.enterPart(kind, event); it != nil {
		r.extend(it, it.partStart, text.Decode())
	}
}

func (r *reader) closeMessage(it *item, body rawjson.Value) {
	seen, logprobsSent := 0, it.logprobsSent
	for part := range body.Get("content").Items() {
		if !logprobsSent {
			r.noteLogprobs(it, part.Get("logprobs"))
		}
		r.refused = r.refused || part.Get("type").Is("refusal")
		for annotation := range part.Get("annotations").Items() {
			if seen++; seen > it.annotated {
				r.annotate(it, annotation)
			}
		}
	}
	if !it.closed {
		r.pass(llm.EventNote, body, "id", "type", "status", "role", "content")
	}
}

func (r *reader) closeReasoning(it *item, body rawjson.Value) {
	text := reasoningText(body)
	if it.summary {
		text = joinParts(body.Get("summary"), paragraphBreak)
	}
	r.extend(it, 0, text.Decode())
	if signature := body.Get("encrypted_content").Str(); signature != "" && !it.signed {
		it.signed = true
		r.events = append(r.events, llm.Event{
			Kind: llm.EventSignature, Text: signature, ID: cmp.Or(body.Get("id").Str(), it.id),
			Extra: r.unknown(body, "id", "type", "status", "summary", "content", "encrypted_content"),
		})
	}
}
