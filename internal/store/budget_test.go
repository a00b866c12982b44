package store

import (
	"errors"
	"testing"
	"time"
)

func TestALapsedReservationIsSpent(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, ctx, accounts := open(t, location), t.Context(), []Account{{Name: "day", Limit: 1}}
		wantSettled := func(want float64) {
			t.Helper()
			if got, err := s.Balances(ctx, accounts); err != nil || got[0].Spent != want {
				t.Errorf("settled %v, %v; want %v", got, err, want)
			}
		}
		slow, err := s.Reserve(ctx, accounts, 0.75)
		ok(t, err)
		wantSettled(0)

		execute(t, s, `UPDATE reservations SET expires = 1`) // as if its process had died
		wantSettled(0.75)
		if got, err := s.Balances(ctx, accounts); err != nil || got[0] != (Balance{Spent: 0.75, Unsettled: 0.75}) {
			t.Errorf("the balances are %+v, %v", got, err)
		}
		if _, err := s.Reserve(ctx, accounts, 0.5); !errors.Is(err, ErrOverBudget) {
			t.Errorf("the money was given out again: %v", err)
		}
		s.Settle(slow, 0.25)
		wantSettled(0.25)
	})
}

func TestALapsedReservationLastsAsLongAsItsAccount(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, ctx, accounts := open(t, location), t.Context(), []Account{{Name: "month", Limit: 1}}
		wantAfter := func(wait time.Duration, want float64) {
			t.Helper()
			later := time.Now().Add(wait)
			ok(t, s.expire(ctx, later, later))
			if got, err := s.Balances(ctx, accounts); err != nil || got[0].Spent+got[0].Reserved != want {
				t.Errorf("after %v: spent %v, %v; want %v", wait, got, err, want)
			}
		}
		_, err := s.Reserve(ctx, accounts, 0.5)
		ok(t, err)
		wantAfter(31*24*time.Hour, 0.5)

		later, err := s.Reserve(ctx, accounts, 0.25)
		ok(t, err)
		s.Settle(later, 0.25)
		ok(t, s.flush(ctx))
		execute(t, s, `UPDATE reservations SET expires = 1`)
		wantAfter(0, 0.75)
		wantAfter(minRetention+time.Hour, 0)
	})
}
