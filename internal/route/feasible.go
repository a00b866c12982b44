package route

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
)

const (
	// A call is worth making if the window, and the budget, leave room for a reply of this many tokens.
	leastRoom     = 256
	leastAffords  = 1024
	unstatedLimit = 16384 // under a budget every reply needs a limit, for the reservation to hold
)

// A candidate is one model as it stands for one request.
type candidate struct {
	model   *config.Model
	backend *config.Backend
	live    *model

	tokens int // of the prompt, corrected
	window int // 0 if unknown
	warm   int // tokens that should be cached
	effort llm.Effort
	last   bool // it is on trial for other runs, or cannot be ranked by its price
	peer   bool // it is a server of the best model
	score  Score

	fault    *llm.Fault // why it was ruled out, or how its latest call failed
	calls    int
	reasked  int
	reported int // the size of the prompt by its own count
}

// needs is the set of the kinds of block in a request.
type needs uint

const media needs = 1<<llm.BlockImage | 1<<llm.BlockAudio | 1<<llm.BlockPDF

func needsOf(req *llm.Request) needs {
	kinds := needs(1 << llm.BlockText)
	for block := range req.Blocks {
		kinds |= 1 << block.Kind
	}
	return kinds
}

// filter is the one gate: no attempt of any kind reaches a model that is not in t.ranked.
func (t *Trip) filter(now time.Time) {
	names := t.route.Models
	if t.trial && !slices.Contains(names, t.route.Trial.Model) {
		names = slices.Concat(names, []string{t.route.Trial.Model})
	}
	r := t.router
	t.all, t.ranked = make([]candidate, len(names)), make([]*candidate, 0, len(names))
	for i, name := range names {
		c := &t.all[i]
		c.model, c.live = r.config.Models[name], r.models[name]
		c.backend = r.config.Backends[c.model.Backend]
		c.live.age(now)
		c.tokens, c.window = t.tokensFor(name, c.live), least(c.model.Context, c.live.window)
		if c.fault = t.ruleOut(c, now); c.fault == nil {
			t.ranked = append(t.ranked, c)
		}
	}
}

// ruleOut gives the reasons that no waiting or compacting can cure first.
func (t *Trip) ruleOut(c *candidate, now time.Time) *llm.Fault {
	req := t.ask.Request
	lasting := cmp.Or(regionFault(c.model, c.backend, t.ask.Policies), toolFault(c.model, req), kindFault(c.model, t.needs))
	if lasting != nil {
		return lasting
	}
	if c.unpriced() && t.budgeted() {
		return llm.Faultf(llm.OverBudget, "it has no price in the config, so no budget can cover it")
	}
	if c.window > 0 && c.tokens+least(req.MaxTokens, leastRoom) > c.window {
		fault := llm.Faultf(llm.TooLong, "about %d tokens and a reply do not fit its window of %d", c.tokens, c.window)
		fault.Tokens, fault.Window = max(c.tokens, c.window+1), c.window
		return fault
	}
	return t.unavailable(c, now)
}

// unavailable holds the reasons that can arise between two attempts.
func (t *Trip) unavailable(c *candidate, now time.Time) *llm.Fault {
	if need := c.mostCost(least(t.ask.Request.MaxTokens, c.model.MaxOutput, leastAffords)); need > t.budgetLeft() {
		return llm.Faultf(llm.OverBudget, "the call may cost $%.4f, and the budget has $%.4f left", need, t.budgetLeft())
	}
	return c.live.barred(now)
}

func regionFault(m *config.Model, b *config.Backend, policies []*config.Policy) *llm.Fault {
	for _, policy := range policies {
		switch {
		case policy == nil || policy.Regions == nil:
		case m.Region == "":
			return llm.Faultf(llm.NotAllowed, "it states no region, and policy %s allows only %s",
				policy.Name, strings.Join(policy.Regions, ", "))
		case m.Hosted && m.Region == b.Region:
			return llm.Faultf(llm.NotAllowed, "its backend passes it on to a service elsewhere, and policy %s allows only %s",
				policy.Name, strings.Join(policy.Regions, ", "))
		case !slices.Contains(policy.Regions, m.Region):
			return llm.Faultf(llm.NotAllowed, "it is in region %s, and policy %s allows only %s",
				m.Region, policy.Name, strings.Join(policy.Regions, ", "))
		}
	}
	return nil
}

func toolFault(m *config.Model, req *llm.Request) *llm.Fault {
	if m.Tools == config.ToolsNone && len(req.Tools) > 0 {
		return llm.Faultf(llm.Invalid, "it takes no tools")
	}
	for i := 0; len(m.DenyTools) > 0 && i < len(req.Tools); i++ {
		if m.DenyTools.Match(req.Tools[i].Name) {
			return llm.Faultf(llm.NotAllowed, "it may not be offered the tool %s", req.Tools[i].Name)
		}
	}
	return nil
}

func kindFault(m *config.Model, kinds needs) *llm.Fault {
	for _, kind := range []llm.BlockKind{llm.BlockText, llm.BlockImage, llm.BlockAudio, llm.BlockPDF} {
		if kinds&(1<<kind) != 0 && len(m.Inputs) > 0 && !slices.Contains(m.Inputs, kind.String()) {
			return llm.Faultf(llm.Invalid, "it takes no %s input", kind)
		}
	}
	if len(m.Outputs) > 0 && !slices.Contains(m.Outputs, llm.BlockText.String()) {
		return llm.Faultf(llm.Invalid, "it gives no text output")
	}
	return nil
}

// tokensFor corrects the estimate for a model. The run's home has counted most of this very prompt, whatever its
// language, so there only the difference is a guess.
func (t *Trip) tokensFor(name string, m *model) int {
	estimate, last := t.ask.Tokens, t.state.Last
	if name != t.home || estimate < last.Estimated || !credible(last.Estimated, last.Reported) {
		last = Prompt{}
	}
	return last.Reported + int(math.Ceil(float64(estimate-last.Estimated)*m.tokenRatio()))
}

// outputLimit returns the longest reply that the client, the model, its window and the budget all allow, or 0.
func (t *Trip) outputLimit(c *candidate) int {
	limit := least(t.ask.Request.MaxTokens, cmp.Or(c.model.MaxOutput, c.backend.Quirks.MaxOutput()))
	if price := c.model.Price; t.budgeted() && price != nil && price.Output > 0 {
		affords := (t.budgetLeft() - c.mostCost(0)) / price.Output * million
		limit = max(1, int(min(float64(cmp.Or(limit, unstatedLimit)), affords)))
	}
	if c.window > 0 && (limit > 0 || c.window-c.tokens < unstatedLimit) {
		margin := c.tokens / 32 // the estimate may be low, and some backends refuse a limit that overshoots
		limit = least(limit, max(leastRoom, c.window-c.tokens-margin))
	}
	return limit
}

func (t *Trip) budgeted() bool      { return !math.IsInf(t.ask.Budget, 1) }
func (t *Trip) budgetLeft() float64 { return max(0, t.ask.Budget-t.spent) }

// least returns the lowest of some limits, of which 0 is none.
func least(limits ...int) (lowest int) {
	for _, limit := range limits {
		if limit > 0 && (lowest == 0 || limit < lowest) {
			lowest = limit
		}
	}
	return lowest
}
