package store

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/route"
	"tsugi/internal/run"
)

// A Request is the record of one request. As JSON it has the names of the log line.
type Request struct {
	ID         string // cheapest to index if ids sort by time
	Time       time.Time
	Run        run.Identity
	Wire       string
	Requested  string // the model name that the client asked for
	Route      string
	Policies   []string // with a budget that it drew on, beside the default one
	Model      string
	Path       string
	Stop       string
	Status     int
	Error      private.Text
	FirstToken time.Duration
	Duration   time.Duration
	Decision   route.Decision // with the attempts, and so the tokens and the cost
	LeftOut    []string
	Notes      []Note
	Repair     *Repair
	Effects    []string

	Mark      int64     // of the reply, in an unnamed run; it is stored beside the record
	Trace     run.Trace // likewise, in any run
	NoContent bool      // under store_content: false; what may quote the caller is then left out of the store

	toKeep, kept []jsontext.Value // each a KeptReply: on its way into the store, and as read from there
}

// Failed reports whether the client got an error.
func (r *Request) Failed() bool { return !r.Error.IsZero() }

// A Note tells of something unusual in a request. It is shown and stored as "kind: detail".
type Note struct {
	Kind   NoteKind
	Detail private.Text
}

// NoteKind says what a note is about. It holds no ": ".
type NoteKind string

// Note adds a note whose detail quotes nobody.
func (r *Request) Note(kind NoteKind, detail string) {
	r.Notes = append(r.Notes, Note{kind, private.Plain(detail)})
}

// NoteTexts returns the notes for the caller or the log.
func (r *Request) NoteTexts() (texts []string) {
	for _, note := range r.Notes {
		texts = append(texts, note.spell(note.Detail.Reveal()))
	}
	return texts
}

func (n Note) String() string { return n.spell(n.Detail.String()) }

func (n Note) spell(detail string) string {
	if detail == "" {
		return string(n.Kind)
	}
	return string(n.Kind) + ": " + detail
}

// MarshalJSONTo implements json.MarshalerTo. The encoder's options say whether a quote is revealed.
func (n Note) MarshalJSONTo(e *jsontext.Encoder) error {
	return json.MarshalEncode(e, n.Detail.Map(n.spell))
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Note) UnmarshalText(text []byte) error {
	kind, detail, _ := strings.Cut(string(text), ": ")
	*n = Note{NoteKind(kind), private.Plain(detail)}
	return nil
}

// A Repair is the calls that were made of a text.
type Repair struct {
	Source string `json:"source"`
	Calls  []Call `json:"calls"`
}

// A Call is a tool's name and its arguments as JSON text.
type Call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// NewRepair records the calls that were made of a text.
func NewRepair(source string, calls []llm.Call) *Repair {
	repair := &Repair{Source: source}
	for _, call := range calls {
		repair.Calls = append(repair.Calls, Call{call.Name, string(call.Arguments)})
	}
	return repair
}

// requestJSON is a Request as it is stored and shown. Its counts are those of the decision, and are not read back.
type requestJSON struct {
	ID         string         `json:"request"`
	Time       time.Time      `json:"time"`
	Run        string         `json:"run"`
	Caller     string         `json:"caller,omitzero"`
	Parent     string         `json:"parent,omitzero"`
	Role       string         `json:"role,omitzero"`
	Turn       string         `json:"turn,omitzero"`
	Wire       string         `json:"wire,omitzero"`
	Requested  string         `json:"requested,omitzero"`
	Route      string         `json:"route,omitzero"`
	Policies   []string       `json:"policies,omitempty"`
	Model      string         `json:"model"`
	Path       string         `json:"path"`
	Stop       string         `json:"stop,omitzero"`
	Status     int            `json:"status"`
	Error      private.Text   `json:"error,omitzero"`
	Input      int            `json:"input_tokens"`
	CacheRead  *int           `json:"cache_read_tokens"`
	CacheWrite int            `json:"cache_write_tokens,omitzero"`
	CacheLong  int            `json:"cache_write_1h_tokens,omitzero"`
	Output     int            `json:"output_tokens"`
	Reasoning  int            `json:"reasoning_tokens,omitzero"`
	Estimated  bool           `json:"estimated,omitzero"`
	Switches   int            `json:"switches"`
	Recoveries int            `json:"recoveries"`
	FirstToken float64        `json:"first_token_ms,omitzero"`
	Duration   float64        `json:"duration_ms"`
	LeftOut    []string       `json:"left_out,omitempty"`
	Notes      []Note         `json:"notes,omitempty"`
	Repair     *Repair        `json:"repair,omitzero"`
	Effects    []string       `json:"effects,omitempty"`
	Decision   route.Decision `json:"decision"`

	Kept []jsontext.Value `json:"kept,omitempty"` // only stored
}

func (j *requestJSON) MarshalJSONTo(e *jsontext.Encoder) error {
	type members requestJSON
	return cost.Marshal(e, (*members)(j), j.Decision.Cost)
}

// MarshalJSON implements json.Marshaler.
func (r Request) MarshalJSON() ([]byte, error) {
	options := withQuotes
	if r.NoContent {
		options, r.Repair, r.LeftOut, r.toKeep = lenient, nil, nil, nil
	}
	r.Decision.State.Habits = route.Habits{} // the run has the latest, and a copy in each record would add a fifth to a long run
	usage := r.Decision.Usage()
	j := requestJSON{
		ID: r.ID, Time: r.Time.UTC(), Run: r.Run.ID, Caller: r.Run.Caller, Parent: r.Run.Parent, Role: r.Run.Role,
		Turn: r.Run.Turn, Wire: r.Wire, Requested: r.Requested, Route: r.Route, Model: r.Model, Path: r.Path,
		Stop: r.Stop, Status: r.Status, Error: r.Error, Input: usage.Input, CacheWrite: usage.CacheWrite,
		CacheLong: usage.CacheLong, Output: usage.Output, Reasoning: usage.Reasoning, Estimated: r.Decision.Estimated(),
		Switches: r.Decision.State.Switches, Recoveries: r.Decision.State.Recoveries,
		FirstToken: float64(r.FirstToken.Microseconds()) / 1000, Duration: float64(r.Duration.Microseconds()) / 1000,
		LeftOut: r.LeftOut, Notes: r.Notes, Repair: r.Repair, Effects: r.Effects, Decision: r.Decision, Kept: r.toKeep,
		Policies: r.Policies,
	}
	if usage.CacheKnown {
		j.CacheRead = new(usage.CacheRead)
	}
	return json.Marshal(&j, options)
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Request) UnmarshalJSON(data []byte) error {
	var j requestJSON
	err := json.Unmarshal(data, &j, lenient)
	*r = Request{
		ID: j.ID, Time: j.Time, Wire: j.Wire, Requested: j.Requested, Route: j.Route, Model: j.Model, Path: j.Path,
		Run:  run.Identity{Caller: j.Caller, ID: j.Run, Parent: j.Parent, Role: j.Role, Turn: j.Turn},
		Stop: j.Stop, Status: j.Status, Error: j.Error,
		FirstToken: time.Duration(j.FirstToken * float64(time.Millisecond)).Round(time.Microsecond),
		Duration:   time.Duration(j.Duration * float64(time.Millisecond)).Round(time.Microsecond),
		LeftOut:    j.LeftOut, Notes: j.Notes, Repair: j.Repair, Effects: j.Effects, Decision: j.Decision, kept: j.Kept,
		Policies: j.Policies,
	}
	return err
}

// lenient mends text that a model or a client cut in the middle of a character.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var withQuotes = json.JoinOptions(lenient, private.Revealed)

// encode is for values of plain strings and whole numbers, on which it cannot fail.
func encode(value any) []byte {
	data, _ := json.Marshal(value, lenient)
	return data
}

// decode takes a damaged value for none, since it must not keep requests from being written.
func decode[T any](body []byte) *T {
	value := new(T)
	if body != nil && json.Unmarshal(body, value) != nil {
		return new(T)
	}
	return value
}
