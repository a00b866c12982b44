package llm

import (
	"errors"
	"fmt"
	"time"

	"tsugi/internal/private"
	"tsugi/internal/quirk"
)

// FaultKind says whose fault a failure is, which decides the next step.
type FaultKind string

// The kinds.
const (
	Down           FaultKind = "down"        // the backend is unreachable, overloaded or silent
	KeyRejected    FaultKind = "spent"       // its key is rate-limited, out of money or not accepted
	Cut            FaultKind = "cut"         // the reply stalled, or ended before its last event
	Empty          FaultKind = "empty"       // the reply has neither text nor a call
	Broken         FaultKind = "broken"      // the reply has a call that cannot be made, or is not in the wanted format
	SchemaMismatch FaultKind = "missed"      // its structured calls are whole, and only miss their schema
	Refused        FaultKind = "refused"     // this backend will not take the request, though another might
	TooLong        FaultKind = "too_long"    // the prompt does not fit the window
	Invalid        FaultKind = "invalid"     // tsugi finds the request itself wrong, or every model does
	NotAllowed     FaultKind = "not_allowed" // keys or policy forbid it
	OverBudget     FaultKind = "over_budget" // a budget does not cover it
	Canceled       FaultKind = "left"        // the client went away
)

// Reach says what a fault is known to concern.
type Reach uint8

// The reaches, from the narrowest.
const (
	ThisCall Reach = iota // as far as is known
	TheModel
	TheBackend // with all its models
)

// A Fault is any failure of a request or of one attempt at it.
type Fault struct {
	Kind       FaultKind     `json:"kind"`
	Message    private.Text  `json:"message"`
	Status     int           `json:"status,omitempty"` // the HTTP status, if the kind does not decide it
	Field      string        `json:"field,omitempty"`  // for Invalid: the field at fault
	Quirks     quirk.Set     `json:"quirks,omitempty"` // for Refused and TooLong: what to assume in a retry
	Tokens     int           `json:"tokens,omitempty"` // for TooLong: the prompt's size, if known
	Window     int           `json:"window,omitempty"` // for TooLong: what fits, if known
	NeedsUSD   float64       `json:"-"`                // for OverBudget: what the call may cost, if that is known
	Suspects   []quirk.Set   `json:"-"`                // what a backend's words point to, the likeliest first
	Lacks      []BlockKind   `json:"-"`                // for Refused: the kind of input that the model says it cannot read, then those that go with it
	RetryAfter time.Duration `json:"-"`
	Unanswered bool          `json:"-"` // the backend had the whole request for so long that it has taken it on
	Unsent     bool          `json:"-"` // the request left the backend's queue, so no model was called
	Reach      Reach         `json:"-"`
}

// Error returns what any caller may know of the fault: its kind and its status.
func (f *Fault) Error() string {
	if f.Status == 0 {
		return string(f.Kind)
	}
	return fmt.Sprintf("%s (HTTP %d)", f.Kind, f.Status)
}

// Reveal returns the fault as an error that has its message, for a command whose user is the caller.
func (f *Fault) Reveal() error { return revealed{f} }

type revealed struct{ fault *Fault }

func (r revealed) Error() string { return r.fault.Message.Reveal() }
func (r revealed) Unwrap() error { return r.fault }

// NamesQuirk reports whether a backend refused only the form of a request, which says nothing against its model.
func (f *Fault) NamesQuirk() bool { return f != nil && !f.Quirks.IsZero() }

// BadRequest reports whether a backend has blamed the request. Only if all do is that the client's to put right.
func (f *Fault) BadRequest() bool {
	return f.Kind == Refused && (f.Status == 400 || f.Status == 422)
}

// Faultf returns a Fault with a formatted message, which is taken to quote the caller.
func Faultf(kind FaultKind, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Message: private.Quote(fmt.Sprintf(format, args...))}
}

// AsFault returns the Fault in err, or makes one of the given kind. It returns nil for nil.
func AsFault(err error, otherwise FaultKind) *Fault {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	return &Fault{Kind: otherwise, Message: private.Quote(err.Error())}
}
