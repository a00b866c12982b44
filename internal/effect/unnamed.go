package effect

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// Unnamed conversations share a run for as long as they have the same words. So a request of such a run may come from
// another conversation than the one that caused an effect, and the ledger must know how far each had got.

// abandonedAfter is how long an effect with a known outcome holds back a request with the words that led to it.
const abandonedAfter = 24 * time.Hour

// A Sent is one release of an unnamed run's effect.
type Sent struct {
	Call string `json:"call"` // its id
	Step int    `json:"step"` // of the request that it replied to
}

// lastStep returns the step of the furthest request that released the effect, or -1 if the ledger has none.
func (e *Effect) lastStep() int {
	last := -1
	for _, sent := range e.Sent {
		last = max(last, sent.Step)
	}
	return last
}

// predates reports whether a request stands before the call of an effect that has succeeded. It is a late retry, or
// another conversation's.
func (r Request) predates(e *Effect) bool {
	return !r.Run.Named && e.State == Succeeded && r.Run.Step <= e.lastStep()
}

// behind reports whether a request predates an effect of the turn that is open, and so can tell nothing of that turn.
func (l *Ledger) behind(req Request) bool {
	return slices.ContainsFunc(l.Effects, func(e *Effect) bool { return !e.Ended && req.predates(e) })
}

// sentIn returns the releases of an effect that a request's history holds.
func (e *Effect) sentIn(req Request) (held []Sent) {
	for _, block := range callsOf(req.Body) {
		sent := Sent{Call: strings.Clone(block.ID)}
		if i := slices.IndexFunc(e.Sent, func(s Sent) bool { return s.Call == block.ID }); i >= 0 {
			sent = e.Sent[i]
		} else if len(e.Sent) > 0 || !bytes.Contains(block.Arguments, []byte(e.Key)) { // a store of format 1 has only the key
			continue
		}
		if e.among(req, req.findFor(block)) != nil {
			held = append(held, sent)
		}
	}
	return held
}

// resultIn returns the result of an effect's last call in a request's history.
func (e *Effect) resultIn(req Request) (text string) {
	held := e.sentIn(req)
	for call, result := range results(req.Body) {
		if len(held) > 0 && result.ID == held[len(held)-1].Call && !result.IsError && e.madeBy(req, call) != nil {
			text = llm.PlainText(result.Content)
		}
	}
	return cutShort(text)
}

// CalledIn reports whether a request's history holds a call that the ledger released, with its key if it has one.
func (l *Ledger) CalledIn(req Request) bool {
	return slices.ContainsFunc(l.Effects, func(e *Effect) bool {
		return len(e.sentIn(req)) > 0 && req.holds(func(b *llm.Block) bool { return bytes.Contains(b.Arguments, []byte(e.Key)) })
	})
}

// Finished reports whether the run went on from a step to an effect that no longer holds back the same words: it is old,
// or they are another conversation's and it has had its answer. The ledger must hold the effects that have ended too.
func (l *Ledger) Finished(step int, another bool, now time.Time) bool {
	return slices.ContainsFunc(l.Effects, func(e *Effect) bool {
		return e.State != Unknown && max(e.lastStep(), 0) >= step && (another && (e.Ended || e.Answered) || now.Sub(e.Time) > abandonedAfter)
	})
}

// Fork returns the ledger of a conversation that parts from this one's after a step. It has the effects from before
// that, and those in its own history, with the outcomes that this history shows. moved reports that one of them was
// only ever the fork's, and has ended here. The ledger must hold the effects that have ended too.
func (l *Ledger) Fork(req Request, step int) (fork Ledger, moved bool) {
	afterAnswer := run.TurnOf(req.Run, req.Body).AfterAnswer
	for _, e := range l.Effects {
		held := e.sentIn(req)
		earlier := len(e.Sent) > 0 && e.Sent[0].Step < step
		if len(held) == 0 && !earlier || e.Ended && (e.EndStep <= step || afterAnswer) {
			continue
		}
		own := *e
		own.Ended, own.EndStep, own.Answered, own.Content = false, 0, false, Content{Arguments: req.content(e.Arguments)}
		own.Sent = slices.DeleteFunc(slices.Clone(e.Sent), func(s Sent) bool { return s.Step >= step })
		own.Awaited = slices.Clone(e.Awaited)
		if len(held) > 0 {
			own.State, own.Sent, own.Awaited = Unknown, held, nil
			for _, sent := range held {
				own.Awaited = append(own.Awaited, sent.Call)
			}
			moved = e.giveUp(held, step) || moved
		}
		fork.Effects = append(fork.Effects, &own)
	}
	if fork.Effects != nil {
		fork.Turn, fork.Work.Replies = l.Turn, l.Work.Replies
		fork.AddRequest(req)
	}
	return fork, moved
}

// giveUp stops waiting for the results of calls that a fork took with it, and reports whether the effect had no others.
func (e *Effect) giveUp(held []Sent, step int) bool {
	taken := func(sent Sent) bool { return sent.Step >= step && slices.Contains(held, sent) }
	if e.State != Unknown || !slices.ContainsFunc(e.Sent, taken) {
		return false
	}
	e.Sent = slices.DeleteFunc(e.Sent, taken)
	e.Awaited = slices.DeleteFunc(e.Awaited, func(id string) bool {
		return !slices.ContainsFunc(e.Sent, func(sent Sent) bool { return sent.Call == id })
	})
	if len(e.Sent) == 0 {
		e.Ended = true
	} else if len(e.Awaited) == 0 {
		e.State = Failed
	}
	return e.Ended
}
