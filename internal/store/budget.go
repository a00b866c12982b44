package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"tsugi/internal/run"
)

// ErrOverBudget is returned for a reservation that an account does not cover.
const ErrOverBudget = plainError("over budget")

const budgetLock = "budget"

// An Account is one budget, in USD.
type Account struct {
	Name  string
	Title string // in a sentence
	Limit float64

	// A budget may be set in the middle of its period. It then starts from what these callers have spent since a time.
	Since    time.Time
	Callers  []string
	Everyone bool
}

// RunAccount names the account that a run and its subagents draw on.
func RunAccount(id run.Identity) string { return "run/" + id.Caller + "\n" + id.Root }

// A Reservation holds money in some accounts until it is settled.
type Reservation struct{ lease string }

type settlement struct {
	lease string
	usd   float64
}

// A Balance is where an account's money has gone.
type Balance struct {
	Spent     float64 // on calls that have ended
	Unsettled float64 // of that, the reservations of calls whose process died: they are billed, and nobody knows how much
	Reserved  float64 // for calls in flight
}

// Balances returns that of each account.
func (s *Store) Balances(ctx context.Context, accounts []Account) ([]Balance, error) {
	if len(accounts) == 0 {
		return nil, nil
	}
	if err := cmp.Or(s.openAccounts(ctx, accounts), s.settle(ctx, s.db.softTimeout())); err != nil {
		s.log.Debug("the accounts are not up to date", "error", err) // a store that cannot be written can still be read
	}
	ctx, cancel := s.db.readContext(ctx)
	defer cancel()
	all, err := balances(ctx, s.db, accounts)
	return all, s.db.wrap(err)
}

func balances(ctx context.Context, q querier, accounts []Account) ([]Balance, error) {
	all := make([]Balance, len(accounts))
	for i, account := range accounts {
		b := &all[i]
		err := q.query(ctx, `SELECT (SELECT COALESCE(SUM(spent), 0) FROM accounts WHERE name = $1),
			(SELECT COALESCE(SUM(usd), 0) FROM reservations WHERE account = $1 AND expires <= $2),
			(SELECT COALESCE(SUM(usd), 0) FROM reservations WHERE account = $1 AND expires > $2)`,
			safeName(account.Name), time.Now().UnixMicro()).one(&b.Spent, &b.Unsettled, &b.Reserved)
		if err != nil {
			return nil, err
		}
		b.Spent += b.Unsettled
	}
	return all, nil
}

// openAccounts makes the row of each period's account that has none.
func (s *Store) openAccounts(ctx context.Context, accounts []Account) error {
	for _, account := range accounts {
		if _, open := s.opened.Load(account.Name); open || account.Since.IsZero() {
			continue
		}
		s.CatchUp(ctx)
		err := s.afterSettling(ctx, s.db.softTimeout(), func(t *tx) error {
			var caller string
			var usd, spent float64
			err := t.query(ctx, `SELECT caller, SUM(cost_usd) FROM totals WHERE hour >= $1 GROUP BY caller`,
				account.Since.UnixMicro()).each(func() error {
				if account.Everyone || slices.ContainsFunc(account.Callers, func(name string) bool { return safeName(name) == caller }) {
					spent += usd
				}
				return nil
			}, &caller, &usd)
			t.exec(`INSERT INTO accounts (name, spent, updated) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
				safeName(account.Name), spent, time.Now().UnixMicro())
			return err
		})
		if err != nil {
			return err
		}
		s.opened.Store(account.Name, true)
	}
	return nil
}

// Reserve sets usd aside in every account or in none. With no accounts, the reservation is nil.
func (s *Store) Reserve(ctx context.Context, accounts []Account, usd float64) (*Reservation, error) {
	if len(accounts) == 0 {
		return nil, nil
	}
	if err := s.openAccounts(ctx, accounts); err != nil {
		return nil, err
	}
	const rounding = 1e-9
	id, now := rand.Text(), time.Now()
	err := s.afterSettling(ctx, writeTimeout, func(t *tx) error {
		all, err := balances(ctx, t, accounts)
		if err != nil {
			return err
		}
		for i, account := range accounts {
			if taken := all[i].Spent + all[i].Reserved; usd > 0 && taken+usd > account.Limit+rounding {
				return fmt.Errorf("%w: %s has $%.4f of $%g left, and this request may cost $%.4f",
					ErrOverBudget, account.Name, max(0, account.Limit-taken), account.Limit, usd)
			}
			t.exec(`INSERT INTO reservations (lease, account, usd, expires) VALUES ($1, $2, $3, $4)
				ON CONFLICT DO NOTHING`, id, safeName(account.Name), usd, time.Now().Add(leaseTime).UnixMicro())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.leases.Store(id, lease{`UPDATE reservations SET expires = $1 WHERE lease = $2 AND lease = $3`, id, now})
	return &Reservation{id}, nil
}

// Settle turns a reservation into what was really spent. It does not wait for the database.
func (s *Store) Settle(reservation *Reservation, usd float64) {
	if reservation == nil {
		return
	}
	s.queue.mu.Lock()
	s.queue.settlements = append(s.queue.settlements, settlement{reservation.lease, usd})
	s.queue.mu.Unlock()
	notify(s.queue.wake)
}

func (q *queue) unsettled() []settlement {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.settlements)
}

func (s *Store) settle(ctx context.Context, timeout time.Duration) error {
	if len(s.queue.unsettled()) == 0 {
		return nil
	}
	return s.afterSettling(ctx, timeout, func(*tx) error { return nil })
}

// afterSettling runs work on accounts that are up to date. A settlement counts only when it removes its reservation,
// so it does no harm to apply one twice.
func (s *Store) afterSettling(ctx context.Context, timeout time.Duration, work func(*tx) error) error {
	applied := map[string]bool{}
	err := s.db.update(ctx, txOptions{lock: budgetLock, timeout: timeout}, func(t *tx) error {
		for _, one := range s.queue.unsettled() {
			t.exec(`INSERT INTO accounts (name, spent, updated)
				SELECT account, CAST($2 AS DOUBLE PRECISION), CAST($3 AS BIGINT) FROM reservations WHERE lease = $1
				ON CONFLICT (name) DO UPDATE SET spent = accounts.spent + excluded.spent, updated = excluded.updated`,
				one.lease, one.usd, time.Now().UnixMicro())
			t.exec(`DELETE FROM reservations WHERE lease = $1`, one.lease)
			applied[one.lease] = true
		}
		return work(t)
	})
	if err != nil {
		return err
	}
	for id := range applied {
		s.leases.Delete(id)
	}
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.queue.settlements = slices.DeleteFunc(s.queue.settlements, func(one settlement) bool { return applied[one.lease] })
	return nil
}
