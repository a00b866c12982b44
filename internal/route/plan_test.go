package route

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/run"
)

func TestNextStepAfterEachFault(t *testing.T) {
	type kinds = []llm.FaultKind
	always := func(kind llm.FaultKind) kinds { return kinds{kind, kind, kind, kind} }
	for _, c := range []struct {
		name       string
		a, b       kinds
		path, home string
		fails      llm.FaultKind
	}{
		{"empty", kinds{llm.Empty}, nil, "A B", "A", ""},
		{"broken", kinds{llm.Broken}, nil, "A B", "A", ""},
		{"cut", kinds{llm.Cut}, nil, "A B", "A", ""},
		{"refused", kinds{llm.Refused}, nil, "A B", "A", ""},
		{"down", kinds{llm.Down}, nil, "A B", "B", ""},
		{"spent", kinds{llm.KeyRejected}, nil, "A B", "B", ""},
		{"too long", kinds{llm.TooLong}, nil, "A B", "B", ""},
		{"over budget", kinds{llm.OverBudget}, nil, "A B", "B", ""},
		{"missed once", kinds{llm.SchemaMismatch}, nil, "A A!", "A", ""},
		{"missed twice", always(llm.SchemaMismatch), nil, "A A! B", "A", ""},
		{"left", kinds{llm.Canceled}, nil, "A", "", llm.Canceled},
		{"all broken", always(llm.Broken), always(llm.Broken), "A B B! B!", "", llm.Broken},
		{"all cut", always(llm.Cut), always(llm.Cut), "A B B A", "", llm.Cut},
		{"all down", always(llm.Down), always(llm.Down), "A B", "", llm.Down},
		{"the one that is up is asked again", kinds{llm.Empty}, kinds{llm.Down}, "A B A!", "A", ""},
		{"all too long", kinds{llm.TooLong}, kinds{llm.TooLong}, "A B", "", llm.TooLong},
		{"compacting beats a refusal", kinds{llm.Refused}, kinds{llm.TooLong}, "A B", "", llm.TooLong},
		{"waiting beats compacting", kinds{llm.TooLong}, kinds{llm.Down}, "A B", "", llm.Down},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, "models: {A: {backend: a}, B: {backend: b}}\nroutes: [{models: [A, B]}]")
			w.fail("A", c.a...)
			w.fail("B", c.b...)
			s := w.want(loop("r", 0), c.path)
			if kindOf(s.fault) != c.fails {
				t.Fatalf("failed with %v, want %q", s.fault, c.fails)
			}
			if c.fails == "" {
				w.wantState(s, c.home, 0, 1)
				return
			}
			for _, attempt := range s.attempts {
				if c.fails != llm.Canceled && !strings.Contains(s.fault.Message.Reveal(), attempt.Model.Name+": it was") {
					t.Errorf("%q has no reason for %s", s.fault.Message.Reveal(), attempt.Model.Name)
				}
			}
		})
	}
}

func TestOneCapCoversEveryCall(t *testing.T) {
	w := newWorld(t, chain+"\nlimits: {attempts: 2, time: 1m}")
	plan, _ := w.Plan(loop("r", 0), w.now)
	plan.Next(w.now)
	plan.Report(Outcome{Verdict: Announced}, w.now)
	if plan.Next(w.now.Add(time.Minute)).Action == Call {
		t.Error("a call started after the time limit")
	}
	if a := plan.Next(w.now).Attempt; a.Kind != Reminder || a.Model.Name != "A" {
		t.Fatalf("the second call was %+v", a)
	}
	plan.Report(Outcome{Fault: fault(llm.Broken), LastResort: true}, w.now)
	if plan.Next(w.now).Action == Call {
		t.Error("a third call started")
	}
	w.wantState(served{Decision: plan.Finish(true)}, "A", 0, 0)
}

func TestARefusalThatNamesAQuirkSaysNothingAgainstTheModel(t *testing.T) {
	w := newWorld(t, chain+"\nlimits: {attempts: 1}")
	w.faults["A"] = []*llm.Fault{{Kind: llm.TooLong, Tokens: 900, Window: 1000, Quirks: quirk.MaxOutput.Of("1024")}}
	s := w.want(loop("r", 0), "A A")
	w.wantState(s, "A", 0, 0)
	if health := w.Health(w.now)[0]; health.Calls != 1 || health.GoodCalls != 1 || s.State.Last.Reported != 20000 {
		t.Errorf("health is %+v, and the run has %+v", health, s.State)
	}
	w.want(loop("r", 1), "A")
}

func TestALastResortIsNoRecovery(t *testing.T) {
	w := newWorld(t, "models: {A: {backend: a}, B: {backend: b}}\nroutes: [{models: [A, B]}]\nlimits: {attempts: 3}")
	plan, _ := w.Plan(loop("r", 0), w.now)
	for _, outcome := range []Outcome{{Verdict: Announced}, {Fault: fault(llm.Broken), LastResort: true}, {Fault: fault(llm.Down)}} {
		plan.Next(w.now)
		plan.Report(outcome, w.now)
	}
	w.wantState(served{Decision: plan.Finish(plan.Next(w.now).Action == SendLastResort)}, "A", 0, 0)
}

func TestThreeRescuesInARowMoveTheHome(t *testing.T) {
	w := newWorld(t, chain)
	w.want(loop("r", 0), "A")
	w.faults["A"] = []*llm.Fault{fault(llm.Empty), fault(llm.Empty), nil}
	w.fail("A", llm.Empty, llm.Broken, llm.Cut)
	for i, path := range []string{"A B", "A B", "A", "A B"} {
		w.want(loop("r", 1+i), path)
	}
	w.wantState(w.want(loop("r", 5), "A B"), "A", 0, 4)
	w.wantState(w.want(loop("r", 6), "A B"), "B", 0, 5)
	w.want(loop("r", 7), "B")
}

func TestGoingBackWaitsForATurnAndObeysTheCap(t *testing.T) {
	w := newWorld(t, chain)
	w.want(loop("r", 0), "A")
	w.fail("A", llm.Down)
	w.wantState(w.want(loop("r", 1), "A B"), "B", 0, 1)
	w.wait(time.Minute)
	w.want(loop("r", 2), "B")
	w.wantState(w.want(turn("r", 3), "A"), "A", 1, 1)

	w.fail("A", llm.Down)
	w.wantState(w.want(loop("r", 4), "A B"), "B", 1, 2)
	w.wait(time.Minute)
	w.want(turn("r", 5), "B")
	w.fail("B", llm.Down)
	w.wantState(w.want(loop("r", 6), "B A"), "A", 1, 3) // the cap never fails a request
}

func TestAFailedSwitchFallsBackOnTheHome(t *testing.T) {
	w := newWorld(t, chain)
	w.fail("A", llm.Down, llm.Down)
	w.fail("B", llm.Down)
	w.want(loop("r", 0), "A B C")
	w.wait(time.Minute)
	w.wantState(w.want(turn("r", 1), "A C"), "C", 0, 2)
}

func TestTheClientsTurnIDOverridesTheHistory(t *testing.T) {
	w := newWorld(t, chain)
	in := func(id string, req Request) Request { req.Turn.ID = id; return req }
	w.fail("A", llm.Down)
	w.want(in("one", loop("r", 0)), "A B")
	w.wait(time.Minute)
	w.want(in("one", turn("r", 1)), "B")
	w.want(in("two", loop("r", 2)), "A")
}

func TestSideRequestsSetNoHome(t *testing.T) {
	w := newWorld(t, `
models: {A: {backend: a}, B: {backend: b}, C: {backend: c}}
routes: [{roles: [side], models: [C, B]}, {models: [A, B]}]`)
	side := loop("r", 0)
	side.Role = run.Side
	w.wantState(w.want(side, "C"), "", 0, 0)
	w.want(loop("r", 0), "A")
	w.fail("C", llm.Down)
	w.wantState(w.want(side, "C B"), "A", 0, 1)
}

func TestAnotherRouteStartsAfresh(t *testing.T) {
	w := newWorld(t, "models: {A: {backend: a}, B: {backend: b}}\nroutes: [{match: [b], models: [B, A]}, {models: [A, B]}]")
	w.want(loop("r", 0), "A")
	req := loop("r", 1)
	req.Body.Model = "b"
	w.wantState(w.want(req, "B"), "B", 0, 0)
}

func TestARestedBackendIsProbedByOneRequest(t *testing.T) {
	w := newWorld(t, chain)
	w.want(loop("old", 0), "A")
	w.want(loop("older", 0), "A")
	w.fail("A", llm.Down, llm.Down, llm.Down)
	w.want(loop("1", 0), "A B")
	w.wantState(w.want(loop("2", 0), "B"), "B", 0, 0)
	w.wantState(w.want(loop("old", 1), "A B"), "B", 0, 1)
	w.wantState(w.want(loop("older", 1), "B"), "B", 0, 1)
	if health := w.Health(w.now); !health[0].Resting || health[0].RestKind != llm.Down || health[1].Resting {
		t.Fatalf("health is %+v", health)
	}
	w.wait(firstRest)
	w.want(loop("3", 0), "A B")
	w.wait(firstRest)
	w.want(loop("4", 0), "B") // the second rest is longer
	w.wait(firstRest)

	probe, _ := w.Plan(loop("5", 0), w.now)
	if attempt := probe.Next(w.now).Attempt; attempt.Model.Name != "A" {
		t.Fatalf("the probe went to %s", attempt.Model.Name)
	}
	w.want(loop("6", 0), "B")
	probe.Finish(false) // never reported, so the next request probes
	w.want(loop("7", 0), "A")
	if health := w.Health(w.now)[0]; health.Resting || health.InFlight != 0 || health.Calls != 6 || health.GoodCalls != 3 {
		t.Fatalf("health is %+v", health)
	}
}

func TestAStrayFaultMovesNoOtherRun(t *testing.T) {
	w := newWorld(t, chain)
	w.want(loop("old", 0), "A")
	w.fail("A", llm.Down)
	w.want(loop("unlucky", 0), "A B")
	w.wantState(w.want(loop("old", 1), "A"), "A", 0, 0)
	w.want(loop("new", 0), "A")
}

func TestAHeldBudgetMovesNoRun(t *testing.T) {
	w := newWorld(t, chain)
	w.want(loop("r", 0), "A")
	w.faults["A"] = []*llm.Fault{{Kind: llm.OverBudget, RetryAfter: time.Second}}
	w.wantState(w.want(loop("r", 1), "A B"), "A", 0, 1)
}

func TestRestingFailsARequestOnlyWithinARetryAfter(t *testing.T) {
	w := newWorld(t, "models: {A: {backend: a}}")
	w.fail("A", llm.Down)
	w.want(loop("r", 0), "A")
	w.want(loop("r", 0), "A")

	w.faults["A"] = []*llm.Fault{{Kind: llm.KeyRejected, Status: 429, RetryAfter: 20 * time.Second}, {Kind: llm.KeyRejected, Status: 429}}
	w.want(loop("r", 1), "A")
	w.wait(5 * time.Second)
	if f := w.want(loop("r", 1), "").fault; f.Status != 429 || f.RetryAfter != 15*time.Second {
		t.Fatalf("got %+v", f)
	}
	w.wait(15 * time.Second)
	if f := w.want(loop("r", 1), "A").fault; f.Status != 429 || f.RetryAfter <= 0 {
		t.Fatalf("got %+v, want a 429 that says how long to wait", f)
	}
}

func TestARefusalOfTheRequestIsNotRetried(t *testing.T) {
	w := newWorld(t, "models: {A: {backend: a}}")
	w.faults["A"] = []*llm.Fault{{Kind: llm.Refused, Status: 400}}
	if f := w.want(loop("r", 0), "A").fault; f.Kind != llm.Invalid || f.Status != 400 {
		t.Fatalf("got %+v", f)
	}
}

func TestAReloadKeepsHomesAndFigures(t *testing.T) {
	w := newWorld(t, chain)
	w.fail("A", llm.Down)
	w.want(loop("r", 0), "A B")
	underWay, _ := w.Plan(loop("s", 0), w.now)
	underWay.Next(w.now)

	w.Configure(parse(t, chain))
	w.want(loop("new", 0), "B")
	w.wait(time.Minute)
	w.want(loop("r", 1), "B")

	w.Configure(parse(t, "models: {C: {backend: c}}"))
	underWay.Report(Outcome{}, w.now)
	underWay.Finish(true)
	w.want(loop("r", 2), "C")
}

func TestAnotherProcessResumesARun(t *testing.T) {
	first, second := newWorld(t, chain), newWorld(t, chain)
	first.fail("A", llm.Down)
	stored, err := json.Marshal(first.want(loop("r", 0), "A B").Decision)
	var decision Decision
	if err != nil || json.Unmarshal(stored, &decision) != nil {
		t.Fatalf("the decision does not survive JSON: %v", err)
	}
	req := loop("r", 1)
	req.Stored = &decision.State
	if second.Knows("r") {
		t.Fatal("it knows a run that it has not seen")
	}
	s := second.want(req, "B")
	second.wantState(s, "B", 0, 1)
	if s.Ranked[0].Cached != 20000 || !second.Knows("r") {
		t.Fatalf("it expects %d cached tokens", s.Ranked[0].Cached)
	}
	second.fail("B", llm.Down)
	second.want(req, "B A")
	second.wait(time.Minute)
	second.want(req, "A") // the stored state is now the older one
}
