package llm

import (
	"errors"
	"fmt"
	"math/bits"
	"time"
)

// FaultKind says whose fault a failure is, which decides the next step.
type FaultKind string

// The kinds. Only Down and KeyRejected rest a backend.
const (
	Down           FaultKind = "down"        // the backend is unreachable, overloaded or silent
	KeyRejected    FaultKind = "spent"       // its key is rate-limited, out of money or not accepted
	Cut            FaultKind = "cut"         // the reply stalled, or ended before its last event
	Empty          FaultKind = "empty"       // the reply has neither text nor a call
	Broken         FaultKind = "broken"      // the reply has a call that cannot be made, or is not in the wanted format
	SchemaMismatch FaultKind = "missed"      // its structured calls are whole, and only miss their schema
	Refused        FaultKind = "refused"     // this backend will not take the request, though another might
	TooLong        FaultKind = "too_long"    // the prompt does not fit the window
	Invalid        FaultKind = "invalid"     // the request itself is wrong
	NotAllowed     FaultKind = "not_allowed" // keys or policy forbid it
	OverBudget     FaultKind = "over_budget" // a budget does not cover it
	Canceled       FaultKind = "left"        // the client went away
)

// Feature is something in a request that a backend may refuse, and that tsugi can do without.
type Feature uint32

// The features. They are bits, so that a Feature is also a set.
const (
	FeatureTools         Feature = 1 << iota // structured tools
	FeatureEffort                            // a thinking switch
	FeatureSampling                          // temperature and its kin
	FeatureSignatures                        // the signed reasoning in this history
	FeatureLateSystem                        // system messages after the first user message
	FeatureLooseRoles                        // turns that do not alternate
	FeatureBareCalls                         // past calls without their reasoning
	FeatureUnsignedCalls                     // past calls without a thought signature
	FeatureAnyID                             // call ids of any length
	FeatureKeywords                          // the rarer keywords of JSON Schema
	FeatureExtras                            // what agents send for one vendor's sake
	FeatureMarks                             // cache_control
	FeatureStreamOptions                     // stream_options
	FeatureMaxTokens                         // the older name of the output limit

	longReplies // an output limit over LeastOutput; each later bit is one over twice as much
)

// LeastOutput is the lowest cap on output that a Feature can state.
const LeastOutput = 1024

// OutputOver returns the feature that a backend lacks if it caps its output at a limit, which is rounded down to a
// power of two.
func OutputOver(limit int) Feature { return longReplies << (bits.Len(uint(limit/LeastOutput)) - 1) }

// OutputCap returns the lowest cap in a set of lacking features, or 0 if there is none.
func (f Feature) OutputCap() int {
	caps := f / longReplies
	return int(caps&-caps) * LeastOutput
}

// A Fault is any failure of a request or of one attempt at it.
type Fault struct {
	Kind       FaultKind     `json:"kind"`
	Message    string        `json:"message"`
	Status     int           `json:"status,omitempty"` // the HTTP status, if the kind does not settle it
	Field      string        `json:"field,omitempty"`  // for Invalid: the field at fault
	Lacks      Feature       `json:"-"`                // for Refused: what the backend named
	Tokens     int           `json:"tokens,omitempty"` // for TooLong: the prompt's size, if known
	Window     int           `json:"window,omitempty"` // for TooLong: what fits, if known
	RetryAfter time.Duration `json:"-"`
}

func (f *Fault) Error() string { return f.Message }

// Faultf returns a Fault with a formatted message.
func Faultf(kind FaultKind, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// AsFault returns the Fault in err, or makes one of the given kind. It returns nil for nil.
func AsFault(err error, otherwise FaultKind) *Fault {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	return &Fault{Kind: otherwise, Message: err.Error()}
}
