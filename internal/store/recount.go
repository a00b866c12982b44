package store

import (
	"context"
)

// An uncountedRun has requests that an earlier release wrote, and so did not add to its share. Or it is a subagent that was
// written before its root.
type uncountedRun struct {
	runID
	number, updated, requests int64
	root                      string
	bytes                     int
	own                       sums
	entries                   entries
}

// recount gives such runs their shares. It reads their records without a lock, so that a large store is served meanwhile.
func (s *Store) recount(ctx context.Context) error {
	for after := int64(0); ; {
		runs, err := s.uncounted(ctx, after)
		if err != nil || runs == nil {
			return s.db.wrap(err)
		}
		err = s.db.update(ctx, removal, func(t *tx) error {
			changes := newCohortChanges()
			for _, r := range runs {
				r.write(t, changes)
			}
			changes.write(t)
			return nil
		})
		if err != nil {
			return err
		}
		after = runs[len(runs)-1].number
	}
}

func (r *uncountedRun) write(t *tx, changes *cohortChanges) {
	var outcome []byte
	var same bool // or else it has gone on since, and is counted the next time
	same, t.err = t.query(t.ctx, `UPDATE runs SET counted = requests WHERE number = $1 AND updated = $2 AND requests = $3 RETURNING outcome`,
		r.number, r.updated, r.requests).find(&outcome)
	if !same {
		return
	}
	changes.edit(t, r.runID, func(s *share) {
		r.entries.add(s.Entries...) // its subagents' are in no record of its own
		s.Bytes, s.Own, s.Entries, s.Outcome = r.bytes, r.own, r.entries, readOutcome(outcome).said()
		if s.Root == "" && r.root != r.id && hasRun(t, runID{r.caller, r.root}) {
			s.Root = r.root
		}
	})
}

// uncounted returns the next few such runs.
func (s *Store) uncounted(ctx context.Context, after int64) (runs []uncountedRun, err error) {
	var r uncountedRun
	err = s.db.query(ctx, `SELECT number, caller, id, COALESCE(NULLIF(parent, ''), id), updated, requests, $2 + COALESCE(length(checkpoint), 0) +
			(SELECT COALESCE(SUM(length(body) + $2), 0) FROM messages WHERE run = r.number) +
			(SELECT COALESCE(SUM(length(body) + COALESCE(length(checkpoint), 0) + $2), 0) FROM requests WHERE run = r.number)
		FROM runs r WHERE counted <> requests AND number > $1 ORDER BY number LIMIT 200`, after, rowOverhead).
		each(func() error { runs = append(runs, r); return nil }, &r.number, &r.caller, &r.id, &r.root, &r.updated, &r.requests, &r.bytes)
	var unpacker unpacker
	var body []byte
	for i := 0; i < len(runs) && err == nil; i++ {
		r := &runs[i]
		err = s.db.query(ctx, `SELECT body FROM requests WHERE run = $1 ORDER BY number`, r.number).each(func() error {
			if request, err := unpacker.request(body); err == nil { // a damaged one is reported to whoever asks for it
				r.own.count(request)
				r.entries.add(entryOf(request))
			}
			return nil
		}, &body)
		if err == nil && r.root != r.id {
			r.root, err = s.climb(ctx, r.runID)
		}
	}
	return runs, err
}
