package route

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
)

// How much better than the home another model must score. Scores are guesses, and a p95 is a rougher one than a price.
const (
	costMargin = 0.1
	timeMargin = 0.3
)

// rank orders the feasible models. The first of them is asked first.
func (t *Trip) rank(now time.Time) {
	t.hits = t.router.warm.hits(t.ask.Cache)
	o, effort := t.outlook(), t.wantedEffort()
	t.horizon = 1 + o.further
	for _, c := range t.ranked {
		t.measure(c, o, effort, now)
	}
	t.total()
	slices.SortStableFunc(t.ranked, t.compare)

	t.why = "it ranks first"
	if t.route.Rank != config.RankOrder {
		t.share()
	}
	if t.trial {
		if c := t.find(t.route.Trial.Model); c != nil && !c.score.Resting {
			t.promote(c, "the run is in its trial")
		}
	}
	t.keepHome()
}

func (t *Trip) measure(c *candidate, o outlook, effort llm.Effort, now time.Time) {
	c.effort, c.warm = effort, t.warmTokens(c, effort, now)
	t.economise(c, o, now)
	m := c.live
	c.score = Score{
		Model: c.model.Name, Resting: t.resting(c, now), Tokens: c.tokens, Effort: c.effort.String(),
		Cached: int(float64(c.warm) * m.trust), PriceUnknown: c.unpriced(),
		P95: m.paces.p95.Seconds(), InFlight: m.backend.inFlight, Load: m.loadBy(now), Good: m.good,
	}
	c.score.Request, c.score.Run = c.effectiveCost(o, c.warm, c.effort)
	c.score.Prefill = m.prefill(c.tokens - c.score.Cached)
	if slots := c.backend.Concurrency; slots > 0 && m.backend.inFlight >= slots {
		c.score.Queue = cmp.Or(c.score.P95, 1) * float64(m.backend.inFlight+1-slots) / float64(slots)
	}
	c.last = t.route.Trial != nil && !t.trial && c.model.Name == t.route.Trial.Model ||
		c.unpriced() && (t.route.Rank == config.RankCost || t.route.Rank == config.RankBalanced)
}

// total sums each score's parts in the ranking's own unit. A bad reply is paid for twice, in money and in time.
func (t *Trip) total() {
	// A model that has not been timed looks fast, so that new runs try it. That is no reason to leave a home.
	untimed := 0.0
	if home := t.find(t.home); home != nil {
		untimed = home.score.P95
	}
	cost := func(s *Score) float64 { return s.Run / s.Good }
	seconds := func(s *Score) float64 { return (t.horizon*(cmp.Or(s.P95, untimed)+s.Queue) + s.Prefill) / s.Good }

	allCost, allSeconds := math.SmallestNonzeroFloat64, math.SmallestNonzeroFloat64
	for _, c := range t.ranked {
		c.score.Good = max(c.score.Good, 0.01)
		allCost, allSeconds = allCost+cost(&c.score), allSeconds+seconds(&c.score)
	}
	thrifty := 0.5 // the weight of cost, which grows as the budget runs out
	if t.budgeted() {
		thrifty = 1 - min(1, max(0, t.ask.BudgetShare))/2
	}
	for i, c := range t.ranked {
		switch s := &c.score; t.route.Rank {
		case config.RankCost:
			s.Total = cost(s)
		case config.RankLatency:
			s.Total = seconds(s)
		case config.RankBalanced:
			s.Total = thrifty*cost(s)/allCost + (1-thrifty)*seconds(s)/allSeconds
		default:
			s.Total = float64(i)
		}
	}
}

// compare breaks ties, as between free models, for one that mostly answers well and has no queue.
func (t *Trip) compare(a, b *candidate) int {
	if n := cmp.Or(falseFirst(a.score.Resting, b.score.Resting), falseFirst(a.last, b.last)); n != 0 {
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
func (t *Trip) find(name string) *candidate {
	for _, c := range t.ranked {
		if c.model.Name == name {
			return c
		}
	}
	return nil
}

func (t *Trip) promote(c *candidate, why string) {
	i := slices.Index(t.ranked, c)
	copy(t.ranked[1:i+1], t.ranked[:i])
	t.ranked[0], t.why = c, why
}

// keepHome puts the home first, unless it cannot serve or the run may and should leave it. Then it comes second, as
// the warmest place to fall back on.
func (t *Trip) keepHome() {
	home, best, why := t.find(t.home), t.ranked[0], t.why
	switch {
	case t.home == "":
	case home == nil:
		t.why = "the home is ruled out"
	case home == best:
		t.why = "it is the home"
	case home.score.Resting && !best.score.Resting:
		t.why = "the home is resting"
	case !t.startsTurn():
		t.promote(home, "it is the home, and a turn is under way")
	case t.state.Switches >= t.route.MaxSwitches:
		t.promote(home, "it is the home, and the run has used up its switches")
	case !t.worthLeaving(home, best):
		t.promote(home, "it is the home, and a switch would not earn back the cache")
	default:
		t.promote(home, "")
		t.promote(best, why+", by enough to leave the home")
		t.switching = true
	}
}

func (t *Trip) startsTurn() bool {
	if t.ask.Turn != "" {
		return t.ask.Turn != t.state.Turn
	}
	return t.ask.StartsTurn
}

// worthLeaving needs no term for re-warming: the other model's score already has its cold cache in it.
func (t *Trip) worthLeaving(home, best *candidate) bool {
	h, b := &home.score, &best.score
	switch {
	case t.trial && best.model.Name == t.route.Trial.Model, t.route.Rank == config.RankOrder, home.last:
		return true
	case home.peer && best.peer:
		return t.crowded(home) && b.Run <= h.Run && home.live.prefill(home.warm-best.warm) <= t.horizon*(h.Queue-b.Queue)
	case t.route.Rank == config.RankCost:
		return b.Total < (1-costMargin)*h.Total
	}
	return b.Total < (1-timeMargin)*h.Total
}

// inTrial draws a new run by its name, so that replicas agree, and keeps to the draw afterwards.
func (t *Trip) inTrial() bool {
	trial := t.route.Trial
	switch {
	case trial == nil || t.ask.Role == roleSide:
		return false
	case t.home != "":
		return t.state.Trial == trial.Model
	}
	draw := sha256.Sum256([]byte(trial.Model + "\x00" + t.ask.Run))
	return float64(binary.BigEndian.Uint32(draw[:]))/(1<<32) < trial.Share
}
