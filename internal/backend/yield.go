package backend

import (
	"slices"
	"time"

	"tsugi/internal/preset"
)

// yield returns until when a call should leave the free slots to others.
func (q *queue) yield(t *turn, now time.Time) (until time.Time) {
	if t.TitleFollows && now.Before(t.came.Add(titleWait)) {
		return t.came.Add(titleWait)
	}
	var to *cached
	free := q.free(t)
	for _, c := range q.cached {
		if t.continues(c.turn) {
			return now
		}
		// A server takes the idle slot that is most like the prompt, even if another is empty.
		if q.protects(c, t, now) {
			if free--; to == nil && (free <= 0 || c.Head == t.Head) {
				to = c
			}
		}
	}
	if to == nil {
		return now
	}
	t.yieldTo(to, now)
	if until = t.yielded.Add(min(t.patience, longestYield)); to.heldUntil.After(now) && to.heldUntil.Before(until) {
		return to.heldUntil
	}
	return until
}

// protects reports whether a prompt is worth keeping from a call.
func (q *queue) protects(c *cached, t *turn, now time.Time) bool {
	if !q.competes(t, c.turn) || q.keeps == preset.InSlotsAndMemory && t.Root != c.Root && t.Head != c.Head {
		return false
	}
	held := now.Before(c.heldUntil)
	if held && c.mayAwait(t) { // those who would share the prompt wait for the tool, so this cannot wait for them
		return c.resumed
	}
	// Some programs ask for one call, and never come back with its result.
	return held && (t.Root == c.Root || c.returns) || c.resumed || c.shared && t.Head != c.Head
}

// mayAwait reports whether the run's tool may be waiting for a call: a subagent's, or a side request that it has made since.
func (c *cached) mayAwait(t *turn) bool {
	return t.Starter == c.Run || t.Starter != "" && t.Root == c.Run || t.Run == c.Run && !t.came.Before(c.left)
}

// yieldTo sets how long a call may be kept waiting, by what that saves.
func (t *turn) yieldTo(c *cached, now time.Time) {
	first := t.yielded.IsZero()
	if first {
		t.yielded = now
	}
	switch {
	case t.Root != c.Root && first: // another's work waits no longer than one reading takes
		t.patience = c.reading
	case t.Root != c.Root: // whatever it would have waited for its own
		t.patience = min(t.patience, now.Sub(t.yielded)+c.reading)
	case t.Starter != "": // its user waits for the last of the subagents, in whatever order they go
		t.patience = longestYield
	case t.last != c:
		t.patience += c.reading
	}
	t.last = c
}

// overwrite forgets the prompt whose slot a turn is likely to get: its own, else one like it, else the oldest that is unwanted.
func (q *queue) overwrite(t *turn, now time.Time) {
	victim, least, idle := -1, 0, 0
	for i, c := range q.cached {
		if !q.competes(t, c.turn) {
			continue
		}
		worth := 0
		switch idle++; {
		case t.continues(c.turn):
			worth = -2
		case q.protects(c, t, now):
			worth = 1
		case c.Head == t.Head:
			worth = -1
		}
		if victim < 0 || worth < least {
			victim, least = i, worth
		}
	}
	if victim >= 0 && (least < 0 || idle >= q.free(t)) {
		if c := q.cached[victim]; t.beginsLike(c.turn) { // what it finds cached would have to be read again too
			t.input, t.reading = c.input, shareOf(c.reading, t.Tokens, c.Tokens)
			t.goesOn = t.Run == c.Run && t.Side && c.goesOn // a side request neither starts nor ends a loop
		}
		q.cached = slices.Delete(q.cached, victim, victim+1)
	}
}

// shareOf returns the part of a reading that went to some of its tokens.
func shareOf(reading time.Duration, some, all int) time.Duration {
	return time.Duration(float64(reading) * min(1, float64(max(0, some)+1)/float64(max(0, all)+1)))
}
