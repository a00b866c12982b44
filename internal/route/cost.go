package route

import (
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
)

const million = 1e6

// Cost returns what a call cost in USD. A nil price is free.
func Cost(price *config.Price, usage llm.Usage) float64 {
	if price == nil {
		return 0
	}
	plain := max(0, usage.Input-usage.CacheRead-usage.CacheWrite)
	long := min(usage.CacheLong, usage.CacheWrite)
	return (float64(plain)*price.Input +
		float64(usage.CacheRead)*price.CacheRead +
		float64(usage.CacheWrite-long)*price.CacheWrite +
		float64(long)*max(price.CacheWrite, 2*price.Input) + // an entry that is kept for an hour costs double
		float64(usage.Output)*price.Output) / million
}

func (c *candidate) unpriced() bool {
	return c.model.Price == nil && (c.backend.Paid || c.model.Hosted)
}

// mostCost is the cost of a call that finds nothing cached.
func (c *candidate) mostCost(output int) float64 {
	price := c.model.Price
	if price == nil {
		return 0
	}
	return (float64(c.tokens)*max(price.Input, price.CacheWrite) + float64(output)*price.Output) / million
}

// An outlook is a guess at the rest of a run.
type outlook struct {
	further float64       // requests after this one
	growth  float64       // tokens that each adds to the prompt
	gap     time.Duration // between two of them
	output  float64       // tokens in each reply
}

const (
	loopLength    = 20
	typicalOutput = 400 // until replies have been seen
)

// outlook tells an agent's loop, which is long, from a chat, which is likelier to go on the longer it has lasted.
func (t *Trip) outlook() outlook {
	output := min(t.router.output, float64(least(t.ask.Request.MaxTokens, unstatedLimit)))
	switch {
	case t.ask.Role == roleSide:
		return outlook{output: output}
	case len(t.ask.Request.Tools) > 0:
		return outlook{further: loopLength, growth: 1000, gap: 20 * time.Second, output: output}
	}
	return outlook{further: min(loopLength, float64(t.state.Requests)/2), growth: output, gap: time.Minute, output: output}
}

// effectiveCost returns the USD for this request, and for it and the rest of the run together.
func (c *candidate) effectiveCost(o outlook, warm int, effort llm.Effort) (first, all float64) {
	price, cache := c.model.Price, c.model.Cache
	if price == nil {
		return 0, 0
	}
	output := o.output + float64(c.cacheEffort(effort).Budget())/8 // models use a small part of what they may think
	call := func(tokens, cached float64) float64 {
		if tokens < float64(cache.MinTokens) {
			return (tokens*price.Input + output*price.Output) / million
		}
		cached *= c.live.trust
		return (cached*price.CacheRead + (tokens-cached)*price.CacheWrite + output*price.Output) / million
	}
	kept := 1.0 // the chance that the next request comes before the cache expires
	if cache.TTL > 0 {
		kept = cache.TTL.Seconds() / (cache.TTL + o.gap).Seconds()
	}
	first = call(float64(c.tokens), float64(warm))
	later := float64(c.tokens) + o.growth*(o.further+1)/2 // the mean size of the prompts to come
	return first, first + o.further*call(later, kept*(later-o.growth))
}

// wantedEffort is the client's effort, else the route's default, under the route's cap.
func (t *Trip) wantedEffort() llm.Effort {
	effort := t.ask.Request.Effort
	if effort == llm.EffortUnset {
		effort = llm.ParseEffort(t.route.Effort.Default)
	}
	if limit := llm.ParseEffort(t.route.Effort.Max); limit != llm.EffortUnset {
		effort = min(effort, limit)
	}
	return effort
}

// thrift is the share of a budget below which effort may be lowered.
const thrift = 0.15

// economise lowers the effort near the end of a budget, if that saves more than the cache that it drops. Only the
// requests that the budget still covers can earn that back.
func (t *Trip) economise(c *candidate, o outlook, now time.Time) {
	if !t.budgeted() || t.ask.BudgetShare >= thrift || c.effort <= llm.EffortLow || c.model.Price == nil {
		return
	}
	warm := t.warmTokens(c, llm.EffortLow, now)
	if each, _ := c.effectiveCost(o, c.tokens, llm.EffortLow); each > 0 {
		o.further = min(o.further, t.budgetLeft()/each)
	}
	_, kept := c.effectiveCost(o, c.warm, c.effort)
	if _, lowered := c.effectiveCost(o, warm, llm.EffortLow); lowered < kept {
		c.effort, c.warm = llm.EffortLow, warm
	}
}
