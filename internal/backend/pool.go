// Package backend makes calls of models over HTTP. It owns each backend's queue, its keys and its learnt quirks, and
// sorts whatever goes wrong into faults.
package backend

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"tsugi/internal/wire"
)

// A Pool calls any backend. It is safe for concurrent use.
type Pool struct {
	base    *http.Transport // not a Client, which would follow a redirect with the key
	origins *wire.OriginCache
	rooms   rooms

	mu        sync.Mutex
	upstreams map[upstreamID]*upstream
}

// A reload keeps an upstream unless it changes one of these.
type upstreamID struct {
	name, url   string
	concurrency int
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

// model returns the state of a call's model, and its backend's keys, which are taken anew after a reload.
func (p *Pool) model(call Call) (*model, keyRotator) {
	b := call.Backend
	id := upstreamID{b.Name, b.URL, b.Concurrency}
	p.mu.Lock()
	defer p.mu.Unlock()
	u := p.upstreams[id]
	if u == nil {
		u = newUpstream(b.Concurrency)
		p.upstreams[id] = u
	}
	if u.config != b {
		u.config, u.keys = b, newKeyRotator(b, p.base)
	}
	return u.model(call.Model.ID), u.keys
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
