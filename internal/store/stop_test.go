package store

import (
	"context"
	"errors"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/run"
)

func TestAStopOutlivesAnEarlierLiftAndGoesWithItsRun(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, other, ctx := open(t, location), open(t, location), t.Context()
		id := run.Identity{ID: "job", Root: "job", Named: true}
		s.Record((&agent{id: id, time: time.Now()}).request(), nil)
		stop := func(by string) {
			_, err := s.Stop(ctx, admin, id.ID, admin.Through(by))
			ok(t, err)
		}
		stop("the first")
		read, err := other.Stops(ctx, id)
		ok(t, err)
		watched, done := other.Watch(ctx, id, read, noActivity)
		defer done()

		stop("the second")
		<-watched.Done()
		if cause, _ := errors.AsType[*Stop](context.Cause(watched)); cause == nil || cause.By != "the second" {
			t.Errorf("the request was ended by %v", context.Cause(watched))
		}
		if ok(t, other.Lift(ctx, id, read)); count(t, s, "stops") != 1 {
			t.Error("a message lifted a stop that came after it")
		}

		s.retention = config.Retention{Age: time.Nanosecond}
		if ok(t, s.prune(ctx)); count(t, s, "stops") != 0 {
			t.Error("the stop has outlasted its run")
		}
	})
}

func TestRetentionSparesTheAnswerToAnOpenSearch(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		s.retention = config.Retention{Age: time.Hour}
		ok(t, s.writeStop(ctx, "", "", &Stop{Run: "job"}))
		ok(t, s.answerSearch(ctx, &watch{identity: run.Identity{ID: "job", Root: "job", Named: true}}))
		if ok(t, s.prune(ctx)); count(t, s, "stops") != 2 {
			t.Error("a stop of this run would not find it")
		}
		later := time.Now().Add(2 * liveFor)
		if ok(t, s.expire(ctx, later, later)); count(t, s, "stops") != 0 {
			t.Error("a search that was abandoned is kept")
		}
	})
}

func BenchmarkStopCheck(b *testing.B) {
	for _, database := range databases {
		b.Run(database, func(b *testing.B) {
			s, id := open(b, newLocation(b, database)), run.Identity{ID: "job", Root: "job"}
			for b.Loop() {
				read, err := s.Stops(b.Context(), id)
				ok(b, err)
				_, done := s.Watch(b.Context(), id, read, noActivity)
				done()
			}
		})
	}
}
