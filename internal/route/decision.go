package route

import (
	"slices"

	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/progress"
	"tsugi/internal/quirk"
)

// What a request did to its run.
const (
	Stayed    = "stayed"
	Placed    = "placed" // it gave the run its first home
	Switched  = "switched"
	Rescued   = "rescued"
	Moved     = "moved"
	Escalated = "escalated" // the turn is with another model than the home, which was stuck
	Failed    = "failed"
)

// A Decision is the record of how one request was routed.
type Decision struct {
	State    State           `json:"state"` // afterwards
	Route    string          `json:"route"`
	Rank     string          `json:"rank"`
	Side     bool            `json:"side,omitempty"` // it was routed as a side request, whether or not it was marked as one
	Home     string          `json:"home,omitempty"` // beforehand
	Trial    bool            `json:"trial,omitempty"`
	Why      string          `json:"why,omitempty"`     // the first of Ranked is first
	Horizon  float64         `json:"horizon,omitempty"` // the requests that the scores reckon with
	RuledOut []RuledOut      `json:"ruled_out,omitempty"`
	Ranked   []Score         `json:"ranked,omitempty"`
	Attempts []AttemptRecord `json:"attempts,omitempty"`
	Result   string          `json:"result"`
	Progress progress.Step   `json:"progress,omitempty"` // the step that was taken, if the run is stuck

	Cost cost.Amount `json:"-"` // of all the attempts
}

// RuledOut says why a model could not take the request.
type RuledOut struct {
	Model    string        `json:"model"`
	Kind     llm.FaultKind `json:"kind"`
	Reason   private.Text  `json:"reason"`
	NeedsUSD float64       `json:"needs_usd,omitzero"` // what the budget did not cover
}

// A Score is what was expected of a model. The lowest Total is best.
type Score struct {
	Model        string  `json:"model"`
	Total        float64 `json:"total"`            // a place, USD, seconds or a share of both, by the ranking
	Region       string  `json:"region,omitempty"` // where it processes a prompt, if that is known
	Resting      bool    `json:"resting,omitempty"`
	Effort       string  `json:"effort,omitempty"`
	Tokens       int     `json:"tokens"`
	Cached       int     `json:"cached_tokens"`
	RequestUSD   float64 `json:"request_usd"`
	RunUSD       float64 `json:"run_usd"` // this request and the rest of the run
	PriceUnknown bool    `json:"price_unknown,omitempty"`
	P95          float64 `json:"p95_s"` // 0 until it has been timed
	Prefill      float64 `json:"prefill_s"`
	Queue        float64 `json:"queue_s"`
	InFlight     int     `json:"in_flight"`
	Load         float64 `json:"load"`
	Good         float64 `json:"good_rate"`
}

// An AttemptRecord is what is kept of an attempt and its outcome.
type AttemptRecord struct {
	Model        string         `json:"model"`
	Target       string         `json:"-"`              // what that name stood for, as config.Model.Target says
	Kind         Kind           `json:"kind,omitempty"` // empty in the records of the first release
	Why          Reason         `json:"why"`
	Quirks       []quirk.Learnt `json:"quirks,omitempty"` // the learnt ones that it was made with
	Effort       string         `json:"effort,omitempty"`
	MaxTokens    int            `json:"max_tokens,omitempty"`
	Fault        *llm.Fault     `json:"fault,omitempty"`
	Usage        llm.Usage      `json:"usage"`
	Cost         cost.Amount    `json:"-"`
	ListUSD      float64        `json:"-"`                   // Usage at the model's price, for the log; Cost differs by a premium or the provider's own figure
	Estimated    bool           `json:"estimated,omitempty"` // the backend left out a count, so Usage has an estimate of it
	FirstTokenMS int64          `json:"first_token_ms"`
	ElapsedMS    int64          `json:"elapsed_ms"`
}

// Failed reports whether the attempt went wrong. One that only taught a quirk did not.
func (a AttemptRecord) Failed() bool { return a.Fault != nil && !a.Fault.NamesQuirk() }

// Result says in a word how the attempt went: ok, quirk, or its kind of fault.
func (a AttemptRecord) Result() string {
	switch {
	case a.Failed():
		return string(a.Fault.Kind)
	case a.Fault != nil:
		return "quirk"
	}
	return "ok"
}

// Usage returns the tokens of all the attempts.
func (d Decision) Usage() (sum llm.Usage) {
	for i := range d.Attempts {
		sum.Add(d.Attempts[i].Usage)
	}
	return sum
}

// Estimated reports whether the counts of any attempt are estimates.
func (d Decision) Estimated() bool {
	return slices.ContainsFunc(d.Attempts, func(a AttemptRecord) bool { return a.Estimated })
}

// Learnt returns the learnt quirks of each model that answered, as they were at its last attempt.
func (d *Decision) Learnt() map[string][]quirk.Learnt {
	learnt := map[string][]quirk.Learnt{}
	for _, attempt := range d.Attempts {
		if attempt.Fault == nil || attempt.Quirks != nil {
			learnt[attempt.Model] = attempt.Quirks
		}
	}
	return learnt
}
