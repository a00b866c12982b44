package route

import (
	"cmp"
	"time"

	"tsugi/internal/cost"
	"tsugi/internal/llm"
)

// effectiveCost returns the USD for this request, and for it and the rest of the run together.
func (c *candidate) effectiveCost(f *forecast, warm int, effort llm.Effort) (first, all float64) {
	cache := c.model.Cache
	if c.model.Price == nil {
		return 0, 0
	}
	output := f.output + float64(c.cacheEffort(effort).Budget())/8 // models use a small part of what they may think
	call := func(tokens, cached float64) float64 {
		price := c.model.Price.At(int(tokens))
		if tokens < float64(cache.MinTokens) {
			return (tokens*price.Input + output*price.Output) / cost.Million
		}
		cached *= c.stats.trust
		return (cached*price.CacheRead + (tokens-cached)*price.CacheWrite + output*price.Output) / cost.Million
	}
	first = call(float64(c.tokens), float64(warm))
	if f.further == 0 {
		return first, first
	}
	later := float64(c.tokens) + f.growth*(f.further+1)/2 // the mean size of the prompts to come
	return first, first + f.further*call(later, f.inTime(cache.TTL)*f.repeated()*later)
}

// savesByCache reports whether most of the prompt is cached on a model, and is cheaper for that.
func (c *candidate) savesByCache() bool {
	price := c.model.Price.At(c.tokens)
	return 2*c.warm >= c.tokens && price.CacheRead < price.CacheWrite
}

// wantedEffort is the client's effort, else the route's default, under the route's cap.
func (r *ranking) wantedEffort() llm.Effort {
	effort := r.req.Body.Effort
	if effort == llm.EffortUnset || r.req.Body.EffortImplied {
		effort = cmp.Or(llm.ParseEffort(r.route.Effort.Default), effort)
	}
	if limit := llm.ParseEffort(r.route.Effort.Max); limit != llm.EffortUnset {
		effort = min(effort, limit)
	}
	return effort
}

// lowBudget is the share of a budget below which effort may be lowered.
const lowBudget = 0.15

// lowerEffort lowers the effort near the end of a budget, if that saves more than the cache that it drops. Only the
// requests that the budget still covers can earn that back.
func (r *ranking) lowerEffort(c *candidate, now time.Time) {
	if !r.req.budgeted() || r.req.BudgetShare >= lowBudget || c.effort <= llm.EffortLow || c.model.Price == nil {
		return
	}
	f, warm := new(r.ahead), r.warmTokens(c, llm.EffortLow, now)
	if each, _ := c.effectiveCost(f, c.tokens, llm.EffortLow); each > 0 {
		f.further = min(f.further, max(0, r.req.Budget)/each)
	}
	_, kept := c.effectiveCost(f, c.warm, c.effort)
	if _, lowered := c.effectiveCost(f, warm, llm.EffortLow); lowered < kept {
		c.effort, c.warm = llm.EffortLow, warm
	}
}
