package backend

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"tsugi/internal/llm"
	"tsugi/internal/private"
)

// A Slot is a place in a backend's queue. The zero value holds none.
type Slot struct{ in *semaphore.Weighted }

// acquire waits for the call's turn, until its client leaves or its model is found to be down.
func (s *Slot) acquire(ctx context.Context, m *model) *llm.Fault {
	slots := m.on.slots
	if s.in == slots {
		return nil
	}
	if s.Release(); ctx.Err() != nil || !slots.TryAcquire(1) {
		waiting, leave := context.WithCancelCause(ctx)
		defer leave(nil)
		m.on.mu.Lock()
		m.waiters[s] = leave
		m.on.mu.Unlock()
		err := slots.Acquire(waiting, 1)
		m.on.mu.Lock()
		delete(m.waiters, s)
		m.on.mu.Unlock()
		if err != nil {
			return classify(waiting, err, llm.Down)
		}
	}
	s.in = slots
	return nil
}

// Release gives up the place, if it holds one.
func (s *Slot) Release() {
	if s.in != nil {
		s.in.Release(1)
		s.in = nil
	}
}

// hear notes that a reply has made progress.
func (m *model) hear(now time.Time) {
	m.on.mu.Lock()
	defer m.on.mu.Unlock()
	m.heard, m.on.heard = now, now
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

// dismiss sends on those who wait for what is known to be down, or each would take as long to find that out.
func (m *model) dismiss(reach llm.Reach) {
	m.on.mu.Lock()
	defer m.on.mu.Unlock()
	for _, other := range m.on.models {
		if reach == llm.TheBackend || reach == llm.TheModel && other == m {
			for _, leave := range other.waiters {
				leave(&llm.Fault{
					Kind: llm.Down, Reach: reach, Unsent: true,
					Message: private.Plain("not called: a call ahead of this one in the queue got no answer"),
				})
			}
		}
	}
}
