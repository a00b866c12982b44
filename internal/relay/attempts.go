package relay

import (
	"time"

	"tsugi/internal/llm"
)

// mostContinued is more text than a model writes in earnest, or than the next could read.
const mostContinued = 4 << 20

// attempts calls models until one gives a reply that can go out.
func (x *exchange) attempts() (*draft, *llm.Fault) {
	var lastResort *draft       // what a direct connection would have given
	failed := map[string]*try{} // each model's latest bad reply
	attempt, ok := x.trip.Next(time.Now())
	for ok {
		t := x.remind(x.confirm(x.answer(attempt, failed[attempt.Model.Name])))
		if t.fault != nil {
			if t.fault.Kind == llm.Canceled {
				return nil, t.fault
			}
			if len(x.sent.run) > mostContinued {
				return nil, x.trip.Fault()
			}
			if t.ask.Schema == nil { // the next correction is of what the model wrote freely
				failed[attempt.Model.Name] = t
			}
			if t.reply != nil {
				lastResort = t.reply
			} else if lastResort != nil && lastResort.path == PathText && x.sent.text() != t.before {
				lastResort = nil // the words of this reply now stand between that one's start and its end
			}
			attempt, ok = x.trip.Next(time.Now())
			continue
		}
		if len(failed) > 0 {
			t.reply.path = PathRescued
		}
		refusal, fault := x.releaseEffects(t.reply)
		if refusal == nil {
			return t.reply, fault
		}
		if attempt, ok = x.followUp(t.reply); !ok {
			return refusal, nil
		}
		lastResort = nil // if the model now fails, an error is retried, and a refusal would stop the agent
	}
	if lastResort == nil {
		return nil, x.trip.Fault()
	}
	return x.settleFor(lastResort, len(failed) > 0)
}

const lastResortNote = "no model did better, so this reply goes out as it was"

// settleFor gives the client the best that there was, unless that would repeat an effect.
func (x *exchange) settleFor(reply *draft, failed bool) (*draft, *llm.Fault) {
	if reply.faulty = failed; failed {
		x.note(lastResortNote + ": " + x.trip.Fault().Message)
	}
	refusal, fault := x.releaseEffects(reply)
	if refusal != nil {
		return refusal, nil
	}
	return reply, fault
}
