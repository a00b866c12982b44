package status

import (
	"context"
	"errors"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/progress"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

// A Run is how one is doing.
type Run struct {
	ID      string    `json:"id"`
	Caller  string    `json:"caller,omitzero"`
	Updated time.Time `json:"updated"`
	Totals  Totals    `json:"totals"` // with its subagents'
	Stopped bool      `json:"stopped"`

	// These leave out side requests.
	Model     string   `json:"model"` // that gave its latest reply; empty before the first
	Paid      bool     `json:"paid"`
	InPlaceOf *Trouble `json:"in_place_of,omitzero"` // the model that would have given it, had all been well
	Escalated bool     `json:"escalated,omitzero"`   // Model has taken over a turn that was stuck
	Stuck     bool     `json:"stuck,omitzero"`       // its latest request only repeated itself
	Error     string   `json:"error,omitzero"`       // that its latest request got

	identity run.Identity
	policies []*config.Policy
}

func (r *Run) has(a store.Activity) bool {
	return a.Caller == r.Caller && (a.Run == r.ID || a.Root == r.ID)
}

// A reader finds runs, also one whose first request is still in flight and that has no record yet.
type reader struct {
	store    *store.Store
	config   *config.Config
	inFlight []store.Activity
}

// lastActive returns a root run, or nil if there is none. Side requests count last, as Codex makes a run of each title.
func (rd reader) lastActive(ctx context.Context, latest []*store.Request) (*Run, error) {
	worked := slices.IndexFunc(latest, func(r *store.Request) bool { return !isSide(r) })
	for _, a := range slices.Backward(rd.inFlight) {
		if a.Role != run.Side || worked < 0 {
			return rd.named(ctx, store.Viewer{Caller: a.Caller}, a.Root)
		}
	}
	if len(latest) == 0 {
		return nil, nil
	}
	last := latest[max(0, worked)]
	owner := store.Viewer{Caller: last.Run.Caller}
	found, err := rd.named(ctx, owner, last.Run.ID)
	if found != nil && found.identity.Root != found.ID {
		if root, err := rd.named(ctx, owner, found.identity.Root); root != nil || err != nil {
			return root, err
		}
	}
	return found, err
}

// named returns nil if the viewer has no such run.
func (rd reader) named(ctx context.Context, viewer store.Viewer, id string) (*Run, error) {
	task, err := rd.store.Task(ctx, viewer, id)
	if errors.Is(err, store.ErrNotFound) {
		i := slices.IndexFunc(rd.inFlight, func(a store.Activity) bool {
			return (a.Run == id || a.Root == id) && (viewer.Admin || a.Caller == viewer.Caller)
		})
		if i < 0 {
			return nil, nil
		}
		first := rd.inFlight[i]
		return rd.newRun(first.Caller, id, first.Root, first.Started), nil
	} else if err != nil {
		return nil, err
	}
	r := rd.newRun(task.Caller, task.ID, task.Root, task.Updated)
	r.Totals, r.Stopped = totalsOf(task.Total), task.Stop != nil
	records, err := rd.store.Recent(ctx, task, recentRequests)
	r.describe(rd.config, records)
	return r, err
}

func (rd reader) newRun(caller, id, root string, updated time.Time) *Run {
	return &Run{
		ID: id, Caller: caller, Updated: updated,
		identity: run.Identity{Caller: caller, Root: root}, policies: rd.config.PoliciesOf(caller, false),
	}
}

// describe takes in the run's latest records, newest first.
func (r *Run) describe(cfg *config.Config, records []*store.Request) {
	if main := slices.DeleteFunc(slices.Clone(records), isSide); len(main) > 0 {
		records = main // or else it is a client whose requests all pass for side requests
	}
	if len(records) == 0 {
		return
	}
	last := records[0]
	r.policies = PoliciesOf(cfg, last)
	if r.Stuck = last.Decision.Progress != "" && last.Decision.Progress != progress.Escalation; !canceled(last) {
		r.Error = last.Error.Reveal()
	}
	i := slices.IndexFunc(records, answered)
	if i < 0 {
		return
	}
	reply := records[i]
	r.Model, r.Paid = reply.Model, paid(cfg, reply, reply.Model)
	if r.Escalated = escalated(reply); r.Escalated {
		return
	}
	if first := firstChoice(cfg, reply); first != reply.Model {
		r.InPlaceOf = &Trouble{Model: first}
		for _, record := range slices.Backward(records[i:]) {
			r.InPlaceOf.note(record)
		}
	}
}

func canceled(r *store.Request) bool {
	attempts := r.Decision.Attempts
	return len(attempts) > 0 && attempts[len(attempts)-1].Result() == string(llm.Canceled)
}
