// Package responses is the OpenAI Responses wire, which Codex speaks.
package responses

import (
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

const (
	wireName = "responses"

	// idPrefix turns a request's id into that of its response.
	idPrefix = "resp_"

	// encryptedReasoning is what a request includes to be given reasoning that it can send back.
	encryptedReasoning = "reasoning.encrypted_content"
)

// Spec is the wire.
var Spec = &wire.Spec{
	Name:       wireName,
	BetaHeader: "OpenAI-Beta",
	Client: &wire.Client{
		Route: "/v1/responses", Decode: decodeRequest, NewWriter: newWriter, Error: wire.EncodeOpenAIError, RetriesFiltered: true,
	},
	Backend: wire.Backend{
		Version: "/v1", Path: "/responses", ModelsPath: "/models", KeyHeader: "Authorization", KeyPrefix: "Bearer ",
		Encode: encodeRequest, Framing: wire.EventsOrLines, NewReader: newReader,
	},
	Rules: wire.Rules{MaxCallID: 64, ImageDetail: true, RewriteToRename: true},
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
