package server

import (
	"slices"
	"sync"
	"time"

	"tsugi/internal/buffer"
	"tsugi/internal/rawjson"
)

const (
	leastShelved = 32 << 10 // a shorter body is read in no time
	shelfBytes   = 32 << 20
	shelfItems   = 64 // each is compared with a new body
	shelfTime    = time.Minute

	bytesPerValue = 64 // what a decoded value takes, beside its text
)

// A shelf keeps the latest long bodies as they were read, so that the next turn of each costs only what is new in it.
// Losing one costs nothing but that saving.
type shelf struct {
	mu    sync.Mutex
	items []shelved // oldest first
	bytes int
	idle  *time.Timer
}

// An origin is whose a body is, and on which route. No body continues one of another origin.
type origin struct{ caller, path string }

type shelved struct {
	origin
	parser *rawjson.Parser
	bytes  int
}

// take removes a body of which src repeats at least half, and returns it with the length of that part.
func (s *shelf) take(from origin, src []byte) (parser *rawjson.Parser, shared int) {
	if len(src) < leastShelved {
		return nil, 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, item := range slices.Backward(s.items) {
		if item.origin != from {
			continue
		}
		if shared = item.parser.Shared(src); shared > len(item.parser.Source())/2 {
			s.items, s.bytes = slices.Delete(s.items, i, i+1), s.bytes-item.bytes
			return item.parser, shared
		}
	}
	return nil, 0
}

// put takes over a parser and its source, once their request has ended.
func (s *shelf) put(from origin, parser *rawjson.Parser, values int) {
	item := shelved{from, parser, parser.Held() + values*bytesPerValue}
	if len(parser.Source()) < leastShelved || values == 0 || item.bytes > shelfBytes/2 {
		buffer.Put(parser.Source())
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items, s.bytes = append(s.items, item), s.bytes+item.bytes
	for len(s.items) > shelfItems || s.bytes > shelfBytes {
		buffer.Put(s.items[0].parser.Source())
		s.bytes -= s.items[0].bytes
		s.items = slices.Delete(s.items, 0, 1)
	}
	if s.idle == nil {
		s.idle = time.AfterFunc(shelfTime, s.clear)
	}
	s.idle.Reset(shelfTime)
}

func (s *shelf) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items, s.bytes = nil, 0
}
