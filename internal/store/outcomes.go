package store

import (
	"context"
	"maps"
	"slices"
	"sync"

	"tsugi/internal/effect"
)

// A ledgerID names a root run.
type ledgerID struct{ caller, root string }

// unwritten holds the results of effects that came while the store could not be written. Their client may compact them
// away, and never send them again. No effect is released meanwhile, so there are only as many as were under way.
type unwritten struct {
	mu       sync.Mutex
	outcomes map[ledgerID][]effect.Outcome
}

func (u *unwritten) of(id ledgerID) []effect.Outcome {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.outcomes[id])
}

func (u *unwritten) add(id ledgerID, outcomes []effect.Outcome) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.outcomes == nil {
		u.outcomes = map[ledgerID][]effect.Outcome{}
	}
	for _, outcome := range outcomes {
		if !slices.ContainsFunc(u.outcomes[id], func(o effect.Outcome) bool { return o.Call == outcome.Call }) {
			u.outcomes[id] = append(u.outcomes[id], outcome)
		}
	}
}

func (u *unwritten) remove(id ledgerID, written []effect.Outcome) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if rest := slices.DeleteFunc(u.outcomes[id], func(o effect.Outcome) bool { return slices.Contains(written, o) }); len(rest) > 0 {
		u.outcomes[id] = rest
	} else {
		delete(u.outcomes, id)
	}
}

// writeOutcomes writes the results that no later request of their run has brought to the store.
func (s *Store) writeOutcomes(ctx context.Context) error {
	s.unwritten.mu.Lock()
	ids := slices.Collect(maps.Keys(s.unwritten.outcomes))
	s.unwritten.mu.Unlock()
	for _, id := range ids {
		if err := s.amend(ctx, &page{ledgerID: id}, write{patience: s.db.spare()}, nil, func(*effect.Ledger) {}); err != nil {
			return err
		}
	}
	return nil
}
