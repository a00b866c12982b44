// Package progress tells when a run is stuck: its calls and their results only repeat what its turn has already seen.
//
// It reads all of that from the request's own history, the steps that were taken on the way included. So a retry takes
// the same step again and not the next, and a restart or another replica changes nothing.
package progress

import (
	"slices"

	"tsugi/internal/llm"
)

// A Step is what is done about a stuck run.
type Step string

// The steps, in the order in which they are taken.
const (
	Note       Step = "note"       // the model is told
	Escalation Step = "escalation" // the next model takes the rest of the turn, and is told
	Stop       Step = "stop"       // the client is told, and the turn ends
)

// noteLasts is how many new calls it takes for a model that gets stuck again to be told again, before any more is done.
const noteLasts = 10

// A Status is where a turn stands.
type Status struct {
	Due         Step       // at this very request. Only the router knows if an Escalation has to be a Stop
	Escalations int        // that the history has called for, the one that is due included
	Stuck       bool       // nothing new has happened since the last of them
	Repeats     []llm.Call // what goes round, each call once
	Resumed     bool       // the agent went on by itself, as after a compaction, so the turn may have begun earlier
}

// Of returns the status of a history's last turn. A model is stuck once a call has had the same result `repeats` times
// and then once more, or once it has repeated as much in some other way. With 0 it never is.
func Of(messages []llm.Message, repeats int) Status {
	rounds, asked := roundsOf(messages)
	if repeats < 1 || mostRepeated(rounds) < repeats {
		return Status{Resumed: !asked}
	}
	t := turn{
		Status: Status{Resumed: !asked},
		limit:  repeats * (repeats + 1) / 2, memory: memory{map[uint64]*call{}, map[uint64]bool{}}, waits: map[uint64]bool{},
	}
	for i := range rounds {
		t.add(&rounds[i])
	}
	if t.Due != "" || t.Stuck {
		t.Repeats = t.repeated()
	}
	return t.Status
}

// A turn follows its rounds one by one.
type turn struct {
	Status
	limit  int
	memory memory
	waits  map[uint64]bool // by a round's id, since reading a command is slow

	streak []*round // the latest, which have all been repeats
	taken  int      // how many of those were before the last escalation
	score  int      // of the others
	grace  int      // new calls until the model counts as not having been told
}

func (t *turn) add(r *round) {
	t.Due = ""
	if news := t.memory.add(r); news || t.onlyWaits(r) {
		t.streak, t.taken, t.score, t.Stuck = t.streak[:0], 0, 0, false
		if news {
			t.grace--
		}
		return
	}
	// A repeat counts once for each time that the streak has it, so that a tight circle is known sooner than a wide one.
	t.streak = append(t.streak, r)
	for _, other := range t.streak[t.taken:] {
		if other.id == r.id {
			t.score++
		}
	}
	switch {
	case t.score < t.limit:
	case t.grace <= 0:
		t.Due, t.grace = Note, noteLasts
	default: // the next model may well begin by looking again at what the last one saw
		t.Due, t.grace, t.taken, t.score, t.Stuck = Escalation, noteLasts, len(t.streak), 0, true
		t.Escalations++
	}
}

// onlyWaits reports whether a repeat is one of waiting. A pause after each edit of a circle is not.
func (t *turn) onlyWaits(r *round) bool {
	if _, known := t.waits[r.id]; !known {
		t.waits[r.id] = r.waits()
	}
	if !t.waits[r.id] {
		return false
	}
	for _, earlier := range slices.Backward(t.streak) {
		if earlier.edits() {
			return false
		} else if t.waits[earlier.id] {
			break
		}
	}
	return !r.edits()
}

func (t *turn) repeated() (calls []llm.Call) {
	seen := map[uint64]bool{}
	for _, r := range t.streak {
		for _, c := range r.calls {
			if !seen[c.id] {
				seen[c.id], calls = true, append(calls, llm.Call{Name: c.block.Name, Arguments: c.block.Arguments})
			}
		}
	}
	return calls
}
