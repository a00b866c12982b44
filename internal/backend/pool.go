// Package backend makes calls of models over HTTP. It owns each backend's queue, its keys and its learnt quirks, and
// sorts whatever goes wrong into faults.
package backend

import (
	"cmp"
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"tsugi/internal/config"
	"tsugi/internal/wire"
)

// A Pool calls any backend. It is safe for concurrent use.
type Pool struct {
	base    *http.Transport // not a Client, which would follow a redirect with the key
	origins *wire.OriginCache

	mu        sync.Mutex
	upstreams map[upstreamID]*upstream
}

// A reload keeps an upstream unless it changes one of these.
type upstreamID struct {
	name, url   string
	concurrency int
}

// An upstream is the state of one backend.
type upstream struct {
	slots    *semaphore.Weighted // serves its waiters in the order that they came
	quirks   quirkCache
	rejected atomic.Uint32 // counts the times that a key was given up for the next

	// The pool's mutex guards these.
	config *config.Backend
	keys   keyRotator // made for that config
}

// New returns a Pool.
func New() *Pool {
	return &Pool{
		origins:   wire.NewOriginCache(),
		upstreams: map[upstreamID]*upstream{},
		base: &http.Transport{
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
func (p *Pool) Close() { p.base.CloseIdleConnections() }

// upstream returns a backend's state, and its keys, which are taken anew once the config has been reloaded.
func (p *Pool) upstream(b *config.Backend) (*upstream, keyRotator) {
	id := upstreamID{b.Name, b.URL, b.Concurrency}
	p.mu.Lock()
	defer p.mu.Unlock()
	u := p.upstreams[id]
	if u == nil {
		u = &upstream{slots: semaphore.NewWeighted(int64(cmp.Or(b.Concurrency, math.MaxInt)))}
		p.upstreams[id] = u
	}
	if u.config != b {
		u.config, u.keys = b, newKeyRotator(b, &u.rejected, p.base)
	}
	return u, u.keys
}

// A Slot is a place in a backend's queue. The zero value holds none.
type Slot struct{ in *semaphore.Weighted }

func (s *Slot) acquire(ctx context.Context, slots *semaphore.Weighted) (err error) {
	if s.in != slots {
		s.Release()
		if err = slots.Acquire(ctx, 1); err == nil {
			s.in = slots
		}
	}
	return err
}

// Release gives up the place, if it holds one.
func (s *Slot) Release() {
	if s.in != nil {
		s.in.Release(1)
		s.in = nil
	}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return directConn{conn}, nil
}

// A directConn writes a prompt from where it lies. The transport would copy it through a new buffer, 32 KB a write.
type directConn struct{ net.Conn }

func (c directConn) ReadFrom(r io.Reader) (int64, error) {
	if limited, ok := r.(*io.LimitedReader); ok {
		r = limited.R // the limit is the length of the bytes that send gave it
	}
	return io.Copy(c.Conn, r)
}
