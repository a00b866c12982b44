package store

import (
	"errors"
	"testing"
)

func TestALapsedReservationIsSpent(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, ctx, accounts := open(t, location), t.Context(), []Account{{"day", 1}}
		wantSettled := func(want float64) {
			t.Helper()
			if got, err := s.Settled(ctx, accounts); err != nil || got[0] != want {
				t.Errorf("settled %v, %v; want %v", got, err, want)
			}
		}
		slow, err := s.Reserve(ctx, accounts, 0.75)
		ok(t, err)
		wantSettled(0)

		execute(t, s, `UPDATE reservations SET expires = 1`) // as if its process had died
		wantSettled(0.75)
		if _, err := s.Reserve(ctx, accounts, 0.5); !errors.Is(err, ErrOverBudget) {
			t.Errorf("the money was given out again: %v", err)
		}
		s.Settle(slow, 0.25)
		wantSettled(0.25)
	})
}
