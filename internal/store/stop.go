package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"tsugi/internal/run"
)

var stopping = txOptions{lock: "stops", timeout: writeTimeout, durable: true}

// A Stop ends the turn of a run and of its subagents, until it is lifted.
type Stop struct {
	Run  string    `json:"run"` // the one that was named
	Time time.Time `json:"time"`
	By   string    `json:"by"`
}

// Error makes a stop the cause of a context's end.
func (s *Stop) Error() string { return "stopped by " + s.By }

// Through names the viewer and their way in, for Stop. No caller learns another's name.
func (v Viewer) Through(way string) func(caller string) string {
	return func(caller string) string {
		switch {
		case v.Caller == "":
			return way
		case safeName(v.Caller) != caller:
			return "an admin through " + way
		}
		return caller + " through " + way
	}
}

// Stop stops a run, and returns once every server has had the time to notice. by says who or what asks for that, to the
// run's caller.
func (s *Store) Stop(ctx context.Context, viewer Viewer, id string, by func(caller string) string) (*Stop, error) {
	found, err := s.find(ctx, viewer, id)
	if errors.Is(err, ErrNotFound) {
		found, err = s.findInFlight(ctx, viewer, id)
	}
	if err != nil {
		return nil, err
	}
	root, err := s.climb(ctx, runID{found.Caller, found.ID})
	if err != nil {
		return nil, s.db.wrap(err)
	}
	stop := &Stop{Run: found.ID, By: by(found.Caller)}
	if err := s.writeStop(ctx, found.Caller, root, stop); err != nil {
		return nil, err
	}
	s.db.secure(ctx)
	sleep(ctx, noticedWithin)
	return stop, nil
}

// writeStop gives the stop its time.
func (s *Store) writeStop(ctx context.Context, caller, root string, stop *Stop) error {
	return s.db.update(ctx, stopping, func(t *tx) error {
		at := max(time.Now().UnixMicro(), t.sum(latestStop)+1)
		t.exec(`INSERT INTO stops (caller, root, run, stopped, source) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (caller, root, run) DO UPDATE SET stopped = $4, source = $5`, caller, root, stop.Run, at, stop.By)
		stop.Time = time.UnixMicro(at).UTC()
		return nil
	})
}

const latestStop = `SELECT COALESCE(MAX(stopped), 0) FROM stops`

// findInFlight asks the servers for a run, since the store learns of one only when its first request ends.
func (s *Store) findInFlight(ctx context.Context, viewer Viewer, id string) (Summary, error) {
	name := safeName(id)
	if err := s.writeStop(ctx, "", "", &Stop{Run: name}); err != nil {
		return Summary{}, err
	}
	defer func() { // should this fail, retention removes the row
		_ = s.db.update(context.WithoutCancel(ctx), stopping, func(t *tx) error {
			t.exec(`DELETE FROM stops WHERE root = '' AND run = $1`, name)
			return nil
		})
	}()
	for tries := 3; tries > 0 && sleep(ctx, noticedWithin); tries-- {
		var runs []Summary
		var caller string
		err := s.db.query(ctx, `SELECT caller FROM stops WHERE `+viewer.sees()+` AND run = $2 AND root <> ''
			UNION SELECT caller FROM runs WHERE `+viewer.sees()+` AND id = $2 ORDER BY 1`, safeName(viewer.Caller), name).
			each(func() error { runs = append(runs, Summary{ID: name, Caller: caller}); return nil }, &caller)
		if err != nil {
			return Summary{}, s.db.wrap(err)
		} else if runs != nil {
			return viewer.choose(runs)
		}
	}
	return Summary{}, cmp.Or(ctx.Err(), error(ErrNotFound))
}

// Stops is what holds in a run's family: its root, and all of that root's subagents.
type Stops struct {
	Own    *Stop // the latest of the run or of any above it
	latest int64 // of all; 0 if there is none
}

// Any reports whether any run of the family is stopped.
func (s Stops) Any() bool { return s.latest > 0 }

// Stops returns those of a run's family. Where there are none, that takes one look in a small index.
func (s *Store) Stops(ctx context.Context, identity run.Identity) (stops Stops, err error) {
	ctx, cancel := s.db.readContext(ctx)
	defer cancel()
	id, root := idOf(identity), safeName(identity.Root)
	var at int64
	err = s.db.query(ctx, `SELECT stopped FROM stops WHERE caller = $1 AND root = $2`, id.caller, root).
		each(func() error { stops.latest = max(stops.latest, at); return nil }, &at)
	if err == nil && stops.Any() {
		stops.Own, err = s.stopOver(ctx, id, root)
	}
	return stops, s.db.wrap(err)
}

// stopOver returns the latest stop of a run or of any above it, of which one may be known already.
func (s *Store) stopOver(ctx context.Context, id runID, above string) (*Stop, error) {
	var stop Stop
	var at int64
	found, err := s.db.query(ctx, `WITH RECURSIVE line (run) AS (
			SELECT CAST($2 AS TEXT) UNION SELECT starter FROM ledgers JOIN line USING (run) WHERE caller = $1)
		SELECT run, stopped, source FROM stops WHERE caller = $1 AND root <> '' AND stopped > 0
			AND (run IN (SELECT run FROM line) OR run = $3 OR run = (SELECT parent FROM ledgers WHERE caller = $1 AND run = $2))
		ORDER BY stopped DESC LIMIT 1`, id.caller, id.id, above).find(&stop.Run, &at, &stop.By)
	if stop.Time = time.UnixMicro(at).UTC(); !found {
		return nil, err
	}
	return &stop, err
}

// markStopped gives each run the stop that holds for it.
func (s *Store) markStopped(ctx context.Context, runs []Summary) error {
	stopped, callers := map[runID]bool{}, map[string]bool{}
	var id runID
	err := s.db.query(ctx, `SELECT caller, run FROM stops`).
		each(func() error { stopped[id], callers[id.caller] = true, true; return nil }, &id.caller, &id.id)
	for i, r := range runs {
		if id := (runID{r.Caller, r.ID}); err == nil && (stopped[id] || r.Parent != "" && callers[r.Caller]) {
			runs[i].Stop, err = s.stopOver(ctx, id, r.Parent)
		}
	}
	return err
}

// Past returns what a run's requests so far say to one with that message. It leaves AtRest to be told from the last,
// which is nil if there is none.
func (s *Store) Past(ctx context.Context, identity run.Identity, message int64) (past run.Past, last *Request, err error) {
	s.CatchUp(ctx)
	ctx, cancel := s.db.readContext(ctx)
	defer cancel()
	id := idOf(identity)
	var body []byte
	found, err := s.db.query(ctx, `SELECT EXISTS (SELECT 1 FROM requests WHERE run = r.number AND message = $3),
			EXISTS (SELECT 1 FROM requests WHERE run = r.number AND NOT bare), q.bare, q.body
		FROM runs r JOIN requests q ON q.number = (SELECT MAX(number + 0) FROM requests WHERE run = r.number)
		WHERE caller = $1 AND r.id = $2`, id.caller, id.id, message).find(&past.Heard, &past.HadTools, &past.LastBare, &body)
	if !found {
		return past, nil, s.db.wrap(err)
	}
	last, err = new(unpacker).request(body)
	return past, last, s.db.wrap(err)
}

// Lift removes the stops that were read of a run's family, and none that has come since.
func (s *Store) Lift(ctx context.Context, identity run.Identity, read Stops) error {
	return s.db.update(context.WithoutCancel(ctx), txOptions{lock: stopping.lock, timeout: s.db.softTimeout()}, func(t *tx) error {
		t.exec(`DELETE FROM stops WHERE caller = $1 AND root = $2 AND stopped <= $3`,
			safeName(identity.Caller), safeName(identity.Root), read.latest)
		return nil
	})
}
