package route

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// A costs less by its price tag, and B once its cache is warm.
const tariffs = `
models:
  A: {backend: a, price: {input: 2, output: 10}}
  B: {backend: b, price: {input: 3, cache_read: 0.3, output: 10}}
routes: [{models: [A, B], rank: cost}]`

func oneShot(run, role string) Request {
	req := loop(run, 0)
	req.Body.Tools, req.Role = nil, role
	return req
}

func TestCostKeepsALoopWhereItsCacheIsCheap(t *testing.T) {
	w := newWorld(t, tariffs)
	for n := range 60 {
		req := loop("r", n)
		req.Turn.AfterAnswer = n%10 == 0
		w.wantState(w.want(req, "B"), "B", 0, 0)
		title := oneShot("title"+strconv.Itoa(n), []string{run.Side, "main"}[n%2]) // marked by the client or not
		title.Run = "r"
		w.want(title, "A")
		w.want(oneShot("question"+strconv.Itoa(n), "main"), "A")
		w.wait(20 * time.Second)
	}
}

func TestACacheThatNeverHitsLosesItsCredit(t *testing.T) {
	w := newWorld(t, tariffs)
	w.usage = func(_ string, req Request) llm.Usage { return llm.Usage{Input: req.Tokens, CacheKnown: true} }
	for n := range 15 {
		w.want(loop("r", n), "B")
	}
	w.wantState(w.want(turn("r", 15), "A"), "A", 1, 0)
}

func TestMissesOfShortPromptsCostNoCredit(t *testing.T) {
	w := newWorld(t, tariffs)
	w.usage = func(_ string, req Request) llm.Usage { return llm.Usage{Input: req.Tokens, CacheKnown: true} }
	for range 30 {
		req := turn("r", 0)
		req.Tokens, req.Sizes = 900, []int{800, 900}
		w.want(req, "B")
	}
}

func TestALargeRequestDoesNotMakeAModelSlow(t *testing.T) {
	m := newModelStats(new(backendStats))
	m.learnSpeed(Outcome{
		Usage: llm.Usage{Output: 10 * typicalOutput}, FirstToken: 10 * time.Second, Elapsed: 30 * time.Second,
	}, 10*typicalPrompt)
	if m.paces.p95 != 3*time.Second || m.times.p95 != 30*time.Second {
		t.Errorf("the pace is %v, and the time %v", m.paces.p95, m.times.p95)
	}
}

func TestP95(t *testing.T) {
	var times timings
	var all []time.Duration
	for n := range 200 {
		all = append(all, time.Duration(1+n*7919%101))
		times.add(all[n])
		sorted := slices.Sorted(slices.Values(all[max(0, len(all)-64):]))
		if want := sorted[(len(sorted)*95+99)/100-1]; times.p95 != want {
			t.Fatalf("after %d replies it is %d, want %d", n+1, times.p95, want)
		}
	}
}

func TestASwitchMustEarnBackTheCache(t *testing.T) {
	for price, want := range map[string]string{
		"input: 2.7, cache_read: 0.27, output: 9": "B", // a tenth cheaper, which its cold start eats
		"input: 1, cache_read: 0.1, output: 3":    "A",
	} {
		w := newWorld(t, `
models: {A: {backend: a, price: {`+price+`}}, B: {backend: b, price: {input: 3, cache_read: 0.3, output: 10}}}
routes: [{models: [A, B], rank: cost}]`)
		w.fail("A", llm.Down)
		w.want(loop("r", 80), "A B")
		w.wait(time.Minute)
		w.want(loop("r", 81), "B")
		w.want(turn("r", 82), want)
	}
}

func TestExpectedCacheHit(t *testing.T) {
	for _, c := range []struct {
		name, model string
		change      func(*world, *Request)
		want        int
	}{
		{"the last prompt", "cache: {ttl: 5m}", func(w *world, _ *Request) { w.wait(4 * time.Minute) }, 30000},
		{"expired", "cache: {ttl: 5m}", func(w *world, _ *Request) { w.wait(6 * time.Minute) }, 0},
		{"no lifetime", "id: x", func(w *world, _ *Request) { w.wait(time.Hour) }, 30000},
		{"below the minimum", "cache: {min_tokens: 30001}", func(*world, *Request) {}, 0},
		{"the last message changed", "id: x", func(_ *world, a *Request) { a.Cache[11], a.Cache[12] = 1, 2 }, 29000},
		{"another run's", "id: x", func(_ *world, a *Request) { a.Run, a.Cache = "s", append(a.Cache[:6], 1) }, 23000},
		{"another effort", "id: x", func(_ *world, a *Request) { a.Body.Effort = llm.EffortHigh }, 0},
		{"an effort that is not sent", "reasoning: false", func(_ *world, a *Request) { a.Body.Effort = llm.EffortHigh }, 30000},
	} {
		w, req := newWorld(t, "models: {A: {backend: a, "+c.model+"}}"), loop("r", 11)
		w.want(loop("r", 10), "A")
		c.change(w, &req)
		if got := w.want(req, "A").Ranked[0].Cached; got != c.want {
			t.Errorf("%s: expects %d cached tokens, want %d", c.name, got, c.want)
		}
	}
}

func TestPrefixesAreSizedFromTheRequest(t *testing.T) {
	w := newWorld(t, "models: {A: {backend: a}}")
	body, cache := &llm.Request{System: []llm.Block{llm.TextBlock("Be brief.")}}, []uint64{0}
	before := 0
	for _, added := range []int{1, 5, 1, 2} {
		for range added {
			body, cache = body.With(llm.Say(llm.User, fmt.Sprint(cache))), append(cache, uint64(len(cache)))
		}
		req := loop("r", 0)
		req.Body, req.Cache, req.Sizes, req.Tokens = body, cache, nil, body.EstimateTokens()
		if got := w.want(req, "A").Ranked[0].Cached; got != before {
			t.Fatalf("expects %d cached tokens, want %d", got, before)
		}
		before = req.Tokens
	}
}

func TestLatencyFindsTheFasterModel(t *testing.T) {
	for _, ids := range []string{"{A: {backend: a}, B: {backend: b}}", "{A: {backend: a, id: m}, B: {backend: b, id: m}}"} {
		w := newWorld(t, "models: "+ids+"\nroutes: [{models: [A, B], rank: latency}]")
		w.slow["A"], w.slow["B"] = 5*time.Second, time.Second
		w.want(loop("r", 0), "A")
		w.want(turn("r", 1), "A") // that B is untimed is no reason to leave
		for n := range 10 {
			w.want(loop(strconv.Itoa(n), 0), "B")
		}
		w.want(loop("r", 2), "A")
		w.wantState(w.want(turn("r", 3), "B"), "B", 1, 0)
	}
}

func TestBalancedWeighsCostMoreAsTheBudgetRunsOut(t *testing.T) {
	w := newWorld(t, `
models: {fast: {backend: a, price: {input: 2, output: 2}}, cheap: {backend: b, price: {input: 1, output: 1}}}
routes: [{models: [fast, cheap], rank: balanced}]`)
	w.slow["fast"], w.slow["cheap"] = time.Second, 20*time.Second
	w.want(loop("1", 0), "cheap")
	w.want(loop("2", 0), "fast")
	req := loop("3", 0)
	req.Budget, req.BudgetShare = 100, 0.9
	w.want(req, "fast")
	req.Run, req.BudgetShare = "4", 0.1
	w.want(req, "cheap")
}

func TestBadRepliesCountAgainstAModel(t *testing.T) {
	for _, prices := range [][2]string{{"", ""}, {", price: {input: 1, output: 1}", ", price: {input: 2, output: 2}"}} {
		w := newWorld(t, "models: {A: {backend: a"+prices[0]+"}, B: {backend: b"+prices[1]+"}}\nroutes: [{models: [A, B], rank: cost}]")
		for n := range 7 {
			w.fail("A", llm.Broken)
			w.want(loop(strconv.Itoa(n), 0), "A B")
		}
		w.want(loop("shunned", 0), "B")
		w.wait(stale + time.Second)
		w.want(loop("forgiven", 0), "A")
	}
}

const replicas = `
models: {A: {backend: a, id: m}, B: {backend: b, id: m}, C: {backend: c, id: m}, D: {backend: d, id: m}}
routes: [{models: [A, B, C, D], rank: %s}]`

func sharing(prefix uint64, req Request) Request {
	req.Cache[0] = prefix
	return req
}

func TestServersOfOneModelShareLoad(t *testing.T) {
	for _, rank := range []string{"cost", "latency", "balanced"} {
		w := newWorld(t, fmt.Sprintf(replicas, rank))
		homes, runs := map[int]string{}, map[string]int{}
		for n := range 40 {
			homes[n] = w.send(sharing(7, loop(strconv.Itoa(n), 0))).path
			runs[homes[n]]++
		}
		for n := range 40 {
			w.want(sharing(7, turn(strconv.Itoa(n), 1)), homes[n])
		}
		for server, count := range runs {
			if count > 11 {
				t.Errorf("%s: %s took %d of 40 runs with one system prompt", rank, server, count)
			}
		}
	}
}

func TestRunsWithACommonPrefixGoWhereItIsWarm(t *testing.T) {
	w := newWorld(t, fmt.Sprintf(replicas, "latency"))
	for prefix, server := range []string{"A", "B", "C", "D"} {
		w.want(sharing(uint64(prefix), loop("first"+server, 0)), server)
	}
	for n, prefix := range []uint64{2, 2, 0, 3, 1, 3} {
		w.want(sharing(prefix, loop(strconv.Itoa(n), 0)), string(rune('A'+prefix)))
	}
}

func TestAShortCommonPrefixDoesNotHerdRuns(t *testing.T) {
	w := newWorld(t, fmt.Sprintf(replicas, "balanced"))
	for _, server := range []string{"A", "B", "C"} {
		req := sharing(7, loop(server, 0))
		req.Sizes[0] = req.Tokens / 5
		w.want(req, server)
	}
}

func TestANewRunAvoidsAQueue(t *testing.T) {
	w := newWorld(t, `
backends:
  a: {wire: chat, url: "http://127.0.0.1:1", concurrency: 1}
  b: {wire: chat, url: "http://127.0.0.1:2", concurrency: 1}
models: {A: {backend: a, id: m}, B: {backend: b, id: m}}
routes: [{models: [A, B], rank: balanced}]`)
	w.want(sharing(7, loop("r", 0)), "A")
	busy, _ := w.Plan(sharing(7, loop("r", 1)), w.now)
	busy.Next(w.now)
	w.want(sharing(7, loop("s", 0)), "B")
}

func TestEffort(t *testing.T) {
	for _, c := range []struct{ asked, want llm.Effort }{
		{llm.EffortUnset, llm.EffortLow}, {llm.EffortNone, llm.EffortNone}, {llm.EffortMax, llm.EffortHigh},
	} {
		w := newWorld(t, "models: {A: {backend: a}}\nroutes: [{models: [A], effort: {default: low, max: high}}]")
		req := loop("r", 0)
		req.Body.Effort = c.asked
		if got := w.want(req, "A").attempts[0].Effort; got != c.want {
			t.Errorf("asked for %q and got %q, want %q", c.asked, got, c.want)
		}
	}
}

func TestEffortDropsNearTheEndOfABudgetIfThatPays(t *testing.T) {
	for _, c := range []struct {
		n             int
		budget, share float64
		want          llm.Effort
	}{
		{0, 1, 0.5, llm.EffortHigh},
		{0, 1, 0.1, llm.EffortLow},
		{300, 1.5, 0.1, llm.EffortHigh}, // a cold cache of this size costs more than the thinking
	} {
		w := newWorld(t, "models: {A: {backend: a, price: {input: 3, cache_read: 0.3, output: 15}}}")
		for step, share := range []float64{1, c.share, c.share} {
			req := loop("r", c.n+step)
			req.Body.Effort, req.Budget, req.BudgetShare = llm.EffortHigh, c.budget, share
			if got := w.want(req, "A").attempts[0].Effort; step > 0 && got != c.want {
				t.Errorf("%+v: request %d has effort %q", c, step, got)
			}
		}
	}
}

func TestATrialGetsItsShareOfNewRuns(t *testing.T) {
	const models = "models: {A: {backend: a, price: {input: 1, output: 1}}, new: {backend: b}}\n"
	for _, route := range []string{"models: [A]", "models: [new, A], rank: cost"} {
		w := newWorld(t, models+"routes: [{models: [A]}]")
		for n := range 50 {
			w.want(loop("old"+strconv.Itoa(n), 0), "A")
		}
		w.Configure(parse(t, models+"routes: [{"+route+", trial: {model: new, share: 0.2}}]"))
		for n := range 50 {
			w.want(turn("old"+strconv.Itoa(n), 1), "A")
		}
		tried := 0
		for n := range 1000 {
			s := w.send(loop(strconv.Itoa(n), 0))
			w.want(turn(strconv.Itoa(n), 1), s.path)
			if s.path == "new" && s.Trial {
				tried++
			}
		}
		if tried < 160 || tried > 240 {
			t.Errorf("%s: the trial got %d of 1000 runs", route, tried)
		}
	}
}

func TestParallelRequestsOfOneRun(t *testing.T) {
	w, cfg := newWorld(t, chain), parse(t, chain)
	var group sync.WaitGroup
	for n := range 50 {
		group.Go(func() {
			own := *w
			own.faults = map[string][]*llm.Fault{}
			own.send(loop("r", n))
			own.Configure(cfg)
			own.Health(own.now)
		})
	}
	group.Wait()
	if state := w.want(loop("r", 50), "A").State; state.Requests != 51 {
		t.Fatalf("counted %d requests", state.Requests)
	}
}
