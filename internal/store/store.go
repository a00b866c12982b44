// Package store keeps runs, checkpoints, spend, saved replies and the effects ledger, in SQLite or PostgreSQL, with one
// set of queries for both.
//
// Requests and checkpoints are queued, and one goroutine commits them in batches. Whatever a decision rests on (a
// reservation, an idempotency key, an effect) is written in a transaction of its own, under a lock that every process
// sharing the store respects.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/effect"
)

// ErrNotFound is returned for a run or request that does not exist, or that the viewer may not see.
const ErrNotFound = plainError("not found")

// A Store is safe for concurrent use.
type Store struct {
	db        *database
	process   string // tells this one from others that share the store
	retention config.Retention
	log       *slog.Logger

	queue     queue
	snapshots snapshotter
	leases    sync.Map // the lease that this process renews, by its row
	opened    sync.Map // the names of the periods' accounts that are known to have a row
	pending   pendingResults
	watches   watches

	swept   int64     // the latest cutoff of a sweep; only prune has it
	crowded sync.Once // the warning that the size does not hold

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open opens a SQLite file or a postgres:// URL, and creates or upgrades the store in it. With a zero retention it
// removes nothing.
func Open(ctx context.Context, location string, retention config.Retention, log *slog.Logger) (*Store, error) {
	db, err := connect(ctx, location)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, process: rand.Text(), retention: retention, log: log}
	s.queue.wake, s.queue.full, s.queue.writing = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	s.pending.byLedger = map[runID][]effect.Result{}
	s.watches.all, s.watches.wake = map[*watch]bool{}, make(chan struct{}, 1)
	s.snapshots.reset()
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.workers.Go(func() { s.writeBatches(ctx) })
	s.workers.Go(func() { s.watchStops(ctx) })
	s.workers.Go(func() { s.publishActivity(ctx) })
	s.workers.Go(func() { s.repeat(ctx, renewEvery, renewEvery, s.renew) })
	s.workers.Go(func() { s.repeat(ctx, renewEvery, renewEvery, s.writePending) })
	if retention != (config.Retention{}) {
		s.workers.Go(func() { s.repeat(ctx, pruneFirst, pruneEvery, s.prune) })
	}
	return s, nil
}

// Close writes what is queued and closes the database.
func (s *Store) Close() error {
	s.stop()
	s.workers.Wait()
	err := errors.Join(s.writePending(context.Background()), s.flush(context.Background()))
	if err != nil {
		err = fmt.Errorf("the records that were waiting are lost: %w", err)
	}
	return errors.Join(err, s.db.close())
}

// Shared reports whether other replicas may be serving the same runs.
func (s *Store) Shared() bool { return s.db.shared }

func (s *Store) repeat(ctx context.Context, first, every time.Duration, job func(context.Context) error) {
	for wait := first; sleep(ctx, wait); wait = every {
		if err := job(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("the store's upkeep failed", "error", err)
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
