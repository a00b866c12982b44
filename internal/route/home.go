package route

import (
	"cmp"
	"math"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// movesAfter is how many rescues in a row move a home.
const movesAfter = 3

// State is all that the router keeps of a run.
type State struct {
	Version    int    `json:"version"` // grows with each request
	Route      string `json:"route,omitempty"`
	Home       string `json:"home,omitempty"`
	Switches   int    `json:"switches"`             // changes of home by choice
	Rebalances int    `json:"rebalances,omitempty"` // those of them that only left a full server
	Recoveries int    `json:"recoveries"`           // rescues, and moves of the home that a fault forced
	Rescues    int    `json:"rescues,omitempty"`    // in a row
	Requests   int    `json:"requests"`             // answered ones, side requests left out
	Tools      bool   `json:"tools,omitempty"`      // the latest of them declared some
	Turn       string `json:"turn,omitempty"`
	Trial      string `json:"trial,omitempty"` // the model whose trial it is in
	Draw       Draw   `json:"draw,omitzero"`   // the latest
	Last       Prompt `json:"last,omitzero"`
	Habits     Habits `json:"habits,omitzero"`

	Escalations Escalations `json:"escalations,omitzero"`
}

// maySwitch leaves rebalances out of the count, since the limit is on changes of model.
func (s *State) maySwitch(route *config.Route) bool {
	return s.Switches-s.Rebalances < route.MaxSwitches
}

// Prompt is the latest prompt that a run's home answered.
type Prompt struct {
	Prefix    uint64     `json:"prefix,string"`
	At        int64      `json:"at"` // Unix milliseconds
	Effort    llm.Effort `json:"effort,omitempty"`
	Estimated int        `json:"estimated"`
	Reported  int        `json:"reported"`
}

// A placement is where a run stood on its route when a request was planned.
type placement struct {
	state State
	home  string // empty if the run has none on this route
	trial bool   // the run has the model that is on trial
	draw  Draw
}

func (r *Router) placeOn(route *config.Route, req *Request, state State) placement {
	p := placement{state: state}
	if req.Role == run.Side {
		return p
	}
	if state.Route == route.Name {
		p.home = state.Home
	}
	p.draw, p.trial = r.draw(route, req, state)
	if !slices.Contains(route.Models, p.home) && (!p.trial || p.home != route.Trial.Model) {
		p.home = "" // a reload took it away
	}
	return p
}

// promptTokens corrects an estimate for a model. The run's home has counted most of this very prompt, whatever its
// language, so there only the difference is a guess.
func (p placement) promptTokens(estimate int, model string, stats *modelStats) int {
	last := p.state.Last
	if model != p.home || estimate < last.Estimated || !credible(last.Estimated, last.Reported) {
		last = Prompt{}
	}
	return last.Reported + int(math.Ceil(float64(estimate-last.Estimated)*stats.tokenRatio()))
}

// updateRun moves a run's state past a request that got a reply, and says what that did to it.
func (p *Plan) updateRun(state *State) string {
	result, home := p.result(state)
	switch result {
	case Switched:
		state.Switches++
		if p.ranking.rebalancing {
			state.Rebalances++
		}
	case Rescued, Moved:
		state.Recoveries++
	}
	if p.req.Role == run.Side {
		return result
	}
	if home != state.Home {
		state.Last = Prompt{}
	}
	state.Route, state.Home, state.Turn, state.Trial = p.route.Name, home, p.req.Turn.ID, ""
	if state.Escalations = p.ranking.escalations; state.Escalations.Model != "" {
		state.Escalations.Answered = p.served() == nil || !p.done[p.last.Reply].Calls
	}
	state.Requests, state.Tools = state.Requests+1, len(p.req.Body.Tools) > 0
	state.Habits = p.ranking.ahead.habits
	if p.place.trial {
		state.Trial = p.route.Trial.Model
	}
	switch c := p.served(); {
	case c == nil, p.ranking.escalatedFrom != nil && c.model.Name != home:
	case c.model.Name != home:
		state.Rescues++
	default:
		state.Rescues = 0
		state.Last = Prompt{
			At: p.call.start.UnixMilli(), Effort: c.cacheEffort(c.effort), Estimated: p.req.Tokens, Reported: c.reported,
		}
		if n := len(p.req.Cache); n > 0 {
			state.Last.Prefix = p.req.Cache[n-1]
		}
	}
	return result
}

// result says what the request did to the run, and where its home is now.
func (p *Plan) result(state *State) (result, home string) {
	best := cmp.Or(p.ranking.escalatedFrom, p.ranking.ranked[0])
	home, result = p.place.home, Stayed
	switch {
	case home == "":
		home, result = best.model.Name, Placed
	case state.Route == p.route.Name:
		home = state.Home
	}
	if p.req.Role == run.Side {
		result = Stayed
	}
	if p.served() == nil {
		return result, home
	}
	served := p.served().model.Name
	switch {
	case p.last.Rescued && (served == home || p.ranking.escalatedFrom != nil):
		return Rescued, home
	case served == home:
		return result, home
	case p.ranking.escalatedFrom != nil:
		return Escalated, home
	case p.ranking.switching && served == best.model.Name && state.maySwitch(p.route):
		return Switched, served
	case p.place.home == "" && !p.last.Rescued:
		return result, served
	case p.req.Role != run.Side && (p.ranking.find(home).lost() || state.Rescues+1 >= movesAfter):
		return Moved, served
	case p.last.Rescued:
		return Rescued, home
	}
	return Stayed, home // a parallel request moved the run meanwhile
}

// served returns the model whose reply went out, or nil for a last resort, which is no model's success.
func (p *Plan) served() *candidate {
	if p.last.Action != Send {
		return nil
	}
	return p.ranking.find(p.done[p.last.Reply].Model.Name)
}

// lost reports whether a model is out for more than one reply. One that was ruled out is nil.
func (c *candidate) lost() bool {
	if c == nil {
		return true
	}
	switch kindOf(c.fault) {
	case llm.Down, llm.KeyRejected, llm.TooLong, llm.OverBudget:
		return !budgetReserved(c.fault)
	default:
		return c.calls == 0 && c.score.Resting
	}
}
