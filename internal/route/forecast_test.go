package route

import (
	"math"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// One model with two lifetimes for its cache, of which the longer costs more to write.
const lifetimes = `
models:
  short: {backend: a, price: {input: 3, cache_read: 0.3, cache_write: 3.75, output: 15}, cache: {ttl: 5m}}
  long: {backend: b, price: {input: 3, cache_read: 0.3, cache_write: 6, output: 15}, cache: {ttl: 1h}}
routes: [{models: [short, long], rank: cost}]`

func TestOnlyARunThatWaitsForAUserPaysForALongCache(t *testing.T) {
	w := newWorld(t, lifetimes)
	w.want(loop("main", 0), "long")
	req := loop("sub", 0)
	req.Role = run.Subagent
	w.want(req, "short")
}

func TestARunsOwnGapsChooseItsCache(t *testing.T) {
	for gap, want := range map[time.Duration]string{10 * time.Second: "short", 20 * time.Minute: "long"} {
		w := newWorld(t, lifetimes)
		for n := range 100 {
			w.want(loop("r", n), "long")
			w.wait(gap)
		}
		w.wait(2 * time.Hour)
		w.want(loop("r", 100), "long") // a turn is under way
		w.wait(2 * time.Hour)
		w.want(turn("r", 101), want)
	}
}

func TestAChatLeavesAModelWithNoCacheOnlyIfItWouldUseOne(t *testing.T) {
	for _, c := range []struct {
		name     string
		gap      time.Duration
		rewrites bool
		want     string
	}{
		{"quick", 30 * time.Second, false, "B"},
		{"slow", 20 * time.Minute, false, "A"},
		{"a new text each time", 30 * time.Second, true, "A"},
	} {
		w := newWorld(t, `
models:
  A: {backend: a, price: {input: 2, output: 10}}
  B: {backend: b, price: {input: 3, cache_read: 0.3, output: 10}, cache: {ttl: 5m}}
routes: [{models: [A, B], rank: cost}]`)
		var s served
		for n := range 8 {
			req := turn("r", n)
			if req.Body.Tools = nil; c.rewrites {
				req.Cache = turn(string(rune('a'+n)), n).Cache
			}
			s = w.send(req)
			w.wait(c.gap)
		}
		if s.path != c.want || s.State.Switches > 1 {
			t.Errorf("%s: it ends on %s after %d switches", c.name, s.path, s.State.Switches)
		}
	}
}

func TestTheMarginIsSmallWithNoCacheToLose(t *testing.T) {
	for _, c := range []struct {
		price string
		pause time.Duration
		want  string
	}{
		{"input: 2.76, cache_read: 0.276, output: 9.2", time.Minute, "B"},
		{"input: 2.76, cache_read: 0.276, output: 9.2", time.Hour, "A"},
		{"input: 2.91, cache_read: 0.291, output: 9.7", time.Hour, "B"},
	} {
		w := newWorld(t, `
models:
  A: {backend: a, price: {`+c.price+`}, cache: {ttl: 5m}}
  B: {backend: b, price: {input: 3, cache_read: 0.3, output: 10}, cache: {ttl: 5m}}
routes: [{models: [A, B], rank: cost}]`)
		w.fail("A", llm.Down)
		w.want(loop("r", 0), "A B")
		w.wait(c.pause)
		w.want(turn("r", 1), c.want)
	}
}

func TestInTime(t *testing.T) {
	f := forecast{outlook: outlook{gap: time.Minute, weight: 2}}
	for _, gap := range []time.Duration{time.Second, 5 * time.Minute, 7 * time.Minute, 2 * time.Hour} {
		f.habits.add(gap, 0, 0)
	}
	for ttl, want := range map[time.Duration]float64{
		0:               1,
		time.Minute:     (1 + 2*1.0/2) / 6,
		3 * time.Minute: (1 + 0.75 + 2*3.0/4) / 6,
		5 * time.Minute: (2 + 2*5.0/6) / 6,
		time.Hour:       (3 + 2*60.0/61) / 6,
	} {
		if got := f.inTime(ttl); math.Abs(got-want) > 1e-9 {
			t.Errorf("a cache of %v is reached in time by %f, want %f", ttl, got, want)
		}
	}
}

func TestOldHabitsFade(t *testing.T) {
	var h Habits
	for range habitsSpan {
		h.add(time.Second, 10, 10)
	}
	for range 3 * habitsSpan / 2 {
		h.add(2*time.Hour, 10, 0)
	}
	if want := (Habits{Gaps: [6]uint16{0: 16, 5: 112}, Sent: 1280, Fresh: 160}); h.Gaps != want.Gaps || h.Sent != want.Sent || h.Fresh != want.Fresh {
		t.Errorf("got %+v, want %+v", h, want)
	}
}

func TestOnePauseDoesNotUpsetThePace(t *testing.T) {
	h := Habits{Pace: 10_000}
	if h.add(1024*10*time.Second, 0, 0); h.pace() != 20*time.Second {
		t.Errorf("the pace is %v", h.pace())
	}
}

func TestHabitsComeBackFromTheStore(t *testing.T) {
	w := newWorld(t, lifetimes)
	w.send(loop("r", 0))
	w.wait(7 * time.Minute)
	w.send(oneShot("r", run.Side)) // which is none of them
	text, err := json.Marshal(w.send(loop("r", 1)).State)
	req := loop("r", 2)
	if err != nil || json.Unmarshal(text, &req.Stored) != nil {
		t.Fatal(err, string(text))
	}
	w.Router = New(w.Config())
	if got, want := w.send(req).State.Habits, (Habits{Gaps: [6]uint16{0: 1, 2: 1}, Pace: 19_495, Sent: 43000, Fresh: 2000}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
