// Package effect decides whether a call with a side effect may go out. It is pure: the store loads a Ledger under a
// lock, calls one of its methods, and writes back what changed.
//
// A request reads only the effects that it touches. The ledger's own row sums up its turn and the work since the last
// release, and an effect is looked up by its identity or by the call whose result it awaits.
package effect

import (
	"slices"
	"strings"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
	"tsugi/internal/shell"
)

// State is what is known of an effect's outcome.
type State string

// The states. Success is final.
const (
	Unknown   State = "unknown" // released, and no result has come back
	Failed    State = "failed"
	Succeeded State = "succeeded"
)

// An Effect is one side effect, however many times its call was released.
type Effect struct {
	ID       string    `json:"id"`
	Identity string    `json:"identity"`
	Tool     string    `json:"tool"`
	Key      string    `json:"key,omitempty"`
	State    State     `json:"state"`
	Time     time.Time `json:"time"` // of its first release
	Releases int       `json:"releases"`
	Ended    bool      `json:"ended,omitzero"`    // the same call is now a new effect
	Awaited  []string  `json:"awaited,omitempty"` // the ids of the released calls that have no result yet
	Origins  []string  `json:"origins,omitempty"` // of the requests that released it, and of the turn that ended it

	Unverified bool              `json:"unverified,omitzero"` // it counts as a success, though its result does not say
	Reply      int               `json:"reply,omitzero"`      // the number of the last that released it, in the WorkLog
	Work       []string          `json:"work,omitempty"`      // marks of the commands and edits of that reply, up to its own call
	Dir        shell.Dir         `json:"dir,omitzero"`        // of a command, in hashes
	Rules      string            `json:"rules,omitempty"`     // names those of its tool that its Identity is from
	Indexed    string            `json:"indexed,omitempty"`   // the RulesID under which its Identity is known to find it
	Fields     map[string]string `json:"fields,omitempty"`    // to know its call under other rules

	// Only in an unnamed run:
	Sent     []Sent `json:"sent,omitempty"`
	Answered bool   `json:"answered,omitzero"` // the model has answered since its last release
	EndStep  int    `json:"end_step,omitzero"` // of the request that ended it

	Content
}

// Content is the part of an Effect that a policy can keep out of the store.
type Content struct {
	Arguments string `json:"arguments,omitempty"`
	Result    string `json:"result,omitempty"`
}

// A Ledger holds the effects of one root run, which its subagents share.
type Ledger struct {
	Turn run.TurnLog
	Summary
	// Effects need only have those that a request touches: the ones whose results it holds, all that have not ended if
	// TouchesAll says so, and for Release those with the id or identity of a call, or from under other rules.
	Effects []*Effect
}

// A Summary is what a Ledger knows of all its effects, without reading them.
type Summary struct {
	Successes bool    `json:"successes,omitzero"` // some effect has succeeded in this turn
	Work      WorkLog `json:"work,omitzero"`
}

// A Request is one request, as the ledger sees it.
type Request struct {
	Rules   []*config.Effect
	Run     run.Identity
	Body    *llm.Request
	Private bool // no Content is recorded
}

// TouchesAll reports whether a request concerns every effect that has not ended: it ends their turn, or it is unnamed and
// has to be placed among them.
func (l *Ledger) TouchesAll(req Request) bool {
	if !req.Run.Named || !l.Successes {
		return !req.Run.Named
	}
	trial := l.Turn
	_, ended := trial.AddRequest(req.Run, req.Body)
	return ended
}

// AddRequest takes in what a request's history shows: the results of released calls, other work, and the end of a turn.
func (l *Ledger) AddRequest(req Request) {
	l.AddResults(l.AwaitedResults(req))
	if l.behind(req) {
		return
	}
	l.addWork(req)
	if origins, ended := l.Turn.AddRequest(req.Run, req.Body); ended {
		l.Successes = false
		for _, e := range l.Effects {
			if e.State == Succeeded && !e.Ended {
				e.Ended, e.EndStep = true, req.Run.Step
				e.Origins = slices.Compact(slices.Sorted(slices.Values(append(e.Origins, origins...))))
			}
		}
	}
}

// AddAnswer notes that the model answered without a call. The turn ends once a later request shows that this arrived.
func (l *Ledger) AddAnswer(req Request, text string, refusal bool) {
	if l.behind(req) {
		return
	}
	if !req.Run.Named && !refusal && run.EndsByAnswer(req.Run, req.Body) {
		for _, e := range l.Effects {
			e.Answered = e.Answered || e.State != Unknown && req.Run.Step > e.lastStep()
		}
	}
	if l.Successes || slices.ContainsFunc(l.Effects, func(e *Effect) bool { return e.State == Succeeded && !e.Ended }) {
		l.Turn.AddAnswer(req.Run, req.Body, text, refusal)
	}
}

// holds reports whether a request's history has such a block.
func (r Request) holds(such func(*llm.Block) bool) bool {
	for block := range r.Body.Blocks {
		if such(block) {
			return true
		}
	}
	return false
}

// content returns as much of a text as the ledger keeps.
func (r Request) content(text string) string {
	if r.Private {
		return ""
	}
	return cutShort(text)
}

func cutShort(text string) string {
	const limit = 8 << 10
	if len(text) > limit {
		text = text[:limit] + "\n[cut short]"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
