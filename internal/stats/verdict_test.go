package stats

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// armOf has n runs like one, of which the first few finish. With -1 for that, none has an outcome.
func armOf(n, finished int, like Run) (a Arm) {
	for i := range n {
		like.Judged, like.Finished = finished >= 0, i < finished
		a.Add(like.Arm(), 1)
	}
	return a
}

func both(a, b Arm) Arm {
	var sum Arm
	sum.Add(&a, 1)
	sum.Add(&b, 1)
	return sum
}

var (
	free     = Run{Requests: 1, KnownInput: 10, CacheRead: 8, Times: map[int]int{Step(time.Second): 1}}
	cheap    = Run{Requests: 1, USD: 0.1}
	dear     = Run{Requests: 1, USD: 1}
	unpriced = Run{Requests: 1, Unpriced: true}
	stuck    = Run{Requests: 1, Stuck: true}
)

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		trial, incumbent Arm
		want             string
	}{
		{Arm{}, Arm{}, "Too early: the two sides have not yet run side by side; it needs about"},
		{armOf(1, 1, free), Arm{}, "Too early: the two sides have not yet run side by side"},
		{armOf(1, 1, cheap), armOf(1, 0, dear), "Too early: the difference in finished tasks is not yet clear (100% against 0%); it needs about"},
		{armOf(20, 18, dear), armOf(20, 6, dear), "Better: it finishes more tasks (90% against 30%), at $1.1111 against $3.3333 for each."},
		{armOf(20, 6, cheap), armOf(20, 18, dear), "Worse: it finishes fewer tasks (30% against 90%)"},
		{armOf(20, 0, free), armOf(20, 20, free), "Worse: it finishes fewer tasks (0% against 100%)."},
		{armOf(50, 50, cheap), armOf(50, 50, dear), "Better: it finishes about as many tasks (100% against 100%) and costs less a run ($0.1000 against $1.0000)."},
		{armOf(50, 50, dear), armOf(50, 50, cheap), "Worse: it finishes about as many tasks (100% against 100%) and costs more a run"},
		{armOf(1000, 770, cheap), armOf(1000, 800, dear), "Too early: any difference in finished tasks is under 10 points"},
		{armOf(99, 0, cheap), armOf(99, 0, dear), "Too early"},
		{armOf(99, 99, unpriced), armOf(99, 99, dear), "; a price is unknown;"},
		{armOf(99, 99, free), armOf(99, 99, unpriced), "; a price is unknown;"},
		{armOf(20, 20, unpriced), armOf(20, 5, dear), "Better: it finishes more tasks (100% against 25%), at unknown against $4.0000 for each."},
		{armOf(99, 99, Run{USD: 0.99}), armOf(99, 99, dear), "Too early"},
		{armOf(5000, 4000, free), armOf(5000, 4000, free), "Too early: any difference in finished tasks is under 10 points (80% against 80%); you may as well end the trial, since it needs about 30000 more runs"},
		{armOf(99, 99, free), armOf(99, 99, stuck), "Better: it finishes about as many tasks (100% against 100%) and has fewer runs that get stuck"},
		{armOf(99, 99, stuck), armOf(99, 99, dear), "$1.0000), but it has more runs that get stuck, fail or need another model (100% against 0%)"},
		{armOf(99, -1, cheap), armOf(99, -1, dear), "cannot be compared; so far it costs less a run ($0.1000 against $1.0000); it needs about"},
		{armOf(20, -1, stuck), armOf(20, -1, dear), "Worse: it has more runs that get stuck, fail or need another model (100% against 0%), though"},
		{armOf(20, -1, free), armOf(20, -1, stuck), "Too early"},
		// Only the tasks that finish are reported.
		{both(armOf(30, 30, cheap), armOf(30, -1, Run{Requests: 1, Unrecovered: 1})), armOf(60, 60, dear), "Worse: it has more runs that"},
		{both(armOf(100, 100, cheap), armOf(100, -1, cheap)), armOf(200, 200, dear), "Too early: one side has outcomes for fewer of its runs (50% against 100%)"},
	} {
		p := Pool(map[float64]*Pair{0.5: {Trial: c.trial, Incumbent: c.incumbent}})
		v := p.Verdict(0.5)
		if !strings.Contains(v.Sentence, c.want) || (v.MoreRuns == nil) == (v.Result == TooEarly) {
			t.Errorf("got  %+v\nwant %s", v, c.want)
		}
		if _, err := json.Marshal([]Figures{p.Trial.Figures(), p.Incumbent.Figures()}); err != nil { // as for a NaN
			t.Errorf("%s: %v", c.want, err)
		}
	}
}

func TestAChangeOfShareMakesNoDifference(t *testing.T) {
	easy := &Pair{Trial: armOf(100, 90, cheap), Incumbent: armOf(900, 810, cheap)}
	hard := &Pair{Trial: armOf(500, 150, dear), Incumbent: armOf(500, 150, dear)}
	p := Pool(map[float64]*Pair{0.1: easy, 0.5: hard})
	a, b := p.Trial.Figures(), p.Incumbent.Figures()
	if math.Abs(*a.Finished.Value-*b.Finished.Value)+math.Abs(*a.RunCost.Value-*b.RunCost.Value) > 1e-9 || p.Trial.Finished.N > 600 {
		t.Errorf("got %+v", p)
	}
	apart := Pool(map[float64]*Pair{0.01: {Incumbent: easy.Incumbent}, 1: {Trial: hard.Trial}}).Verdict(1)
	if apart.Result != TooEarly || apart.MoreRuns != nil || !strings.Contains(apart.Sentence, "a share below 1") {
		t.Errorf("got %+v", apart)
	}
}

func TestEqualRunsDoNotLookCertain(t *testing.T) {
	like := free
	like.USD = 1
	arm := armOf(3, 3, like)
	f := arm.Figures()
	for i, e := range []Estimate{f.Finished, f.RunCost, f.TaskCost, f.CacheHits, f.Rescues, f.Stuck, f.P95} {
		if *e.Low > *e.Value || *e.Value > *e.High || *e.Low == *e.High {
			t.Errorf("figure %d is %v, from %v to %v", i, *e.Value, *e.Low, *e.High)
		}
	}
}
