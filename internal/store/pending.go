package store

import (
	"context"
	"maps"
	"slices"
	"sync"

	"tsugi/internal/effect"
)

// ledgerLock names the lock of the run's ledger.
func (id runID) ledgerLock() string { return "ledger/" + id.caller + "/" + id.id }

// pendingResults holds the results of effects that came while the store could not be written. Their client may compact them
// away, and never send them again. No effect is released meanwhile, so there are only as many as were under way.
type pendingResults struct {
	mu       sync.Mutex
	byLedger map[runID][]effect.Result
}

func (p *pendingResults) of(id runID) []effect.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.byLedger[id])
}

func (p *pendingResults) add(id runID, results []effect.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, result := range results {
		if !slices.ContainsFunc(p.byLedger[id], func(o effect.Result) bool { return o.Effect == result.Effect && o.Call == result.Call }) {
			p.byLedger[id] = append(p.byLedger[id], result)
		}
	}
}

func (p *pendingResults) remove(id runID, written []effect.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byLedger[id] = slices.DeleteFunc(p.byLedger[id], func(o effect.Result) bool { return slices.Contains(written, o) })
	if len(p.byLedger[id]) == 0 {
		delete(p.byLedger, id)
	}
}

// writePending writes the results that no later request of their run has brought to the store.
func (s *Store) writePending(ctx context.Context) error {
	s.pending.mu.Lock()
	ids := slices.Collect(maps.Keys(s.pending.byLedger))
	s.pending.mu.Unlock()
	for _, id := range ids {
		err := s.writeLedger(ctx, &storedLedger{runID: id, among: s.db.among}, txOptions{timeout: s.db.softTimeout()}, func(*effect.Ledger) {})
		if err != nil {
			return err
		}
	}
	return nil
}
