package route

import (
	"fmt"
	"testing"
	"time"

	"tsugi/internal/llm"
)

const siblings = `
models: {A1: {backend: a}, A2: {backend: a}, A3: {backend: a}, B: {backend: b}}
routes: [{models: [A1, A2, A3, B]}]
`

func (w *world) wantResting(want string) {
	w.Helper()
	var resting []string
	for _, row := range w.Health(w.now) {
		if row.Resting {
			resting = append(resting, row.Model)
		}
	}
	if got := fmt.Sprint(resting); got != want {
		w.Fatalf("%s are resting, want %s", got, want)
	}
}

func TestAFaultRestsWhatItIsKnownToConcern(t *testing.T) {
	for name, tc := range map[string]struct {
		fault               llm.Fault
		path, resting, next string
	}{
		"no access":       {llm.Fault{Kind: llm.KeyRejected, Status: 403}, "A1 A2", "[A1]", "A2"},
		"an outage":       {llm.Fault{Kind: llm.Down, Status: 500}, "A1 A2", "[A1]", "A2"},
		"a rate limit":    {llm.Fault{Kind: llm.KeyRejected, Status: 429, RetryAfter: time.Minute}, "A1 A2", "[A1]", "A2"},
		"a missing model": {llm.Fault{Kind: llm.Refused, Status: 404, Reach: llm.TheModel}, "A1 A2", "[A1]", "A2"},
		"a stall":         {llm.Fault{Kind: llm.Cut, Reach: llm.TheModel}, "A1 A2", "[A1]", "A2"},
		"a cut":           {llm.Fault{Kind: llm.Cut}, "A1 A2", "[]", "A1"},
		"no connection":   {llm.Fault{Kind: llm.Down, Reach: llm.TheBackend}, "A1 B", "[A1 A2 A3]", "B"},
		"a bad key":       {llm.Fault{Kind: llm.KeyRejected, Status: 401, Reach: llm.TheBackend}, "A1 B", "[A1 A2 A3]", "B"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, siblings)
			w.faults["A1"] = []*llm.Fault{&tc.fault}
			w.want(loop("1", 0), tc.path)
			w.want(loop("2", 0), tc.next)
			w.wantResting(tc.resting)
			w.wait(time.Minute)
			w.want(loop("3", 0), "A1")
			w.wantResting("[]")
		})
	}
}

func TestOneModelsFaultEndsItsBackendsRest(t *testing.T) {
	w := newWorld(t, siblings)
	w.faults["A1"] = []*llm.Fault{{Kind: llm.Down, Reach: llm.TheBackend}, {Kind: llm.KeyRejected, Status: 403}}
	w.want(loop("1", 0), "A1 B")
	w.wait(firstRest)
	w.want(loop("2", 0), "A1 A2")
	w.wantResting("[A1]")
}

func TestADeadBackendLeavesAnAttemptForTheNext(t *testing.T) {
	for attempts, path := range map[int]string{2: "A1 B", 3: "A1 A2 B", 4: "A1 A2 A3 B"} {
		w := newWorld(t, fmt.Sprintf("%slimits: {attempts: %d}", siblings, attempts))
		for _, model := range []string{"A1", "A2", "A3"} {
			w.fail(model, llm.Down)
		}
		w.want(loop("r", 0), path)
	}
}

func TestLeavingAQueueIsNoAttempt(t *testing.T) {
	w := newWorld(t, siblings+"limits: {attempts: 1}")
	w.faults["A1"] = []*llm.Fault{{Kind: llm.Down, Reach: llm.TheBackend, Unsent: true}}
	w.want(loop("r", 0), "A1 B")
	if calls := w.Health(w.now)[0].Calls; calls != 0 {
		t.Errorf("it counts as %d calls", calls)
	}

	w = newWorld(t, "models: {A1: {backend: a}, A2: {backend: a}}\nroutes: [{models: [A1, A2]}]")
	w.faults["A1"] = []*llm.Fault{{Kind: llm.Down, Reach: llm.TheBackend, Unsent: true}}
	w.want(loop("r", 0), "A1") // and not into the same queue again
	w.want(loop("r", 0), "A1")
	w.wantResting("[]")
}

func TestARequestGoesBackToAQueueThatItLeftInVain(t *testing.T) {
	w := newWorld(t, "models: {A: {backend: a}, B: {backend: b}}\nroutes: [{models: [A, B]}]")
	left := &llm.Fault{Kind: llm.Down, Reach: llm.TheModel, Unsent: true}
	w.faults["A"], w.faults["B"] = []*llm.Fault{left, left}, []*llm.Fault{left}
	w.want(loop("r", 0), "A B A") // in the last two it had no other model, so it has waited there as long as it should
}
