package route

import (
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/progress"
	"tsugi/internal/run"
)

// Escalations counts those of the turn under way. A history shows them, until it is compacted.
type Escalations struct {
	Shown    int    `json:"shown,omitzero"`
	Lost     int    `json:"lost,omitzero"`
	Model    string `json:"model,omitzero"`    // that has the turn
	Answered bool   `json:"answered,omitzero"` // the latest reply had no call
}

func (e Escalations) total() int { return e.Shown + e.Lost }

// escalationsOf counts the turn's. A compacted history is still of the same turn if the client's id for that says so, or
// else if neither the model has answered nor the user spoken.
func escalationsOf(req *Request, state State) Escalations {
	now := Escalations{Shown: req.Progress.Escalations}
	if req.Turn.ID == state.Turn && (req.Turn.ID != "" || req.Progress.Resumed && !state.Escalations.Answered) {
		now.Lost = state.Escalations.Lost + max(0, state.Escalations.Shown-now.Shown)
	}
	return now
}

// escalate takes the step that is due for a stuck run, and puts first the model that has taken over its turn, if any.
func (r *ranking) escalate(all []candidate) {
	status, route := r.req.Progress, r.route
	if r.req.Role == run.Side {
		return
	}
	on := func(step string) bool { return slices.Contains(route.OnStuck, step) }
	escalations := escalationsOf(r.req, r.place.state)
	count, next := escalations.total(), []*candidate(nil)
	if count > 0 && on(config.StuckEscalate) {
		next = r.successors(all)
	}
	// A model that has had its go may since have dropped out, so the count starts from the one that has the turn.
	before := r.place.state.Escalations
	if i := slices.IndexFunc(next, func(c *candidate) bool { return c.model.Name == before.Model }); i >= 0 && count >= before.total() {
		count += i + 1 - before.total()
	}
	switch {
	case !r.req.Body.MayCall(): // the model can only answer
	case status.Due == progress.Note && on(config.StuckNote):
		r.step = progress.Note
	case status.Due == progress.Escalation && count <= len(next):
		r.step = progress.Escalation
	case status.Stuck && count > len(next) && on(config.StuckStop):
		r.step, r.escalations = progress.Stop, before
		return
	}
	if len(next) > 0 {
		r.escalations = escalations
		r.handOver(next, min(count, len(next))-1)
	}
}

// handOver puts one of the successors first. Should it fail, those after it are tried before any that has been stuck.
func (r *ranking) handOver(next []*candidate, at int) {
	r.escalations.Model, r.escalatedFrom, next[at].home = next[at].model.Name, r.ranked[0], true
	slices.Reverse(next[at:])
	for _, c := range next {
		if slices.Contains(r.ranked, c) {
			r.promote(c, "it has taken over the turn from a model that was stuck")
		}
	}
}

// successors returns the models that can take over from the home, in the order in which they do: those that the route
// lists after it, and then any before it that cost more. One that only has to be waited for keeps its place.
func (r *ranking) successors(all []candidate) (next []*candidate) {
	at := slices.IndexFunc(all, func(c candidate) bool { return c.home })
	if at < 0 {
		at = slices.IndexFunc(all, func(c candidate) bool { return c.model == r.ranked[0].model })
	}
	home := all[at].model
	onTrial := r.place.trial && home.Name == r.route.Trial.Model
	for i := range len(all) - 1 {
		i = (at + 1 + i) % len(all)
		c := &all[i]
		if (c.fault == nil || rateLimited(c.fault)) && (i > at || onTrial || c.model.Price.At(0).Input > home.Price.At(0).Input) {
			next = append(next, c)
		}
	}
	slices.SortStableFunc(next, func(a, b *candidate) int { return falseFirst(a.demoted, b.demoted) })
	// Another server of the same model would go round in the same way.
	if same := func(c *candidate) bool { return c.model.ID == home.ID }; slices.ContainsFunc(next, func(c *candidate) bool { return !same(c) }) {
		next = slices.DeleteFunc(next, same)
	}
	return next
}

// WhyNoSuccessor says, for the caller, what kept other models from taking over a turn that is stopped.
func (p *Plan) WhyNoSuccessor() (reasons []string) {
	if len(p.candidates) > 1 && !slices.Contains(p.route.OnStuck, config.StuckEscalate) {
		return []string{"the route's on_stuck lacks escalate"}
	}
	for i := range p.candidates {
		if c := &p.candidates[i]; c.fault != nil {
			reasons = append(reasons, c.model.Name+": "+c.fault.Message.Reveal())
		} else if c.score.Resting {
			reasons = append(reasons, c.model.Name+": it is resting after a fault")
		}
	}
	return reasons
}
