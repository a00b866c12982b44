package store

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json"
)

// An Outcome says whether a run's task was done.
type Outcome struct {
	OK bool `json:"ok"`
}

// String takes nil for none.
func (o *Outcome) String() string {
	switch {
	case o == nil:
		return "-"
	case o.OK:
		return "finished"
	}
	return "unfinished"
}

// A storedOutcome names the total that counts it, so that a later word can take it out again.
type storedOutcome struct {
	Outcome
	Hour  int64  `json:"hour"`
	Model string `json:"model"`
	Route string `json:"route"`
	Path  string `json:"path"`
}

// readOutcome returns nil for none, or a damaged one.
func readOutcome(body []byte) (o *storedOutcome) {
	if body == nil || json.Unmarshal(body, &o) != nil {
		return nil
	}
	return o
}

func (o *storedOutcome) said() *Outcome {
	if o == nil {
		return nil
	}
	return &o.Outcome
}

func (o *storedOutcome) count(t *tx, caller string, sign int) {
	writeTotal(t, totalKey{o.Hour, caller, o.Model, o.Route, o.Path}, &Tally{Finished: sign * oneIf(o.OK), Unfinished: sign * oneIf(!o.OK)})
}

// SetOutcome gives a run its outcome, in place of any that it had, and returns the run.
func (s *Store) SetOutcome(ctx context.Context, viewer Viewer, id string, outcome Outcome) (found Summary, err error) {
	// The run's first record may still be in the queue of another process.
	err = s.poll(ctx, 2*time.Second, func() (err error) { found, err = s.find(ctx, viewer, id); return err })
	if err != nil {
		return found, err
	}
	next := &storedOutcome{Outcome: outcome}
	if err := next.place(ctx, s, &found); err != nil {
		return found, s.db.wrap(err)
	}
	found.Outcome = &outcome
	return found, s.db.update(ctx, txOptions{lock: batchLock, timeout: writeTimeout}, func(t *tx) error {
		var number int64
		var body []byte
		if err := t.query(t.ctx, `SELECT number, outcome FROM runs WHERE id = $1 AND caller = $2`, found.ID, found.Caller).
			one(&number, &body); err != nil {
			return err
		}
		if old := readOutcome(body); old != nil {
			old.count(t, found.Caller, -1)
		}
		next.count(t, found.Caller, 1)
		t.exec(`UPDATE runs SET outcome = $2 WHERE number = $1`, number, encode(next))
		changes := newCohortChanges()
		changes.edit(t, runID{found.Caller, found.ID}, func(s *share) { s.Outcome = &outcome })
		changes.write(t)
		return nil
	})
}

// place counts the outcome with the run's first request, as the run itself is. A title may come before that, and go to
// another model.
func (o *storedOutcome) place(ctx context.Context, s *Store, run *Summary) error {
	var first, main *Request
	err := s.eachRequest(ctx, func(r *Request) {
		if first = cmp.Or(first, r); !r.Decision.Side {
			main = cmp.Or(main, r)
		}
	}, `SELECT body FROM requests WHERE run = $1 ORDER BY number LIMIT 5`, run.number)
	r := cmp.Or(main, first, &Request{Time: run.Started})
	key := totalKeyOf(r.Time, run.Caller, r.Model, r.Route, r.Path)
	o.Hour, o.Model, o.Route, o.Path = key.hour, key.model, key.route, key.path
	return err
}
