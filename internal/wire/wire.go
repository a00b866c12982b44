// Package wire says what a wire is, and holds what all wires share: fitting a history to a backend's rules, mapping
// ids and names, and reading errors. Each wire is a package below this one, and package wires lists them.
package wire

import (
	"net/http"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A Spec is all there is to say of one wire. Other packages read its fields, and never test its name.
type Spec struct {
	Name       string // as in the config, the log and the store
	BetaHeader string // passed on between a client and a backend that share the wire

	Client  *Client // nil if only backends speak it
	Backend Backend
	Rules   Rules
}

// Client is the side of a wire that faces agents. A decoder's error is an Invalid fault that names the field.
type Client struct {
	Route  string
	Decode func(body rawjson.Value) (*llm.Request, error)

	CountRoute  string // where tokens are counted; empty if the wire has no such route
	DecodeCount func(body rawjson.Value) (*llm.Request, error)

	RetriesFiltered bool // its agents take a reply that a filter ended for a lost one, and ask again

	NewWriter func(req *llm.Request, head Head) Writer
	// Error appends the body of an HTTP error whose status is Status(fault).
	Error func(dst []byte, fault *llm.Fault) []byte
}

// Backend is the side of a wire that faces models.
type Backend struct {
	Version     string // ends an API root whose URL names no version; empty if the root is the server's own
	Path        string // of a call, below the API root
	ModelsPath  string // of the list of models, likewise
	PagedModels bool   // that list has a first_id and no object, by which discovery knows the wire
	Preset      string // the one server that speaks it, if there is only one
	SetsWindow  bool   // a request says how large the model's window is

	KeyHeader, KeyPrefix string      // how a key is sent
	Header               http.Header // sent with every request
	VersionHeader        string      // the one of those that a cloud may want in the body

	// Encode appends the body of a request for a streamed reply. It tells the prompt what it had to leave out.
	Encode    func(dst []byte, prompt *Prompt) []byte
	Framing   Framing
	NewReader func(prompt *Prompt) Reader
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

// A Reader decodes one reply. Its errors are faults.
type Reader interface {
	// Read appends the events of one frame: the data of a server-sent event, a line, or the whole reply of a backend
	// that did not stream. The frame is valid only during the call. Calls are kept for End.
	Read(dst []llm.Event, frame rawjson.Value) ([]llm.Event, error)
	// End returns the EventEnd once there are no more frames. If the backend never finished, the error is a Cut
	// fault, and the event still holds the usage and the bill so far. Call ids may be empty or repeated.
	End() (llm.Event, error)
	// Tally says what the frames so far have brought that Read has not returned as events.
	Tally() Tally
}

// A Tally is the part of a reply that a Reader keeps to itself until the end.
type Tally struct {
	Written int // bytes that the model wrote: calls' names and arguments, and hidden reasoning. More of it is progress
	Other   int // about as many bytes as all else takes, such as ids and unknown members
	Blanks  int // how often Written has grown by nothing but white space, or by the end of reasoning that shows nothing

	Calling  bool // a call has begun, of the client's tool or of the provider's own
	Thinking bool // the model reasons unseen

	Reading time.Duration // how long the prompt took, if the server says
}

// CountBlank takes in a piece of a call's arguments.
func (t *Tally) CountBlank(piece rawjson.String) {
	if len(piece) > 0 && piece.Blank() {
		t.Blanks++
	}
}

// PartSize is about what one more call, block or event costs in memory, however little it holds.
const PartSize = 256
