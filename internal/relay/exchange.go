package relay

import (
	"context"
	"slices"
	"strings"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

var stopNames = [...]string{
	llm.StopEnd: "end", llm.StopCalls: "calls", llm.StopLength: "length", llm.StopSequence: "sequence",
	llm.StopRefusal: "refusal",
}

// An exchange is the state of one job while it is served.
type exchange struct {
	*Relay
	*Job
	ctx  context.Context
	sink Sink

	config    *config.Config // the one that the trip was planned with
	trip      *route.Trip
	outgoing  *llm.Request // the client's, as the trip's models can take it
	accounts  []store.Account
	unaudited error // why the store could not be asked about them

	accepted bool          // a backend has taken the request, so it is not itself wrong
	sent     transcript    // what the client has been given
	asides   []llm.Message // what passed between tsugi and the models, after the client's own messages
	told     []string      // the effects that the model has been told of
	reminded bool
	repeats  []string // the stretches of sent that are endless repetition, which no model is shown

	record     store.Request
	checkpoint *store.Checkpoint
}

// A draft is a reply that a model has finished, as far as the client does not have it yet.
type draft struct {
	model  *config.Model
	head   wire.Head
	path   string
	events []llm.Event
	end    llm.Event

	repair   *store.Repair
	withheld []effect.Withheld
	keyless  bool // it holds an effect that would happen again if it were sent again
	refusal  bool // it is tsugi's own, in place of withheld calls
	faulty   bool // it goes out only for want of a better one
}

func (x *exchange) note(text string) { x.record.Notes = append(x.record.Notes, text) }

func (x *exchange) serve() *llm.Fault {
	if replayed, fault := x.replay(); replayed || fault != nil {
		return fault
	}
	defer x.abandonKey()

	fault := x.plan()
	if x.trip == nil {
		return fault
	}
	x.observeEffects() // also of a request that no model can take: its client is about to compact these results away
	var reply *draft
	if fault == nil {
		reply, fault = x.attempts()
	}
	x.record.Decision = x.trip.Finish(fault == nil, time.Now())
	x.record.Route = x.record.Decision.Route
	if x.record.Decision.Side { // the router also knows one that its client did not mark
		x.record.Run.Role = run.Side
	}
	if fault == nil {
		x.commit(reply)
	} else if x.unaudited != nil && (fault.Kind == llm.OverBudget || fault.Kind == llm.Refused) {
		// Agents give up on a spent budget, and this one may not be.
		return llm.Faultf(llm.Down, "the budget cannot be checked: %v", x.unaudited)
	}
	return fault
}

func (x *exchange) plan() (fault *llm.Fault) {
	ask := x.ask()
	x.readBudget(&ask)
	if x.store.Shared() || !x.router.Knows(ask.Run) {
		var err error
		if ask.Resume, err = x.store.State(x.ctx, x.Run); err != nil {
			x.note("the run's state cannot be read: " + err.Error())
		}
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	x.config, x.outgoing = x.cfg, x.Request
	if x.trip, fault = x.router.Plan(ask, time.Now()); fault == nil || x.trip == nil {
		return fault
	}
	// A screenshot that a tool returned stays in the history, and would fail every later request too.
	if ask.Request = withoutResultMedia(x.Request); ask.Request != nil {
		if trip, fault := x.router.Plan(ask, time.Now()); fault == nil {
			x.trip, x.outgoing, x.record.LeftOut = trip, ask.Request, []string{"media in tool results"}
			return nil
		}
	}
	return fault
}

// keepRecord queues the record for the store. That comes before the reply's end, which a client may answer at once.
func (x *exchange) keepRecord() {
	x.record.Duration = time.Since(x.Time)
	if x.private() {
		x.store.Record(withoutContent(x.record), nil)
	} else {
		x.store.Record(x.record, x.checkpoint)
	}
}

// withoutContent also leaves out the words of faults, which may quote a prompt or an argument.
func withoutContent(record store.Request) store.Request {
	const unsaid = "the reason is not kept under store_content: false; the log has it"
	record.Repair = nil
	if record.Error != "" {
		record.Error = unsaid
	}
	record.Notes, record.Decision.Attempts = slices.Clone(record.Notes), slices.Clone(record.Decision.Attempts)
	for i, note := range record.Notes {
		if strings.HasPrefix(note, lastResortNote) {
			record.Notes[i] = lastResortNote
		}
	}
	for i, step := range record.Decision.Attempts {
		if step.Fault != nil {
			record.Decision.Attempts[i].Fault = &llm.Fault{Kind: step.Fault.Kind, Status: step.Fault.Status, Message: unsaid}
		}
	}
	return record
}

// commit sends the rest of a reply, its calls and its end, in one write.
func (x *exchange) commit(reply *draft) {
	end := reply.end.End
	if len(end.Calls) > 0 {
		end.Stop, end.Native = llm.StopCalls, ""
	} else if end.Stop == llm.StopCalls {
		end.Stop = llm.StopEnd
	}
	rest := append(reply.events, reply.end)
	whole := llm.Fold(slices.Concat(x.sent.events(), rest))
	message := llm.ReplyMessage(whole)
	saved := &savedReply{Model: reply.model.Name, Head: reply.head, Path: reply.path, Events: whole}

	x.record.Model, x.record.Path, x.record.Stop = saved.Model, saved.Path, stopNames[end.Stop]
	x.record.Repair = reply.repair
	if x.record.Run.Role != run.Side || x.Request.Keep {
		x.checkpoint = &store.Checkpoint{Request: x.Request, Hashes: x.prefix.Messages, Reply: message, Keep: x.Request.Keep}
	}
	if len(end.Calls) == 0 && end.Stop != llm.StopLength && !reply.faulty {
		x.endTurn(message, reply.refusal)
	}
	x.saveUnderKey(saved)
	x.keepRecord()

	gone := x.ctx.Err() != nil // asked first, since a client may hang up the moment that it has the last event
	x.sink.Offer(saved.Model, saved.Head)
	x.sink.Send(rest...)
	if err := x.sink.Flush(); (gone || err != nil) && !reply.keyless {
		x.saveDropped(saved)
	}
}
