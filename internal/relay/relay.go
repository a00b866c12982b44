// Package relay is the one attempt loop: plan, call, hold, judge, ask again, rescue, commit. It sees a backend as a
// source of events and the client as a sink, and knows nothing of HTTP or of any wire.
package relay

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"tsugi/internal/backend"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// The paths that a reply can take.
const (
	PathNative   = "native"
	PathText     = "text"
	PathRepaired = "repaired"
	PathRescued  = "rescued"
	PathFailed   = "failed"
)

// A Sink is the client's end of a reply.
type Sink interface {
	// Offer names the model that is being tried. It is the one that opens the response, if that opens now.
	Offer(model string, head wire.Head)
	// Send takes more events. The last of a reply is its EventEnd; if it is not streamed, they all come at once.
	Send(events ...llm.Event)
	// Flush writes out what was sent, and reports whether the client could be reached.
	Flush() error
}

// A Relay serves requests. It is safe for concurrent use.
type Relay struct {
	router *route.Router
	pool   *backend.Pool
	store  *store.Store

	mu  sync.RWMutex // keeps cfg and the router's own the same
	cfg *config.Config

	lastDrop atomic.Int64 // when a client was last lost with its reply committed, in Unix seconds
	dropping sync.Map     // by dropKey, a channel that is closed once that reply has been saved
}

// New returns a Relay that keeps its runs in a store.
func New(cfg *config.Config, st *store.Store) *Relay {
	return &Relay{router: route.New(cfg), pool: backend.New(), store: st, cfg: cfg}
}

// Configure takes a new config, for the requests that come after.
func (r *Relay) Configure(cfg *config.Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cfg = cfg
	r.router.Configure(cfg)
}

// Close drops the idle connections to backends.
func (r *Relay) Close() { r.pool.Close() }

// Health returns what is known of each model.
func (r *Relay) Health() []route.Health { return r.router.Health(time.Now()) }

// Count returns the size of a job's prompt. It calls no backend.
func (r *Relay) Count(job *Job) int { return r.router.Count(job.ask()) }

// Serve answers a job, and returns its record. After a fault the sink has had no EventEnd, and so no call.
func (r *Relay) Serve(ctx context.Context, job *Job, sink Sink) (store.Request, *llm.Fault) {
	x := &exchange{Relay: r, Job: job, ctx: ctx, sink: sink, record: store.Request{
		ID: job.ID, Time: job.Time, Run: job.Run, Wire: job.Request.Wire, Requested: job.Request.Model, Status: 200,
	}}
	fault := x.serve()
	if fault != nil {
		x.record.Path, x.record.Status, x.record.Error = PathFailed, wire.Status(fault), fault.Message
		x.keepRecord()
	}
	return x.record, fault
}
