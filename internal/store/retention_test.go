package store

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/run"
)

func TestRetention(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		for day := range 20 {
			a := newAgent("", fmt.Sprint(day))
			a.time = a.time.Add(-time.Duration(day) * 24 * time.Hour)
			a.turn(s, prose(100_000))
			a.turn(s, "")
			release(t, s, a.id)
		}
		for _, step := range []struct {
			retention   config.Retention
			least, most int
		}{
			{config.Retention{Age: 30 * 24 * time.Hour, Size: 1 << 30}, 20, 20},
			{config.Retention{Age: 14*24*time.Hour + time.Hour}, 15, 15},
			{config.Retention{Size: 1 << 20}, 8, 10},
			{config.Retention{Age: time.Nanosecond, Size: 1}, 0, 0},
		} {
			s.retention = step.retention
			ok(t, s.prune(t.Context()))
			runs, _ := s.Runs(t.Context(), admin, 0)
			if n := len(runs); n < step.least || n > step.most || n > 0 && runs[n-1].ID != fmt.Sprint(n-1) {
				t.Errorf("%+v left %d runs: %v", step.retention, n, runs)
			}
		}
		if count(t, s, "effects WHERE content IS NULL") != 20 || count(t, s, "totals") != 20 || count(t, s, "toolsets") != 0 {
			t.Error("live effects and totals must stay, and content go")
		}
		if got := release(t, s, newAgent("", "19").id); got.Withheld == nil {
			t.Error("an effect was forgotten")
		}
		if info, err := os.Stat(location); err == nil && info.Size() > 200_000 {
			t.Errorf("the file is still %d bytes", info.Size())
		}
		later := time.Now().Add(minRetention + time.Hour)
		if ok(t, s.expire(t.Context(), later, later)); count(t, s, "effects") != 0 {
			t.Error("the effects of runs that are long gone are kept for ever")
		}
	})
}

// pruneTo applies a size, and returns how many runs are left. They must be the newest of those named 0 to last.
func pruneTo(t *testing.T, s *Store, size config.Bytes, last int) int {
	t.Helper()
	s.retention = config.Retention{Age: 30 * 24 * time.Hour, Size: size}
	ok(t, s.prune(t.Context()))
	runs, err := s.Runs(t.Context(), admin, 0)
	ok(t, err)
	for i, r := range runs {
		if r.ID != fmt.Sprint(last-i) {
			t.Fatalf("run %s is left, and run %d is not", r.ID, last-i)
		}
	}
	return len(runs)
}

func wantWithin(t *testing.T, s *Store, limit int64) {
	t.Helper()
	size := sizeOf(s.db.name) + sizeOf(s.db.name+"-wal")
	if s.Shared() {
		ok(t, s.db.reader.QueryRow(`SELECT SUM(length(body)) FROM (SELECT body FROM messages UNION ALL SELECT body FROM requests
			UNION ALL SELECT body FROM replies UNION ALL SELECT body FROM toolsets UNION ALL SELECT checkpoint FROM runs) bodies`).Scan(&size))
	}
	if size > limit || size < limit*3/4 {
		t.Errorf("the store has %d bytes, with a limit of %d", size, limit)
	}
}

// endNow makes an agent's next requests end at this moment.
func endNow(a *agent) *agent {
	a.time = time.Now().Add(-a.request().Duration)
	return a
}

func saveReply(t *testing.T, s *Store, key, reply string) {
	t.Helper()
	_, err := s.BeginReply(t.Context(), "", key, run.Hash{1})
	ok(t, err)
	ok(t, s.SaveReply(t.Context(), "", key, []byte(reply), KeptUnderKey))
}

func TestWhateverFillsTheStoreTheNewestRunsStay(t *testing.T) {
	large := prose(100_000)
	for name, fill := range map[string]func(t *testing.T, s *Store, a *agent){
		"saved replies": func(t *testing.T, s *Store, a *agent) { saveReply(t, s, a.id.ID, large) },
		"tools":         func(_ *testing.T, _ *Store, a *agent) { a.req.Tools[0].Description = rawjson.Escape(a.id.ID + large) },
		"system texts":  func(_ *testing.T, _ *Store, a *agent) { a.req.System = []llm.Block{llm.TextBlock(large)} },
		"tools that have been replaced": func(t *testing.T, s *Store, a *agent) {
			for i := range 3 {
				a.req.Tools[0].Description = rawjson.Escape(fmt.Sprint(a.id.ID, " ", i, large))
				a.turn(s, "")
				ok(t, s.flush(t.Context()))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			both(t, func(t *testing.T, location string) {
				s := open(t, location)
				for i := range 30 {
					a := newAgent("", fmt.Sprint(i))
					fill(t, s, a)
					endNow(a).turn(s, "")
				}
				if n := pruneTo(t, s, 2_000_000, 29); n < 17 || n > 20 {
					t.Errorf("%d runs are left", n)
				}
				wantWithin(t, s, 2_000_000)
			})
		})
	}
}

func TestAKeyStaysTakenWhenItsReplyMakesRoom(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, ctx, large := open(t, location), t.Context(), prose(100_000)
		ok(t, s.SaveReply(ctx, "", "dropped", []byte("reply"), time.Minute))
		_, err := s.BeginReply(ctx, "", "in flight", run.Hash{1})
		ok(t, err)
		newAgent("", "0").turn(s, "")
		for i := range 10 {
			saveReply(t, s, fmt.Sprint(i), large)
		}
		if pruneTo(t, s, 600_000, 0) != 1 {
			t.Error("a run's own replies pushed it out")
		}
		wantWithin(t, s, 600_000)
		for key, want := range map[string]error{"0": ErrGivenUp, "9": nil, "in flight": ErrInFlight} {
			if saved, err := s.BeginReply(ctx, "", key, run.Hash{1}); !errors.Is(err, want) || err == nil && string(saved) != large {
				t.Errorf("key %s has %d bytes, %v", key, len(saved), err)
			}
		}
		if saved, err := s.TakeReply(ctx, "", "dropped"); string(saved) != "reply" {
			t.Errorf("the reply for a lost client is %q, %v", saved, err)
		}
	})
}

func TestWhatCannotBeRemovedLeavesRoomForRuns(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		for i := range 30 {
			a := newAgent("", fmt.Sprint(i))
			saveReply(t, s, a.id.ID, prose(10_000))
			endNow(a).turn(s, prose(10_000))
			a.turn(s, "")
		}
		execute(t, s, fmt.Sprintf(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
			INSERT INTO accounts SELECT '%s' || i, 1, %d FROM n`, prose(100), time.Now().UnixMicro()))
		for range 3 {
			if n := pruneTo(t, s, 500_000, 29); n < 5 || count(t, s, "replies WHERE body IS NOT NULL") < 4 {
				t.Errorf("%d runs are left", n)
			}
		}
		if n := pruneTo(t, s, 20_000, 29); n != 1 {
			t.Errorf("with room for one run, %d are left", n)
		}
		if n := pruneTo(t, s, 5000, 29); n != 0 {
			t.Error("a run that is larger than the store may be is left")
		}
	})
}

func TestLackOfRoomRepeatsNoEffect(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		named := newAgent("", "named")
		named.id.Turn = "1"
		ok(t, s.RecordResults(ctx, stepOf(named.id, succeeded(release(t, s, named.id).Calls[0]))))
		next := named.id
		next.Turn = "2"
		ok(t, s.RecordResults(ctx, stepOf(next)))
		named.turn(s, "")

		// This client keeps nothing but its opening and its last turn.
		history := deployed(t, s, spoken("Example.", "Like so.", "Deploy."))
		last := follow(t, s, history...)
		reply := llm.Message{Role: llm.Assistant, Blocks: []llm.Block{{Kind: llm.BlockCall, ID: "next", Name: "read", Arguments: []byte(`{}`)}}}
		record := (&agent{id: last.Run, time: time.Now()}).request()
		record.Mark = run.HistoryOf("", last.Body, run.Prefixes("", last.Body)).Mark([]llm.Message{reply})
		s.Record(record, nil)

		if pruneTo(t, s, 1, 0) != 0 {
			t.Fatal("the runs are still there")
		}
		ok(t, s.prune(ctx))
		if late := release(t, s, named.id); late.Calls != nil {
			t.Error("a late retry of a turn that has ended repeats its effect")
		}
		wantWithheld(t, s, append(slices.Clip(history[:1]), reply, succeeded(llm.Call{ID: "next"}))...)
	})
}

func TestWhatRemovedRunsHaveLeftMakesRoomFirst(t *testing.T) {
	s := open(t, t.TempDir()+"/tsugi.db")
	execute(t, s, fmt.Sprintf(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
		INSERT INTO ledgers (caller, run, parent, updated) SELECT 'gone', i, '%s', %d FROM n`, prose(400), time.Now().Add(-2*liveFor).UnixMicro()))
	for i := range 3 {
		a := newAgent("", fmt.Sprint(i))
		a.turn(s, prose(100_000))
		a.turn(s, "")
	}
	if pruneTo(t, s, 1<<30, 2); count(t, s, "ledgers") != 1000 {
		t.Error("they went while there was room")
	}
	if n := pruneTo(t, s, 500_000, 2); n != 3 || count(t, s, "ledgers") != 0 {
		t.Errorf("%d runs and %d ledgers are left", n, count(t, s, "ledgers"))
	}
}

func TestWhatIsTooLargeToStayCostsNothingOlder(t *testing.T) {
	say := func(s *Store, id string, size int) {
		a := endNow(newAgent("", id))
		a.turn(s, prose(size))
		a.turn(s, "")
	}
	for name, tc := range map[string]struct {
		add  func(t *testing.T, s *Store)
		kept int // of the new runs
	}{
		"a run": {func(_ *testing.T, s *Store) { say(s, "new", 3_000_000) }, 0},
		"one that all but fits": {func(t *testing.T, s *Store) {
			if say(s, "new", 1_950_000); s.Shared() {
				t.Skip("it fits where only content counts")
			}
		}, 0},
		"two, and a later one":    {func(_ *testing.T, s *Store) { say(s, "a", 2_100_000); say(s, "b", 2_100_000); say(s, "new", 10) }, 1},
		"one of two that may fit": {func(_ *testing.T, s *Store) { say(s, "a", 1_200_000); say(s, "new", 1_200_000) }, 1},
		"a reply beside its run":  {func(t *testing.T, s *Store) { saveReply(t, s, "k", prose(1_200_000)); say(s, "new", 1_200_000) }, 1},
		"a run's tools": {func(_ *testing.T, s *Store) {
			a := endNow(newAgent("", "new"))
			a.req.Tools[0].Description = rawjson.Escape(prose(3_000_000))
			a.turn(s, "")
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			both(t, func(t *testing.T, location string) {
				s := open(t, location)
				for i := range 20 {
					say(s, fmt.Sprint("old ", i), 10_000)
				}
				tc.add(t, s)
				s.retention.Size = 2_000_000
				ok(t, s.prune(t.Context()))
				old, all, newest := count(t, s, "runs WHERE id LIKE 'old%'"), count(t, s, "runs"), count(t, s, "runs WHERE id = 'new'")
				if old != 20 || all != old+tc.kept || newest != tc.kept || sizeOf(location) > 2_000_000 {
					t.Errorf("%d of %d runs are old ones, in %d bytes", old, all, sizeOf(location))
				}
			})
		})
	}
}
