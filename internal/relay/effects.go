package relay

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

// A ledger is the effects ledger, for one request. Only the release of an effect depends on it, so where the rest
// cannot be written, the request goes on with a note.
type ledger struct {
	store  *store.Store
	req    effect.Request
	record *store.Request
}

func newLedger(st *store.Store, cfg *config.Config, req *Request, record *store.Request) ledger {
	return ledger{st, effect.Request{Rules: cfg.Effects, Run: req.Run, Body: req.Body, Private: req.private()}, record}
}

// recordResults lets the ledger see the results in the history.
func (l ledger) recordResults(ctx context.Context) {
	if err := l.store.RecordResults(ctx, l.req); err != nil {
		l.record.Note(NoteLedgerUnwritten, err.Error())
	}
}

// recordAnswer tells the ledger of a reply without a call, which may end the turn.
func (l ledger) recordAnswer(ctx context.Context, answer llm.Message, notice bool) {
	if len(l.req.Rules) == 0 {
		return
	}
	if err := l.store.RecordAnswer(ctx, l.req, llm.PlainText(answer.Blocks), notice); err != nil {
		l.record.Note(NoteLedgerUnwritten, err.Error())
	}
}

// release claims the effects among some calls, all or none. told are those that the model has been told of.
func (l ledger) release(ctx context.Context, calls []llm.Call, told []string) (effect.Release, *llm.Fault) {
	for _, call := range calls {
		for _, name := range effect.Misnamed(l.req.Rules, l.req.Body.Tool(call.Name)) {
			l.record.Note(NoteEffectRule, fmt.Sprintf("a rule names the argument %q, which %s does not declare", name, call.Name))
		}
	}
	release, err := l.store.ReleaseEffects(ctx, l.req, calls, told)
	if err != nil && ctx.Err() != nil {
		return release, llm.Faultf(llm.Canceled, "the client went away before a call with a side effect was released")
	} else if err != nil {
		return release, llm.Faultf(llm.Down, "a call with a side effect was not released, because the ledger cannot be "+
			"written: %v", err)
	}
	return release, nil
}

// releaseEffects passes a reply's calls through the ledger. If one must not go out, none does: the verdict says so, and
// the reply is the notice that the client gets if no other follows.
func (d *dispatcher) releaseEffects(ctx context.Context, j judgement) (judgement, *llm.Fault) {
	calls := j.reply.end.Calls
	if len(calls) == 0 || len(d.ledger.req.Rules) == 0 {
		return j, nil
	}
	var told []string
	for i := range d.results {
		told = append(told, d.results[i].withheld...)
	}
	release, fault := d.ledger.release(ctx, calls, told)
	if len(release.Withheld) == 0 {
		j.reply.end.Calls, j.reply.keyless, j.reply.effects = release.Calls, release.Keyless, release.Names
		return j, fault
	}

	j.verdict, j.reply = route.Insisted, reply{
		model: j.reply.model, head: j.reply.head, path: PathText, events: slices.Clip(j.reply.events),
		end: llm.End{Usage: j.reply.end.Usage}, notice: true,
	}
	reasons := map[string]string{}
	for _, w := range release.Withheld {
		j, reasons[w.Call.ID] = j.noting(NoteWithheld, w.Call.Name), w.Told
		if !d.client.sent.empty() || len(j.reply.events) > 0 {
			w.Refusal = "\n\n" + w.Refusal
		}
		j.reply.events = append(j.reply.events, llm.Event{Kind: llm.EventText, Text: w.Refusal})
		if !slices.Contains(told, w.Effect) {
			j.verdict, j.withheld = route.Withheld, append(j.withheld, w.Effect)
		}
	}
	j.withheldMessages = withResults(calls, func(call llm.Call) string {
		return cmp.Or(reasons[call.ID],
			"Not run, because another call of the same reply was withheld. Make it again if it is still needed.")
	})
	return j, nil
}
