package route

import (
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// A world is a router, a clock and models that answer as they are told to.
type world struct {
	testing.TB
	*Router
	now    time.Time
	faults map[string][]*llm.Fault  // each model's next outcomes; after them it answers well
	slow   map[string]time.Duration // its time for a reply
	usage  func(model string, req Request) llm.Usage
}

// parse reads a config whose backends a, b, c and d are given.
func parse(t testing.TB, text string) *config.Config {
	t.Helper()
	if !strings.Contains(text, "backends:") {
		text = `backends:
  a: {wire: chat, url: "http://127.0.0.1:1"}
  b: {wire: chat, url: "http://127.0.0.1:2"}
  c: {wire: chat, url: "http://127.0.0.1:3"}
  d: {wire: chat, url: "http://127.0.0.1:4"}
` + text
	}
	cfg, err := config.Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func newWorld(t testing.TB, text string) *world {
	t.Helper()
	return &world{
		TB: t, Router: New(parse(t, text)), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		faults: map[string][]*llm.Fault{}, slow: map[string]time.Duration{},
		usage: func(_ string, req Request) llm.Usage { return llm.Usage{Input: req.Tokens, Output: 400} },
	}
}

const chain = `
models: {A: {backend: a}, B: {backend: b}, C: {backend: c}}
routes: [{models: [A, B, C], max_switches: 1}]`

// loop returns the nth request of an agent's run, in the middle of a turn. Each adds 1,000 tokens to 20,000.
func loop(id string, n int) Request {
	req := Request{
		Body: &llm.Request{Model: "any", Tools: []llm.Tool{{Name: "Bash"}}},
		Run:  id, Role: "main", Turn: run.Turn{AfterAnswer: n == 0}, Budget: math.Inf(1), BudgetShare: 1,
	}
	seed := fnv.New64a()
	seed.Write([]byte(id))
	for i := range n + 2 {
		req.Cache, req.Sizes = append(req.Cache, seed.Sum64()+uint64(i)), append(req.Sizes, 19000+1000*i)
	}
	req.Tokens = req.Sizes[n+1]
	return req
}

// turn is loop for a request that starts a turn.
func turn(run string, n int) Request {
	req := loop(run, n)
	req.Turn.AfterAnswer = true
	return req
}

func fault(kind llm.FaultKind) *llm.Fault { return llm.Faultf(kind, "it was %s", kind) }

func (w *world) fail(model string, kinds ...llm.FaultKind) {
	for _, kind := range kinds {
		w.faults[model] = append(w.faults[model], fault(kind))
	}
}

// A served request tells its attempts as "A B B!", where ! is a call that carried a correction.
type served struct {
	Decision
	path     string
	attempts []Attempt
	fault    *llm.Fault
}

func (w *world) send(req Request) (s served) {
	plan, fault := w.Plan(req, w.now)
	if s.fault = fault; plan == nil {
		return s
	}
	step := plan.Next(w.now)
	for ; step.Action == Call; step = plan.Next(w.now) {
		name := step.Attempt.Model.Name
		s.attempts, s.path = append(s.attempts, step.Attempt), strings.TrimSpace(s.path+" "+name)
		if step.Attempt.Kind == Correction {
			s.path += "!"
		}
		outcome := Outcome{Usage: w.usage(name, req), Elapsed: w.slow[name]}
		if faults := w.faults[name]; len(faults) > 0 {
			outcome.Fault, w.faults[name] = faults[0], faults[1:]
			if slices.Contains([]llm.FaultKind{llm.Down, llm.KeyRejected, llm.Refused, llm.TooLong}, kindOf(outcome.Fault)) {
				outcome.Usage = llm.Usage{}
			}
		}
		w.now = w.now.Add(outcome.Elapsed + time.Millisecond)
		plan.Report(outcome, w.now)
	}
	if step.Action == Fail {
		s.fault = plan.Fault()
	}
	s.Decision = plan.Finish(step.Action != Fail)
	return s
}

// want sends a request and checks which models it went to.
func (w *world) want(req Request, path string) served {
	w.Helper()
	s := w.send(req)
	if s.path != path {
		w.Fatalf("went to %q, want %q: %s; %v; %+v", s.path, path, s.Why, s.fault, s.Ranked)
	}
	return s
}

func (w *world) wantState(s served, home string, switches, recoveries int) {
	w.Helper()
	if got := s.State; got.Home != home || got.Switches != switches || got.Recoveries != recoveries {
		w.Fatalf("the run has %+v, want home %q, %d switches and %d recoveries", got, home, switches, recoveries)
	}
}

func (w *world) wait(d time.Duration) { w.now = w.now.Add(d) }
