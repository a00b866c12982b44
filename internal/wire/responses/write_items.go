package responses

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A prose is one of the two kinds of item whose text is streamed, and the names that the wire has for its pieces.
type prose struct {
	idPrefix, part, partIndex          string
	partAdded, delta, done, partClosed string
}

var (
	answerProse = &prose{"msg_", "output_text", "content_index", "response.content_part.added",
		"response.output_text.delta", "response.output_text.done", "response.content_part.done"}
	reasoningProse = &prose{"rs_", "summary_text", "summary_index", "response.reasoning_summary_part.added",
		"response.reasoning_summary_text.delta", "response.reasoning_summary_text.done",
		"response.reasoning_summary_part.done"}
)

// A draft is an item of prose that has been announced and not yet closed. It has one part, from its first text on.
type draft struct {
	*prose    // nil if no item is open
	id        string
	text      rawjson.String
	signature string
	extra     []byte

	annotations rawjson.Writer
	annotated   int
	logprobs    rawjson.Writer
}

// These begin the EventNotes that hold an annotation, and logprobs. Any other holds members of the message.
const (
	annotationNote = `"annotation":`
	logprobsNote   = `"logprobs":`
)

func (w *writer) add(event llm.Event) {
	switch event.Kind {
	case llm.EventText:
		w.addText(answerProse, event)
	case llm.EventReasoning:
		w.addText(reasoningProse, event)
	case llm.EventSignature:
		w.announce(reasoningProse, event.ID)
		// The issuer checks its signature against the item's id.
		w.open.id, w.open.signature, w.open.extra = cmp.Or(event.ID, w.open.id), event.Text, event.Extra
		w.closeOpenItem("completed")
	case llm.EventNote:
		w.addNote(event.Extra)
	case llm.EventOpaque:
		w.closeOpenItem("completed")
		w.itemEvent("response.output_item.added").Raw(event.Extra)
		w.send()
		for progress := range strings.Lines(event.Text) {
			w.addOther([]byte(progress))
		}
		w.closeItem(event.Extra)
	case llm.EventOther:
		w.addOther(event.Extra)
	case llm.EventEnd:
		for _, held := range event.End.Held {
			w.add(held)
		}
		status, _ := outcome(event.End)
		w.closeOpenItem(status)
		for _, call := range event.End.Calls {
			w.addCall(call)
		}
	default:
	}
}

// addOther writes an unknown event, with this stream's own numbers and ids.
func (w *writer) addOther(event []byte) {
	other, _ := rawjson.Parse(event) // a reader wrote it
	out := w.event(string(other.Get("type").Text()))
	if other.Get("output_index").Exists() {
		out.Key("output_index").Int(w.index)
	}
	if id := other.Get("item_id"); id.Exists() {
		out.Key("item_id").Str(cmp.Or(w.open.id, id.Str()))
	}
	out.Members(other, "type", "sequence_number", "output_index", "item_id")
	w.send()
}

func (w *writer) newID(prefix string) string { return prefix + w.head.ID + "_" + strconv.Itoa(w.index) }

func (w *writer) itemEvent(kind string) *rawjson.Writer {
	return w.event(kind).Key("output_index").Int(w.index).Key("item")
}

func (w *writer) pieceEvent(kind, id string) *rawjson.Writer {
	return w.event(kind).Key("item_id").Str(id).Key("output_index").Int(w.index)
}

func (w *writer) partEvent(kind string) *rawjson.Writer {
	return w.pieceEvent(kind, w.open.id).Key(w.open.partIndex).Int(0)
}

func (w *writer) closeItem(item []byte) {
	w.itemEvent("response.output_item.done").Raw(item)
	w.send()
	w.output.Raw(item)
	w.index++
}

// announce opens an item of that kind, unless one is open.
func (w *writer) announce(kind *prose, id string) {
	if w.open.prose == kind {
		return
	}
	w.closeOpenItem("completed")
	w.open = draft{prose: kind, id: cmp.Or(id, w.newID(kind.idPrefix))}
	w.open.writeItem(w.itemEvent("response.output_item.added"), "in_progress")
	w.send()
}

func (w *writer) addText(kind *prose, event llm.Event) {
	if event.Text == "" {
		return
	}
	w.announce(kind, event.ID)
	if len(w.open.text) == 0 {
		w.open.writePart(w.partEvent(kind.partAdded).Key("part"))
		w.send()
	}
	out := w.partEvent(kind.delta).Key("delta")
	start := len(out.B)
	out.Str(event.Text)
	w.open.text = append(w.open.text, out.B[start+1:len(out.B)-1]...)
	w.sendText(w.takeLogprobs())
}

// takeLogprobs gives those that are waiting to the open message.
func (w *writer) takeLogprobs() (taken []byte) {
	if w.open.prose == answerProse {
		taken, w.logprobs.B = w.logprobs.B, nil
		w.open.logprobs.Raw(taken)
	}
	return taken
}

func (w *writer) sendText(logprobs []byte) {
	if w.open.prose == answerProse {
		w.out.Key("logprobs").Array().Raw(logprobs).EndArray()
	}
	w.send()
}

func (w *writer) addNote(note []byte) {
	if list, ok := bytes.CutPrefix(note, []byte(logprobsNote+"[")); ok {
		w.logprobs.Raw(list[:len(list)-1])
		return
	}
	if w.open.prose != answerProse {
		return // the text that it is about became a call
	}
	annotation, ok := bytes.CutPrefix(note, []byte(annotationNote))
	if !ok {
		w.open.extra = note
		return
	}
	w.partEvent("response.output_text.annotation.added").Key("annotation_index").Int(w.open.annotated).Raw(note)
	w.send()
	w.open.annotations.Raw(annotation)
	w.open.annotated++
}

func (w *writer) closeOpenItem(status string) {
	open := &w.open
	if open.prose == nil {
		return
	}
	if len(open.text) > 0 {
		w.takeLogprobs()
		w.partEvent(open.done).Key("text").Text(open.text)
		w.sendText(open.logprobs.B)
		open.writePart(w.partEvent(open.partClosed).Key("part"))
		w.send()
	}
	var item rawjson.Writer
	open.writeItem(&item, status)
	w.closeItem(item.B)
	w.open = draft{}
}

func (d *draft) writeItem(out *rawjson.Writer, status string) {
	out.Object().Key("id").Str(d.id).Key("type")
	if d.prose == answerProse {
		out.Str("message").Key("status").Str(status).Key("role").Str("assistant").Key("content")
	} else {
		out.Str("reasoning").Key("summary") // with no status, which OpenAI refuses when the item comes back
	}
	if out.Array(); len(d.text) > 0 {
		d.writePart(out)
	}
	if out.EndArray(); d.signature != "" {
		out.Key("encrypted_content").Str(d.signature)
	}
	out.Raw(d.extra).EndObject()
}

func (d *draft) writePart(out *rawjson.Writer) {
	out.Object().Key("type").Str(d.part).Key("text").Text(d.text)
	if d.prose == answerProse {
		out.Key("annotations").Array().Raw(d.annotations.B).EndArray()
	}
	if d.logprobs.B != nil {
		out.Key("logprobs").Array().Raw(d.logprobs.B).EndArray()
	}
	out.EndObject()
}

func (w *writer) addCall(call llm.Call) {
	tool := w.req.Tool(call.Name)
	form := formOf(tool)
	id := w.newID(forms[form].idPrefix)
	writeItem := func(out *rawjson.Writer, status string, call llm.Call) {
		writeCall(out.Object().Key("id").Str(id).Key("status").Str(status), tool, call)
		out.Raw(call.Extra).EndObject()
	}
	unfilled := call
	if !isBuiltin(form) {
		unfilled.Arguments = nil
	}
	writeItem(w.itemEvent("response.output_item.added"), "in_progress", unfilled)
	w.send()

	fill := func(events, member string, text rawjson.String) {
		w.pieceEvent(events+".delta", id).Key("delta").Text(text)
		w.send()
		writeToolName(w.pieceEvent(events+".done", id).Key(member).Text(text), tool, call.Name)
		w.send()
	}
	switch form {
	case llm.Function:
		fill("response.function_call_arguments", "arguments", rawjson.Escape(call.Arguments))
	case llm.Freeform:
		fill("response.custom_tool_call_input", "input", freeformInput(call.Arguments))
	default: // the wire has no events for the arguments of the others
	}

	var item rawjson.Writer
	writeItem(&item, "completed", call)
	w.closeItem(item.B)
}
