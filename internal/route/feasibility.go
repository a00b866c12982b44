package route

import (
	"cmp"
	"fmt"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/wire"
)

// Layer 1, feasibility: which models may take a request, and how long a reply they may give.

const (
	// A call is worth making if the window, and the budget, leave room for a reply of this many tokens.
	leastRoom     = 256
	leastPaidFor  = 1024
	unstatedLimit = 16384 // under a budget every reply needs a limit, for the reservation to hold
)

// feasibility binds every attempt of one request.
type feasibility struct {
	req     *Request
	inputs  inputKinds
	spent   float64 // USD, by the attempts so far
	written int     // their output, which a later one may be shown
	cuts    history // those that a limit on the reply cut in a call
}

// ruleOut gives the reasons that no waiting or compacting can cure first.
func (f *feasibility) ruleOut(c *candidate, now time.Time) *llm.Fault {
	req := f.req.Body
	lasting := cmp.Or(keyFault(c.backend), regionFault(c.model, c.backend, f.req), toolFault(c, req), kindFault(c, f.inputs))
	if lasting != nil {
		return lasting
	}
	if c.model.Unpriced() && f.req.budgeted() {
		return ruledOut(llm.OverBudget, "it has no price, so no budget can cover it: give it or its backend a `price`, "+
			"which is {input: 0, output: 0} if it is free")
	}
	if c.window > 0 && c.tokens+least(req.MaxTokens, leastRoom) > c.window {
		fault := ruledOut(llm.TooLong, "about %d tokens and a reply do not fit its window of %d", c.tokens, c.window)
		fault.Tokens, fault.Window = max(c.tokens, c.window+1), c.window
		return fault
	}
	return f.unavailable(c, now)
}

// unavailable holds the reasons that can arise between two attempts.
func (f *feasibility) unavailable(c *candidate, now time.Time) *llm.Fault {
	if need := f.mostCost(c, least(f.req.Body.MaxTokens, c.model.MaxOutput, leastPaidFor)); need > f.budgetLeft() {
		fault := ruledOut(llm.OverBudget, "the call may cost $%.4f, and the budget has $%.4f left", need, f.budgetLeft())
		fault.NeedsUSD = need
		return fault
	}
	if f.wouldBeCut(c) {
		return ruledOut(llm.Refused, "a call was cut at the limit on the reply, and would be paid for again under that limit")
	}
	return c.stats.rateLimit(now)
}

// wouldBeCut reports whether a paid model has no more room than a call has already run out of. A reply that stopped far
// short of its limit met one of its backend's own, which says nothing of another model.
func (f *feasibility) wouldBeCut(c *candidate) bool {
	return c.model.Paid() && f.cuts.has(func(cut Outcome) bool {
		limit, reached := f.outputLimit(c), 2*max(cut.Usage.Output, cut.Written) >= cut.MaxTokens
		return cut.Model == c.model || reached && limit > 0 && limit <= cut.MaxTokens
	})
}

// ruledOut returns a fault whose words hold nothing of the request but its size.
func ruledOut(kind llm.FaultKind, format string, args ...any) *llm.Fault {
	return &llm.Fault{Kind: kind, Message: private.Plain(fmt.Sprintf(format, args...))}
}

// tooSmall returns a plain error in place of an overflow that no compacting could cure, if a model has had one. Agents
// reword an overflow, and blame the conversation.
func (f *feasibility) tooSmall(c *candidate) *llm.Fault {
	window := cmp.Or(c.fault.Window, c.window)
	if c.fault.Kind != llm.TooLong || window == 0 {
		return nil
	}
	standing := scale(f.req.Body.StandingTokens(), c.stats.tokenRatio())
	if standing+least(f.req.Body.MaxTokens, leastRoom) <= window {
		return nil
	}
	return ruledOut(llm.Invalid, "its window of %d tokens is too small for this agent, whose system text and tools alone take about %d: "+
		"give it a larger one, with the model's `context` in tsugi's config and on its server", window, standing)
}

func toolFault(c *candidate, req *llm.Request) *llm.Fault {
	m := c.model
	if m.Tools == config.ToolsNone && len(req.Tools) > 0 {
		return ruledOut(llm.Invalid, "it takes no tools")
	}
	for i := 0; len(m.DenyTools) > 0 && i < len(req.Tools); i++ {
		if m.DenyTools.Match(req.Tools[i].Name) {
			return llm.Faultf(llm.NotAllowed, "it may not be offered the tool %s", req.Tools[i].Name)
		}
	}
	if !req.NeedsHostedTool() {
		return nil
	}
	return wire.HostedToolFault(req, c.backend.Spec(), m.Quirks(c.backend))
}

// outputLimit returns the longest reply that the client, the model, its window and the budget all allow, or 0.
func (f *feasibility) outputLimit(c *candidate) int {
	limit := least(f.req.Body.MaxTokens, cmp.Or(c.model.MaxOutput, c.backend.Quirks.MaxOutput()))
	if _, rate := f.mostRates(c); f.req.budgeted() && rate > 0 {
		affords := (f.budgetLeft() - f.mostCost(c, 0)) / rate * cost.Million
		if f.req.Body.MaxTokens == 0 { // the model's own limit could reserve all that parallel requests need
			affords = min(affords, max(unstatedLimit, affords/8))
		}
		limit = max(1, int(min(float64(cmp.Or(limit, unstatedLimit)), affords)))
	}
	if c.window > 0 && (limit > 0 || c.window-c.tokens < unstatedLimit) {
		margin := c.tokens / 32 // the estimate may be low, and some backends refuse a limit that overshoots
		limit = least(limit, max(leastRoom, c.window-c.tokens-margin))
	}
	return limit
}

// mostCost is the cost of a call that finds nothing cached.
func (f *feasibility) mostCost(c *candidate, output int) float64 {
	inputRate, outputRate := f.mostRates(c)
	return (float64(c.tokens+f.written)*inputRate+float64(output)*outputRate)/cost.Million + c.stats.billing.surplus
}

// mostRates returns the highest rates at which a model may bill this request's prompt, and its reply.
func (f *feasibility) mostRates(c *candidate) (input, output float64) {
	asked, price, tokens := f.surcharges(c), c.model.Price, c.tokens+f.written
	tokens += tokens / 8 // an estimate just under a tier may be a prompt in it
	rates := price.At(tokens).Times(price.Premium(asked.Fast) * max(1, c.stats.billing.markup()))
	if asked.LongCache {
		return rates.LongWrite(), rates.Output
	}
	return max(rates.Input, rates.CacheWrite), rates.Output
}

// surcharges returns those that a model is likely to bill for this request.
func (f *feasibility) surcharges(c *candidate) (asked llm.Surcharges) {
	if f.req.Body.Wire == c.backend.Wire {
		asked = f.req.Body.Surcharges
	}
	asked.Fast = cmp.Or(asked.Fast, c.stats.billing.unasked)
	return asked
}

func (f *feasibility) budgetLeft() float64 { return max(0, f.req.Budget-f.spent) }

// least returns the lowest of some limits, of which 0 is none.
func least(limits ...int) (lowest int) {
	for _, limit := range limits {
		if limit > 0 && (lowest == 0 || limit < lowest) {
			lowest = limit
		}
	}
	return lowest
}
