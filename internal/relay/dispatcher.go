package relay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"tsugi/internal/backend"
	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/store"
	"tsugi/internal/wire/wires"
)

// A dispatcher makes the attempts of one request.
type dispatcher struct {
	req     *Request
	body    *llm.Request // the client's, as the plan's models can take it
	plan    *route.Plan
	pool    *backend.Pool
	budget  budget
	store   *store.Store
	effects effect.Request // the request as the ledger sees it
	client  client
	record  *store.Request

	slot    backend.Slot // kept from a refusal that names a quirk until the attempt after it
	room    *backend.Room
	filter  backend.Filter
	results []result // one for each attempt so far
}

// loop is the attempt loop, for every wire, streamed or not.
func (d *dispatcher) loop(ctx context.Context) (reply, *llm.Fault) {
	defer d.slot.Release()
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

// cutNotice tells of a call that a limit or a filter cut. The reply stops as the model's did, if the limit was the
// client's own, which an agent knows how to go on from, or if the client would not retry a filtered reply.
func (d *dispatcher) cutNotice(cut *result) reply {
	end := llm.End{Usage: cut.response.end.End.Usage}
	end.Usage.Input = cmp.Or(end.Usage.Input, cut.attempt.Tokens)
	note, asModel := NoteCut, cut.attempt.MaxTokens > 0 && cut.attempt.MaxTokens == d.body.MaxTokens
	text := fmt.Sprintf("tsugi: the reply reached its limit after %d tokens, in the middle of a tool call, so that call was "+
		"not made. Do the work in smaller calls. "+
		"The limit is the least that the client, the model, its window and the budget allow.", end.Usage.Output)
	if cut.cutBy == llm.StopRefusal {
		note, asModel = NoteFiltered, !wires.Named(d.body.Wire).Client.RetriesFiltered
		text = "tsugi: the provider's content filter ended the reply in the middle of a tool call, so that call was not made."
	}
	if d.record.Note(note, cut.attempt.Model.Name); asModel {
		end.Stop = cut.cutBy
	}
	if !d.client.sent.empty() {
		text = "\n\n" + text
	}
	return reply{
		model: cut.attempt.Model.Name, head: d.req.head(cut.attempt), path: PathText,
		events: []llm.Event{{Kind: llm.EventText, Text: text}}, end: end, notice: true, lastResort: true,
	}
}
