// Package chat is the OpenAI Chat Completions wire, which agents and most model servers speak.
package chat

import (
	"bytes"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

const wireName = "chat"

// Spec is the wire.
var Spec = &wire.Spec{
	Name:       wireName,
	BetaHeader: "OpenAI-Beta",
	Client:     &wire.Client{Route: "/v1/chat/completions", Decode: decodeRequest, NewWriter: newWriter, Error: wire.EncodeOpenAIError},
	Backend: wire.Backend{
		Version: "/v1", Path: "/chat/completions", ModelsPath: "/models", KeyHeader: "Authorization", KeyPrefix: "Bearer ",
		Encode: encodeRequest, Framing: wire.EventsOrLines, NewReader: newReader,
	},
	Rules: wire.Rules{
		MaxCallID: 40, SignedCalls: true, TextResults: true, ImageDetail: true,
		PlainFunctions: true, RenameTools: true, MergeSystem: true, ReasoningField: "reasoning_content",
	},
}

// writeCall writes a call's members, which are alike in a history and in a reply. A custom call is one of a free-form
// tool: it has raw text in place of arguments.
func writeCall(w *rawjson.Writer, call llm.Call, custom bool) {
	w.Key("id").Str(call.ID)
	if custom {
		arguments, _ := rawjson.Parse(call.Arguments) // a valid object, in a fitted history and in a judged reply
		w.Key("type").Str("custom").Key("custom").Object().Key("name").Str(call.Name)
		w.Key("input").Text(arguments.Get("input").Text()).EndObject()
		return
	}
	w.Key("type").Str("function").Key("function").Object().Key("name").Str(call.Name)
	w.Key("arguments").Quote(call.Arguments).EndObject()
}

// signature returns the thought signature that Gemini attaches to a call.
func signature(call rawjson.Value) rawjson.String {
	extra := call.Get("extra_content")
	if google := extra.Get("google"); google.Exists() {
		return google.Get("thought_signature").Text()
	}
	return extra.Get("vertex").Get("thought_signature").Text()
}

// keepEncrypted adds to a list the entries of OpenRouter's reasoning_details that their model must be sent back. No
// agent of another wire keeps them, so they travel as the signature of the reply's first call.
func keepEncrypted(list *rawjson.Writer, details rawjson.Value) {
	const most = 64 << 10 // bytes, since they are kept in memory
	for entry := range details.Items() {
		if entry.Get("type").Is("reasoning.encrypted") && !entry.Get("data").Is("[REDACTED]") &&
			len(list.B) < most && !bytes.Contains(list.B, entry.Get("data").Raw()) {
			list.Compact(entry)
		}
	}
}

// detailsIn returns the reasoning_details that a call's signature stands for, or nil.
func detailsIn(call *llm.Block) []byte {
	if call.Kind != llm.BlockCall || !bytes.HasPrefix(call.Signature, []byte("[")) {
		return nil
	}
	details, _ := rawjson.Parse(call.Signature.Bytes()) // a client's own may be anything
	return details.Raw()
}

// reasoning returns the reasoning of a message or a delta. Some servers send the same text under two names.
func reasoning(message rawjson.Value) rawjson.String {
	for _, name := range reasoningNames {
		if v := message.Get(name); v.Kind() == rawjson.KindString && len(v.Text()) > 0 {
			return v.Text()
		}
	}
	return nil
}

var reasoningNames = []string{"reasoning_content", "reasoning", "reasoning_text", "thinking"}
