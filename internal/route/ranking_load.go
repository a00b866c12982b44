package route

import (
	"time"

	"tsugi/internal/config"
)

// A server is crowded above this multiple of the mean load, plus a slack that lets the first few runs with a common
// prefix stay together. The slack shrinks with the share of the prompt that is warm there.
const (
	crowdFactor = 1.15
	crowdSlack  = 1.5
)

// peers sums up the servers of the best model.
type peers struct {
	count int
	load  float64
	idle  bool // one of them has no queue
}

// balanceLoad spreads runs over the servers of the best model. By score alone, the first to cache a common system prompt
// would draw every run. So the warmest is taken only from among those that are not crowded.
func (r *ranking) balanceLoad(now time.Time) {
	first := r.ranked[0]
	for _, c := range r.ranked {
		if c.peer = r.alike(first, c); c.peer {
			if c.gain = c.warm; c.evicts() {
				c.gain = c.stats.cache.gain(r.req.Run, c.warm, c.tokens, now)
			}
			r.peers.count++
			r.peers.load += c.score.Load
			r.peers.idle = r.peers.idle || c.score.Queue == 0
		}
	}
	if r.peers.count == 1 {
		return
	}
	best := first
	for _, c := range r.ranked[1:] {
		if c.peer && r.roomier(c, best) {
			best = c
		}
	}
	r.promote(best, "it is the warmest server of the best model that has room")
}

func (r *ranking) roomier(a, b *candidate) bool {
	if crowded := r.crowded(a); crowded != r.crowded(b) {
		return !crowded
	}
	if a.leads(b) || b.leads(a) {
		return a.gain > b.gain
	}
	return a.score.Load+float64(a.score.InFlight) < b.score.Load+float64(b.score.InFlight)
}

// leads reports whether a server's cache is worth notably more to the request than another's. A small lead is left for
// the load to overrule, unless room is what the servers lack.
func (c *candidate) leads(other *candidate) bool {
	if c.evicts() || other.evicts() {
		return c.gain-other.gain > c.tokens/50
	}
	return c.gain-other.gain > c.tokens/10
}

// evicts reports whether a server is known to drop prompts for want of room. That is a guess, so no money rides on it.
func (c *candidate) evicts() bool { return c.stats.cache.size > 0 && !c.model.Paid() }

// shouldRebalance reports whether the run should leave a full home for another server of its model. The cache is all that
// ties it to one of these, so it need not wait for a new turn.
func (r *ranking) shouldRebalance(home, best *candidate) bool {
	return home.peer && best.peer && home.evicts() && best.leads(home) &&
		r.place.state.maySwitch(r.route) && r.place.state.Escalations.total() == 0
}

// alike reports whether a candidate is a server of the same model as the first, and not much worse than that.
func (r *ranking) alike(first, c *candidate) bool {
	if !first.sameOffer(c) || first.demoted != c.demoted || first.score.Resting != c.score.Resting ||
		first.score.Good-c.score.Good > 0.25 {
		return false
	}
	const noise, noticed = 0.02, 1 // seconds
	a, b := first.score.P95, c.score.P95
	switch r.route.Rank {
	case config.RankCost:
		return true
	case config.RankOrder: // nobody asked for speed, so only a server that would be felt is passed over
		return c == first || first.twinOf(c) && (a == 0 || b <= 2*a+noticed)
	}
	return min(a, b) == 0 || max(a, b) <= 2*min(a, b)+noise
}

// sameOffer reports whether two candidates are one model at one price. An unknown price is not that of a free model.
func (c *candidate) sameOffer(other *candidate) bool {
	a, b := c.model, other.model
	return a.ID == b.ID && a.Price.Equal(b.Price) && a.Unpriced() == b.Unpriced()
}

// twinOf reports whether two candidates may share runs although no ranking was asked for. That takes more than the
// same offer: it must be known which model they are, and that neither costs more.
func (c *candidate) twinOf(other *candidate) bool {
	return c.sameOffer(other) && c.model.ID != "" && c.model.Backend != other.model.Backend &&
		(!c.model.Unpriced() || c.model.Hosted == other.model.Hosted && c.backend.ChargesLike(other.backend))
}

// namedTwin returns the one of the best model's twins that the request names, or nil. Their id names them all.
func (r *ranking) namedTwin() *candidate {
	c, first := r.find(r.req.Body.Model), r.ranked[0]
	if r.route.Rank != config.RankOrder || r.strict() || c == nil || c.model.Name == c.model.ID ||
		c.score.Total != first.score.Total || c.score.Resting || c.demoted {
		return nil
	}
	return c
}

// crowded reports whether a server has well over its share of the recent calls, or a queue that another has not. Of a
// full one, the gain says more than a count of calls.
func (r *ranking) crowded(c *candidate) bool {
	slack := crowdSlack * float64(c.warm) / float64(max(1, c.tokens))
	return c.score.Queue > 0 && r.peers.idle ||
		!c.evicts() && c.score.Load > crowdFactor*r.peers.load/float64(r.peers.count)+slack
}
