package store

import (
	"testing"
	"time"

	"tsugi/internal/run"
)

func noActivity() Activity { return Activity{} }

func TestAProcessSeesTheRequestsInFlightOfAnother(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, other := open(t, location), open(t, location)
		await := func(s *Store, viewer Viewer, want int) {
			t.Helper()
			for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
				all, err := s.Activities(t.Context(), viewer)
				if ok(t, err); len(all) == want {
					return
				} else if time.Now().After(deadline) {
					t.Fatalf("%+v sees %+v, want %d", viewer, all, want)
				}
			}
		}
		_, done := other.Watch(t.Context(), run.Identity{ID: "job"}, Stops{}, func() Activity { return Activity{Caller: "ada"} })
		await(s, Viewer{Caller: "ada"}, 1)
		await(s, Viewer{Caller: "bob"}, 0)
		await(other, admin, 1) // and not its own row as well
		done()
		await(s, admin, 0)

		ok(t, s.db.update(t.Context(), txOptions{lock: "activity", timeout: writeTimeout}, func(t *tx) error {
			t.exec(`INSERT INTO activity VALUES ('killed', $1, $2)`, time.Now().UnixMicro(), encode([]Activity{{}}))
			return nil
		}))
		await(s, admin, 0)
	})
}
