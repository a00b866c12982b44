package store

import (
	"context"
	"math"
	"time"
)

const (
	pruneFirst = 2 * time.Second
	pruneEvery = 5 * time.Minute

	// rowOverhead is roughly what a row takes beside its body.
	rowOverhead = 100
	// minRetention is how long budgets and effects are kept whatever retention says. It outlasts any month.
	minRetention = 32 * 24 * time.Hour
	// liveFor is how long an idle run is taken to be going on. Lack of room does not take its ledger meanwhile.
	liveFor = 24 * time.Hour
)

// prune removes what retention no longer covers, oldest first, and whatever has expired. It keeps totals, and for a
// while the effects that have not ended. An open store calls it every few minutes.
func (s *Store) prune(ctx context.Context) error {
	s.catchUp(ctx)
	if err := s.recount(ctx); err != nil {
		return err
	}
	now := time.Now()
	var cutoff time.Time
	if s.retention.Age > 0 {
		cutoff = now.Add(-s.retention.Age)
	}
	if err := s.expire(ctx, now, cutoff); err != nil {
		return err
	}
	if s.retention.Size > 0 {
		if err := s.makeRoom(ctx, now); err != nil {
			return err
		}
	}
	return s.db.wrap(s.db.shrink(ctx))
}

// expire removes the runs that have been idle since the cutoff, and all else whose time is up.
func (s *Store) expire(ctx context.Context, now, cutoff time.Time) error {
	err := s.inSlices(ctx, func(r *remover) (more bool) {
		for r.hasTime() {
			runs := r.oldestRuns()
			if len(runs) == 0 || runs[0].updated >= cutoff.UnixMicro() {
				return false
			}
			r.remove(runs[0])
		}
		return true
	})
	if err != nil {
		return err
	}
	forgotten := min(cutoff.UnixMicro(), now.Add(-minRetention).UnixMicro())
	err = s.db.update(ctx, removal, func(t *tx) error {
		t.exec(`DELETE FROM replies WHERE `+underKey+` IN (TRUE, FALSE) AND expires < $1`, now.UnixMicro())
		t.exec(`DELETE FROM accounts WHERE updated < $1`, forgotten)
		// A lapsed reservation is money spent, so it lasts as long as its account. Only a crash leaves one, so they are few.
		t.exec(`DELETE FROM reservations WHERE expires < $1
			AND NOT EXISTS (SELECT 1 FROM accounts WHERE name = reservations.account)`, forgotten)
		// An older replica removes runs and leaves their shares.
		t.exec(`DELETE FROM cohorts WHERE id < COALESCE((SELECT MIN(updated) FROM runs) / $1 * $2, $3)`,
			dayMicros, int64(idsPerDay), int64(math.MaxInt64))
		return nil
	})
	if err == nil {
		err = s.forget(ctx, 0, forgotten, true)
	}
	if err != nil {
		return err
	}
	return s.sweep(ctx, cutoff.UnixMicro())
}

// sweep forgets what has ended in the runs that are gone and have been idle since the cutoff. What it leaves, it does not
// look at again.
func (s *Store) sweep(ctx context.Context, cutoff int64) error {
	err := s.forget(ctx, s.swept, cutoff, false)
	if err == nil {
		s.swept = max(s.swept, cutoff)
	}
	return err
}

// forget goes through the runs that are gone and were last heard of between two times.
func (s *Store) forget(ctx context.Context, from, until int64, openToo bool) error {
	var idle []runID
	var id runID
	err := s.db.query(ctx, `SELECT caller, run FROM ledgers WHERE updated >= $1 AND updated < $2
		UNION SELECT caller, run FROM paths WHERE sent >= $1 AND sent < $2`, from, until).
		each(func() error { idle = append(idle, id); return nil }, &id.caller, &id.id)
	if err != nil || idle == nil {
		return s.db.wrap(err)
	}
	return s.inSlices(ctx, func(r *remover) (more bool) {
		for ; len(idle) > 0 && r.hasTime(); idle = idle[1:] {
			id := idle[0]
			if !r.exists(`SELECT 1 WHERE EXISTS (SELECT 1 FROM runs WHERE caller = $1 AND id = $2)
				OR EXISTS (SELECT 1 FROM ledgers WHERE caller = $1 AND run = $2 AND updated >= $3)
				OR (SELECT MAX(sent + 0) FROM paths WHERE caller = $1 AND run = $2) >= $3`, id.caller, id.id, until) {
				r.forget(id, openToo)
			}
		}
		return len(idle) > 0
	})
}

// makeRoom removes runs and saved replies, whichever is oldest, until the store is within its size. What cannot be
// removed must not cost everything else, so they may always fill a quarter of it.
func (s *Store) makeRoom(ctx context.Context, now time.Time) error {
	limit := int64(s.retention.Size)
	var size, oldest int64
	err := s.db.query(ctx, `SELECT (`+s.db.size+`), COALESCE((SELECT MIN(updated) FROM runs), $1)`, now.UnixMicro()).one(&size, &oldest)
	if err != nil || size <= limit {
		return s.db.wrap(err)
	}
	if err := s.sweep(ctx, min(oldest, now.Add(-liveFor).UnixMicro())); err != nil { // what removed runs have left goes first
		return err
	}
	err = s.inSlices(ctx, func(r *remover) (more bool) {
		content := r.sum(runsSize)
		if s.Shared() || content <= limit/4 { // or else it changes nothing, and the rows need not be read
			content += r.sum(toolsSize) + r.sum(repliesSize)
		}
		for !more || r.hasTime() {
			if size = content; !s.Shared() { // PostgreSQL keeps the space of deleted rows for new ones
				size = r.sum(s.db.size)
			}
			if size <= limit || content <= limit/4 {
				break
			}
			freed, found := r.removeOldest(limit)
			if !found {
				break
			}
			content, more = content-freed, true
		}
		return more // then it measures again, as other processes write and remove too
	})
	if err == nil && size > limit {
		s.crowded.Do(func() {
			s.log.Warn("the store stays over retention.size, as it keeps totals, budgets, effects and its newest runs; raise that size",
				"bytes", size)
		})
	}
	return err
}

// Queries for the bytes of what retention can remove.
const (
	runsSize    = `SELECT COALESCE(SUM(bytes), 0) FROM cohorts`
	toolsSize   = `SELECT COALESCE(SUM(length(body)), 0) FROM toolsets`
	repliesSize = `SELECT COALESCE(SUM(length(body)), 0) FROM replies WHERE ` + underKey
)

// removeOldest removes a run or a saved reply, if any may go. The newest run, and then the newest reply, stay if an empty
// store would have room for them.
func (r *remover) removeOldest(room int64) (freed int64, found bool) {
	runs, replies := r.oldestRuns(), r.oldestReplies()
	if len(runs) == 1 && int64(runs[0].share.Bytes) <= room {
		runs, room = nil, room-int64(runs[0].share.Bytes)
	}
	if runs == nil && len(replies) == 1 && replies[0].size <= room {
		replies = nil
	}
	switch {
	case replies != nil && (runs == nil || replies[0].saved < runs[0].updated):
		return r.giveUp(replies[0]), true
	case runs != nil:
		return r.remove(runs[0]), true
	}
	return 0, false
}
