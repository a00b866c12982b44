package route

import (
	"strings"
	"testing"
	"time"

	"tsugi/internal/llm"
)

func TestCapacityIsLearntFromMisses(t *testing.T) {
	type reply struct{ left, after, read int }
	hit := reply{50_000, 10_000, 50_000}
	for name, c := range map[string]struct {
		replies []reply
		want    int
	}{
		"only hits":             {[]reply{hit, {50_000, 900_000, 49_000}}, 0},
		"it never caches":       {[]reply{{50_000, 80_000, 0}, {50_000, 80_000, 0}}, 0},
		"the end is gone":       {[]reply{hit, {50_000, 80_000, 20_000}}, 100_000},
		"all is gone":           {[]reply{hit, {50_000, 150_000, 0}, {50_000, 120_000, 0}, {50_000, 130_000, 0}}, 120_000},
		"a prompt is too large": {[]reply{hit, {150_000, 0, 100_000}}, 100_000},
		"a restart":             {[]reply{hit, {50_000, 10_000, 0}}, 0},
		"a hit shows more":      {[]reply{hit, {50_000, 80_000, 20_000}, {50_000, 200_000, 50_000}}, 250_000},
	} {
		var m occupancy
		now := time.Unix(0, 0)
		for _, r := range c.replies {
			m.learn(r.left, r.after, r.read, now)
		}
		if m.size != c.want {
			t.Errorf("%s: the size is %d, want %d", name, m.size, c.want)
		}
		if m.learn(hit.left, hit.after, hit.read, now.Add(capacityLasts+time.Second)); m.size != 0 {
			t.Errorf("%s: a day later the size is still %d", name, m.size)
		}
	}
}

func TestGainCountsWhatIsPushedOut(t *testing.T) {
	now := time.Unix(0, 0)
	for _, c := range []struct {
		name       string
		away, pace time.Duration // of the other run
		tokens     int
		want       int
	}{
		{"due soon", 0, soon, 60_000, 0},
		{"slow", 0, 3 * soon, 60_000, 30_000 - 10_000},
		{"long gone", 10 * soon, soon, 60_000, 30_000 - 3000},
		{"both fit", 0, soon, 30_000, 30_000},
	} {
		m := occupancy{capacity: capacity{size: 100_000}}
		m.enter(entry{run: "own", tokens: c.tokens})
		m.enter(entry{"other", 70_000, now.Add(-c.away), c.pace})
		if got := m.gain("own", c.tokens, c.tokens, now); got != c.want {
			t.Errorf("%s: the gain is %d, want %d", c.name, got, c.want)
		}
	}
}

func TestOnlyTheLatestEntriesAreKept(t *testing.T) {
	var m occupancy
	for n := range 3 * maxEntries {
		m.enter(entry{run: string(rune('a' + n)), tokens: 1})
	}
	if after, known := m.enter(entry{run: "a"}); known || after != maxEntries || len(m.entries) != maxEntries {
		t.Errorf("got %d, %t with %d entries", after, known, len(m.entries))
	}
}

// Two runs come to share A while B is down. They part only if A cannot hold both.
func TestARunLeavesAFullServer(t *testing.T) {
	const paid = ", price: {input: 1, output: 1}"
	for name, c := range map[string]struct {
		model, route string
		size         int
		leaves       bool
	}{
		"full":           {"", "max_switches: 1", 30_000, true},
		"roomy":          {"", "max_switches: 1", 100_000, false},
		"no switches":    {"", "max_switches: 0", 30_000, false},
		"a stated order": {"", "rank: order", 30_000, false},
		"paid":           {paid, "max_switches: 1", 30_000, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "models: {A: {backend: a, id: m"+c.model+"}, B: {backend: b, id: m"+c.model+"}}\n"+
				"routes: [{models: [A, B], "+c.route+"}]")
			latest := map[string]Request{}
			w.usage = func(model string, req Request) llm.Usage {
				read := req.Tokens - 1000
				if last := latest[model]; last.Run != req.Run {
					read = min(read, c.size-last.Tokens)
				}
				latest[model] = req
				return llm.Usage{Input: req.Tokens, CacheRead: read, CacheKnown: true}
			}
			w.want(loop("r", 0), "A")
			w.want(loop("r", 1), "A")
			w.fail("B", llm.Down)
			if s := w.send(loop("s", 0)); !strings.HasSuffix(s.path, "A") {
				t.Fatalf("it went to %q", s.path)
			}
			var r, s served
			for n := range 6 {
				w.wait(10 * time.Second)
				r = w.send(loop("r", n+2))
				w.wait(10 * time.Second)
				s = w.send(loop("s", n+1))
			}
			want := 0
			if c.leaves {
				want = 1
			}
			if (r.path != s.path) != c.leaves || r.State.Switches+s.State.Switches != want || r.State.Rebalances+s.State.Rebalances != want {
				t.Errorf("they end with %+v and %+v", r.State, s.State)
			}
			if route := w.Config().Routes[0]; c.leaves && (!r.State.maySwitch(route) || !s.State.maySwitch(route)) {
				t.Error("leaving used up a switch")
			}
		})
	}
}
