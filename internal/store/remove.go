package store

import (
	"context"
	"math"
	"time"

	"tsugi/internal/run"
)

var removal = txOptions{lock: batchLock, timeout: longTimeout}

// slice is about how long a removal keeps the lock, so that an effect never waits long for it.
const slice = 100 * time.Millisecond

// A remover is a transaction that removes things.
type remover struct {
	*tx
	deadline time.Time
	cohorts  *cohortChanges
	deletes  bool // at the user's wish, so its runs leave their trials too
	removed  bool // a run
}

func (r *remover) hasTime() bool { return r.err == nil && time.Now().Before(r.deadline) }

// inSlices calls work in one short transaction after another, for as long as it has more to do.
func (s *Store) inSlices(ctx context.Context, work func(*remover) (more bool)) error {
	for {
		r, more := &remover{cohorts: newCohortChanges()}, false
		err := s.db.update(ctx, removal, func(t *tx) error {
			r.tx, r.deadline = t, time.Now().Add(slice)
			more = work(r)
			r.cohorts.write(t)
			return nil
		})
		if r.removed {
			s.snapshots.reset()
		}
		if err != nil || !more {
			return err
		}
		if !sleep(ctx, slice/10) {
			return ctx.Err()
		}
	}
}

// A heldRun is what it takes to remove a run.
type heldRun struct {
	runID
	number, updated int64
	tools           []byte
	share           *share
}

// runs returns those that the rest of a query picks.
func (r *remover) runs(rest string, args ...any) (runs []heldRun) {
	var held heldRun
	var body []byte
	r.err = r.query(r.ctx, `SELECT number, caller, id, updated, tools, share FROM runs `+rest, args...).each(func() error {
		held.share = decode[share](body)
		runs = append(runs, held)
		return nil
	}, &held.number, &held.caller, &held.id, &held.updated, &held.tools, &body)
	return runs
}

// oldestRuns returns two, to show whether the oldest is the last.
func (r *remover) oldestRuns() []heldRun { return r.runs(`ORDER BY updated LIMIT 2`) }

// remove deletes a run, and returns about how many bytes that frees. The run may yet go on, so its effects lose only their
// content, and it keeps its path if that leads to them, to a budget or to a request in flight. forget sees to those.
func (r *remover) remove(held heldRun) (freed int64) {
	r.removed = true
	if r.cohorts.remove(held.share); !r.deletes {
		r.cohorts.retire(held.share)
	}
	r.exec(`UPDATE effects SET content = NULL WHERE caller = $1 AND root = $2 AND content IS NOT NULL`, held.caller, held.id)
	r.exec(`UPDATE ledgers SET updated = $3 WHERE caller = $1 AND run = $2 AND updated < $3`, held.caller, held.id, held.updated)
	account := safeName(RunAccount(run.Identity{Caller: held.caller, Root: held.id}))
	needed := r.exists(`SELECT 1 WHERE EXISTS (SELECT 1 FROM effects WHERE caller = $1 AND root = $2)
		OR EXISTS (SELECT 1 FROM accounts WHERE name = $3)
		OR (SELECT MAX(sent + 0) FROM paths WHERE caller = $1 AND run = $2) > $4`, held.caller, held.id, account, held.updated)
	if needed {
		// The mark of its last reply moves to a row that takes the path no further, for follower.replied.
		r.exec(`INSERT INTO paths (caller, run, start, finish, opening, said, ending, spent, sent)
			SELECT p.caller, p.run, $4 + q.step, q.step, p.opening, q.mark, q.mark, p.spent, p.sent
			FROM paths p, (SELECT step, mark FROM requests WHERE run = $3 AND mark + 0 <> 0 ORDER BY number + 0 DESC LIMIT 1) q
			WHERE p.caller = $1 AND p.run = $2 AND p.finish = q.step LIMIT 1
			ON CONFLICT (caller, run, start) DO UPDATE SET said = excluded.said, ending = excluded.ending`,
			held.caller, held.id, held.number, int64(math.MinInt64))
	} else {
		r.exec(`DELETE FROM paths WHERE caller = $1 AND run = $2`, held.caller, held.id)
	}
	r.exec(`DELETE FROM stops WHERE caller = $1 AND run = $2`, held.caller, held.id)
	r.exec(`DELETE FROM messages WHERE run = $1`, held.number)
	r.exec(`DELETE FROM requests WHERE run = $1`, held.number)
	r.exec(`DELETE FROM runs WHERE number = $1`, held.number)
	return int64(held.share.Bytes) + dropTools(r.tx, held.tools)
}

// dropTools deletes a set of tools if no run declares it, and returns the bytes that this frees.
func dropTools(t *tx, hash []byte) int64 {
	if hash == nil {
		return 0
	}
	return t.sum(`DELETE FROM toolsets WHERE hash = $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE tools = $1) RETURNING length(body)`, hash)
}

// forget deletes what a removed run has left. Effects that have not ended stay unless openToo, with their ledger and path.
func (r *remover) forget(id runID, openToo bool) {
	r.exec(`DELETE FROM effects WHERE caller = $1 AND root = $2 AND (ended OR $3)`, id.caller, id.id, openToo)
	if !r.exists(`SELECT 1 FROM effects WHERE caller = $1 AND root = $2 LIMIT 1`, id.caller, id.id) {
		r.exec(`DELETE FROM ledgers WHERE caller = $1 AND run = $2`, id.caller, id.id)
		r.exec(`DELETE FROM paths WHERE caller = $1 AND run = $2`, id.caller, id.id)
	}
}

// underKey is true of a row that has a reply saved under an Idempotency-Key. The index of replies begins with it.
const underKey = `(request IS NOT NULL AND body IS NOT NULL)`

// A keptReply is one that is saved under an Idempotency-Key.
type keptReply struct {
	id          string
	saved, size int64
}

// oldestReplies is as oldestRuns.
func (r *remover) oldestReplies() (replies []keptReply) {
	var reply keptReply
	r.err = r.query(r.ctx, `SELECT id, expires - $1, length(body) FROM replies WHERE `+underKey+` = TRUE
		ORDER BY expires LIMIT 2`, KeptUnderKey.Microseconds()).
		each(func() error { replies = append(replies, reply); return nil }, &reply.id, &reply.saved, &reply.size)
	return replies
}

// giveUp deletes a reply and leaves its key taken, so that a repeat of its request calls no model.
func (r *remover) giveUp(reply keptReply) (freed int64) {
	r.exec(`UPDATE replies SET body = NULL WHERE id = $1`, reply.id)
	return reply.size
}

// Delete removes a run and its subagents, with their messages, requests and ledger. Totals and budgets stay.
func (s *Store) Delete(ctx context.Context, viewer Viewer, id string) error {
	found, err := s.find(ctx, viewer, id)
	if err != nil {
		return err
	}
	err = s.inSlices(ctx, func(r *remover) (more bool) {
		family := r.runs(`WHERE number IN (WITH RECURSIVE
			subagents AS MATERIALIZED (SELECT number, id, parent FROM runs WHERE caller = $2 AND parent <> ''),
			family (number, id) AS (SELECT number, id FROM runs WHERE number = $1
				UNION SELECT s.number, s.id FROM subagents s JOIN family f ON s.parent = f.id)
			SELECT number FROM family)`, found.number, found.Caller)
		r.deletes = true
		for _, held := range family {
			r.remove(held)
			r.forget(held.runID, true)
		}
		return false
	})
	if err != nil {
		return err
	}
	return s.db.wrap(s.db.shrink(ctx))
}
