package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

// recordResults lets the ledger see the results in the history. Where this cannot be written the request goes on, unless
// it asks for a summary that the ledger must know of.
func (d *dispatcher) recordResults(ctx context.Context) *llm.Fault {
	if d.req.rootErr != nil {
		d.record.Note(NoteStateUnread, d.req.rootErr.Error())
	} else if err := d.store.RecordResults(ctx, d.effects); errors.Is(err, store.ErrSummaryUnrecorded) {
		return llm.AsFault(err, llm.Down)
	} else if err != nil {
		d.record.Note(NoteLedgerUnwritten, err.Error())
	}
	return nil
}

// adviseOnTools notes what the rules miss in a conversation's tools, as it opens. Later that is said of a tool that is called.
func (d *dispatcher) adviseOnTools() {
	if _, reply, _ := run.LastReply(d.req.Body.Messages); len(reply) == 0 && d.plan.Role() != run.Side {
		for i := range d.req.Body.Tools {
			d.advise(&d.req.Body.Tools[i])
		}
	}
}

func (d *dispatcher) advise(tool *llm.Tool) {
	for _, advice := range effect.Advice(d.effects.Rules, tool) {
		if !slices.ContainsFunc(d.record.Notes, func(n store.Note) bool { return n.Detail.Reveal() == advice }) {
			d.record.Notes = append(d.record.Notes, store.Note{Kind: NoteEffectRule, Detail: private.Quote(advice)})
		}
	}
}

// recordAnswer tells the ledger of a reply without a call, which may end the turn.
func (d *dispatcher) recordAnswer(ctx context.Context, answer llm.Message, notice bool) {
	if len(d.effects.Rules) == 0 || d.req.rootErr != nil {
		return
	}
	if err := d.store.RecordAnswer(ctx, d.effects, llm.PlainText(answer.Blocks), notice); err != nil {
		d.record.Note(NoteLedgerUnwritten, err.Error())
	}
}

// releaseEffects passes a reply's calls through the ledger. If one must not go out, none does.
func (d *dispatcher) releaseEffects(ctx context.Context, j judgement) (judgement, *llm.Fault) {
	calls := j.reply.end.Calls
	if len(calls) == 0 || d.plan.Role() == run.Side { // whose calls no client runs, so they must reach no other request
		j.reply.keyless = d.effects.Identities(calls) != nil
		return j, nil
	}
	for _, call := range calls {
		d.advise(d.req.Body.Tool(call.Name))
	}
	if d.req.rootErr != nil && len(d.effects.Identities(calls)) > 0 {
		return j, llm.Faultf(llm.Down, "a call with a side effect was not released, because its run is not known: %v", d.req.rootErr)
	}
	var told []string
	for i := range d.results {
		told = append(told, d.results[i].withheld...)
	}
	release, err := d.store.ReleaseEffects(ctx, d.effects, calls, told)
	switch {
	case err != nil && ctx.Err() != nil:
		return j, llm.Faultf(llm.Canceled, "the client went away before a call with a side effect was released")
	case err != nil:
		return j, llm.Faultf(llm.Down, "a call with a side effect was not released, because the ledger cannot be written: %v", err)
	case len(release.Withheld) > 0:
		return d.withhold(j, release.Withheld, told), nil
	}
	j.reply.end.Calls, j.reply.keyless, j.reply.effects = release.Calls, release.Keyless, release.Names
	return j, nil
}

// withhold turns a reply into the notice that the client gets if no other follows, and keeps what the model is to be told.
func (d *dispatcher) withhold(j judgement, withheld []effect.Withheld, told []string) judgement {
	calls := j.reply.end.Calls
	j.verdict, j.reply = route.Insisted, reply{
		model: j.reply.model, head: j.reply.head, path: PathText, events: slices.Clip(j.reply.events),
		end: llm.End{Usage: j.reply.end.Usage}, notice: true, withheld: true,
	}
	reasons := map[string]string{}
	for _, w := range withheld {
		j = j.noting(store.NoteWithheld, private.Quote(w.Call.Name+", as "+w.Why))
		reasons[w.Call.ID] = strings.TrimSpace(reasons[w.Call.ID] + "\n\n" + w.Told)
		if !d.client.sent.empty() || len(j.reply.events) > 0 {
			w.Refusal = "\n\n" + w.Refusal
		}
		j.reply.events = append(j.reply.events, llm.Event{Kind: llm.EventText, Text: w.Refusal})
		if !slices.Contains(told, w.Effect) {
			j.verdict, j.withheld = route.Withheld, append(j.withheld, w.Effect)
		}
	}
	j.withheldMessages = withResults(calls, func(call llm.Call) string {
		twin := slices.IndexFunc(calls, func(c llm.Call) bool { return c.Name == call.Name && bytes.Equal(c.Arguments, call.Arguments) })
		return cmp.Or(reasons[call.ID], reasons[calls[twin].ID],
			"Not run, because another call of the same reply was withheld. Make it again if it is still needed.")
	})
	return j
}
