package route

import (
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tsugi/internal/llm"
)

// A prefixIndex guesses each model's prompt cache from what was sent to it.
//
// Of each prompt it keeps the last two prefixes, where the run's next request will branch off (a client may change
// its last message), and those at 0, 1, 2, 4, 8…, where other runs may. So a prompt adds only a few entries.
type prefixIndex struct {
	marks *simplelru.LRU[uint64, []mark]
}

// A mark says that a model was sent a prefix.
type mark struct {
	model  *modelStats
	at     int64 // Unix milliseconds
	tokens int32 // the prefix's estimate, once a request has needed it
	effort llm.Effort
}

func (m mark) sameCache(other mark) bool { return m.model == other.model && m.effort == other.effort }

// A search looks at every prefix for this many messages from the end, and for a few more once it has found one.
// Further back it looks only at 0, 1, 2, 4, 8….
const (
	lookBack = 256
	lookPast = 16
)

func isPowerOfTwo(i int) bool { return i&(i-1) == 0 }

func (x prefixIndex) record(prefixes []uint64, m mark) {
	for i, prefix := range prefixes {
		if isPowerOfTwo(i) || i >= len(prefixes)-2 {
			x.mark(prefix, m)
		}
	}
}

func (x prefixIndex) mark(prefix uint64, m mark) {
	marks, _ := x.marks.Get(prefix)
	if i := slices.IndexFunc(marks, m.sameCache); i >= 0 {
		marks[i].at = max(marks[i].at, m.at)
		return
	}
	x.marks.Add(prefix, append(marks, m))
}

// A hit is a mark on the prefix at some depth of a prompt. It is good only while the router's lock is held.
type hit struct {
	*mark
	depth int
}

// hits returns each model's latest use of the longest prefix that it has, and later uses of shorter ones.
func (x prefixIndex) hits(prefixes []uint64) (hits []hit) {
	floor := len(prefixes) - lookBack
	for i := len(prefixes) - 1; i >= 0; i-- {
		if i < floor && !isPowerOfTwo(i) {
			continue
		}
		marks, _ := x.marks.Peek(prefixes[i])
		for n, m := range marks {
			if !slices.ContainsFunc(hits, func(h hit) bool { return h.sameCache(m) && h.at >= m.at }) {
				hits, floor = append(hits, hit{&marks[n], i}), max(floor, i-lookPast)
			}
		}
	}
	return hits
}

// warmTokens returns how much of the prompt a model should still have cached for that effort.
func (r *ranking) warmTokens(c *candidate, effort llm.Effort, now time.Time) int {
	cache, own := c.model.Cache, mark{model: c.stats, effort: c.cacheEffort(effort)}
	for _, h := range r.hits {
		if !h.sameCache(own) || cache.TTL > 0 && now.UnixMilli()-h.at > cache.TTL.Milliseconds() {
			continue
		}
		if tokens := r.hitTokens(h) * c.tokens / max(1, r.req.Tokens); tokens >= cache.MinTokens {
			return tokens
		}
		break
	}
	return 0
}

// freshTokens returns how much of the prompt no model was sent before, however long ago.
func (r *ranking) freshTokens() int {
	if len(r.hits) == 0 {
		return r.req.Tokens
	}
	return r.req.Tokens - r.hitTokens(r.hits[0])
}

func (r *ranking) hitTokens(h hit) int {
	if h.tokens == 0 {
		h.tokens = int32(r.prefixTokens(h.depth))
	}
	return min(int(h.tokens), r.req.Tokens)
}

// cacheEffort is the effort as a part of the cache's identity: none, for a model that is never told one.
func (c *candidate) cacheEffort(effort llm.Effort) llm.Effort {
	if c.model.Reasoning != nil && !*c.model.Reasoning {
		return llm.EffortUnset
	}
	return effort
}

// prefixTokens estimates the prompt up to a depth, reading whichever side of it has fewer messages.
func (r *ranking) prefixTokens(depth int) int {
	if r.req.Sizes != nil {
		return r.req.Sizes[depth]
	}
	head := *r.req.Body
	cut := min(depth, len(head.Messages))
	if 2*cut < len(head.Messages) {
		head.Messages = head.Messages[:cut]
		return head.EstimateTokens()
	}
	tokens := r.req.Tokens
	for _, message := range head.Messages[cut:] {
		tokens -= message.EstimateTokens()
	}
	return max(0, tokens)
}
