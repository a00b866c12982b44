// Package cost is the one account of what calls of models cost. Budgets, ranking, reports, metrics and replay all use it.
// The router books each attempt once, as an Amount, and everything else sums those.
package cost

import (
	"cmp"
	"slices"

	"tsugi/internal/llm"
)

// Million is the number of tokens that a rate is for.
const Million = 1e6

const searchUSD = 0.01 // for one search of the web, at Anthropic and at OpenAI

// A Price is in USD for a million tokens. Every rate is filled in: whoever makes one completes the cache's.
type Price struct {
	Input      float64 `yaml:"input"`
	CacheRead  float64 `yaml:"cache_read"`
	CacheWrite float64 `yaml:"cache_write"`
	Output     float64 `yaml:"output"`
	Fast       float64 `yaml:"fast"`  // how many times as much a call costs at a premium for speed; 0 if that is not known
	Tiers      []Tier  `yaml:"tiers"` // by rising size
}

// A Tier has the rates for the whole of a call whose prompt, cached tokens included, is above a size.
type Tier struct {
	Above      int     `yaml:"above"`
	Input      float64 `yaml:"input"`
	CacheRead  float64 `yaml:"cache_read"`
	CacheWrite float64 `yaml:"cache_write"`
	Output     float64 `yaml:"output"`
}

// At returns the rates for a prompt of a size. Those of a nil price are 0.
func (p *Price) At(promptTokens int) Tier {
	if p == nil {
		return Tier{}
	}
	for _, tier := range slices.Backward(p.Tiers) {
		if promptTokens > tier.Above {
			return tier
		}
	}
	return Tier{Input: p.Input, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite, Output: p.Output}
}

// Times returns the rates multiplied.
func (t Tier) Times(n float64) Tier {
	return Tier{t.Above, n * t.Input, n * t.CacheRead, n * t.CacheWrite, n * t.Output}
}

// LongWrite is the rate for a cache entry that is kept for an hour.
func (t Tier) LongWrite() float64 { return max(t.CacheWrite, 2*t.Input) }

// Premium returns by how much the rates are multiplied, for a call with a surcharge's Fast.
func (p *Price) Premium(fast float64) float64 {
	if fast == 0 || p == nil {
		return 1
	}
	return cmp.Or(p.Fast, fast)
}

// OfBill returns the USD for a call with those steps. Its own figure plays no part.
func (p *Price) OfBill(bill llm.Bill) (usd float64) {
	if p.Free() {
		return 0
	}
	for _, step := range bill.Steps {
		usd += p.Of(step)
	}
	return usd*p.Premium(bill.Fast) + float64(bill.Searches)*searchUSD
}

// Of returns the USD for the tokens of one call.
func (p *Price) Of(usage llm.Usage) float64 {
	rates := p.At(usage.Input)
	plain := max(0, usage.Input-usage.CacheRead-usage.CacheWrite)
	long := min(usage.CacheLong, usage.CacheWrite)
	return (float64(plain)*rates.Input +
		float64(usage.CacheRead)*rates.CacheRead +
		float64(usage.CacheWrite-long)*rates.CacheWrite +
		float64(long)*rates.LongWrite() +
		float64(usage.Output)*rates.Output) / Million
}

// Cold returns the most that a call costs when it finds nothing cached, whether or not its prompt is then cached.
func (p *Price) Cold(prompt, output int) float64 {
	return max(p.Of(llm.Usage{Input: prompt, Output: output}), p.Of(llm.Usage{Input: prompt, CacheWrite: prompt, Output: output}))
}

// Equal reports whether two prices charge the same for every call.
func (p *Price) Equal(other *Price) bool {
	if p == nil || other == nil {
		return p.Free() && other.Free()
	}
	return p.At(0) == other.At(0) && slices.Equal(p.Tiers, other.Tiers)
}

// Free reports whether every rate is 0.
func (p *Price) Free() bool {
	charges := func(t Tier) bool { return t != Tier{Above: t.Above} }
	return p == nil || !charges(p.At(0)) && !slices.ContainsFunc(p.Tiers, charges)
}
