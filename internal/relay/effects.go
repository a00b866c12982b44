package relay

import (
	"fmt"
	"slices"
	"time"

	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/route"
)

func (x *exchange) step() effect.Step {
	return effect.Step{Rules: x.config.Effects, Run: x.Run, Request: x.Request, Private: x.private()}
}

// observeEffects lets the ledger see the results in the history. Only an effect's release depends on the ledger, so
// the request goes on without it.
func (x *exchange) observeEffects() {
	if err := x.store.RecordResults(x.ctx, x.step()); err != nil {
		x.note("the effects ledger cannot be written: " + err.Error())
	}
}

func (x *exchange) endTurn(reply llm.Message, refusal bool) {
	if len(x.config.Effects) == 0 {
		return
	}
	if err := x.store.RecordAnswer(x.ctx, x.step(), llm.PlainText(reply.Blocks), refusal); err != nil {
		x.note("the effects ledger cannot be written: " + err.Error())
	}
}

// releaseEffects claims the effects among a reply's calls. If one must not go out, none does, and it returns the
// reply that says so to the client.
func (x *exchange) releaseEffects(reply *draft) (refusal *draft, fault *llm.Fault) {
	end := reply.end.End
	if len(end.Calls) == 0 || len(x.config.Effects) == 0 {
		return nil, nil
	}
	for _, call := range end.Calls {
		for _, name := range effect.Misnamed(x.config.Effects, x.Request.Tool(call.Name)) {
			x.note(fmt.Sprintf("check `effects`: a rule names the argument %q, which %s does not declare", name, call.Name))
		}
	}
	release, err := x.store.ReleaseEffects(x.ctx, x.step(), end.Calls, x.told)
	if err != nil && x.ctx.Err() != nil {
		return nil, llm.Faultf(llm.Canceled, "the client went away before a call with a side effect was released")
	} else if err != nil {
		return nil, llm.Faultf(llm.Down, "a call with a side effect was not released, because the ledger cannot be "+
			"written: %v", err)
	}
	if reply.withheld = release.Withheld; len(release.Withheld) == 0 {
		end.Calls, reply.keyless, x.record.Effects = release.Calls, release.Keyless, release.Names
		return nil, nil
	}

	refusal = &draft{model: reply.model, head: reply.head, path: PathText, events: slices.Clone(reply.events), refusal: true}
	refusal.end = llm.Event{Kind: llm.EventEnd, End: &llm.End{Usage: end.Usage}}
	for _, withheld := range release.Withheld {
		x.note("effect withheld: " + withheld.Call.Name)
		text := withheld.Refusal
		if !x.sent.empty() || len(refusal.events) > 0 {
			text = "\n\n" + text
		}
		refusal.events = append(refusal.events, llm.Event{Kind: llm.EventText, Text: text})
	}
	return refusal, nil
}

// followUp tells the model why its calls were withheld, and has it go on. It reports false if the model knew already.
func (x *exchange) followUp(reply *draft) (route.Attempt, bool) {
	known := len(x.told)
	for _, withheld := range reply.withheld {
		if !slices.Contains(x.told, withheld.Effect) {
			x.told = append(x.told, withheld.Effect)
		}
	}
	if len(x.told) == known {
		return route.Attempt{}, false
	}
	x.asides = append(x.asides, answered(reply.end.End.Calls, func(call llm.Call) string {
		for _, withheld := range reply.withheld {
			if withheld.Call.ID == call.ID {
				return withheld.Told
			}
		}
		return "Not run, because another call of the same reply was withheld. Make it again if it is still needed."
	})...)
	if attempt, ok := x.trip.Again("effect withheld", time.Now()); ok {
		return attempt, true
	}
	return x.trip.Next(time.Now()) // its backend has just been rested
}
