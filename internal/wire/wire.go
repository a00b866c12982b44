// Package wire says what a codec is, and holds what all codecs share: fitting a history to a backend's rules, mapping
// ids and names, and reading errors. Each wire's own codec is a package below this one.
package wire

import (
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A Client is the side of a codec that faces agents.
type Client interface {
	// Decode reads a request. An error is an Invalid fault that names the field.
	Decode(body rawjson.Value) (*llm.Request, error)
	// NewWriter returns the writer of the reply to a request.
	NewWriter(req *llm.Request, head Head) Writer
	// Error appends the body of an HTTP error whose status is Status(fault).
	Error(dst []byte, fault *llm.Fault) []byte
}

// Head is what a reply says of itself.
type Head struct {
	ID      string // the request's; each wire adds its own prefix
	Model   string
	Created time.Time
	Tokens  int // an estimate of the prompt, for a wire that states its size before the backend has
}

// A Writer encodes one reply. Write, KeepAlive and Fail append server-sent events, the opening ones first when those
// are still due. A reply that is not streamed is made by Whole alone.
type Writer interface {
	Write(dst []byte, event llm.Event) []byte
	// KeepAlive appends an event that adds nothing, in the form that holds this wire's agents.
	KeepAlive(dst []byte) []byte
	// Fail ends the stream with an error.
	Fail(dst []byte, fault *llm.Fault) []byte
	// Whole appends the JSON body for folded events, the last of which is the EventEnd.
	Whole(dst []byte, events []llm.Event) []byte
}

// A Backend is the side of a codec that faces models.
type Backend interface {
	// Endpoint returns the path below the backend's API root, and the headers to send. The key may be empty.
	Endpoint(prompt *Prompt, key string) (path string, header map[string]string)
	// Encode appends the body of a request for a streamed reply. It tells the prompt what it had to leave out.
	Encode(dst []byte, prompt *Prompt) []byte
	// NewReader returns the reader of the reply to a prompt.
	NewReader(prompt *Prompt) Reader
}

// BearerHeader returns the headers of the wires that follow OpenAI's: the key, and the client's own beta header.
func BearerHeader(prompt *Prompt, key string) map[string]string {
	header := map[string]string{}
	if key != "" {
		header["Authorization"] = "Bearer " + key
	}
	if prompt.Verbatim && prompt.Betas != "" {
		header["OpenAI-Beta"] = prompt.Betas
	}
	return header
}

// A Reader decodes one reply. Its errors are faults.
type Reader interface {
	// Read appends the events of one frame: the data of a server-sent event, a line, or the whole reply of a backend
	// that did not stream. The frame is valid only during the call. Calls are kept for End.
	Read(dst []llm.Event, frame rawjson.Value) ([]llm.Event, error)
	// End returns the EventEnd once there are no more frames. If the backend never finished, the error is a Cut
	// fault, and the event still holds the usage reported so far. Call ids may be empty or repeated.
	End() (llm.Event, error)
}
