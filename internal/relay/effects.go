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
func (l ledger) recordAnswer(ctx context.Context, answer llm.Message, refusal bool) {
	if len(l.req.Rules) == 0 {
		return
	}
	if err := l.store.RecordAnswer(ctx, l.req, llm.PlainText(answer.Blocks), refusal); err != nil {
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

// withheld is what later attempts are told of a reply whose calls would have repeated an effect.
type withheld struct {
	effects  []string      // their ids
	messages []llm.Message // the calls, each with the reason as its result
}

// releaseEffects passes a result's calls through the ledger. If one must not go out, none does: the verdict says so, and
// the reply becomes the refusal that the client gets if no other follows.
func (d *dispatcher) releaseEffects(ctx context.Context, r *result) *llm.Fault {
	end := r.reply.end.End
	if len(end.Calls) == 0 || len(d.ledger.req.Rules) == 0 {
		return nil
	}
	var told []string
	for i := range d.results {
		told = append(told, d.results[i].withheld.effects...)
	}
	release, fault := d.ledger.release(ctx, end.Calls, told)
	if len(release.Withheld) == 0 {
		end.Calls, r.reply.keyless, r.reply.effects = release.Calls, release.Keyless, release.Names
		return fault
	}

	refusal := &reply{model: r.reply.model, head: r.reply.head, path: PathText, events: slices.Clone(r.reply.events), refusal: true}
	refusal.end = llm.Event{Kind: llm.EventEnd, End: &llm.End{Usage: end.Usage}}
	r.reply, r.Verdict = refusal, route.Insisted
	reasons := map[string]string{}
	for _, w := range release.Withheld {
		d.record.Note(NoteWithheld, w.Call.Name)
		if !d.client.sent.empty() || len(refusal.events) > 0 {
			w.Refusal = "\n\n" + w.Refusal
		}
		refusal.events = append(refusal.events, llm.Event{Kind: llm.EventText, Text: w.Refusal})
		if reasons[w.Call.ID] = w.Told; !slices.Contains(told, w.Effect) {
			r.Verdict, r.withheld.effects = route.Withheld, append(r.withheld.effects, w.Effect)
		}
	}
	r.withheld.messages = withResults(end.Calls, func(call llm.Call) string {
		return cmp.Or(reasons[call.ID], "Not run, because another call of the same reply was withheld. Make it again if it is still needed.")
	})
	return nil
}
