package backend

import (
	"context"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/private"
)

// A Slot is a place in a backend's queue. The zero value holds none.
type Slot struct {
	turn   *turn
	last   bool      // its request has no other model
	warned time.Time // when it saw that model hang
}

// acquire waits for the call's turn, until its client leaves or its model is found to be down.
func (s *Slot) acquire(ctx context.Context, m *model, call *Call) *llm.Fault {
	s.last = call.Last
	if s.turn != nil && s.turn.model == m {
		return nil
	}
	if s.Release(false); ctx.Err() != nil {
		return classify(ctx, ctx.Err(), llm.Down)
	}
	q := m.on.queue
	if q == nil || q.assumed && call.Model.Hosted {
		return nil
	}
	waiting, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	m.on.mu.Lock()
	m.waiters[s] = leave
	m.on.mu.Unlock()
	t := q.join(call.Owner, m)
	select {
	case <-t.granted:
	case <-waiting.Done():
	}
	m.on.mu.Lock()
	delete(m.waiters, s)
	m.on.mu.Unlock()
	if s.turn = t; waiting.Err() != nil { // a call that hangs dismisses the others just before it frees its slot
		s.Release(false)
		return classify(waiting, waiting.Err(), llm.Down)
	}
	return nil
}

// Release gives up the place, if it holds one. goesOn says that the run is about to send its next request.
func (s *Slot) Release(goesOn bool) {
	if s.turn != nil {
		s.turn.model.on.queue.leave(s.turn, goesOn)
		s.turn = nil
	}
}

// keepSlot keeps the place of a call that has reached its end, and notes how long the server took to read the prompt.
func (s *Stream) keepSlot(usage llm.Usage) {
	s.keepsSlot = s.call.Slot != nil
	t := s.slot.turn
	if t == nil || s.call.Model.Hosted { // whose prompt is in no slot
		return
	}
	if usage.CacheKnown { // what was read again must not count twice
		t.reading = shareOf(t.reading, usage.CacheRead, min(t.input, usage.Input))
	}
	t.input = usage.Input
	if t.reading += s.tally.Reading; s.tally.Reading == 0 && !s.holdsCalls() {
		t.reading += s.FirstToken
	}
}

// hear notes that a reply has made progress, or has reached its end.
func (m *model) hear(now time.Time, ended bool) {
	m.on.mu.Lock()
	defer m.on.mu.Unlock()
	if m.heard, m.on.heard = now, now; ended {
		m.replied = now
	}
}

// hang takes in a call that failed after a long silence, and says what that concerns: only the call if the model's
// others went on meanwhile, and the backend once two of its models have hung with nothing heard from any.
func (m *model) hang(silence time.Duration) llm.Reach {
	m.on.mu.Lock()
	defer m.on.mu.Unlock()
	lately := time.Now().Add(-silence / 2) // calls that hang together do not fall silent at the very same time
	if m.heard.After(lately) {
		return llm.ThisCall
	}
	m.hung = time.Now()
	for _, sibling := range m.on.models {
		if sibling != m && sibling.hung.After(m.on.heard) && !m.on.heard.After(lately) {
			return llm.TheBackend
		}
	}
	return llm.TheModel
}

// dismiss sends on those who wait for what a fault has shown to be down or to be resting, or each would take a call to
// find that out.
func (s *Stream) dismiss(fault *llm.Fault, hung bool) {
	unsent := llm.Fault{Kind: llm.Down, Reach: fault.Reach, Unsent: true}
	why := "got no answer"
	if fault.Kind == llm.KeyRejected || fault.RetryAfter > 0 {
		unsent.Kind, unsent.Status, unsent.RetryAfter, why = fault.Kind, fault.Status, fault.RetryAfter, "failed: "+fault.Error()
	}
	unsent.Message = private.Plain("not called: a call ahead of this one in the queue " + why)
	if fault.RetryAfter > 0 {
		unsent.Reach, hung = max(unsent.Reach, llm.TheModel), false
	}
	m := s.model
	m.on.mu.Lock()
	defer m.on.mu.Unlock()
	mayBeStray := hung && unsent.Reach == llm.TheModel
	if mayBeStray {
		s.slot.waitsOn(m, s.start) // its retry is one of those who wait
	}
	for _, other := range m.on.models {
		if unsent.Reach == llm.TheBackend || unsent.Reach == llm.TheModel && other == m {
			for slot, leave := range other.waiters {
				if !mayBeStray || !slot.waitsOn(m, s.start) {
					leave(new(unsent))
				}
			}
		}
	}
}

// waitsOn takes in the hang of a call that began at some time. A request with nowhere else to go waits on, until a call
// that began after such a hang has hung too, with no whole reply in between.
func (s *Slot) waitsOn(m *model, began time.Time) bool {
	if s.last && !s.warned.After(m.replied) {
		s.warned = time.Now()
		return true
	}
	return s.last && began.Before(s.warned)
}
