package route

import (
	"cmp"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
)

// maxReasks is how often a model is asked again after a bad reply, and how often a request does so as a last resort.
const maxReasks = 2

// A Trip is one request's way through the models: Next or Again, then Report, as often as needed, then Finish.
type Trip struct {
	router *Router
	ask    Ask
	needs  needs
	route  *config.Route
	limits config.Limits
	start  time.Time

	state State  // the run's, when the trip was planned
	home  string // empty if the run has none on this route
	trial bool

	all       []candidate  // in the route's order
	ranked    []*candidate // the feasible ones, best first
	why       string       // the first is first
	switching bool         // the first is not the home, by choice
	horizon   float64
	peers     peers
	hits      []hit

	current     *candidate
	called      time.Time // when the current call began
	calling     bool      // it has not been reported yet
	probe       bool      // it tests a backend after its rest
	served      *candidate
	rescued     bool // a fault was followed by another attempt
	lastResorts int
	spent       float64
	steps       []Step
}

// An Attempt is one call to make.
type Attempt struct {
	Model     *config.Model
	Effort    llm.Effort // after the route's default and cap, and the budget
	MaxTokens int        // within the model's limit, the room in its window and the budget; 0 if no limit is known
	Tokens    int        // the prompt's size, corrected for this model
	Reserve   float64    // the most that it can cost, in USD
	Correct   *llm.Fault // set when the model is asked again, and should be told what was wrong
}

// An Outcome is how a call went.
type Outcome struct {
	Fault               *llm.Fault // nil for a good reply
	Usage               llm.Usage
	FirstToken, Elapsed time.Duration
}

// Route returns the route that the request matched.
func (t *Trip) Route() *config.Route { return t.route }

// Next turns the last fault into the next step. It reports false when nothing is left to try.
func (t *Trip) Next(now time.Time) (Attempt, bool) {
	t.router.mu.Lock()
	defer t.router.mu.Unlock()
	if t.current == nil {
		return t.begin(t.untried(now), "first", nil, now)
	}
	c := t.current
	kind := kindOf(c.fault)
	if kind == llm.Invalid || kind == llm.Canceled || t.exhausted(now) {
		return Attempt{}, false
	}
	t.rescued = true
	if kind == llm.SchemaMismatch && c.reasked == 0 && t.unavailable(c, now) == nil {
		return t.reask(c, now) // its warm cache is cheaper than another's cold one
	}
	if next := t.untried(now); next != nil {
		return t.begin(next, "rescue", nil, now)
	}
	for _, step := range slices.Backward(t.steps) {
		if c := t.find(step.Model); t.lastResorts < maxReasks && t.mayImprove(c, step) && t.unavailable(c, now) == nil {
			t.lastResorts++
			return t.reask(c, now)
		}
	}
	return Attempt{}, false
}

// Again makes one more call of the current model, under the same cap.
func (t *Trip) Again(why string, now time.Time) (Attempt, bool) {
	t.router.mu.Lock()
	defer t.router.mu.Unlock()
	if t.current == nil || t.exhausted(now) || t.unavailable(t.current, now) != nil {
		return Attempt{}, false
	}
	return t.begin(t.current, why, nil, now)
}

func (t *Trip) exhausted(now time.Time) bool {
	return t.limits.Attempts > 0 && len(t.steps) >= t.limits.Attempts ||
		t.limits.Time > 0 && now.Sub(t.start) >= t.limits.Time
}

// untried returns the best model that has not been called, or nil. One that is resting goes last.
func (t *Trip) untried(now time.Time) *candidate {
	var resting *candidate
	for _, c := range t.ranked {
		if c.calls > 0 {
			continue
		}
		if c.fault = t.unavailable(c, now); c.fault != nil {
			continue
		}
		if !t.resting(c, now) {
			return c
		}
		resting = cmp.Or(resting, c)
	}
	return resting
}

// mayImprove reports whether a model that failed could do better on a second call.
func (t *Trip) mayImprove(c *candidate, step Step) bool {
	switch kindOf(c.fault) {
	case llm.Empty, llm.Broken, llm.SchemaMismatch:
		return c.reasked < maxReasks
	case llm.Cut:
		return c.reasked == 0
	case llm.TooLong: // the prompt fits, and only the limit on the reply overshot
		return c.reasked == 0 && c.fault.Tokens > 0 && c.fault.Tokens+leastRoom <= c.fault.Window &&
			c.fault.Tokens+step.MaxTokens > c.fault.Window
	default:
		return false
	}
}

func (t *Trip) reask(c *candidate, now time.Time) (Attempt, bool) {
	c.reasked++
	correct := c.fault
	switch c.fault.Kind {
	case llm.TooLong:
		c.tokens, c.window, correct = c.fault.Tokens, c.fault.Window, nil
	case llm.Cut:
		correct = nil
	default:
	}
	return t.begin(c, "ask again", correct, now)
}

func (t *Trip) begin(c *candidate, why string, correct *llm.Fault, now time.Time) (Attempt, bool) {
	if c == nil {
		return Attempt{}, false
	}
	m := c.live
	m.load, m.loadAt = m.loadBy(now)+1, now
	m.backend.inFlight++
	if t.probe = m.backend.rest > 0 && !m.backend.resting(now); t.probe {
		m.backend.probing = true
	}
	c.calls++
	t.current, t.called, t.calling = c, now, true

	limit := t.outputLimit(c)
	t.steps = append(t.steps, Step{Model: c.model.Name, Why: why, Effort: c.effort.String(), MaxTokens: limit})
	reserve := c.mostCost(cmp.Or(limit, unstatedLimit))
	return Attempt{
		Model: c.model, Effort: c.effort, MaxTokens: limit, Tokens: c.tokens,
		Reserve: min(reserve, t.budgetLeft()), // which it passes by rounding alone
		Correct: correct,
	}, true
}

// Report takes in how the call went, exactly once after each attempt, and returns its cost. That is 0 for a model
// whose price is unknown, which the Decision tells apart from a free one.
func (t *Trip) Report(outcome Outcome, now time.Time) (costUSD float64) {
	t.router.mu.Lock()
	defer t.router.mu.Unlock()
	c, billed := t.current, outcome.Usage
	if billed.Input == 0 && (outcome.Fault == nil || outcome.Fault.Kind == llm.Canceled && outcome.FirstToken > 0) {
		billed.Input = c.tokens // it read the prompt without saying so, and that is not free
	}
	costUSD = Cost(c.model.Price, billed)
	t.spent += costUSD
	if c.fault = outcome.Fault; c.fault == nil {
		t.served = c
	}

	step := &t.steps[len(t.steps)-1]
	step.Fault, step.Usage, step.CostUSD = outcome.Fault, outcome.Usage, costUSD
	step.CostUnknown = c.unpriced() && billed.Input > 0
	step.FirstTokenMS, step.ElapsedMS = outcome.FirstToken.Milliseconds(), outcome.Elapsed.Milliseconds()
	t.hangUp()
	t.learn(c, outcome, now)
	return costUSD
}

// hangUp frees the current call's place on its backend.
func (t *Trip) hangUp() {
	if !t.calling {
		return
	}
	b := t.current.live.backend
	t.calling, b.inFlight, b.probing = false, b.inFlight-1, b.probing && !t.probe
}
