package replay

import (
	"math"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/route"
)

// Every simulated model has the same speed, as a config states none.
const (
	overhead         = 300 * time.Millisecond
	timeToReadToken  = time.Second / 5000
	timeToWriteToken = time.Second / 80
)

// A simulator plays the models of a config. They never fail.
type simulator struct {
	config   *config.Config
	capacity int
	caches   map[string]*promptCache
	slots    map[string][]time.Time // by backend: when each is free
}

func newSimulator(cfg *config.Config, capacity int) *simulator {
	return &simulator{cfg, capacity, map[string]*promptCache{}, map[string][]time.Time{}}
}

func (s *simulator) call(m *config.Model, r *request) route.Outcome {
	cache := s.caches[m.Name]
	if cache == nil {
		cache = newPromptCache(m.Cache.TTL, s.capacity)
		s.caches[m.Name] = cache
	}
	usage := usageOf(m, r, cache.use(r))
	first := overhead + time.Duration(usage.Input-usage.CacheRead)*timeToReadToken
	whole := first + time.Duration(usage.Output)*timeToWriteToken
	wait := s.queue(m.Backend, r.at, whole)
	return route.Outcome{Usage: usage, FirstToken: wait + first, Elapsed: wait + whole}
}

// usageOf bills all that was not read from the cache as written to it, once a prompt is long enough to be cached.
func usageOf(m *config.Model, r *request, cached int) llm.Usage {
	usage := llm.Usage{Input: r.input, Output: r.output, CacheKnown: true}
	if cached >= m.Cache.MinTokens {
		usage.CacheRead = cached
	}
	if r.input >= m.Cache.MinTokens {
		usage.CacheWrite = r.input - usage.CacheRead
	}
	return usage
}

// queue takes a backend's first free slot for a while, and returns the wait for it.
func (s *simulator) queue(backend string, arrival time.Time, busy time.Duration) time.Duration {
	slots := s.slots[backend]
	if limit := s.config.Backends[backend].Concurrency; limit == 0 {
		return 0
	} else if len(slots) < limit {
		s.slots[backend] = append(slots, arrival.Add(busy))
		return 0
	}
	first := slices.Index(slots, slices.MinFunc(slots, time.Time.Compare))
	wait := max(0, slots[first].Sub(arrival))
	slots[first] = arrival.Add(wait + busy)
	return wait
}

// A promptCache holds blocks until they expire, or are the least recently used in a full cache.
type promptCache struct {
	ttl              time.Duration
	capacity, tokens int
	blocks           *simplelru.LRU[uint64, *cachedBlock]
}

type cachedBlock struct {
	used   time.Time
	tokens int
}

func newPromptCache(ttl time.Duration, capacity int) *promptCache {
	blocks, _ := simplelru.NewLRU[uint64, *cachedBlock](math.MaxInt, nil) // it fails only for a size below 1
	return &promptCache{ttl: ttl, capacity: capacity, blocks: blocks}
}

// use returns how many of the prompt's leading tokens were cached, and caches it all. It goes from the end, so that a
// block is never evicted before one that follows it.
func (c *promptCache) use(r *request) int {
	cached := r.sizes[len(r.sizes)-1]
	for i := len(r.prefixes) - 1; i > 0; i-- {
		block, held := c.blocks.Get(r.prefixes[i])
		if !held || c.ttl > 0 && r.at.Sub(block.used) > c.ttl {
			cached = r.sizes[i-1]
		}
		if !held {
			block = &cachedBlock{tokens: r.sizes[i] - r.sizes[i-1]}
			c.blocks.Add(r.prefixes[i], block)
			c.tokens += block.tokens
		}
		block.used = r.at
	}
	for c.capacity > 0 && c.tokens > c.capacity {
		_, block, _ := c.blocks.RemoveOldest()
		c.tokens -= block.tokens
	}
	return cached
}
