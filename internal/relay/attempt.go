package relay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"tsugi/internal/backend"
	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/repair"
	"tsugi/internal/route"
	"tsugi/internal/run"
)

// leastCached is the size in tokens below which no provider caches a prompt.
const leastCached = 1024

// A result is what an attempt leaves for later attempts and for the client: the content that route does not see.
type result struct {
	attempt  route.Attempt
	added    []llm.Message // to the client's request
	response response
	judgement
}

// attempt pays for one call of a model, makes it, judges its response and reports the outcome. Every kind of attempt goes
// through it. It fails only if the ledger does.
func (d *dispatcher) attempt(ctx context.Context, a route.Attempt) (_ result, ledgerFault *llm.Fault) {
	add := d.addition(a)
	extra := slices.Concat(d.progressNote(), d.withheldCalls(), add.messages)
	d.client.sink.SetModel(a.Model.Name, d.req.head(a))
	d.activity.attempt(a)
	reservation, fault := d.budget.reserve(ctx, a.Reserve)
	start, resp := time.Now(), response{}
	if fault == nil {
		resp, fault = d.call(d.untilStop, a, add.reprompt, extra)
	}
	j := d.judge(a, add.reprompt, &resp, cmp.Or(d.stopFault(), fault))
	elapsed := time.Since(start)
	d.keepReply(a, &resp, &j)

	if j.fault != nil {
		d.client.endReasoning()
		d.activity.failed(j.fault)
	} else if j.verdict == route.Final {
		j, ledgerFault = d.releaseEffects(ctx, j)
	}
	booked := d.plan.Report(route.Outcome{
		Fault: j.fault, Verdict: j.verdict, Calls: len(j.reply.end.Calls) > 0, Constrained: add.reprompt.Schema != nil,
		LastResort: j.lastResort(), SchemaCannotFix: j.schemaCannotFix,
		CutAtLimit: j.cutBy == llm.StopLength, Filtered: j.cutBy == llm.StopRefusal,
		Streamed: resp.streamed, Overlong: resp.streamed && d.client.sent.overlong() || d.room.Spent(),
		Accepted: resp.accepted, Unfinished: resp.unfinished, Usage: resp.usage, Bill: resp.bill,
		Added: tokensIn(extra), Written: resp.tokens,
		FirstToken: resp.firstToken, Elapsed: elapsed, Learnt: resp.learnt,
	}, time.Now())
	if booked.Unknown { // which must not be free to a budget
		booked.USD = max(booked.USD, a.Reserve)
	}
	d.budget.settle(ctx, reservation, booked.USD)
	addAttempt(d.record, a, &resp, j.notes)
	return result{a, add.messages, resp, j}, ledgerFault
}

// call sends an attempt to its backend and reads the response. Prose goes on to the client as it comes, if it may.
func (d *dispatcher) call(ctx context.Context, a route.Attempt, reprompt repair.Reprompt, extra []llm.Message) (response, *llm.Fault) {
	stream, fault := d.pool.Open(ctx, d.backendCall(a, reprompt, extra))
	if fault != nil {
		if fault.Kind == llm.Refused && reprompt.Schema != nil {
			fault.Status = 0 // or the client would be told that its own request is wrong
		}
		return response{accepted: fault.Unanswered}, fault
	}
	defer stream.Close()

	body, repairs := d.req.Body, d.plan.Route().Repair
	resp := response{prompt: stream.Prompt, conv: conversation(d.req, d.plan.Config(), stream.Prompt), learnt: stream.Learnt}
	how := reading{
		scan:          repairs || stream.Prompt.Target.Quirks.Has(quirk.NoTools),
		cutRepetition: repairs && body.Format == nil,
	}
	if !a.Kind.Hidden() {
		resp.before, how.reprompt = d.client.sent.text(), reprompt
		// A reply that must have a format or a call is no use in part, and can only be checked whole.
		if body.Stream && body.Format == nil && !reprompt.WantsJSON() && !d.mustCall() && !body.Warming {
			how.live = &d.client
		}
	}
	fault = resp.read(stream, how)
	return resp, fault
}

func (d *dispatcher) backendCall(a route.Attempt, reprompt repair.Reprompt, extra []llm.Message) backend.Call {
	body := *d.body
	if a.TextOnly {
		body = *cmp.Or(withoutResultMedia(d.body), d.body)
	}
	if len(extra) > 0 {
		body = *body.With(extra...)
	}
	if format := reprompt.Format(); format != nil {
		if body.Format = format; body.Choice.Mode == llm.ChoiceRequired {
			body.Choice = llm.Choice{} // a server cannot hold a reply to two forms
		}
	}
	if a.Effort != body.Effort {
		body.Effort, body.EffortChanged = a.Effort, true
	}
	if body.MaxTokens == 0 && d.budget.applies(a.Reserve) {
		body.MaxTokens = a.MaxTokens // a reservation holds only if the reply has a limit
	}

	sink := d.client.sink
	call := backend.Call{
		Backend: d.plan.Config().Backends[a.Model.Backend].For(a.Model), Model: a.Model, Request: &body,
		Run: d.req.scoped(d.req.Run.Root), MaxTokens: a.MaxTokens, Quirks: a.Quirks, Slot: &d.slot, Filter: &d.filter,
		Confined: d.req.confined(), Last: a.Last, Owner: d.owner(a.Tokens), Room: d.room, OnProgress: d.activity.progress,
		BeforeRead: func() { _ = sink.Flush() }, // a client that is gone also ends the context
	}
	// A cache write costs extra, and nothing follows a side request. Between equal wires, nothing is added in vain.
	if d.plan.Role() != run.Side && (call.Backend.Wire != body.Wire || a.Tokens >= leastCached) {
		key := sha256.Sum256([]byte(call.Run))
		call.CacheKey = hex.EncodeToString(key[:16])
	}
	return call
}

// owner tells the queue whose prompt a call carries.
func (d *dispatcher) owner(tokens int) backend.Owner {
	req := d.req
	owner := backend.Owner{
		Caller: req.Run.Caller, Run: req.scoped(req.Run.ID), Root: req.scoped(req.Run.Root),
		Head: req.prefix.Cache[0], Tokens: tokens, Side: d.plan.Role() == run.Side, TitleFollows: req.Run.TitleFollows,
	}
	if req.Run.Starter != "" {
		owner.Starter = req.scoped(req.Run.Starter)
	}
	return owner
}

func tokensIn(messages []llm.Message) (tokens int) {
	for _, message := range messages {
		tokens += message.EstimateTokens()
	}
	return tokens
}
