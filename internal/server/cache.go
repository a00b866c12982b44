package server

import (
	"slices"
	"sync"
	"time"

	"tsugi/internal/buffer"
	"tsugi/internal/rawjson"
)

const (
	minCachedBody = 32 << 10 // a shorter body is read in no time
	cacheBytes    = 32 << 20
	cacheItems    = 64 // each is compared with a new body
	cacheIdleTime = time.Minute

	bytesPerValue = 64 // what a decoded value takes, beside its text
)

// A bodyCache keeps the latest long bodies as they were read, so that the next turn of each costs only what is new
// in it. Losing one costs nothing but that saving.
type bodyCache struct {
	mu    sync.Mutex
	items []cachedBody // oldest first
	bytes int
	idle  *time.Timer
}

// A cacheKey is whose a body is, and on which route. No body continues one with another key.
type cacheKey struct{ caller, path string }

type cachedBody struct {
	key    cacheKey
	parser *rawjson.Parser
	bytes  int
}

// take removes a body of which src repeats at least half, and returns it with the length of that part. If src has
// outgrown its buffer, it is of no more use.
func (c *bodyCache) take(key cacheKey, src []byte) (parser *rawjson.Parser, shared int) {
	if len(src) < minCachedBody {
		return nil, 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, item := range slices.Backward(c.items) {
		if item.key != key {
			continue
		}
		if shared = item.parser.Shared(src); shared > len(item.parser.Source())/2 {
			c.items, c.bytes = slices.Delete(c.items, i, i+1), c.bytes-item.bytes
			if len(src) <= cap(item.parser.Source()) {
				return item.parser, shared
			}
			buffer.Put(item.parser.Source())
			break
		}
	}
	return nil, 0
}

// put takes over a parser and its source, once their request has ended.
func (c *bodyCache) put(key cacheKey, parser *rawjson.Parser, values int) {
	item := cachedBody{key, parser, parser.Held() + values*bytesPerValue}
	if len(parser.Source()) < minCachedBody || values == 0 || item.bytes > cacheBytes/2 {
		buffer.Put(parser.Source())
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items, c.bytes = append(c.items, item), c.bytes+item.bytes
	for len(c.items) > cacheItems || c.bytes > cacheBytes {
		buffer.Put(c.items[0].parser.Source())
		c.bytes -= c.items[0].bytes
		c.items = slices.Delete(c.items, 0, 1)
	}
	if c.idle == nil {
		c.idle = time.AfterFunc(cacheIdleTime, c.clear)
	}
	c.idle.Reset(cacheIdleTime)
}

func (c *bodyCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items, c.bytes = nil, 0
}
