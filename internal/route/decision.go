package route

import (
	"time"

	"tsugi/internal/llm"
)

// movesAfter is how many rescues in a row move a home.
const movesAfter = 3

// State is all that the router keeps of a run.
type State struct {
	Version    int    `json:"version"` // grows with each request
	Route      string `json:"route,omitempty"`
	Home       string `json:"home,omitempty"`
	Switches   int    `json:"switches"`          // changes of home by choice
	Recoveries int    `json:"recoveries"`        // rescues, and moves of the home that a fault forced
	Rescues    int    `json:"rescues,omitempty"` // in a row
	Requests   int    `json:"requests"`          // answered ones, side requests left out
	Tools      bool   `json:"tools,omitempty"`   // the latest of them declared some
	Turn       string `json:"turn,omitempty"`
	Trial      string `json:"trial,omitempty"` // the model whose trial it is in
	Last       Prompt `json:"last,omitzero"`
}

// Prompt is the latest prompt that a run's home answered.
type Prompt struct {
	Prefix    uint64     `json:"prefix,string"`
	At        int64      `json:"at"` // Unix milliseconds
	Effort    llm.Effort `json:"effort,omitempty"`
	Estimated int        `json:"estimated"`
	Reported  int        `json:"reported"`
}

// What a request did to its run.
const (
	Stayed   = "stayed"
	Placed   = "placed" // it gave the run its first home
	Switched = "switched"
	Rescued  = "rescued"
	Moved    = "moved"
	Failed   = "failed"
)

// A Decision is the record of one trip.
type Decision struct {
	State    State      `json:"state"` // afterwards
	Route    string     `json:"route"`
	Rank     string     `json:"rank"`
	Side     bool       `json:"side,omitempty"` // it was routed as a side request, whether or not it was marked as one
	Home     string     `json:"home,omitempty"` // beforehand
	Trial    bool       `json:"trial,omitempty"`
	Why      string     `json:"why,omitempty"`     // the first of Ranked is first
	Horizon  float64    `json:"horizon,omitempty"` // the requests that the scores reckon with
	RuledOut []RuledOut `json:"ruled_out,omitempty"`
	Ranked   []Score    `json:"ranked,omitempty"`
	Attempts []Step     `json:"attempts,omitempty"`
	Result   string     `json:"result"`

	CostUSD     float64 `json:"cost_usd"`
	CostUnknown bool    `json:"cost_unknown,omitempty"` // a paid model with no price was used, so CostUSD is too low
}

// RuledOut says why a model could not take the request.
type RuledOut struct {
	Model  string        `json:"model"`
	Kind   llm.FaultKind `json:"kind"`
	Reason string        `json:"reason"`
}

// A Score is what was expected of a model. The lowest Total is best.
type Score struct {
	Model        string  `json:"model"`
	Total        float64 `json:"total"` // a place, USD, seconds or a share of both, by the ranking
	Resting      bool    `json:"resting,omitempty"`
	Effort       string  `json:"effort,omitempty"`
	Tokens       int     `json:"tokens"`
	Cached       int     `json:"cached_tokens"`
	Request      float64 `json:"request_usd"`
	Run          float64 `json:"run_usd"` // this request and the rest of the run
	PriceUnknown bool    `json:"price_unknown,omitempty"`
	P95          float64 `json:"p95_s"` // 0 until it has been timed
	Prefill      float64 `json:"prefill_s"`
	Queue        float64 `json:"queue_s"`
	InFlight     int     `json:"in_flight"`
	Load         float64 `json:"load"`
	Good         float64 `json:"good_rate"`
}

// A Step is one call that was made.
type Step struct {
	Model        string     `json:"model"`
	Why          string     `json:"why"`
	Effort       string     `json:"effort,omitempty"`
	MaxTokens    int        `json:"max_tokens,omitempty"`
	Fault        *llm.Fault `json:"fault,omitempty"`
	Usage        llm.Usage  `json:"usage"`
	CostUSD      float64    `json:"cost_usd"`
	CostUnknown  bool       `json:"cost_unknown,omitempty"`
	FirstTokenMS int64      `json:"first_token_ms"`
	ElapsedMS    int64      `json:"elapsed_ms"`
}

// Finish settles the run's home and counts. answered says whether the client got a reply.
func (t *Trip) Finish(answered bool, _ time.Time) Decision {
	d := Decision{
		Route: t.route.Name, Rank: t.route.Rank, Home: t.home, Trial: t.trial, Why: t.why, Horizon: t.horizon,
		Ranked: make([]Score, len(t.ranked)), Attempts: t.steps, Result: Failed, CostUSD: t.spent,
		Side: t.ask.Role == roleSide,
	}
	for i, c := range t.ranked {
		d.Ranked[i] = c.score
	}
	for i := range t.all {
		if c := &t.all[i]; c.calls == 0 && c.fault != nil {
			d.RuledOut = append(d.RuledOut, RuledOut{c.model.Name, c.fault.Kind, c.fault.Message})
		}
	}
	for _, step := range t.steps {
		d.CostUnknown = d.CostUnknown || step.CostUnknown
	}

	r := t.router
	r.mu.Lock()
	defer r.mu.Unlock()
	t.hangUp()                            // or a call that was never reported would hold its place for good
	state, known := r.runs.Get(t.ask.Run) // a parallel request may have finished since the plan
	if !known {
		state = t.state
	}
	state.Version++
	if answered && len(t.ranked) > 0 {
		d.Result = t.settle(&state)
	}
	r.runs.Add(t.ask.Run, state)
	d.State = state
	return d
}

func (t *Trip) settle(state *State) string {
	result, home := t.result(state)
	switch result {
	case Switched:
		state.Switches++
	case Rescued, Moved:
		state.Recoveries++
	}
	if t.ask.Role == roleSide {
		return result
	}
	if home != state.Home {
		state.Last = Prompt{}
	}
	state.Route, state.Home, state.Turn, state.Trial = t.route.Name, home, t.ask.Turn, ""
	state.Requests, state.Tools = state.Requests+1, len(t.ask.Request.Tools) > 0
	if t.trial {
		state.Trial = t.route.Trial.Model
	}
	switch c := t.served; {
	case c == nil:
	case c.model.Name != home:
		state.Rescues++
	default:
		state.Rescues = 0
		state.Last = Prompt{
			At: t.called.UnixMilli(), Effort: c.cacheEffort(c.effort), Estimated: t.ask.Tokens, Reported: c.reported,
		}
		if n := len(t.ask.Cache); n > 0 {
			state.Last.Prefix = t.ask.Cache[n-1]
		}
	}
	return result
}

// result says what the trip did to the run, and where its home is now.
func (t *Trip) result(state *State) (result, home string) {
	home, result = t.home, Stayed
	switch {
	case home == "":
		home, result = t.ranked[0].model.Name, Placed
	case state.Route == t.route.Name:
		home = state.Home
	}
	if t.ask.Role == roleSide {
		result = Stayed
	}
	if t.served == nil { // the client got a last resort, which is no model's success
		return result, home
	}
	served := t.served.model.Name
	switch {
	case served == home && t.rescued:
		return Rescued, home
	case served == home:
		return result, home
	case t.switching && t.served == t.ranked[0] && state.Switches < t.route.MaxSwitches:
		return Switched, served
	case t.home == "" && !t.rescued:
		return result, served
	case t.ask.Role != roleSide && (t.lost(home) || state.Rescues+1 >= movesAfter):
		return Moved, served
	case t.rescued:
		return Rescued, home
	}
	return Stayed, home // a parallel request moved the run meanwhile
}

// lost reports whether a model is out for more than one reply.
func (t *Trip) lost(name string) bool {
	c := t.find(name)
	if c == nil {
		return true
	}
	switch kindOf(c.fault) {
	case llm.Down, llm.KeyRejected, llm.TooLong, llm.OverBudget:
		return !held(c.fault)
	default:
		return c.calls == 0 && c.score.Resting
	}
}
