package wire

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"hash/maphash"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

const (
	maxID     = 40      // the longest call id that every wire takes
	randomID  = 20      // a backend's id of this length is taken to be random; a shorter one may be a counter
	cacheSize = 1 << 14 // of a few hundred bytes each
)

// An OriginCache knows which backend issued each recent signature and call, and what it wants back that agents do
// not keep. It is safe for concurrent use. Forgetting costs a cold cache or a retry, never a request.
type OriginCache struct {
	entries *lru.Cache[uint64, origin]
	seed    maphash.Seed
	run     string
}

type origin struct{ backend, id, signature string }

// NewOriginCache returns an empty OriginCache.
func NewOriginCache() *OriginCache {
	entries, _ := lru.New[uint64, origin](cacheSize) // fails only for a size below 1
	return &OriginCache{entries: entries, seed: maphash.MakeSeed()}
}

// ForRun returns the cache as one run sees it: call ids are only unique within a run.
func (c *OriginCache) ForRun(run string) *OriginCache { return &OriginCache{c.entries, c.seed, run} }

func (c *OriginCache) callKey(id string) uint64 {
	return maphash.Comparable(c.seed, [2]string{c.run, id})
}

func (c *OriginCache) call(id string) (origin, bool) {
	if c == nil {
		return origin{}, false
	}
	return c.entries.Get(c.callKey(id))
}

func (c *OriginCache) signature(escaped []byte) (origin, bool) {
	if c == nil {
		return origin{}, false
	}
	return c.entries.Get(maphash.Bytes(c.seed, escaped))
}

// AddSignature notes who issued the signature in an EventSignature.
func (c *OriginCache) AddSignature(backend string, event llm.Event) {
	c.entries.Add(maphash.Bytes(c.seed, rawjson.Escape(event.Text)), origin{backend: backend, id: event.ID})
}

// RejectSignatures notes that a backend refused the signatures in a history, which it is then not sent again.
func (c *OriginCache) RejectSignatures(backend string, req *llm.Request) {
	for block := range req.Blocks {
		if block.Kind != llm.BlockReasoning {
			continue
		}
		if issued, known := c.signature(block.Signature); !known || issued.backend == backend {
			c.entries.Add(maphash.Bytes(c.seed, block.Signature), origin{})
		}
	}
}

// AssignIDs gives the calls of a reply ids that are unique in the run and that every wire takes. It keeps the
// backend's own where it can: an agent that sees an id twice erases the call and its result from its history.
func (c *OriginCache) AssignIDs(backend string, req *llm.Request, calls []llm.Call) {
	if len(calls) == 0 {
		return
	}
	taken := make(map[string]bool, len(calls))
	for _, call := range calls {
		taken[call.ID] = false
	}
	for block := range req.Blocks {
		if _, wanted := taken[block.ID]; wanted {
			taken[block.ID] = true
		}
	}
	for i := range calls {
		call, issued := &calls[i], origin{backend: backend, signature: calls[i].Signature}
		if !isPlain(call.ID, maxID) {
			issued.id, call.ID = call.ID, NewCallID()
		} else if _, known := c.call(call.ID); known || taken[call.ID] {
			call.ID = NewCallID()
		}
		taken[call.ID] = true
		if issued.id != "" || issued.signature != "" || len(call.ID) < randomID {
			c.entries.Add(c.callKey(call.ID), issued)
		}
	}
}

// NewCallID returns a random id for a call.
func NewCallID() string { return "call_" + rand.Text() }

// digest returns n letters and digits that stand for text.
func digest(text string, n int) string {
	sum := sha256.Sum256([]byte(text))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:n])
}

func isPlain(name string, limit int) bool {
	for i := range len(name) {
		if !isPlainByte(name[i]) {
			return false
		}
	}
	return name != "" && len(name) <= limit
}

func isPlainByte(c byte) bool { return (c|0x20)-'a' < 26 || c-'0' < 10 || c == '_' || c == '-' }
