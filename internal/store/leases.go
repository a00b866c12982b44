package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// A reservation or a claim on an idempotency key lasts only while its process renews it.
const (
	leaseTime  = 15 * time.Second
	renewEvery = 3 * time.Second
)

// A lease is a row that this process holds.
type lease struct {
	renewal string // the statement that renews it
	row     string
	id      string // unique among all holders of the row
	since   time.Time
}

type leases struct {
	mu   sync.Mutex
	held map[string]lease // by row
}

func (l *leases) hold(held lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[held.row] = held
}

// drop stops the renewal of a row's lease, and returns its id, if this process held one.
func (l *leases) drop(row string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.held, row)
	return l.held[row].id
}

func (s *Store) renew(ctx context.Context) error {
	now := time.Now()
	s.leases.mu.Lock()
	due := slices.Collect(maps.Values(s.leases.held))
	s.leases.mu.Unlock()
	if due = slices.DeleteFunc(due, func(l lease) bool { return now.Sub(l.since) < renewEvery }); len(due) == 0 {
		return nil
	}
	return s.db.update(ctx, txOptions{lock: budgetLock, timeout: writeTimeout}, func(t *tx) error {
		for _, l := range due {
			if err := t.exec(l.renewal, now.Add(leaseTime).UnixMicro(), l.row, l.id); err != nil {
				return err
			}
		}
		return nil
	})
}
