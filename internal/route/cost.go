package route

import (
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
