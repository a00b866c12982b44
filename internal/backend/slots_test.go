package backend

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/preset"
	"tsugi/internal/script"
)

// A loop is a run that makes some calls, with a tool between them. Each takes 10 s, of which 4 s go to its prompt.
type loop struct {
	Owner
	calls      int
	from, tool time.Duration
	model      string
}

// played tells at which second each call began, and whose it was.
func played(b config.Backend, loops ...loop) string {
	u, start := newUpstream(&b), time.Now()
	var mu sync.Mutex
	var began []string
	var all sync.WaitGroup
	for i, l := range loops {
		l.Root = cmp.Or(l.Root, l.Run)
		all.Go(func() {
			time.Sleep(l.from + time.Duration(i)*time.Microsecond) // so that they come in order
			for n := range l.calls {
				t := u.queue.join(l.Owner, u.model(l.model))
				<-t.granted
				mu.Lock()
				began = append(began, fmt.Sprintf("%s@%.0f", l.Run, time.Since(start).Seconds()))
				mu.Unlock()
				time.Sleep(10*time.Second + time.Duration(i)*time.Microsecond)
				t.reading += 4 * time.Second
				u.queue.leave(t, l.tool > 0 && (n+1 < l.calls || l.calls == 1))
				time.Sleep(l.tool)
			}
		})
	}
	all.Wait()
	return strings.Join(began, " ")
}

func agent(run string, head uint64, calls int) loop {
	return loop{Owner: Owner{Run: run, Head: head}, calls: calls, tool: time.Second}
}

func subagent(run string, calls int) loop {
	l := agent(run, 9, calls)
	l.Starter, l.Root = "main", "main"
	return l
}

func (l loop) with(change func(*loop)) loop {
	change(&l)
	return l
}

func (l loop) at(from time.Duration) loop { return l.with(func(l *loop) { l.from = from }) }

func TestWhoGetsASlot(t *testing.T) {
	const s = time.Second
	unstated, one, two := config.Backend{Preset: preset.Ollama}, config.Backend{Preset: preset.Ollama, Concurrency: 1}, config.Backend{Preset: preset.Ollama, Concurrency: 2}
	llama, vllm := config.Backend{Preset: preset.LlamaCpp, Concurrency: 1}, config.Backend{Preset: preset.VLLM, Concurrency: 1}
	side := func(run string) loop { return loop{Owner: Owner{Run: run, Head: 7, Side: true}, calls: 1} }
	codex := agent("main", 1, 1).with(func(l *loop) { l.TitleFollows = true })
	slow, last := func(l *loop) { l.tool = time.Minute }, func(l *loop) { l.tool = 0 }
	nested := subagent("c", 1).with(func(l *loop) { l.Starter, l.Head = "a", 8 })
	report := subagent("a", 1).with(last).with(func(l *loop) { l.Side = true })
	for name, tc := range map[string]struct {
		backend config.Backend
		loops   []loop
		want    string
	}{
		"a lone run never waits":        {one, []loop{agent("a", 1, 3)}, "a@0 a@11 a@22"},
		"subagents go one by one":       {unstated, []loop{subagent("a", 2), subagent("b", 2)}, "a@0 a@11 b@21 b@32"},
		"or in turn on a large cache":   {vllm, []loop{subagent("a", 2), subagent("b", 2)}, "a@0 b@10 a@20 b@30"},
		"a slow tool loses its slot":    {one, []loop{subagent("a", 2).with(slow), subagent("b", 1)}, "a@0 b@14 a@70"},
		"a like prompt goes first":      {one, []loop{subagent("a", 1).with(last), agent("main", 1, 1), subagent("b", 1).with(last)}, "a@0 b@10 main@20"},
		"a parent holds nothing back":   {one, []loop{agent("main", 1, 1), subagent("a", 1)}, "main@0 a@10"},
		"nor from its own side":         {one, []loop{agent("a", 1, 1), side("a").at(11 * s)}, "a@0 a@11"},
		"but an earlier side waits":     {one, []loop{agent("a", 1, 2), side("a").at(s)}, "a@0 a@11 a@21"},
		"a stranger waits one reading":  {one, []loop{agent("a", 1, 5), agent("b", 2, 1).at(12 * s)}, "a@0 a@11 a@22 b@32 a@42 a@53"},
		"but not for a single call":     {one, []loop{agent("a", 1, 1), agent("b", 1, 1)}, "a@0 b@10"},
		"nor for a prompt that's saved": {llama, []loop{agent("a", 1, 3), agent("b", 2, 1).at(12 * s)}, "a@0 a@11 b@21 a@31"},
		"nor for another model": {
			one, []loop{subagent("a", 2), subagent("b", 1).with(func(l *loop) { l.model = "other" })}, "a@0 b@10 a@20",
		},
		"nor on unstated slots": {unstated, []loop{agent("a", 1, 1), agent("b", 1, 1), agent("a", 1, 1)}, "a@0 b@0 a@0"},
		"a newcomer takes no held slot": {
			two, []loop{subagent("a", 2), subagent("b", 1).with(last), subagent("c", 1)}, "a@0 b@0 a@11 c@11",
		},
		"a tool's subagent waits for no sibling": {
			unstated, []loop{subagent("a", 1), subagent("b", 1), nested.at(11 * s)}, "a@0 c@11 b@25",
		},
		"a start that was found cached is worth its reading": {
			unstated, []loop{subagent("a", 1).with(last), subagent("b", 2).with(func(l *loop) { l.tool = 6 * s }), subagent("c", 1)}, "a@0 b@10 b@26 c@36",
		},
		"an ended run's side holds nothing": {
			unstated, []loop{subagent("a", 1).with(last), report.at(s), subagent("b", 1)}, "a@0 a@10 b@20",
		},
		"a working run's side does": {
			unstated, []loop{subagent("a", 2).with(func(l *loop) { l.tool = 12 * s }), report.at(s), subagent("b", 1)}, "a@0 a@10 a@22 b@32",
		},
		"a subagent waits one reading for a stranger": {
			one, []loop{agent("x", 1, 4), subagent("a", 1).at(s), subagent("b", 1).at(12 * s)}, "x@0 a@10 x@24 x@35 b@45 x@55",
		},
		"another caller's side is no title": {
			unstated, []loop{codex, side("x").at(s / 10).with(func(l *loop) { l.Caller = "x" }), side("title").at(s / 5)}, "x@0 title@0 main@10",
		},
		"nor is that of a run at work": {
			unstated, []loop{agent("x", 2, 1), codex.at(s), side("x").at(s + s/10), side("title").at(s + s/5)}, "x@0 title@1 main@11 x@14",
		},
		"a title goes first":      {unstated, []loop{codex, side("title").at(s / 10)}, "title@0 main@10"},
		"if it comes":             {unstated, []loop{codex}, "main@0"},
		"and would cost anything": {llama, []loop{codex, side("title").at(s / 10)}, "main@0 title@10"},
	} {
		var got string
		synctest.Test(t, func(*testing.T) { got = played(tc.backend, tc.loops...) })
		if got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestABatchStarvesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		batch := agent("main", 1, 100)
		got := played(config.Backend{Preset: preset.Ollama}, batch, batch.at(5*time.Second), subagent("a", 1).at(6*time.Second))
		if before, _, _ := strings.Cut(got, "a@"); strings.Count(before, "main") > 60 { // five minutes of them
			t.Errorf("got %s", got)
		}
	})
}

func TestNoSubagentStarves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := played(config.Backend{Preset: preset.Ollama}, subagent("a", 100), subagent("b", 1))
		if !slices.Contains(strings.Fields(got), "b@318") { // it first yields at 10 s, and a call is under way at 310 s
			t.Errorf("got %s", got)
		}
	})
}

func TestASecondAskKeepsItsSlotAndTheServerSaysWhatThatIsWorth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := script.New(script.Reply{Text: "Hello.", Reading: 3 * time.Second})
		f := serveInMemory(t, model, "preset: ollama")
		other := *f
		f.call.Slot, f.call.Owner, other.call.Owner = new(Slot), subagent("a", 0).Owner, subagent("b", 0).Owner
		f.complete()
		ends := make(chan []string)
		go func() { ends <- other.queueUp("m") }()
		time.Sleep(time.Hour)
		f.complete()
		asked := len(model.Requests())
		f.call.Slot.Release(true)
		if got := <-ends; asked != 2 || got[0] != "1h0m6s" {
			t.Errorf("the other call ended after %s, and %d were made before the slot was free", got, asked)
		}
	})
}

func TestASlotIsHeldOnlyForWhatItHasCached(t *testing.T) {
	for name, tc := range map[string]struct {
		cached int
		hosted bool
		want   string
	}{
		"each call adds to the prompt": {cached: 999, want: "30s"},
		"each is read anew":            {want: "10s"},
		"another server reads it":      {hosted: true, want: "0s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			done := `{"message":{"content":"Hello."},"done":true,"prompt_eval_duration":10000000000,` +
				`"prompt_eval_count":999,"prompt_eval_cached_count":%d}` + "\n"
			f := serveInMemory(t, script.New(script.Reply{Raw: []string{fmt.Sprintf(done, tc.cached)}}), "preset: ollama, concurrency: 1")
			f.call.Model.Hosted = tc.hosted
			other := *f
			f.call.Slot, f.call.Owner, other.call.Owner = new(Slot), subagent("a", 0).Owner, subagent("b", 0).Owner
			for range 3 {
				f.complete()
				f.call.Slot.Release(true)
			}
			if got, _ := time.ParseDuration(other.queueUp("m")[0]); got.Round(time.Second).String() != tc.want {
				t.Errorf("%s: the other call waited %s", name, got)
			}
		})
	}
}
