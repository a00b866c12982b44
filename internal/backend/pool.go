// Package backend makes calls of models over HTTP. It owns each backend's queue, its keys and what it has been found
// to refuse, and sorts whatever goes wrong into faults.
package backend

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/quirk"
	"tsugi/internal/wire"
	"tsugi/internal/wire/anthropic"
	"tsugi/internal/wire/chat"
	"tsugi/internal/wire/ollama"
	"tsugi/internal/wire/responses"
)

var codecs = map[string]wire.Backend{
	config.WireAnthropic: anthropic.Codec{},
	config.WireChat:      chat.Codec{},
	config.WireResponses: responses.Codec{},
	config.WireOllama:    ollama.Codec{},
}

// Codec returns the codec of a wire, or nil.
func Codec(name string) wire.Backend { return codecs[name] }

// A Pool calls any backend. It is safe for concurrent use.
type Pool struct {
	transport *http.Transport // not a Client, which would follow a redirect with the key
	memory    *wire.Memory

	mu      sync.Mutex
	servers map[serverID]*server
}

// A reload keeps a server's state unless it changes one of these.
type serverID struct {
	name, url   string
	concurrency int
}

type server struct {
	slots  chan struct{} // nil for no limit. Senders wait in the order that they came
	key    atomic.Uint32 // counts the keys that have run out
	quirks learntQuirks
}

// New returns a Pool.
func New() *Pool {
	return &Pool{
		memory:  wire.NewMemory(),
		servers: map[serverID]*server{},
		transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         dial,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     90 * time.Second,
			DisableCompression:  true, // a compressor holds events back
		},
	}
}

// Close drops the connections that are idle.
func (p *Pool) Close() { p.transport.CloseIdleConnections() }

func (p *Pool) server(b *config.Backend) *server {
	id := serverID{b.Name, b.URL, b.Concurrency}
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.servers[id]
	if s == nil {
		s = &server{quirks: learntQuirks{models: map[string][]quirk.Learnt{}}}
		if b.Concurrency > 0 {
			s.slots = make(chan struct{}, b.Concurrency)
		}
		p.servers[id] = s
	}
	return s
}

func (s *server) enter(ctx context.Context) bool {
	if s.slots == nil {
		return true
	}
	select {
	case s.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *server) leave() {
	if s.slots != nil {
		<-s.slots
	}
}
