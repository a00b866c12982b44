// Package responses is the codec of the OpenAI Responses wire, which Codex speaks.
package responses

import (
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

const (
	// idPrefix turns a request's id into that of its response.
	idPrefix = "resp_"

	// encryptedReasoning is what a request includes to be given reasoning that it can send back.
	encryptedReasoning = "reasoning.encrypted_content"
)

// Codec is both sides of the wire.
type Codec struct{}

var (
	_ wire.Client  = Codec{}
	_ wire.Backend = Codec{}
)

// Endpoint implements wire.Backend.
func (Codec) Endpoint(prompt *wire.Prompt, key string) (path string, header map[string]string) {
	return "/responses", wire.BearerHeader(prompt, key)
}

// Error implements wire.Client.
func (Codec) Error(dst []byte, fault *llm.Fault) []byte {
	w := &rawjson.Writer{B: dst}
	return wire.OpenAIError(w.Object().Key("error"), fault).EndObject().B
}

// paragraphBreak stands between the parts of a reasoning item.
const paragraphBreak = "\n\n"

// reasoningText returns the full text of a reasoning item, or else its summary.
func reasoningText(item rawjson.Value) rawjson.String {
	if text := joinParts(item.Get("content"), paragraphBreak); len(text) > 0 {
		return text
	}
	return joinParts(item.Get("summary"), paragraphBreak)
}

// joinParts returns the text of a list of parts. That of a single part is not copied.
func joinParts(parts rawjson.Value, separator string) (text rawjson.String) {
	if parts.Kind() == rawjson.KindString {
		return parts.Text()
	}
	for part := range parts.Items() {
		if more := partText(part); len(text) == 0 {
			text = more // it has no spare capacity, so appending leaves the source alone
		} else if len(more) > 0 {
			text = append(append(text, rawjson.Escape(separator)...), more...)
		}
	}
	return text
}

func partText(part rawjson.Value) rawjson.String {
	if part.Get("type").Is("refusal") {
		return part.Get("refusal").Text()
	}
	return part.Get("text").Text()
}
