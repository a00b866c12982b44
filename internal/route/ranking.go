package route

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/progress"
)

// Layer 2, ranking: which of the feasible models is best now.

// How much better than the home another model must score. Scores are guesses, and a p95 is a rougher one than a price.
const (
	costMargin = 0.1
	coldMargin = 0.05 // for cost, when the run has no cache to lose
	timeMargin = 0.3
)

// maxTimed is the most further requests that a speed or a queue is taken to last for. A price lasts for the whole run.
const maxTimed = 20

// A ranking orders the feasible models of one request.
type ranking struct {
	req           *Request
	route         *config.Route
	place         placement
	typicalOutput float64 // tokens in a reply
	hits          []hit   // the prompt's prefixes that were sent before

	ranked      []*candidate // best first
	why         string       // the first is first
	switching   bool         // the first is not the home, by choice
	rebalancing bool         // and it is the same model, on a server with more room
	ahead       forecast
	horizon     float64 // the requests that times are reckoned for
	peers       peers

	step          progress.Step // that is taken, if the run is stuck
	escalations   Escalations   // if another model has the turn
	escalatedFrom *candidate    // the first, had no other taken over the turn
}

// rank scores the models and sorts them. Then the servers' load, a trial and the run's home each have their say.
func (r *ranking) rank(now time.Time) {
	r.ahead = r.forecast(now)
	r.horizon = 1 + min(r.ahead.further, maxTimed)
	effort := r.wantedEffort()
	for _, c := range r.ranked {
		r.score(c, effort, now)
	}
	r.total()
	slices.SortStableFunc(r.ranked, r.compare)

	r.why = "it ranks first"
	switch named := r.namedTwin(); {
	case named != nil:
		r.promote(named, "the request names it")
	case !r.strict():
		r.balanceLoad(now)
	}
	if r.place.trial {
		if c := r.find(r.route.Trial.Model); c != nil && !c.score.Resting {
			r.promote(c, "the run is in its trial")
		}
	}
	r.keepHome()
}

func (r *ranking) score(c *candidate, effort llm.Effort, now time.Time) {
	c.effort, c.warm = effort, r.warmTokens(c, effort, now)
	r.lowerEffort(c, now)
	m := c.stats
	c.score = Score{
		Model: c.model.Name, Resting: c.resting(now), Tokens: c.tokens, Effort: c.effort.String(),
		Cached: int(float64(c.warm) * m.trust), PriceUnknown: c.model.Unpriced(),
		P95: m.paces.p95.Seconds(), InFlight: m.backend.inFlight, Load: m.loadBy(now), Good: m.good,
	}
	c.score.RequestUSD, c.score.RunUSD = c.effectiveCost(&r.ahead, c.warm, c.effort)
	c.score.Prefill = m.prefill(c.tokens - c.score.Cached)
	if slots := c.backend.Concurrency; slots > 0 && m.backend.inFlight >= slots {
		c.score.Queue = cmp.Or(c.score.P95, 1) * float64(m.backend.inFlight+1-slots) / float64(slots)
	}
	c.demoted = r.route.Trial != nil && !r.place.trial && c.model.Name == r.route.Trial.Model ||
		c.model.Unpriced() && (r.route.Rank == config.RankCost || r.route.Rank == config.RankBalanced)
}

// total sums each score's parts in the ranking's own unit. A bad reply is paid for twice, in money and in time.
func (r *ranking) total() {
	// A model that has not been timed looks fast, so that new runs try it. That is no reason to leave a home.
	untimed := 0.0
	if home := r.find(r.place.home); home != nil {
		untimed = home.score.P95
	}
	cost := func(s *Score) float64 { return s.RunUSD / s.Good }
	seconds := func(s *Score) float64 { return (r.horizon*(cmp.Or(s.P95, untimed)+s.Queue) + s.Prefill) / s.Good }

	allCost, allSeconds := math.SmallestNonzeroFloat64, math.SmallestNonzeroFloat64
	for _, c := range r.ranked {
		c.score.Good = max(c.score.Good, 0.01)
		allCost, allSeconds = allCost+cost(&c.score), allSeconds+seconds(&c.score)
	}
	costWeight := 0.5 // the weight of cost, which grows as the budget runs out
	if r.req.budgeted() {
		costWeight = 1 - min(1, max(0, r.req.BudgetShare))/2
	}
	for i, c := range r.ranked {
		switch s := &c.score; r.route.Rank {
		case config.RankCost:
			s.Total = cost(s)
		case config.RankLatency:
			s.Total = seconds(s)
		case config.RankBalanced:
			s.Total = costWeight*cost(s)/allCost + (1-costWeight)*seconds(s)/allSeconds
		default:
			s.Total = float64(r.position(i))
		}
	}
}

// strict reports whether the route states its order, which then holds among the servers of one model too.
func (r *ranking) strict() bool { return r.route.Rank == config.RankOrder && r.route.RankStated }

// position returns where a model stands in the route. Unless the order is strict, twins stand with the first of them.
func (r *ranking) position(i int) int {
	if first := slices.IndexFunc(r.ranked[:i], r.ranked[i].twinOf); first >= 0 && !r.strict() {
		return first
	}
	return i
}

// compare breaks ties, as between free models, for one that mostly answers well and has no queue.
func (r *ranking) compare(a, b *candidate) int {
	if n := cmp.Or(falseFirst(a.score.Resting, b.score.Resting), falseFirst(a.demoted, b.demoted)); n != 0 {
		return n
	}
	if a.score.Total != b.score.Total {
		return cmp.Compare(a.score.Total, b.score.Total)
	}
	return cmp.Or(falseFirst(a.score.Good < 0.5, b.score.Good < 0.5), cmp.Compare(a.score.Queue, b.score.Queue))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// find returns the feasible model of that name, or nil.
func (r *ranking) find(name string) *candidate {
	for _, c := range r.ranked {
		if c.model.Name == name {
			return c
		}
	}
	return nil
}

func (r *ranking) promote(c *candidate, why string) {
	i := slices.Index(r.ranked, c)
	copy(r.ranked[1:i+1], r.ranked[:i])
	r.ranked[0], r.why = c, why
}

// keepHome puts the home first, unless it cannot serve or the run may and should leave it. Then it comes second, as
// the warmest place to fall back on.
func (r *ranking) keepHome() {
	home, best, why := r.find(r.place.home), r.ranked[0], r.why
	switch {
	case r.place.home == "":
	case home == nil:
		r.why = "the home is ruled out"
	case home == best:
		r.why = "it is the home"
	case home.score.Resting && !best.score.Resting:
		r.why = "the home is resting"
	case r.shouldRebalance(home, best):
		r.promote(home, "")
		r.promote(best, "the home has no room for its prompt in the cache")
		r.switching, r.rebalancing = true, true
	case !r.req.Turn.Starts(r.place.state.Turn):
		r.promote(home, "it is the home, and a turn is under way")
	case r.place.state.Escalations.total() > 0: // or the other model would win by the cache that it has just warmed
		r.promote(home, "it is the home, to which the run returns after an escalation")
	case !r.place.state.maySwitch(r.route):
		r.promote(home, "it is the home, and the run has used up its switches")
	case !r.worthLeaving(home, best):
		r.promote(home, "it is the home, and a switch would not earn back the cache")
	default:
		r.promote(home, "")
		r.promote(best, why+", by enough to leave the home")
		r.switching = true
	}
}

// worthLeaving needs no term for re-warming: the other model's score already has its cold cache in it.
func (r *ranking) worthLeaving(home, best *candidate) bool {
	h, b := &home.score, &best.score
	switch {
	case r.place.trial && best.model.Name == r.route.Trial.Model, home.demoted, best == r.namedTwin():
		return true
	case home.peer && best.peer:
		return r.crowded(home) && b.RunUSD <= h.RunUSD && home.stats.prefill(home.warm-best.warm) <= r.horizon*(h.Queue-b.Queue)
	case r.route.Rank == config.RankOrder:
		return b.Total < h.Total
	case r.route.Rank == config.RankCost && !home.savesByCache():
		return b.Total < (1-coldMargin)*h.Total
	case r.route.Rank == config.RankCost:
		return b.Total < (1-costMargin)*h.Total
	}
	return b.Total < (1-timeMargin)*h.Total
}
