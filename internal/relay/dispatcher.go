package relay

import (
	"context"
	"slices"
	"time"

	"tsugi/internal/backend"
	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

// A dispatcher makes the attempts of one request.
type dispatcher struct {
	req      *Request
	body     *llm.Request // the client's, as the plan's models can take it
	plan     *route.Plan
	pool     *backend.Pool
	budget   budget
	store    *store.Store
	effects  effect.Request // the request as the ledger sees it
	client   client
	record   *store.Request
	activity activity

	untilStop context.Context // for calls of models; the client's, ended by a stop too

	slot    backend.Slot // kept from one attempt to the next
	room    *backend.Room
	filter  backend.Filter
	results []result // one for each attempt so far
}

// loop is the attempt loop, for every wire, streamed or not.
func (d *dispatcher) loop(ctx context.Context) (sent reply, _ *llm.Fault) {
	defer func() { d.slot.Release(len(sent.end.Calls) > 0) }()
	for {
		switch step := d.plan.Next(time.Now()); step.Action {
		case route.Call:
			result, fault := d.attempt(ctx, step.Attempt)
			if fault != nil {
				return reply{}, fault
			}
			d.results = append(d.results, result)
		case route.Send:
			return d.chosen(step), nil
		case route.SendLastResort:
			return d.lastResort(ctx, d.results[step.Reply].reply)
		case route.SendCut:
			return d.cutNotice(&d.results[step.Reply]), nil
		case route.SendStop:
			return d.stuckNotice(), nil
		case route.Fail:
			return reply{}, d.plan.Fault()
		}
	}
}

// chosen returns the reply that a step sends, and notes what was asked about it in vain.
func (d *dispatcher) chosen(step route.Step) reply {
	if slices.ContainsFunc(d.results[step.Reply:], func(r result) bool { return r.unsure != nil }) {
		d.record.Note(NoteUnsure, "left as text")
	}
	if slices.ContainsFunc(d.results[step.Reply+1:], func(r result) bool { return r.attempt.Kind == route.Reminder }) {
		d.record.Note(NoteReminder, "no call came")
	}
	reply := d.results[step.Reply].reply
	if step.Rescued && !reply.notice {
		reply.path = PathRescued
	}
	return reply
}

// lastResort returns a bad reply as it was, unless that would repeat an effect.
func (d *dispatcher) lastResort(ctx context.Context, bad reply) (reply, *llm.Fault) {
	d.record.Notes = append(d.record.Notes, store.Note{Kind: NoteLastResort, Detail: d.plan.Fault().Message})
	bad.lastResort = true
	j, fault := d.releaseEffects(ctx, judgement{reply: bad})
	d.record.Notes = append(d.record.Notes, j.notes...)
	return j.reply, fault
}
