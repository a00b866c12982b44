package relay

import (
	"context"
	"slices"
	"time"

	"tsugi/internal/backend"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

// A dispatcher makes the attempts of one request.
type dispatcher struct {
	req    *Request
	body   *llm.Request // the client's, as the plan's models can take it
	plan   *route.Plan
	pool   *backend.Pool
	budget budget
	ledger ledger
	client client
	record *store.Request

	results []result // one for each attempt so far
}

// run is the attempt loop, for every wire, streamed or not.
func (d *dispatcher) run(ctx context.Context) (*reply, *llm.Fault) {
	var outcomes []route.Outcome
	for {
		step := d.plan.Next(outcomes, time.Now())
		switch step.Action {
		case route.Send:
			return d.chosen(step), nil
		case route.SendLastResort:
			return d.lastResort(ctx, d.results[step.Reply])
		case route.Fail:
			return nil, d.failure()
		case route.Call:
		}

		result := d.attempt(ctx, step.Attempt)
		if result.Fault == nil && result.Verdict == route.Final {
			if fault := d.releaseEffects(ctx, &result); fault != nil {
				return nil, fault
			}
		}
		outcomes, d.results = append(outcomes, result.Outcome), append(d.results, result)
	}
}

// chosen returns the reply that a step sends, and notes what was asked about it in vain.
func (d *dispatcher) chosen(step route.Step) *reply {
	if slices.ContainsFunc(d.results[step.Reply:], func(r result) bool { return r.unsure != nil }) {
		d.record.Note(NoteUnsure, "left as text")
	}
	if slices.ContainsFunc(d.results[step.Reply+1:], func(r result) bool { return r.Kind == route.Reminder }) {
		d.record.Note(NoteReminder, "no call came")
	}
	reply := d.results[step.Reply].reply
	if step.Rescued && !reply.refusal {
		reply.path = PathRescued
	}
	return reply
}

// lastResort returns a bad reply as it was, unless that would repeat an effect.
func (d *dispatcher) lastResort(ctx context.Context, r result) (*reply, *llm.Fault) {
	d.record.Note(NoteLastResort, d.plan.Fault().Message)
	r.reply.lastResort = true
	fault := d.releaseEffects(ctx, &r)
	return r.reply, fault
}

func (d *dispatcher) failure() *llm.Fault {
	if n := len(d.results); n > 0 && d.results[n-1].Fault.Kind == llm.Canceled {
		return d.results[n-1].Fault // it is no model's
	}
	return d.plan.Fault()
}
