package store

import (
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"tsugi/internal/route"
	"tsugi/internal/run"
)

const (
	// batchDelay is how long a batch for SQLite waits for more requests. It is also what a killed process can lose.
	batchDelay = 50 * time.Millisecond
	// retryAfter is the pause after a batch that could not be written.
	retryAfter = time.Second

	// A queue of flushAt bytes is written at once. Past contentLimit it takes no checkpoints, and past queueLimit nothing.
	flushAt      = 1 << 20
	contentLimit = 32 << 20
	queueLimit   = 112 << 20 // leaves room for rows after a checkpoint of the largest request
)

type queue struct {
	mu          sync.Mutex
	open        *batch // being gathered
	sealed      *batch // being written, or waiting for another try
	settlements []settlement
	dropped     int

	wake, full chan struct{}
	writing    chan struct{} // a lock that can be waited for with a context
	packer     packer        // for the holder of writing
}

func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Record queues a request and, unless it is nil or the request has NoContent, its checkpoint. It never waits for the
// database, and keeps no reference to the checkpoint's memory.
func (s *Store) Record(request Request, checkpoint *Checkpoint) {
	body, err := request.MarshalJSON()
	if err != nil {
		s.log.Error("a request cannot be stored", "request", request.ID, "error", err)
		return
	}
	id := idOf(request.Run)
	row := requestRow{
		id: safeName(request.ID), body: body, step: request.Run.Step, mark: request.Mark, trace: request.Trace, outline: outlineOf(&request),
	}
	var copied *snapshot
	if checkpoint != nil && !request.NoContent {
		copied = s.snapshots.take(id, checkpoint)
	}
	q := &s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open == nil {
		q.open = &batch{runs: map[runID]*runRow{}, totals: map[totalKey]*Tally{}, health: healthNews{}}
		notify(q.wake)
	}
	if q.open.size > queueLimit {
		q.dropped++
		return
	}
	row.run = q.open.add(id, &request)
	if copied != nil && q.open.size > contentLimit {
		q.dropped++
	} else if copied != nil {
		if q.open.addSnapshot(row.run, copied); checkpoint.Keep {
			row.pointer = copied.pointer
		}
	}
	q.open.requests = append(q.open.requests, row)
	if q.open.size += len(body) + rowOverhead; q.open.size > flushAt {
		notify(q.full)
	}
}

// State returns the router's state for a run, or nil for a new one.
func (s *Store) State(ctx context.Context, identity run.Identity) (*route.State, error) {
	id := idOf(identity)
	queued := s.queue.state(id) // first, or it could be committed between the two reads
	if queued != nil && !s.Shared() {
		return queued, nil
	}
	ctx, cancel := s.db.readContext(ctx)
	defer cancel()
	var body []byte
	_, err := s.db.query(ctx, `SELECT state FROM runs WHERE id = $1 AND caller = $2`, id.id, id.caller).find(&body)
	if body == nil {
		return queued, s.db.wrap(err)
	}
	stored := new(route.State)
	if err := json.Unmarshal(body, stored); err != nil || queued != nil && queued.Version >= stored.Version {
		return queued, s.db.wrap(err)
	}
	return stored, nil
}

func (q *queue) state(id runID) *route.State {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, b := range []*batch{q.open, q.sealed} {
		if b != nil && b.runs[id] != nil && b.runs[id].state.Version > 0 {
			return new(b.runs[id].state)
		}
	}
	return nil
}

// writeBatches reports a lasting failure once, and its end.
func (s *Store) writeBatches(ctx context.Context) {
	for failing := ""; ; {
		select {
		case <-s.queue.wake:
		case <-ctx.Done():
			return
		}
		if !s.Shared() {
			select {
			case <-time.After(batchDelay):
			case <-s.queue.full:
			case <-ctx.Done():
			}
		}
		for err := s.flush(ctx); err != nil; err = s.flush(ctx) {
			if ctx.Err() == nil && failing != err.Error() {
				s.log.Error("requests are still served, but their records are waiting and effects are held back", "error", err)
			}
			if failing = err.Error(); !sleep(ctx, retryAfter) {
				return
			}
		}
		if failing != "" {
			failing = ""
			s.log.Info("the store is being written again")
		}
	}
}

// CatchUp lets a read see what has been recorded. While that cannot be written, what is stored can still be read.
func (s *Store) CatchUp(ctx context.Context) {
	_ = s.flushBriefly(ctx) // writeBatches reports it
}

func (s *Store) flushBriefly(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.db.softTimeout())
	defer cancel()
	return s.flush(ctx)
}

// flush writes all that was queued before the call.
func (s *Store) flush(ctx context.Context) error {
	q := &s.queue
	select {
	case q.writing <- struct{}{}:
		defer func() { <-q.writing }()
	case <-ctx.Done():
		return s.db.wrap(ctx.Err())
	}
	if err := s.writeSealed(ctx); err != nil {
		return err
	}
	q.mu.Lock()
	dropped := q.dropped
	q.sealed, q.open, q.dropped = q.open, nil, 0
	q.mu.Unlock()
	if dropped > 0 {
		s.log.Warn("the store fell too far behind, and some records or checkpoints were not kept", "requests", dropped)
	}
	if err := s.writeSealed(ctx); err != nil {
		return err
	}
	return s.settle(ctx, writeTimeout)
}

func (s *Store) writeSealed(ctx context.Context) error {
	b := s.queue.sealed // only the holder of writing changes it
	if b == nil {
		return nil
	}
	if !b.tried {
		for i, row := range b.requests {
			b.requests[i].body = s.queue.packer.pack(row.body)
		}
	}
	err := s.db.update(ctx, txOptions{lock: batchLock, timeout: s.db.batchTimeout}, b.write)
	if b.tried = true; err != nil {
		return err
	}
	if b.orphaned {
		s.snapshots.reset()
	}
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.queue.sealed = nil
	return nil
}
