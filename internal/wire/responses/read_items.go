package responses

import (
	"slices"
	"strings"

	"tsugi/internal/rawjson"
)

type itemKind uint8

const (
	messageItem itemKind = iota
	reasoningItem
	callItem
	unknownItem
)

func kindOf(v rawjson.Value) itemKind {
	if _, ok := callForm(v); ok {
		return callItem
	}
	switch string(v.Get("type").Text()) {
	case "message", "":
		return messageItem
	case "reasoning":
		return reasoningItem
	}
	return unknownItem
}

func kindOfPart(part rawjson.Value) itemKind {
	if kind := part.Get("type"); kind.Is("reasoning_text") || kind.Is("summary_text") {
		return reasoningItem
	}
	return messageItem
}

// An item is what has been read of one item of the output. Any of its marks may be empty.
type item struct {
	kind              itemKind
	id, callID, index string
	announced, closed bool
	progress          []byte // of an unknown item: its events, a line each
	written           int    // and the bytes of the deltas among them

	itemText
	itemCall
}

// find returns the item that an event is about, which may be new. Body is the item, if the event holds it.
//
// No one mark can be trusted: backends put every item at index 0, give every call one id, make up a new item id for
// each event, or leave these out. So the item is the latest that no mark rules out, and an equal id is preferred.
func (r *reader) find(kind itemKind, event, body rawjson.Value, opening bool) *item {
	id, callID, index := event.Get("item_id").Text(), event.Get("call_id").Text(), event.Get("output_index").Raw()
	var name []byte
	if body.Exists() {
		id, callID, name = body.Get("id").Text(), body.Get("call_id").Text(), body.Get("name").Text()
	}
	var found *item
	for _, it := range slices.Backward(r.items) {
		if it.kind != kind || differ(it.callID, callID) || differ(it.name, name) {
			continue
		}
		if kind == callItem && opening && it.announced && it.closed {
			continue // another call under the same ids, or a repeat that is dropped at the end
		}
		if same(it.id, id) && (kind != callItem || !differ(it.index, index)) {
			found = it
			break
		}
		if found == nil && !differ(it.index, index) && it.continues(id, callID, index, opening) {
			found = it
		}
	}
	if found == nil {
		found = &item{kind: kind}
		r.items = append(r.items, found)
	}
	found.announced = found.announced || opening
	setOnce(&found.id, id)
	setOnce(&found.callID, callID)
	setOnce(&found.index, index)
	return found
}

// continues reports whether an event that does not have the item's id can be about it all the same.
func (it *item) continues(id, callID, index []byte, opening bool) bool {
	switch {
	case same(it.callID, callID) && !differ(it.id, id):
		return true
	case opening:
		return !it.announced && !it.closed && !differ(it.id, id)
	case it.closed:
		return it.kind != callItem && same(it.index, index) && !differ(it.id, id)
	default:
		return it.kind != callItem || !differ(it.id, id) || it.announced && same(it.index, index)
	}
}

func same(known string, mark []byte) bool { return known != "" && known == string(mark) }

func differ(known string, mark []byte) bool {
	return known != "" && len(mark) > 0 && known != string(mark)
}

func setOnce(known *string, mark []byte) {
	if *known == "" {
		*known = string(mark)
	}
}

func (r *reader) itemAdded(event, body rawjson.Value) {
	if !body.Exists() {
		return
	}
	it := r.find(kindOf(body), event, body, true)
	if it.kind == callItem && !it.closed {
		r.describeCall(it, body)
		if !isBuiltin(it.form) { // which is announced with half its arguments
			it.opening = payload(body)
		}
	}
}

func (r *reader) itemDone(event, body rawjson.Value) {
	if !body.Exists() {
		return
	}
	it := r.find(kindOf(body), event, body, false)
	if it.kind == messageItem {
		r.extend(it, 0, joinParts(body.Get("content"), "").Decode())
	}
	r.closeItem(it, body)
}

// closeItem reads a whole item, but for the text of a message.
func (r *reader) closeItem(it *item, body rawjson.Value) {
	switch it.kind {
	case messageItem:
		r.closeMessage(it, body)
	case reasoningItem:
		r.closeReasoning(it, body)
	case callItem:
		r.describeCall(it, body)
		it.state(payload(body))
	case unknownItem:
		if !it.closed {
			r.closeUnknown(it, body)
			if action := body.Get("action").Get("type"); body.Get("type").Is("web_search_call") && (!action.Exists() || action.Is("search")) {
				r.end.Bill.Searches++ // opening a page costs only its tokens
			}
		}
	}
	it.closed = true
}

// reconcile reads the final output, which may have other ids than the stream, and more items or fewer.
func (r *reader) reconcile(output rawjson.Value) {
	var bodies []rawjson.Value
	for body := range output.Items() {
		if body.Kind() == rawjson.KindObject && len(bodies) <= maxItems {
			bodies = append(bodies, body)
		}
	}
	var answer strings.Builder
	for _, it := range r.items {
		if it.kind == messageItem {
			answer.Write(it.sent)
		}
	}
	// The answer is compared as one text, since the stream may have split it into other messages.
	unmatched := answer.String()
	listed, rest := r.pair(bodies)
	for i, it := range listed {
		if it.kind == messageItem {
			text := joinParts(bodies[i].Get("content"), "").Decode()
			if more, ok := strings.CutPrefix(text, unmatched); ok {
				r.emit(it, more)
				unmatched = ""
			} else {
				unmatched = strings.TrimPrefix(unmatched, text)
			}
		}
		r.closeItem(it, bodies[i])
	}
	if !slices.ContainsFunc(rest, func(it *item) bool { return it.kind == callItem }) {
		r.items = append(listed, rest...) // the output has every call, so its order holds
	}
}

// pair returns an item for each body: the streamed one with its ids, else the next of its kind and name, else a new
// one. It also returns the streamed items that are left over.
func (r *reader) pair(bodies []rawjson.Value) (listed, rest []*item) {
	listed, rest = make([]*item, len(bodies)), slices.Clone(r.items)
	for _, byID := range []bool{true, false} {
		for i, body := range bodies {
			if listed[i] != nil {
				continue
			}
			kind, id, callID, name := kindOf(body), body.Get("id").Text(), body.Get("call_id").Text(), body.Get("name").Text()
			at := slices.IndexFunc(rest, func(it *item) bool {
				return it.kind == kind && !differ(it.name, name) &&
					(!byID || same(it.callID, callID) || same(it.id, id) && !differ(it.callID, callID))
			})
			if at >= 0 {
				listed[i] = rest[at]
				rest = slices.Delete(rest, at, at+1)
			} else if !byID {
				listed[i] = &item{kind: kind, id: string(id)}
				r.items = append(r.items, listed[i])
			}
		}
	}
	return listed, rest
}
