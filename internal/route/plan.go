package route

import (
	"cmp"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/progress"
	"tsugi/internal/quirk"
	"tsugi/internal/run"
)

// A Plan takes one request through the layers: Next and Report for each attempt, then Finish.
type Plan struct {
	router *Router
	config *config.Config
	req    *Request
	route  *config.Route
	place  placement
	start  time.Time

	candidates  []candidate
	feasibility feasibility
	ranking     ranking

	call     activeCall // the latest
	done     history
	attempts []AttemptRecord // one for each of those
	last     Step            // that Next returned
}

// A candidate is one model as it stands for one request.
type candidate struct {
	model   *config.Model
	backend *config.Backend
	stats   *modelStats
	home    bool // or it has taken over the turn
	tokens  int  // of the prompt, corrected
	window  int  // 0 if unknown

	// Ranking sets these.
	warm    int // tokens that should be cached
	effort  llm.Effort
	demoted bool // it is on trial for other runs, or cannot be ranked by its price
	gain    int  // of a peer: its warm tokens, less what a full cache takes from this run and from others
	peer    bool // it is a server of the best model
	score   Score

	fault        *llm.Fault // why it was ruled out, or how its latest call failed
	calls        int
	reported     int // the size of the prompt by its own count
	refusedMedia bool

	returned bool // the run still had an entry in its cache
	after    int  // the tokens that other runs had sent it since
}

// resting lets a run try its home after a single fault of another's, or one stray 529 would cost every run its cache.
func (c *candidate) resting(now time.Time) bool {
	for _, r := range c.stats.rests() {
		if r.holds(now) && (r.surelyDown || !c.home) {
			return true
		}
	}
	return false
}

// An activeCall counts among those in flight on its backend, until it ends.
type activeCall struct {
	to       *candidate
	start    time.Time
	inFlight bool
}

func (a *activeCall) end() {
	if !a.inFlight {
		return
	}
	a.inFlight = false
	a.to.stats.backend.inFlight--
	for _, r := range a.to.stats.rests() {
		if r.probe == a {
			r.probe = nil
		}
	}
}

// Config returns the config that the request was planned with.
func (p *Plan) Config() *config.Config { return p.config }

// Route returns the route that the request matched.
func (p *Plan) Route() *config.Route { return p.route }

// Role returns the request's role. The router also knows a side request that its client did not mark.
func (p *Plan) Role() string { return p.req.Role }

// Feasible reports whether any model can take the request.
func (p *Plan) Feasible() bool { return len(p.ranking.ranked) > 0 }

// Progress returns where the run's turn stands, and the step that this request takes about it, if any.
func (p *Plan) Progress() (progress.Status, progress.Step) { return p.req.Progress, p.ranking.step }

// Tokens returns the size of the prompt, as the best model of a feasible plan would count it.
func (p *Plan) Tokens() int { return p.ranking.ranked[0].tokens }

// Next returns the step that follows the outcomes so far. A Call counts as begun, and must be reported.
func (p *Plan) Next(now time.Time) Step {
	p.router.mu.Lock()
	defer p.router.mu.Unlock()
	o := options{
		models:      make([]option, len(p.ranking.ranked)),
		maxAttempts: p.config.Limits.Attempts, outOfTime: p.config.Limits.Time > 0 && now.Sub(p.start) >= p.config.Limits.Time,
		hasTools: len(p.req.Body.Tools) > 0, stop: p.ranking.step == progress.Stop,
	}
	o.textWillDo = len(p.done) > 0 && p.feasibility.inputs&media != 0 && onlyInResults(p.req.Body)
	needsModel := len(p.done) == 0 || p.done[len(p.done)-1].failed()
	for i, c := range p.ranking.ranked {
		fault := p.feasibility.unavailable(c, now)
		if c.calls == 0 && needsModel {
			c.fault = fault // so that the error and the decision say why it was passed over
		}
		o.wouldBeCut = o.wouldBeCut || p.feasibility.wouldBeCut(c)
		o.models[i] = option{
			model: c.model, available: fault == nil && !p.dismissedBy(c.backend) && !p.notWorthPaying(c.model), resting: c.resting(now),
			canConstrain: p.req.Body.Format == nil && c.backend.Quirks.Has(quirk.Constrains),
		}
	}
	p.spareAttempts(o)
	if p.last = nextStep(p.done, o); p.last.Action == Call {
		p.last.Attempt = p.begin(p.last.Attempt, now)
		p.last.Attempt.Last = !slices.ContainsFunc(o.models, func(other option) bool {
			return other.available && other.model != p.last.Attempt.Model && !p.done.called(other.model)
		})
	}
	return p.last
}

// notWorthPaying reports whether a paid model would only be asked to put a side request's reply, such as a title, in its
// format. The reply can go out as it is, and agents do without a title.
func (p *Plan) notWorthPaying(m *config.Model) bool {
	return p.req.Role == run.Side && p.req.Body.Format != nil && m.Paid() &&
		p.done.has(func(o Outcome) bool { return o.LastResort && kindOf(o.Fault) == llm.Broken })
}

// dismissedBy reports whether the request has left the queue of a backend that is down, and would only wait there again.
func (p *Plan) dismissedBy(b *config.Backend) bool {
	return p.done.has(func(o Outcome) bool {
		return o.Fault != nil && o.Fault.Unsent && o.Fault.Reach == llm.TheBackend && o.Model.Backend == b.Name
	})
}

// spareAttempts keeps an attempt for each backend that has not been asked. Once only those are left, the models of a
// backend that has failed this request go last, or one that is dead and has many would use them all up.
func (p *Plan) spareAttempts(o options) {
	if !p.done.has(Outcome.failed) {
		return
	}
	failed, unasked := map[string]bool{}, map[string]bool{}
	for _, outcome := range p.done {
		failed[outcome.Model.Backend] = failed[outcome.Model.Backend] || outcome.failed()
	}
	for _, option := range o.models {
		if _, asked := failed[option.model.Backend]; !asked && option.available {
			unasked[option.model.Backend] = true
		}
	}
	if o.maxAttempts-p.done.count(Outcome.counts) <= len(unasked) {
		for i, option := range o.models {
			o.models[i].resting = option.resting || failed[option.model.Backend]
		}
	}
}

// counts reports whether an attempt counts toward the limit. One that left a queue called no model. Those with a new
// quirk are few, cost nothing, and must work under `attempts: 1` too.
func (o Outcome) counts() bool { return o.Why != WithQuirk && (o.Fault == nil || !o.Fault.Unsent) }

// begin counts an attempt as under way, and gives it its limits.
func (p *Plan) begin(a Attempt, now time.Time) Attempt {
	c := p.ranking.find(a.Model.Name)
	if a.Why != WithQuirk {
		c.calls++
		c.stats.load, c.stats.loadAt = c.stats.loadBy(now)+1, now
		if p.req.Role != run.Side {
			c.after, c.returned = c.stats.cache.enter(entry{p.req.Run, c.tokens, now, p.ranking.ahead.habits.pace()})
		}
	}
	p.call = activeCall{to: c, start: now, inFlight: true}
	c.stats.backend.inFlight++
	for _, r := range c.stats.rests() {
		if r.length > 0 && !r.holds(now) {
			r.probe = &p.call
		}
	}

	if a.Kind == Retry && c.fault.Kind == llm.TooLong {
		c.tokens, c.window = c.fault.Tokens, c.fault.Window
	}
	a.TextOnly = c.refusedMedia
	a.Effort, a.Tokens, a.MaxTokens = c.effort, c.tokens, p.feasibility.outputLimit(c)
	// The most that it can cost passes the budget by rounding alone.
	a.Reserve = min(p.feasibility.mostCost(c, cmp.Or(a.MaxTokens, unstatedLimit)), p.feasibility.budgetLeft())
	return a
}

// Report takes in how the latest attempt went, and returns its cost.
func (p *Plan) Report(o Outcome, now time.Time) cost.Amount {
	p.router.mu.Lock()
	defer p.router.mu.Unlock()
	p.call.end()
	c := p.call.to
	o.Attempt = p.last.Attempt
	o.RefusedMedia = c.learnInputs(p.feasibility.inputs, o, now)
	p.done = append(p.done, o)
	booked := c.book(o, p.feasibility.surcharges(c))
	p.feasibility.spent += booked.cost.USD
	p.feasibility.written += o.Written
	if o.CutAtLimit {
		p.feasibility.cuts = append(p.feasibility.cuts, o)
	}
	p.attempts = append(p.attempts, AttemptRecord{
		Model: c.model.Name, Target: c.model.Target(), Kind: o.Kind, Why: o.Why, Quirks: o.Learnt, Effort: o.Effort.String(), MaxTokens: o.MaxTokens,
		Fault: o.Fault, Usage: booked.usage, Cost: booked.cost, ListUSD: c.model.Price.Of(booked.usage), Estimated: booked.estimated,
		FirstTokenMS: o.FirstToken.Milliseconds(), ElapsedMS: o.Elapsed.Milliseconds(),
	})
	if !o.Fault.NamesQuirk() {
		c.fault = o.Fault
		p.learn(c, o, now)
	}
	return booked.cost
}

// learn updates what the router knows of a model: its health, and from a prompt that it read, its cache and speed.
func (p *Plan) learn(c *candidate, o Outcome, now time.Time) {
	warm := c.warm
	if o.Usage.Input > 0 || o.FirstToken > 0 || o.Fault == nil { // it has read the prompt
		p.router.prefixes.record(p.req.Cache, mark{model: c.stats, at: p.call.start.UnixMilli(), effort: c.cacheEffort(c.effort)})
		c.warm = c.tokens
	}
	if up := c.stats.learn(o.Fault, p.call.start, now); !up {
		return
	}
	learnSize := func(reported int) {
		if p.feasibility.inputs&media == 0 { // one PDF can be far off its estimate, and says nothing of other runs
			c.stats.learnSize(p.req.Tokens, reported)
		}
	}
	if kindOf(o.Fault) == llm.TooLong {
		learnSize(o.Fault.Tokens)
	}
	if o.Fault != nil && o.Usage.Input == 0 {
		return
	}
	if c.stats.billing.learn(o, warm); c.calls > 1 || o.Added > 0 {
		return // its prompt is longer than the one that was estimated, and a second call's cache has just been filled
	}
	learnSize(o.Usage.Input)
	c.reported = o.Usage.Input
	if c.returned && tellsOfCache(warm, c.tokens, o.Usage) {
		c.stats.cache.learn(warm*o.Usage.Input/c.tokens, c.after, o.Usage.CacheRead, now)
	}
	if uncached := c.stats.learnCache(warm, c.tokens, o.Usage); o.Fault == nil {
		c.stats.learnSpeed(o, uncached)
		blend(&p.router.output, float64(max(0, o.Usage.Output-o.Usage.Reasoning)))
	}
}

// Finish updates the run's home and counts. replied says whether the client got a reply.
func (p *Plan) Finish(replied bool) Decision {
	d := Decision{
		Route: p.route.Name, Rank: p.route.Rank, Side: p.req.Role == run.Side, Home: p.place.home, Trial: p.place.trial,
		Why: p.ranking.why, Horizon: 1 + p.ranking.ahead.further, Ranked: make([]Score, len(p.ranking.ranked)),
		Attempts: p.attempts, Result: Failed, Progress: p.ranking.step,
	}
	for i, c := range p.ranking.ranked {
		d.Ranked[i] = c.score
		d.Ranked[i].Region = c.model.Where(c.backend)
	}
	for i := range p.candidates {
		if c := &p.candidates[i]; c.calls == 0 && c.fault != nil {
			d.RuledOut = append(d.RuledOut, RuledOut{c.model.Name, c.fault.Kind, c.fault.Message, c.fault.NeedsUSD})
		}
	}
	for _, attempt := range p.attempts {
		d.Cost = d.Cost.Plus(attempt.Cost)
	}

	r := p.router
	r.mu.Lock()
	defer r.mu.Unlock()
	p.call.end()                          // or a call that was never reported would hold its place for good
	state, known := r.runs.Get(p.req.Run) // a parallel request may have finished since the plan
	if !known {
		state = p.place.state
	}
	state.Version++
	state.Draw = cmp.Or(p.place.draw, state.Draw) // also without a reply, or a trial would not count the runs that only fail
	if replied && p.Feasible() {
		d.Result = p.updateRun(&state)
	}
	r.runs.Add(p.req.Run, state)
	d.State = state
	return d
}
