package anthropic

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/sse"
	"tsugi/internal/wire"
)

// maxPings is how many keep-alives in a row are pings. Claude Code gives up on ten minutes of them, but not on empty
// deltas. Those need an open block, and a block that stays empty is a wart, so they are the second resort.
const maxPings = 24

var errorTypes = map[int]string{
	http.StatusBadRequest:            "invalid_request_error",
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "billing_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	http.StatusBadGateway:            "api_error",
	http.StatusServiceUnavailable:    "overloaded_error",
}

func encodeError(dst []byte, fault *llm.Fault) []byte {
	return writeError(&rawjson.Writer{B: dst}, fault, wire.Status(fault)).B
}

func writeError(w *rawjson.Writer, fault *llm.Fault, status int) *rawjson.Writer {
	message := fault.Message.Reveal()
	if fault.Kind == llm.TooLong { // the words on which Claude Code compacts
		detail := wire.OverflowDetail(fault)
		message = "prompt is too long (" + detail + ")"
		if fault.Window > 0 {
			message = fmt.Sprintf("prompt is too long: %d tokens > %d maximum (%s)", fault.Tokens, fault.Window, detail)
		}
	}
	w.Object().Key("type").Str("error").Key("error").Object()
	return w.Key("type").Str(cmp.Or(errorTypes[status], "invalid_request_error")).Key("message").Str(message).
		EndObject().EndObject()
}

func newWriter(_ *llm.Request, head wire.Head) wire.Writer {
	return &writer{head: head, usage: llm.Usage{Input: head.Tokens}}
}

type writer struct {
	rawjson.Writer
	head    wire.Head
	usage   llm.Usage // what is known before the end
	extra   []byte
	started bool
	index   int    // of the block that is open, or else of the next
	open    string // that block's type
	pings   int
}

func (w *writer) Write(dst []byte, event llm.Event) []byte {
	w.B, w.pings = dst, 0
	if event.End != nil {
		w.usage = event.End.Usage
	}
	if event.Kind == llm.EventStart {
		w.extra = event.Extra
		return dst
	}
	w.start()
	switch event.Kind {
	case llm.EventText:
		w.writeText("text", event.Text)
	case llm.EventReasoning:
		w.writeText("thinking", event.Text)
	case llm.EventSignature:
		w.sign(event.Text)
	case llm.EventOpaque:
		w.startBlock("opaque").Raw(event.Extra)
		w.send()
		w.stopBlock()
	case llm.EventNote:
		w.ensureBlock(cmp.Or(w.open, "text"))
		w.blockEvent("content_block_delta").Key("delta").Raw(event.Extra)
		w.send()
	case llm.EventOther:
		other, _ := rawjson.Parse(event.Extra) // a reader wrote it
		w.event(string(other.Get("type").Text())).Members(other, "type")
		w.send()
	default:
		w.end(event)
	}
	return w.B
}

func (w *writer) KeepAlive(dst []byte) []byte {
	w.B = dst
	w.start()
	if w.pings++; w.pings > maxPings {
		w.writeText(cmp.Or(w.open, "text"), "")
	}
	w.event("ping")
	w.send()
	return w.B
}

func (w *writer) Fail(dst []byte, fault *llm.Fault) []byte {
	// After overloaded_error Claude Code asks again as a stream; after api_error it asks for a whole reply.
	status := wire.Status(fault)
	if status == http.StatusBadGateway {
		status = http.StatusServiceUnavailable
	}
	w.B = sse.Begin(dst, "error")
	return sse.End(writeError(&w.Writer, fault, status).B)
}

func (w *writer) event(name string) *rawjson.Writer {
	w.B = sse.Begin(w.B, name)
	return w.Object().Key("type").Text(rawjson.String(name))
}

func (w *writer) blockEvent(name string) *rawjson.Writer {
	return w.event(name).Key("index").Int(w.index)
}

func (w *writer) send() { w.B = sse.End(w.EndObject().B) }

func (w *writer) start() {
	if w.started {
		return
	}
	w.started, w.usage.Output = true, 0
	w.event("message_start").Key("message")
	w.opening().Key("content").Array().EndArray().Key("stop_reason").Null().Key("stop_sequence").Null()
	w.writeUsage(w.usage, rawjson.Value{}).EndObject()
	w.send()
}

func (w *writer) opening() *rawjson.Writer {
	return w.Object().Key("id").Str("msg_" + w.head.ID).Key("type").Str("message").Key("role").Str("assistant").
		Key("model").Str(w.head.Model).Raw(w.extra)
}

func (w *writer) startBlock(kind string) *rawjson.Writer {
	w.stopBlock()
	w.open = kind
	return w.blockEvent("content_block_start").Key("content_block")
}

func (w *writer) stopBlock() {
	if w.open != "" {
		w.blockEvent("content_block_stop")
		w.send()
		w.index, w.open = w.index+1, ""
	}
}

// ensureBlock makes sure that a block of text or of thinking is open. Each keeps its content under its type's name.
func (w *writer) ensureBlock(kind string) {
	if w.open == kind {
		return
	}
	w.startBlock(kind).Object().Key("type").Str(kind).Key(kind).Str("")
	if kind == "thinking" {
		w.Key("signature").Str("")
	}
	w.EndObject()
	w.send()
}

func (w *writer) writeText(kind, text string) {
	w.ensureBlock(kind)
	w.delta(kind, kind, text)
}

func (w *writer) delta(kind, field, text string) {
	w.blockEvent("content_block_delta").Key("delta").Object()
	w.Key("type").Text(rawjson.String(kind), rawjson.String("_delta")).Key(field).Str(text).EndObject()
	w.send()
}

func (w *writer) sign(signature string) {
	if strings.HasPrefix(signature, redacted) {
		encodeThinking(w.startBlock("redacted_thinking").Object().Key("type"), nil, rawjson.Escape(signature))
		w.EndObject()
		w.send()
	} else {
		w.ensureBlock("thinking")
		w.delta("signature", "signature", signature)
	}
	w.stopBlock()
}

func (w *writer) end(event llm.Event) {
	for _, held := range event.End.Held {
		w.Write(w.B, held)
	}
	for _, call := range event.End.Calls {
		w.startBlock("tool_use")
		w.writeCall(call, []byte("{}"))
		w.send()
		w.delta("input_json", "partial_json", string(call.Arguments))
	}
	w.stopBlock()
	w.event("message_delta").Key("delta").Object()
	extra := wire.ParseExtra(event.Extra)
	w.writeStop(event.End).Members(extra.Get("delta")).EndObject()
	w.writeUsage(event.End.Usage, extra.Get("usage")).Members(extra, "delta", "usage")
	w.send()
	w.event("message_stop")
	w.send()
}

func (w *writer) writeCall(call llm.Call, input []byte) {
	w.Object().Key("type").Str("tool_use").Key("id").Str(call.ID)
	if !bytes.HasPrefix(call.Extra, []byte(memberName)) {
		w.Key("name").Str(call.Name)
	}
	w.Key("input").Raw(input).Raw(call.Extra).EndObject()
}

func (w *writer) writeStop(end *llm.End) *rawjson.Writer {
	w.Key("stop_reason").Str(cmp.Or(end.Native, stopReasons[end.Stop])).Key("stop_sequence")
	if end.Sequence == "" {
		return w.Null()
	}
	return w.Str(end.Sequence)
}

// writeUsage converts to this wire's convention, in which input_tokens leaves out what the cache read or wrote.
func (w *writer) writeUsage(usage llm.Usage, extra rawjson.Value) *rawjson.Writer {
	w.Key("usage").Object().Key("input_tokens").Int(max(0, usage.Input-usage.CacheRead-usage.CacheWrite))
	if usage.CacheKnown || usage.CacheWrite > 0 {
		w.Key("cache_creation_input_tokens").Int(usage.CacheWrite).Key("cache_read_input_tokens").Int(usage.CacheRead)
	}
	return w.Key("output_tokens").Int(usage.Output).Members(extra).EndObject()
}
