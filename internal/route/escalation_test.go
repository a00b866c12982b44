package route

import (
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/progress"
	"tsugi/internal/run"
)

// stuck returns a request at which a run's nth escalation is due.
func stuck(id string, n int) Request {
	req := loop(id, 5)
	req.Progress = progress.Status{Due: progress.Escalation, Escalations: n, Stuck: true}
	return req
}

// working returns a later request of that turn, in the run r.
func working(escalations int) Request {
	req := loop("r", 6)
	req.Progress.Escalations = escalations
	return req
}

func TestWhoTakesOverAStuckTurn(t *testing.T) {
	const priced = "models: {A: {backend: a, price: {input: 9, output: 9}}, B: {backend: b, price: {input: 1, output: 1}}, " +
		"C: {backend: c, price: {input: 2, output: 2}}}\n"
	const plain = "models: {A: {backend: a}, B: {backend: b}, C: {backend: c}}\n"
	for name, c := range map[string]struct {
		config string
		want   []string // the home, and then the model after each escalation; none for a stop
	}{
		"in order":          {chain, []string{"A", "B", "C", ""}},
		"by cost":           {priced + "routes: [{rank: cost}]", []string{"B", "C", "A", ""}},
		"too small":         {"models: {A: {backend: a}, B: {backend: b, context: 8000}, C: {backend: c}}", []string{"A", "C", ""}},
		"another server":    {"models: {A: {backend: a, id: x}, B: {backend: b, id: x}, C: {backend: c}}", []string{"A", "C", ""}},
		"on trial":          {plain + "routes: [{models: [A, B], trial: {model: C, share: 1}}]", []string{"C", "A", "B", ""}},
		"another's trial":   {plain + "routes: [{trial: {model: B, share: 0}}]", []string{"A", "C", "B", ""}},
		"without escalate":  {plain + "routes: [{on_stuck: [note, stop]}]", []string{"A", ""}},
		"without a stop":    {plain + "routes: [{on_stuck: escalate}]", []string{"A", "B", "C", "C"}},
		"without any steps": {plain + "routes: [{on_stuck: []}]", []string{"A", "A", "A"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.config)
			w.want(loop("r", 0), c.want[0])
			for i, model := range c.want[1:] {
				for range 2 { // a retry takes the same step
					s := w.want(stuck("r", i+1), model)
					if w.wantState(s, c.want[0], 0, 0); (s.Progress == progress.Stop) != (model == "") || s.fault != nil {
						t.Errorf("escalation %d: the step is %q, and the fault %v", i+1, s.Progress, s.fault)
					}
				}
			}
			w.want(turn("r", 7), c.want[0])
		})
	}
}

func TestEscalationIsNoSwitch(t *testing.T) {
	w := newWorld(t, "models: {A: {backend: a, price: {input: 1, output: 1}}, B: {backend: b, price: {input: 1.2, output: 1, cache_read: 0.01}}}\n"+
		"routes: [{rank: cost, max_switches: 3}]")
	w.runs.Add("r", State{Version: 1, Route: "*", Home: "A"})
	w.want(stuck("r", 1), "B")
	for range 2 * movesAfter {
		if s := w.want(working(1), "B"); s.Result != Escalated || s.Progress != "" {
			t.Fatalf("%+v", s.Decision)
		}
	}
	side := working(1)
	side.Role = run.Side
	if s := w.send(side); s.Result == Escalated {
		t.Error("a side request is escalated")
	}
	w.wantState(w.want(turn("r", 7), "A"), "A", 0, 0)
}

func TestEscalationOutlastsACompaction(t *testing.T) {
	w := newWorld(t, chain)
	in := func(turn string, req Request) Request { req.Turn.ID = turn; return req }
	w.want(in("1", loop("r", 0)), "A")
	w.want(in("1", stuck("r", 1)), "B")
	w.want(in("1", working(0)), "B")
	w.want(in("1", stuck("r", 1)), "C")
	w.want(in("1", stuck("r", 1)), "C")
	w.want(in("2", working(0)), "A")
}

func TestAModelKeepsTheTurnThoughAnEarlierOneDropsOut(t *testing.T) {
	w := newWorld(t, "models: {A: {backend: a}, B: {backend: b, context: 26000}, C: {backend: c}, D: {backend: d}}")
	w.want(stuck("r", 1), "B")
	w.want(stuck("r", 2), "C")
	w.want(working(2), "C") // which is too long for B
}

func TestEscalationMeetsFaults(t *testing.T) {
	w := newWorld(t, chain)
	w.want(loop("r", 0), "A")
	w.fail("B", llm.Down)
	w.wantState(w.want(stuck("r", 1), "B C"), "A", 0, 1)
	w.want(working(1), "B") // one stray fault does not cost it the turn
	w.fail("B", llm.Empty)
	w.fail("C", llm.Empty)
	w.want(working(1), "B C A")
}

func TestEscalationKeepsToTheBudget(t *testing.T) {
	w := newWorld(t, "models: {A: {backend: a, price: {input: 0, output: 0}}, B: {backend: b, price: {input: 9, output: 9}}}")
	with := func(usd float64, req Request) Request { req.Budget = usd; return req }
	w.want(with(5, stuck("r", 1)), "B")
	w.want(with(0.01, working(1)), "A") // the run is no longer stuck, so it goes on
	if s := w.want(with(0.01, stuck("other", 1)), ""); s.Progress != progress.Stop || len(s.RuledOut) != 1 {
		t.Errorf("%+v", s.Decision)
	}
}
