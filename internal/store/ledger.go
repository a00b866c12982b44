package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// ErrSummaryUnrecorded says that a request must not be served: the next would pass for a new turn, and repeat its effects.
var ErrSummaryUnrecorded = errors.New("a summary has to wait until the effects ledger can be written")

// RecordResults records what a request's history shows: the results of effects, and the end of a turn.
func (s *Store) RecordResults(ctx context.Context, req effect.Request) error {
	answered := true // for all that is known, if the ledger cannot be read
	err := s.updateLedger(ctx, req, func(ledger *effect.Ledger) {
		answered = ledger.Turn.Answers != nil
		ledger.AddRequest(req)
	})
	if err != nil && answered && run.MayEraseCalls(req.Run, req.Body) {
		return fmt.Errorf("%w: %w", ErrSummaryUnrecorded, err)
	}
	return err
}

// RecordAnswer records a reply without a call, before the client sees it.
func (s *Store) RecordAnswer(ctx context.Context, req effect.Request, text string, refusal bool) error {
	if !run.EndsByAnswer(req.Run, req.Body) {
		return nil
	}
	return s.updateLedger(ctx, req, func(ledger *effect.Ledger) {
		ledger.AddRequest(req)
		ledger.AddAnswer(req, text, refusal)
	})
}

// updateLedger applies a change that most requests turn out not to need, so it first tries it on a copy read without a lock.
func (s *Store) updateLedger(ctx context.Context, req effect.Request, change func(*effect.Ledger)) error {
	if len(req.Rules) == 0 {
		return nil
	}
	// A client that hangs up may never send these results again, and may be given this answer when it retries.
	ctx = context.WithoutCancel(ctx)
	readCtx, cancel := s.db.readContext(ctx)
	defer cancel()
	stored := s.ledgerOf(req, nil)
	pending := s.pending.of(stored.runID)
	if err := stored.load(readCtx, s.db, pending); err != nil {
		return s.db.wrap(err)
	}
	results := stored.AwaitedResults(req)
	stored.AddResults(pending)
	if change(&stored.Ledger); !stored.changed() {
		return nil
	}
	err := s.writeLedger(ctx, stored, txOptions{timeout: s.db.softTimeout()}, change)
	if err != nil {
		s.pending.add(stored.runID, results)
	}
	return err
}

// ReleaseEffects claims the effects among a reply's calls, atomically and durably. told holds the Effect of each call that
// was withheld earlier in this request. If it fails, none of the calls may go out.
func (s *Store) ReleaseEffects(ctx context.Context, req effect.Request, calls []llm.Call, told []string) (effect.Release, error) {
	release := effect.Release{Calls: calls}
	stored := s.ledgerOf(req, calls)
	if len(stored.identities) == 0 {
		return release, nil
	}
	err := s.writeLedger(ctx, stored, txOptions{timeout: writeTimeout, durable: true}, func(ledger *effect.Ledger) {
		release = ledger.Release(req, calls, told, rand.Text(), time.Now().UTC())
	})
	if err != nil {
		return effect.Release{}, err
	}
	s.db.secure(ctx)
	return release, nil
}

func (s *Store) writeLedger(ctx context.Context, l *storedLedger, options txOptions, change func(*effect.Ledger)) error {
	options.lock = l.ledgerLock()
	results := s.pending.of(l.runID)
	err := s.db.update(ctx, options, func(t *tx) error {
		if err := l.load(ctx, t, results); err != nil {
			return err
		}
		l.AddResults(results)
		change(&l.Ledger)
		l.save(t)
		return nil
	})
	if err == nil {
		s.pending.remove(l.runID, results)
	}
	return err
}
