package relay

import (
	"context"
	"errors"
	"slices"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

const (
	// promptRetry is the time within which an agent acts on a reply or a refusal by itself.
	promptRetry = 3 * time.Second
	// lateRetry is how long after a stop a request may still be a retry.
	lateRetry = 10 * time.Minute
)

// checkStops returns the stop that holds for a request, if any, and whether that is a side request. It lifts its family's
// stops at a new message from the user. While the store cannot be read, requests are served.
func (r *Relay) checkStops(ctx context.Context, req *Request, record *store.Request) (holds *store.Stop, side bool, read store.Stops) {
	read, err := r.store.Stops(ctx, req.Run)
	if err != nil {
		record.Note(NoteStopUnread, err.Error())
	}
	if !read.Any() {
		return nil, false, read
	}
	standing := r.standing(ctx, req, record, read.Own)
	if standing.Lifts {
		if err := r.store.Lift(ctx, req.Run, read); err != nil {
			record.Note(NoteStopUnlifted, err.Error())
		} else {
			record.Note(NoteStopLifted, "")
		}
	}
	if standing.Passes || read.Own == nil || opensAnother(req, read.Own) {
		return nil, false, read
	}
	return read.Own, standing.Side, read
}

// opensAnother reports whether a request opens a later conversation that only has the same words as the stopped one.
func opensAnother(req *Request, stop *store.Stop) bool {
	return !req.Run.Named && req.Run.Step == 0 && req.Time.Sub(stop.Time) > lateRetry
}

// standing also gives the record its role, as the router will not see the request.
func (r *Relay) standing(ctx context.Context, req *Request, record *store.Request, stop *store.Stop) run.Standing {
	prompt := run.PromptOf(req.Run, req.Body)
	past, last, err := r.store.Past(ctx, req.Run, prompt.Message())
	if err != nil {
		record.Note(NoteStopUnread, err.Error())
		past = run.Past{Heard: true, HadTools: true}
	} else if last != nil && stop != nil {
		past.AtRest = atRest(last, stop, req.Time)
	}
	standing := prompt.Standing(past)
	if standing.Side {
		record.Run.Role, record.Trace.Bare = run.Side, true
	}
	return standing
}

// atRest reports whether a run's last request has left its agent waiting for the user.
func atRest(last *store.Request, stop *store.Stop, now time.Time) bool {
	held := slices.ContainsFunc(last.Notes, func(note store.Note) bool { return note.Kind == NoteStopped })
	switch letPast := !held && last.Time.After(stop.Time); {
	case letPast:
		return last.Failed() // the agent is trying again; after one that was served, its next request is held
	case last.Failed() && !held:
		return false
	}
	return last.Stop != stopNames[llm.StopCalls] && now.Sub(last.Time) > last.Duration+promptRetry
}

// stopped returns the stop that has come while the request was in flight, if any.
func (d *dispatcher) stopped() *store.Stop {
	stop, _ := errors.AsType[*store.Stop](context.Cause(d.untilStop))
	return stop
}

// stopFault ends the attempts as a client's leaving does: with no blame, no fallback and no call released.
func (d *dispatcher) stopFault() *llm.Fault {
	if d.stopped() == nil {
		return nil
	}
	return llm.Faultf(llm.Canceled, "the run was stopped")
}

// hold answers a request that came to a stopped run. Its history may have the result of an effect.
func (r *Relay) hold(ctx context.Context, req *Request, sink Sink, record *store.Request, stop *store.Stop, side bool) *llm.Fault {
	d := &dispatcher{req: req, store: r.store, client: client{sink: sink}, record: record, effects: req.forLedger(r.router.Config())}
	_ = d.recordResults(ctx) // a summary is refused in any case
	return r.endTurn(ctx, d, stop, side)
}

// endTurn answers a request of a stopped run. A side request gets an error that agents do not retry, since they would
// put any reply in the place of the user's history.
func (r *Relay) endTurn(ctx context.Context, d *dispatcher, stop *store.Stop, side bool) *llm.Fault {
	d.record.Note(NoteStopped, "by "+stop.By)
	what := stop.Error() + " at " + stop.Time.Format("15:04:05 MST")
	text := "tsugi: this run was " + what + ". Send a new message to go on."
	if d.req.Run.Parent != "" {
		text = "tsugi: this subagent was " + what + ", and its task is not finished. It can go on after a new message from the user."
	}
	if side {
		return llm.Faultf(llm.Invalid, "%s", text)
	}
	// With no count of tokens, an agent does not compact ahead of that message, which would hide it.
	reply := d.notice(text, 0)
	reply.model, reply.stopped = d.record.Model, true
	r.commit(ctx, d, reply)
	return nil
}
