// Package relay serves a request: it has route plan it, makes the attempts that the plan asks for, and commits the reply.
// It sees a backend as a source of events and the client as a sink, and knows nothing of HTTP or of any wire.
//
// Read Serve here, then the loop in dispatcher.go, then one attempt in attempt.go. What follows each outcome is decided
// in route/recovery.go.
package relay

import (
	"context"
	"slices"
	"time"

	"tsugi/internal/backend"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/progress"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// A Relay serves requests. It is safe for concurrent use.
type Relay struct {
	router *route.Router
	pool   *backend.Pool
	store  *store.Store
	saved  savedReplies
}

// New returns a Relay that keeps its runs in a store.
func New(cfg *config.Config, st *store.Store) *Relay {
	return &Relay{router: route.New(cfg), pool: backend.New(), store: st, saved: savedReplies{store: st}}
}

// Configure takes a new config, for the requests that come after.
func (r *Relay) Configure(cfg *config.Config) { r.router.Configure(cfg) }

// Close drops the idle connections to backends.
func (r *Relay) Close() { r.pool.Close() }

// Health returns what is known of each model.
func (r *Relay) Health() []route.Health {
	queued, rows := r.pool.Queued(), r.router.Health(time.Now())
	for i := range rows {
		rows[i].Queued = min(queued[rows[i].Backend], rows[i].InFlight) // one may have left between the two counts
	}
	return rows
}

// Count returns the size of a request's prompt. It calls no backend.
func (r *Relay) Count(req *Request) int { return r.router.Count(req.forRouter()) }

// Serve answers a request that Prepare has completed, and returns its record. After a fault the sink has had no
// EventEnd, and so no call.
func (r *Relay) Serve(ctx context.Context, req *Request, sink Sink) (store.Request, *llm.Fault) {
	record := &store.Request{
		ID: req.ID, Time: req.Time, Run: req.Run, Wire: req.Body.Wire, Requested: req.Body.Model, Status: 200,
		NoContent: req.private(), Trace: run.PromptOf(req.Run, req.Body).Trace(), Policies: req.budgetedPolicies(),
	}
	var saved *savedReply
	var fault *llm.Fault
	if stop, side, read := r.checkStops(ctx, req, record); stop != nil {
		fault = r.hold(ctx, req, sink, record, stop, side)
	} else if saved, fault = r.saved.find(ctx, req); saved != nil {
		r.resend(req, saved, sink, record)
	} else if fault == nil {
		defer r.saved.abandon(ctx, req)
		fault = r.generate(ctx, req, sink, record, read)
	}
	if fault != nil {
		record.Path, record.Status, record.Error = PathFailed, wire.Status(fault), fault.Message
		r.enqueueRecord(req, record, nil)
	}
	return *record, fault
}

// generate has models reply to a request.
func (r *Relay) generate(ctx context.Context, req *Request, sink Sink, record *store.Request, stops store.Stops) *llm.Fault {
	d := &dispatcher{req: req, pool: r.pool, store: r.store, client: client{sink: sink}, record: record}
	d.activity.begin(req)
	untilStop, done := r.store.Watch(ctx, req.Run, stops, d.activity.describe)
	defer done()
	d.untilStop = untilStop
	d.room = r.pool.NewRoom(int64(r.router.Config().Limits.InFlight))
	defer d.room.Release()
	d.budget = readBudget(ctx, r.store, req, record)
	var fault *llm.Fault
	if d.plan, d.body, fault = r.plan(ctx, req, d.budget, record); fault != nil {
		return fault
	}
	record.Route, record.Run.Role = d.plan.Route().Name, d.plan.Role()
	d.effects = req.forLedger(d.plan.Config())
	if fault := d.recordResults(ctx); fault != nil { // also if no model can take the request: its client is about to compact them away
		return fault
	}
	d.adviseOnTools()
	d.noteProgress()

	reply, fault := d.loop(ctx)
	record.Decision = d.plan.Finish(fault == nil)
	if stop := d.stopped(); stop != nil && fault != nil {
		return r.endTurn(ctx, d, stop, r.standing(ctx, req, record, stop).Side)
	} else if fault != nil {
		return d.budget.explain(fault)
	}
	r.commit(ctx, d, reply)
	return nil
}

// plan returns the router's plan, and the body as its models can take it.
func (r *Relay) plan(ctx context.Context, req *Request, b budget, record *store.Request) (*route.Plan, *llm.Request, *llm.Fault) {
	routed := req.forRouter()
	routed.Budget, routed.BudgetShare = b.left, b.share
	routed.Progress = progress.Of(req.Body.Messages, r.router.Config().Limits.Repeats)
	stored := func(id string) *route.State {
		if !r.store.Shared() && r.router.Knows(req.scoped(id)) {
			return nil
		}
		state, err := r.store.State(ctx, run.Identity{Caller: req.Run.Caller, ID: id})
		if err != nil {
			record.Note(NoteStateUnread, err.Error())
		}
		return state
	}
	routed.Stored = stored(req.Run.ID)
	followsRoot := func(route *config.Route) bool { return route.Unchosen || route.Trial != nil }
	if req.Run.Root != req.Run.ID && slices.ContainsFunc(r.router.Config().Routes, followsRoot) {
		routed.StoredRoot = stored(req.Run.Root)
	}
	plan, fault := r.router.Plan(routed, time.Now())
	if fault != nil || plan.Feasible() {
		return plan, req.Body, fault
	}
	// A screenshot that a tool returned stays in the history, and would fail every later request too.
	if routed.Body = withoutResultMedia(req.Body); routed.Body != nil {
		if plan, fault := r.router.Plan(routed, time.Now()); fault == nil && plan.Feasible() {
			record.LeftOut = []string{"media in tool results"}
			return plan, routed.Body, nil
		}
	}
	return plan, req.Body, nil
}
