package store

import (
	"context"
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
	id      string // unique among all holders of the row
	since   time.Time
}

func (s *Store) renew(ctx context.Context) error {
	now, due := time.Now(), map[any]lease{}
	for row, held := range s.leases.Range {
		if l := held.(lease); now.Sub(l.since) >= renewEvery {
			due[row] = l
		}
	}
	if len(due) == 0 {
		return nil
	}
	return s.db.update(ctx, txOptions{lock: budgetLock, timeout: writeTimeout}, func(t *tx) error {
		for row, l := range due {
			t.exec(l.renewal, now.Add(leaseTime).UnixMicro(), row, l.id)
		}
		return nil
	})
}
