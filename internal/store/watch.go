package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"tsugi/internal/run"
)

const (
	// watchEvery is how often a process with requests in flight looks for a new stop, which any other may have written.
	watchEvery = 100 * time.Millisecond
	// noticedWithin also covers the batch that has the records of those requests.
	noticedWithin = 3 * watchEvery
)

// A watch is a request in flight.
type watch struct {
	identity run.Identity
	passed   int64 // the time of the latest stop that it was let past
	checked  int64 // that of the latest in the store, when it was last looked at
	cancel   context.CancelCauseFunc
	describe func() Activity
}

type watches struct {
	mu   sync.Mutex
	all  map[*watch]bool
	wake chan struct{}
}

func (w *watches) list() []*watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.all))
}

// Watch lists a request among the Activities, for which any goroutine may call describe. It returns a context that ends
// when the run gets a stop beyond those that were read. That *Stop is its cause.
func (s *Store) Watch(ctx context.Context, identity run.Identity, read Stops, describe func() Activity) (_ context.Context, done func()) {
	w, all := &watch{identity: identity, passed: read.latest, describe: describe}, &s.watches
	ctx, w.cancel = context.WithCancelCause(ctx)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.all[w] = true
	notify(all.wake)
	return ctx, func() {
		w.cancel(nil)
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.all, w)
	}
}

// watchStops sleeps while nothing is in flight.
func (s *Store) watchStops(ctx context.Context) {
	for sleep(ctx, watchEvery) {
		if all := s.watches.list(); all != nil {
			_ = s.checkWatches(ctx, all) // it is tried again, and each request notes a store that cannot be read
			continue
		}
		select {
		case <-s.watches.wake:
		case <-ctx.Done():
		}
	}
}

func (s *Store) checkWatches(ctx context.Context, all []*watch) error {
	ctx, cancel := s.db.readContext(ctx)
	defer cancel()
	var latest int64
	if err := s.db.query(ctx, latestStop).one(&latest); err != nil {
		return err
	}
	for _, w := range all {
		if w.checked == latest {
			continue
		}
		stops, err := s.Stops(ctx, w.identity)
		if err != nil {
			return err
		}
		if stops.Own != nil && stops.Own.Time.UnixMicro() > w.passed {
			defer w.cancel(stops.Own) // all at once, or one in a queue would take the place of the first, and be answered
		}
		if err := s.answerSearch(ctx, w); err != nil {
			return err
		}
		w.checked = latest
	}
	return nil
}

// answerSearch tells findInFlight of a request, if its run is the one that is sought.
func (s *Store) answerSearch(ctx context.Context, w *watch) error {
	id := idOf(w.identity)
	wanted, err := s.db.query(ctx, `SELECT 1 FROM stops WHERE caller = '' AND root = '' AND run = $1`, id.id).find(new(int))
	if !wanted {
		return err
	}
	return s.db.update(ctx, txOptions{lock: stopping.lock, timeout: shortTimeout}, func(t *tx) error {
		t.exec(`INSERT INTO stops (caller, root, run, stopped, source) VALUES ($1, $2, $3, 0, '') ON CONFLICT DO NOTHING`,
			id.caller, safeName(w.identity.Root), id.id)
		return nil
	})
}
