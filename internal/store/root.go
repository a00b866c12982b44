package store

import (
	"context"
	"slices"
	"time"

	"tsugi/internal/run"
)

// Root returns the run at the top of a subagent's parents. Some clients name only the next one up, so it also links the
// subagent to that root, for the sake of its own subagents. For any other run it does not touch the database.
func (s *Store) Root(ctx context.Context, identity run.Identity) (string, error) {
	if identity.Root == identity.ID {
		return identity.Root, nil
	}
	ctx = context.WithoutCancel(ctx) // a subagent that hangs up may still have subagents
	readCtx, cancel := s.db.readContext(ctx)
	defer cancel()
	id := idOf(identity)
	root, err := s.climb(readCtx, runID{id.caller, safeName(identity.Root)})
	if err != nil {
		return "", s.db.wrap(err)
	}
	linked, err := s.db.query(readCtx, `SELECT 1 FROM ledgers WHERE caller = $1 AND run = $2 AND parent = $3 AND starter = $4`,
		id.caller, id.id, root, safeName(identity.Starter)).find(new(int))
	if err != nil || linked {
		return root, s.db.wrap(err)
	}
	// Should this fail, the request's record names the parent too, and waits in the queue.
	_ = s.db.update(ctx, txOptions{lock: id.ledgerLock(), timeout: s.db.softTimeout()}, func(t *tx) error {
		t.exec(`INSERT INTO ledgers (caller, run, parent, starter, updated) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (caller, run) DO UPDATE SET parent = $3, starter = $4`,
			id.caller, id.id, root, safeName(identity.Starter), time.Now().UnixMicro())
		return nil
	})
	return root, nil
}

// climb follows a run's parents to the top. A run that names its own descendant as its parent is linked to itself, and so
// stays the root. Any longer circle has its least name for a root, wherever it is entered.
func (s *Store) climb(ctx context.Context, id runID) (string, error) {
	var path []string
	for {
		if i := slices.Index(path, id.id); i >= 0 {
			return slices.Min(path[i:]), nil
		}
		path = append(path, id.id)
		var parent string
		queued := s.queue.parent(id) // first, or it could be committed between the two reads
		err := s.db.query(ctx, `SELECT COALESCE((SELECT parent FROM ledgers WHERE caller = $1 AND run = $2 AND parent <> ''),
			(SELECT parent FROM runs WHERE caller = $1 AND id = $2), $3)`, id.caller, id.id, queued).one(&parent)
		if err != nil || parent == "" {
			return id.id, err
		}
		id.id = parent
	}
}

func (q *queue) parent(id runID) string {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, b := range []*batch{q.sealed, q.open} {
		if b != nil && b.runs[id] != nil {
			return b.runs[id].parent
		}
	}
	return ""
}
