package route

import (
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tsugi/internal/llm"
)

// warmth guesses each model's prompt cache from what was sent to it.
//
// Of each prompt it keeps the last two prefixes, where the run's next request will branch off (a client may change
// its last message), and those at 0, 1, 2, 4, 8…, where other runs may. So a prompt adds only a few entries.
type warmth struct {
	marks *simplelru.LRU[uint64, []mark]
}

// A mark says that a model was sent a prefix.
type mark struct {
	model  *model
	at     int64 // Unix milliseconds
	tokens int32 // the prefix's estimate, once a request has needed it
	effort llm.Effort
}

func (m mark) sameCache(other mark) bool { return m.model == other.model && m.effort == other.effort }

// A search looks at every prefix for this many messages from the end, and for a few more once it has found one.
// Further back it looks at the rungs alone.
const (
	lookBack = 256
	lookPast = 16
)

func isRung(i int) bool { return i&(i-1) == 0 }

func (w warmth) record(prefixes []uint64, m mark) {
	for i, prefix := range prefixes {
		if isRung(i) || i >= len(prefixes)-2 {
			w.mark(prefix, m)
		}
	}
}

func (w warmth) mark(prefix uint64, m mark) {
	marks, _ := w.marks.Get(prefix)
	if i := slices.IndexFunc(marks, m.sameCache); i >= 0 {
		marks[i].at = max(marks[i].at, m.at)
		return
	}
	w.marks.Add(prefix, append(marks, m))
}

// A hit is a mark on the prefix at some depth of a prompt. It is good only while the router's lock is held.
type hit struct {
	*mark
	depth int
}

// hits returns each model's latest use of the longest prefix that it has, and later uses of shorter ones.
func (w warmth) hits(prefixes []uint64) (hits []hit) {
	floor := len(prefixes) - lookBack
	for i := len(prefixes) - 1; i >= 0; i-- {
		if i < floor && !isRung(i) {
			continue
		}
		marks, _ := w.marks.Peek(prefixes[i])
		for n, m := range marks {
			if !slices.ContainsFunc(hits, func(h hit) bool { return h.sameCache(m) && h.at >= m.at }) {
				hits, floor = append(hits, hit{&marks[n], i}), max(floor, i-lookPast)
			}
		}
	}
	return hits
}

// warmTokens returns how much of the prompt a model should still have cached for that effort.
func (t *Trip) warmTokens(c *candidate, effort llm.Effort, now time.Time) int {
	cache, own := c.model.Cache, mark{model: c.live, effort: c.cacheEffort(effort)}
	for _, h := range t.hits {
		if !h.sameCache(own) || cache.TTL > 0 && now.UnixMilli()-h.at > cache.TTL.Milliseconds() {
			continue
		}
		if h.tokens == 0 {
			h.tokens = int32(t.prefixTokens(h.depth))
		}
		if tokens := min(int(h.tokens), t.ask.Tokens) * c.tokens / max(1, t.ask.Tokens); tokens >= cache.MinTokens {
			return tokens
		}
		break
	}
	return 0
}

// cacheEffort is the effort as a part of the cache's identity: none, for a model that is never told one.
func (c *candidate) cacheEffort(effort llm.Effort) llm.Effort {
	if c.model.Reasoning != nil && !*c.model.Reasoning {
		return llm.EffortUnset
	}
	return effort
}

// prefixTokens estimates the prompt up to a depth, reading whichever side of it has fewer messages.
func (t *Trip) prefixTokens(depth int) int {
	if t.ask.Sizes != nil {
		return t.ask.Sizes[depth]
	}
	head := *t.ask.Request
	cut := min(depth, len(head.Messages))
	if 2*cut < len(head.Messages) {
		head.Messages = head.Messages[:cut]
		return head.EstimateTokens()
	}
	tokens := t.ask.Tokens
	for _, message := range head.Messages[cut:] {
		tokens -= message.EstimateTokens()
	}
	return max(0, tokens)
}
