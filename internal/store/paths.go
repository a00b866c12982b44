package store

import (
	"cmp"
	"slices"

	"tsugi/internal/run"
)

const stepSize = len(run.Step{})

// A path is all that is known of an unnamed run.
type path struct {
	opening string
	steps   map[run.Step]bool
	end     int
}

func (f *follower) path(id string) path {
	p := path{steps: map[run.Step]bool{}}
	var packed []byte
	f.read(`SELECT opening, steps, finish FROM paths WHERE caller = $1 AND run = $2 ORDER BY finish`, []any{f.caller, id}, func() {
		for step := range slices.Chunk(packed, stepSize) {
			p.steps[run.Step(step)] = true
		}
	}, &p.opening, &packed, &p.end)
	return p
}

// A walk is how far the paths go along with a history.
type walk struct {
	visit
	rest  []run.Step // that no request has taken from there
	left  string     // the run that it parts from there, if this one is new
	spent float64    // by that run, until then
}

func (w walk) end() run.Place { return run.Place{Run: w.Run, Step: w.Step + len(w.rest)} }

func (f *follower) walk() walk {
	w := walk{visit: visit{Place: f.from.Place}, rest: f.history.Steps(f.from.messages, f.history.Len())}
	for len(w.rest) > 0 {
		var start int
		var taken []byte
		var spent float64
		f.read(`SELECT start, steps, spent, sent FROM paths WHERE caller = $1 AND run = $2 AND start BETWEEN 0 AND $3
			ORDER BY start DESC LIMIT 1`, []any{f.caller, w.Run, w.Step}, func() {}, &start, &taken, &spent, &w.sent)
		if len(taken) <= (w.Step-start)*stepSize {
			break
		}
		w.left, taken = "", taken[(w.Step-start)*stepSize:]
		for len(taken) > 0 && len(w.rest) > 0 && run.Step(taken) == w.rest[0] {
			w.Step, w.rest, taken = w.Step+1, w.rest[1:], taken[stepSize:]
		}
		if len(taken) > 0 && len(w.rest) > 0 {
			w.left, w.spent = w.Run, spent
			w.Place = w.Fork(w.rest[0])
		}
	}
	return w
}

// extend adds the rest of a walk to its run's path, and reports false if another request was there first.
func (f *follower) extend(w walk) (won bool) {
	err := f.update(cmp.Or(w.left, w.Run), func(t *tx) error {
		if w.left == "" {
			won = f.insert(t, w.Step, w.end(), w.rest, f.history.Len(), `NOTHING`)
			return nil
		}
		// What many conversations open with costs nothing, whatever their first run has spent.
		if w.spent > 0 && f.from.Step > 0 {
			t.exec(`INSERT INTO accounts (name, spent, updated) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
				f.account(w.Place), w.spent, f.now.UnixMicro())
		}
		if won = f.insert(t, w.Step, w.end(), w.rest, f.history.Len(), `NOTHING`); !won {
			return nil
		}
		f.post(t, f.history.Len(), w.end()) // so that the new run has the steps that it shared
		return f.forkLedger(t, w)
	})
	if w.left != "" { // or else the run is known all the same, and its next request fills the gap
		f.err = err
	}
	return won || err != nil
}

func (f *follower) forkLedger(t *tx, w walk) error {
	left := &storedLedger{runID: runID{f.caller, w.left}}
	if err := left.loadAll(t.ctx, t); err != nil {
		return err
	}
	req := f.req
	req.Run = req.Run.At(w.end())
	ledger, moved := left.Fork(req, w.Step)
	if ledger.Effects != nil {
		left.save(t)
		(&storedLedger{Ledger: ledger, runID: runID{f.caller, w.Run}}).save(t)
	}
	if moved && w.Step == f.from.Step { // a retry of the request that released it must find it
		f.post(t, f.from.messages, w.Place)
	}
	return nil
}

func (f *follower) account(at run.Place) string { return safeName(RunAccount(f.req.Run.At(at))) }

// update writes to a run's path, with its account up to date.
func (f *follower) update(id string, work func(*tx) error) error {
	if err := f.settle(f.ctx, f.db.softTimeout()); err != nil {
		return err
	}
	return f.db.update(f.ctx, txOptions{lock: runID{f.caller, id}.ledgerLock(), timeout: f.db.softTimeout()}, work)
}

// post notes that the first n messages now stand at a place, without taking its path further.
func (f *follower) post(t *tx, n int, at run.Place) {
	f.insert(t, -1-at.Step, at, f.history.Steps(f.history.Opening(), n), n,
		`UPDATE SET said = excluded.said, ending = excluded.ending, sent = excluded.sent`)
}

// insert writes the row of the first n messages, and reports whether it did.
func (f *follower) insert(t *tx, start int, at run.Place, steps []run.Step, n int, onConflict string) bool {
	var packed []byte
	for _, step := range steps {
		packed = append(packed, step[:]...)
	}
	return t.exec(`INSERT INTO paths (caller, run, start, finish, steps, opening, said, ending, spent, sent)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, COALESCE((SELECT spent FROM accounts WHERE name = $9), 0), $10)
		ON CONFLICT (caller, run, start) DO `+onConflict, f.caller, at.Run, start, at.Step, blob(packed), f.req.Run.ID,
		f.history.Said(n), f.history.Ending(n), f.account(at), f.now.UnixMicro()) > 0
}
