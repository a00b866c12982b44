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
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

const (
	leastCached   = 1024    // tokens: no provider caches a shorter prompt
	mostContinued = 4 << 20 // bytes: more than a model writes in earnest, or than the next could read
)

// A result is an attempt's outcome, and the content that route does not see.
type result struct {
	route.Outcome
	reply *reply // what the client gets if the request ends with this attempt; beside a fault, the last resort or nil

	// What later attempts are made from:
	added    []llm.Message // to the client's request, by this attempt
	response response

	broken     []repair.BrokenCall // the calls that could not be made
	mismatched []llm.Call          // those calls, if they are structured and whole
	unsure     *repair.Result      // calls that may be only an example
	confirmed  *reply              // the reply with those calls made
	withheld   withheld
}

// attempt pays for one call of a model, makes it, judges its reply and reports it. Every kind of attempt goes through it.
func (d *dispatcher) attempt(ctx context.Context, a route.Attempt) result {
	add := d.addition(a)
	head := wire.Head{ID: d.req.ID, Model: cmp.Or(a.Model.ID, d.req.Body.Model), Created: d.req.Time, Tokens: a.Tokens}
	d.client.sink.SetModel(a.Model.Name, head)

	r := result{Outcome: route.Outcome{Attempt: a, Held: add.reprompt.Schema != nil}, added: add.messages}
	var reservation *store.Reservation
	if reservation, r.Fault = d.budget.reserve(ctx, a.Reserve); r.Fault == nil {
		start := time.Now()
		r.response, r.Fault = d.call(ctx, a, add)
		r.response.head = head
		d.judge(&r, add.reprompt)
		r.Elapsed = time.Since(start)
	}
	r.Usage, r.FirstToken, r.Learnt = r.response.usage, r.response.firstToken, r.response.learnt
	if r.Fault != nil {
		r.Streamed, r.Overlong = r.response.streamed, d.client.sent.growing() > mostContinued
		d.client.endReasoning()
	}

	cost := d.plan.Report(r.Outcome, time.Now())
	d.budget.settle(reservation, cost)
	addAttempt(d.record, &r, cost)
	return r
}

// call sends an attempt to its backend and reads the response. Prose goes on to the client as it comes, if it may.
func (d *dispatcher) call(ctx context.Context, a route.Attempt, add addition) (response, *llm.Fault) {
	stream, fault := d.pool.Open(ctx, d.backendCall(a, add))
	if fault != nil {
		if fault.Kind == llm.Invalid && slices.ContainsFunc(d.results, func(r result) bool { return r.response.prompt != nil }) {
			fault.Kind = llm.Refused // a backend has taken the request, so it is not itself wrong
		}
		if fault.Kind == llm.Refused && add.reprompt.Schema != nil {
			fault.Status = 0 // or the client would be told that its own request is wrong
		}
		return response{}, fault
	}
	defer stream.Close()

	body, repairs := d.req.Body, d.plan.Route().Repair
	resp := response{prompt: stream.Prompt, conv: conversation(d.req, d.plan.Config(), stream.Prompt), learnt: stream.Learnt}
	how := reading{
		scan:          repairs || stream.Prompt.Target.Quirks.Has(quirk.NoTools),
		cutRepetition: repairs && body.Format == nil,
		promptTokens:  a.Tokens,
	}
	if a.Kind != route.Question && a.Kind != route.Reminder { // the client never sees the words of those
		resp.before, how.reprompt = d.client.sent.text(), add.reprompt
		// A reply in a set format is no use in part, and can only be checked whole.
		if body.Stream && body.Format == nil && !add.reprompt.WantsJSON() {
			how.live = &d.client
		}
	}
	fault = resp.read(stream, how)
	return resp, fault
}

func (d *dispatcher) backendCall(a route.Attempt, add addition) backend.Call {
	body := *d.body
	if extra := slices.Concat(d.withheldCalls(), add.messages); len(extra) > 0 {
		body = *body.With(extra...)
	}
	if format := add.reprompt.Format(); format != nil {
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
		Backend: d.plan.Config().Backends[a.Model.Backend], Model: a.Model, Request: &body,
		Run: d.req.scoped(d.req.Run.Root), MaxTokens: a.MaxTokens, Quirks: a.Quirks,
		Waiting: func() { _ = sink.Flush() }, // a client that is gone also ends the context
	}
	// A cache write costs extra, and nothing follows a side request. Between equal wires, nothing is added in vain.
	if d.req.Run.Role != run.Side && (call.Backend.Wire != body.Wire || a.Tokens >= leastCached) {
		key := sha256.Sum256([]byte(call.Run))
		call.CacheKey = hex.EncodeToString(key[:16])
	}
	return call
}
