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
	s.CatchUp(ctx)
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
	if _, err := s.Outline(ctx, pruneEvery); err != nil {
		return err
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
		// A run that was stopped in its first request gets no row if its server dies.
		// A server's answer to findInFlight has no time, and stays while that search is open.
		t.exec(`DELETE FROM stops WHERE stopped < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE caller = stops.caller AND id = stops.run)
			AND NOT EXISTS (SELECT 1 FROM stops sought WHERE sought.root = '' AND sought.run = stops.run AND sought.stopped >= $1)`,
			now.Add(-liveFor).UnixMicro())
		// An older replica removes runs and leaves their shares. The ids of the first day are those of the retired.
		t.exec(`DELETE FROM cohorts WHERE id >= $2 AND id < COALESCE((SELECT MIN(updated) FROM runs) / $1 * $2, $3)`,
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
	for removed := true; removed; {
		if removed, err = s.removeLarge(ctx, limit); err != nil {
			return err
		}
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

// removeLarge removes the newest of the large runs and replies that oldest-first would reach, if there is one. It has to
// go in any case, and may leave room for all that is older.
func (s *Store) removeLarge(ctx context.Context, limit int64) (removed bool, err error) {
	measure := s.db.size
	if s.Shared() {
		measure = `SELECT (` + runsSize + `) + (` + toolsSize + `) + (` + repliesSize + `)`
	}
	var size, number int64
	var reply string
	err = s.db.query(ctx, measure).one(&size)
	for n, over := 4, size > limit; err == nil && over; n *= 4 {
		var row struct {
			at, number, size int64
			reply            string
			share            []byte
			newest           bool
		}
		left, rows := size, 0
		err = s.db.query(ctx, oldestOfAll, n, KeptUnderKey.Microseconds()).each(func() error {
			rows++
			bytes := row.size + int64(decode[share](row.share).Bytes)
			if left <= limit || row.newest && bytes <= limit-limit/20 { // the tables need some room too
				return nil
			}
			if left -= bytes; bytes > limit/4 {
				number, reply, removed = row.number, row.reply, true
			}
			return nil
		}, &row.at, &row.number, &row.reply, &row.share, &row.size, &row.newest)
		over = left > limit && rows == n
	}
	if err != nil || !removed {
		return false, s.db.wrap(err)
	}
	return true, s.inSlices(ctx, func(r *remover) (more bool) {
		if reply != "" {
			r.giveUp(keptReply{id: reply})
		} else if runs := r.runs(`WHERE number = $1`, number); runs != nil {
			r.remove(runs[0])
		}
		return false
	})
}

// oldestOfAll lists the first $1 of the runs and saved replies. Beside its share, a run has the tools that are its alone.
const oldestOfAll = `SELECT * FROM (SELECT updated, number, '' AS reply, share,
		COALESCE((SELECT length(body) FROM toolsets WHERE hash = r.tools
			AND (SELECT COUNT(*) FROM (SELECT 1 FROM runs WHERE tools = r.tools LIMIT 2) users) = 1), 0) AS size,
		updated = (SELECT MAX(updated) FROM runs) AS newest FROM runs r ORDER BY updated LIMIT $1) held
	UNION ALL SELECT * FROM (SELECT expires - $2 AS saved, 0 AS number, id, CAST(NULL AS BYTEA) AS share, length(body) AS size, FALSE AS newest
		FROM replies WHERE ` + underKey + ` = TRUE ORDER BY expires LIMIT $1) kept
	ORDER BY 1 LIMIT $1`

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
