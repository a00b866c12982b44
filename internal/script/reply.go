package script

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// A Reply is what a model answers, and what goes wrong on the way. The zero Reply is a well-formed empty one.
type Reply struct {
	Reasoning string
	Signature string // of the reasoning; on the Chat wire, Gemini's signature of the first call
	Text      string
	Calls     []Call
	Length    bool    // the reply ends at the token limit
	Filtered  bool    // a content filter ends it; on the Ollama wire, which has none, the limit does
	Usage     Usage   // by default, about a token for every four bytes
	Cost      float64 // in USD, as a gateway on the Chat wire reports it
	Chunk     int     // characters in each event; by default all at once

	Reading time.Duration // how long the prompt took, which only the Ollama wire tells

	// Raw replaces the frames of the wire. Each is written as it is, so it holds its own line ends.
	Raw []string

	// Status makes the reply an HTTP error, whose body is Body or else an error object that holds Error.
	Status     int
	Body       string
	Error      string // also the words of an ErrorEvent
	RetryAfter int    // seconds

	// After is the place in the stream where Gate is waited for and Fault then strikes: a number of events,
	// AfterText or AfterCalls. At 0 not even the headers have been sent.
	After int
	Gate  <-chan struct{}
	Fault Fault
}

// Places in a stream that mean the same on every wire.
const (
	AfterText  = -1 // the last of the text has been sent, and its block is still open
	AfterCalls = -2 // every call is whole, and only the closing events are left
)

// A Fault is a way for a stream to fail.
type Fault uint8

// The faults.
const (
	Cut        Fault = iota + 1 // the connection drops
	End                         // the body ends cleanly, without the rest
	Hang                        // nothing more comes until the caller gives up
	ErrorEvent                  // the wire's error event ends the body
)

// A Call is a structured call of a tool.
type Call struct {
	ID        string // random by default
	Name      string
	Arguments string // sent as they are, valid JSON or not
}

// Usage counts tokens. Each wire reports it in its own convention.
type Usage struct {
	Input      int // cached ones included
	CacheRead  int
	CacheWrite int
	Output     int
}

// Say returns a reply that is only text.
func Say(text string) Reply { return Reply{Text: text} }

// Use returns a reply that is one structured call.
func Use(name, arguments string) Reply {
	return Reply{Calls: []Call{{Name: name, Arguments: arguments}}}
}

// Fail returns a reply that is an HTTP error.
func Fail(status int, message string) Reply { return Reply{Status: status, Error: message} }

// Then returns the reply with a fault at that place.
func (r Reply) Then(fault Fault, after int) Reply {
	r.Fault, r.After = fault, after
	return r
}

// filled returns the reply with its defaults.
func (r Reply) filled(req Request) Reply {
	written := len(r.Reasoning) + len(r.Text)
	r.Calls = slices.Clone(r.Calls)
	for i, call := range r.Calls {
		r.Calls[i].ID = cmp.Or(call.ID, "call_"+rand.Text())
		written += len(call.Arguments)
	}
	r.Usage = cmp.Or(r.Usage, Usage{Input: len(req.Body) / 4, Output: 1 + written/4})
	return r
}

// pieces splits text into the parts of successive events.
func (r Reply) pieces(text string) (pieces []string) {
	for piece := range slices.Chunk([]rune(text), cmp.Or(r.Chunk, 1+len(text))) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

// stop picks a wire's word for why the reply ended.
func (r Reply) stop(end, calls, length, filtered string) string {
	switch {
	case r.Filtered:
		return filtered
	case r.Length:
		return length
	case len(r.Calls) > 0:
		return calls
	}
	return end
}

// A stream is the frames of one reply.
type stream struct {
	frames                []string
	afterText, afterCalls int
}

func (s *stream) add(frame string) { s.frames = append(s.frames, frame) }

func (s *stream) position(after int) int {
	switch after {
	case AfterText:
		return s.afterText
	case AfterCalls:
		return s.afterCalls
	}
	return min(after, len(s.frames))
}

// event returns a server-sent event. The name may be empty.
func event(name string, data any) string {
	if name != "" {
		name = "event: " + name + "\n"
	}
	return name + "data: " + encode(data) + "\n\n"
}

func encode(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only this package's own types are encoded
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// A problem is the error object of the three wires that have one.
type problem struct {
	Type    string `json:"type,omitempty"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}
