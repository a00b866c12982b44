// Package backend makes calls of models over HTTP. It owns each backend's queue, its keys and its learnt quirks, and
// sorts whatever goes wrong into faults.
package backend

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/preset"
	"tsugi/internal/wire"
)

// A Pool calls any backend. It is safe for concurrent use.
type Pool struct {
	dial    dialer
	origins *wire.OriginCache
	rooms   rooms

	mu        sync.Mutex
	upstreams map[upstreamID]*upstream
}

// A reload keeps an upstream unless it changes one of these.
type upstreamID struct {
	name, url, ca, preset string
	site                  preset.Site
	concurrency           int
}

// New returns a Pool.
func New() *Pool {
	return &Pool{dial: dial, origins: wire.NewOriginCache(), upstreams: map[upstreamID]*upstream{}}
}

// Close drops the connections that are idle.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, u := range p.upstreams {
		u.base.CloseIdleConnections()
	}
}

// Queued returns how many calls wait for a slot, by the name of their backend.
func (p *Pool) Queued() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	queued := map[string]int{}
	for id, u := range p.upstreams {
		if q := u.queue; q != nil {
			q.mu.Lock()
			queued[id.name] += len(q.waiting)
			q.mu.Unlock()
		}
	}
	return queued
}

// SignIn finds the credentials that a call of the model would have, and calls no model.
func (p *Pool) SignIn(ctx context.Context, b *config.Backend, m *config.Model) error {
	if _, keys := p.model(Call{Backend: b.For(m), Model: m}); keys.signer != nil {
		if fault := llm.AsFault(keys.signer.SignIn(ctx), llm.Canceled); fault != nil {
			return fault.Reveal()
		}
	}
	return nil
}

// model returns the state of a call's model, and its way in, which is made anew after a reload.
func (p *Pool) model(call Call) (*model, keyRotator) {
	b := call.Backend.Whole()
	id := upstreamID{b.Name, b.URL, b.CA, b.Preset, b.Site, b.Concurrency}
	p.mu.Lock()
	defer p.mu.Unlock()
	u := p.upstreams[id]
	if u == nil {
		u = newUpstream(b)
		u.base, p.upstreams[id] = connections(b, p.dial), u
	}
	return u.model(call.Model.ID), u.wayIn(call.Backend)
}

// connections returns the transport below a backend's requests. It is not a Client, which would follow a redirect with
// the key.
func connections(b *config.Backend, dial dialer) *http.Transport {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,
		DisableCompression:  true, // a compressor holds events back
	}
	if b.CA != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM([]byte(b.CA)) // the config has checked it
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return transport
}

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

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
