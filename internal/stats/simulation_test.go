package stats

import (
	"cmp"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var repeats = flag.Int("repeats", 200, "how many times each trial is simulated")

// A model's runs have a log-normal cost, and cost twice as much if they do not finish.
type model struct {
	finishes, troubled float64
	usd, spread        float64 // the mean of a finished run, and the standard deviation of the logarithm
}

func (m model) run(random *rand.Rand, reported float64) Run {
	r := Run{Requests: 1, Stuck: random.Float64() < m.troubled, USD: m.usd * math.Exp(m.spread*random.NormFloat64()-m.spread*m.spread/2)}
	finished := random.Float64() < m.finishes
	if !finished {
		r.USD *= 2
	}
	r.Judged = random.Float64() < reported
	r.Finished = r.Judged && finished
	return r
}

// A world has a trial whose report is read at the end of every day.
type world struct {
	name             string
	trial, incumbent model
	share, reported  float64
	daily, days      int
}

// play returns the first verdict, and after how many runs it came. It shows each day's sums to look.
func (w world) play(random *rand.Rand, look func(p *Pair, runs int)) (result string, runs int) {
	var all Pair
	for range w.days {
		for range w.daily {
			if random.Float64() < w.share {
				all.Trial.Add(w.trial.run(random, w.reported).Arm(), 1)
			} else {
				all.Incumbent.Add(w.incumbent.run(random, w.reported).Arm(), 1)
			}
		}
		if runs += w.daily; look != nil {
			look(&all, runs)
		}
		if result, _ = all.decide(); result != TooEarly {
			break
		}
	}
	return result, runs
}

// results returns the share of trials with each result, and the runs that they took, in order.
func (w world) results() (shares map[string]float64, runs []int) {
	shares, random := map[string]float64{}, rand.New(rand.NewPCG(1, 2))
	for range *repeats {
		result, n := w.play(random, nil)
		shares[result], runs = shares[result]+1/float64(*repeats), append(runs, n)
	}
	slices.Sort(runs)
	return shares, runs
}

func quantile[T any](sorted []T, q float64) T { return sorted[int(q*float64(len(sorted)-1))] }

func TestEqualModelsGetAFalseVerdictAtMostOnceInTwenty(t *testing.T) {
	for _, w := range []world{
		{name: "half finish", trial: model{0.5, 0.1, 1, 1}, share: 0.5, reported: 1, daily: 20, days: 90},
		{name: "90% finish", trial: model{0.9, 0.3, 1, 1}, share: 0.5, reported: 1, daily: 20, days: 90},
		{name: "20% finish, share 10%", trial: model{0.2, 0.5, 1, 1}, share: 0.1, reported: 1, daily: 20, days: 90},
		{name: "98% finish, share 10%, very skewed", trial: model{0.98, 0.02, 1, 2}, share: 0.1, reported: 1, daily: 20, days: 90},
		{name: "70% finish, 30% reported", trial: model{0.7, 0.1, 1, 1.5}, share: 0.5, reported: 0.3, daily: 20, days: 90},
		{name: "no outcomes", trial: model{0.7, 0.3, 1, 1.5}, share: 0.1, daily: 20, days: 90},
		{name: "free, read after every run", trial: model{0.6, 0.2, 0, 0}, share: 0.5, reported: 1, daily: 1, days: 300},
		{name: "a year", trial: model{0.7, 0.2, 1, 1}, share: 0.5, reported: 1, daily: 10, days: 365},
	} {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			w.incumbent = w.trial
			shares, _ := w.results()
			wrong := shares[Better] + shares[Worse]
			if t.Logf("false verdicts: %.1f%%", 100*wrong); wrong > 0.05 {
				t.Error("that is too many")
			}
		})
	}
}

func usual(finishes, usd float64) model { return model{finishes, 0.1, usd, 1} }

func TestARealDifferenceIsFound(t *testing.T) {
	for _, c := range []struct {
		world
		want   string
		median int // of the runs that it may take
	}{
		{world{name: "90% against 30%", trial: usual(0.9, 1), incumbent: usual(0.3, 1)}, Better, 45},
		{world{name: "90% against 30%, share 10%", trial: usual(0.9, 1), incumbent: usual(0.3, 1), share: 0.1}, Better, 130},
		{world{name: "30% against 90%, at a tenth of the cost", trial: usual(0.3, 0.1), incumbent: usual(0.9, 1)}, Worse, 45},
		{world{name: "80% against 60%", trial: usual(0.8, 1), incumbent: usual(0.6, 1)}, Better, 260},
		{world{name: "70% against 80%, at a tenth of the cost", trial: usual(0.7, 0.1), incumbent: usual(0.8, 1)}, Worse, 900},
		{world{name: "all finish, at a tenth of the cost", trial: usual(1, 0.1), incumbent: usual(1, 1)}, Better, 160},
		{world{name: "80% each, at half the cost", trial: usual(0.8, 0.5), incumbent: usual(0.8, 1)}, Better, 700},
		{world{name: "80% each, at twice the cost", trial: usual(0.8, 2), incumbent: usual(0.8, 1)}, Worse, 700},
		{world{name: "no outcomes, 60% stuck against 10%", trial: model{1, 0.6, 1, 1}, incumbent: usual(1, 1), reported: 1e-9}, Worse, 70},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.share, c.reported, c.daily, c.days = cmp.Or(c.share, 0.5), cmp.Or(c.reported, 1), 10, 400
			shares, runs := c.results()
			t.Logf("%s in %.1f%%, the opposite in %.1f%%; half within %d runs, 90%% within %d", c.want, 100*shares[c.want],
				100*max(0, 1-shares[c.want]-shares[TooEarly]), quantile(runs, 0.5), quantile(runs, 0.9))
			if shares[c.want] < 0.9 || quantile(runs, 0.5) > c.median {
				t.Error("that is too few, or too late")
			}
		})
	}
}

// A shortfall well within the margin may pass for as many tasks. One of the whole margin does so at most once in twenty.
func TestACheapModelThatFinishesFewerIsNotBetter(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ finishes, most float64 }{{0.6, 0.01}, {0.7, 0.05}, {0.75, 0.35}} {
		w := world{trial: model{c.finishes, 0.1, 0.1, 1}, incumbent: model{0.8, 0.1, 1, 1}, share: 0.5, reported: 1, daily: 20, days: 150}
		shares, _ := w.results()
		if t.Logf("%.0f%% against 80%%: better in %.1f%%", 100*c.finishes, 100*shares[Better]); shares[Better] > c.most {
			t.Error("that is too many")
		}
	}
}

func TestTheRunsStillNeededAreAboutRight(t *testing.T) {
	for _, c := range []struct {
		world
		after int
	}{
		{world{name: "90% against 30%", trial: usual(0.9, 1), incumbent: usual(0.3, 1), daily: 2}, 16},
		{world{name: "80% against 60%", trial: usual(0.8, 1), incumbent: usual(0.6, 1), daily: 10}, 100},
		{world{name: "80% each, at half the cost", trial: usual(0.8, 0.5), incumbent: usual(0.8, 1), daily: 10}, 200},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.share, c.reported, c.days = 0.5, 1, 1000
			random, near := rand.New(rand.NewPCG(1, 2)), 0.0
			var ratios []float64
			for range *repeats {
				var said *int
				_, runs := c.play(random, func(p *Pair, runs int) {
					if runs == c.after {
						said = p.Verdict(c.share).MoreRuns
					}
				})
				if said != nil {
					ratio := float64(*said) / float64(runs-c.after)
					ratios, near = append(ratios, ratio), near+count(ratio > 1.0/3 && ratio < 3)
				}
			}
			slices.Sort(ratios)
			median := quantile(ratios, 0.5)
			t.Logf("after %d runs, said over needed: median %.2f, quartiles %.2f and %.2f; within three times in %.0f%%",
				c.after, median, quantile(ratios, 0.25), quantile(ratios, 0.75), 100*near/float64(len(ratios)))
			if median < 0.5 || median > 2 {
				t.Error("that is too far off")
			}
		})
	}
}

// busyRun has 1 to 30 requests, which share the run's own pace, and its own chances of a cache hit and of a fault.
func busyRun(random *rand.Rand) Run {
	r := model{0.7, 0.1, 1, 1}.run(random, 1)
	pace, hits, faults := 0.5*random.NormFloat64(), random.Float64(), 0.4*math.Pow(random.Float64(), 3)
	r.Requests, r.Times = 1+random.IntN(30), map[int]int{}
	for range r.Requests {
		r.Times[Step(time.Duration(5*math.Exp(pace+0.5*random.NormFloat64())*float64(time.Second)))]++
		r.KnownInput, r.CacheRead = r.KnownInput+1000, r.CacheRead+1000*int(count(random.Float64() < hits))
		if fault := random.Float64() / faults; fault < 0.8 {
			r.Rescued++
		} else if fault < 1 {
			r.Unrecovered++
		}
	}
	return r
}

func TestIntervalsHoldTheTruth(t *testing.T) {
	t.Parallel()
	names := []string{"finished", "cost a run", "cost a task", "cache hits", "rescues", "recovery", "stuck", "p95"}
	truths := []float64{0.7, 1.3, 1.3 / 0.7, 0.5, 0.08, 0.8, 0.1, 5 * math.Exp(1.645*math.Sqrt(0.5))}
	for _, runs := range []int{10, 30, 100} {
		random, held := rand.New(rand.NewPCG(1, 2)), make([]float64, len(names))
		for range *repeats {
			var arm Arm
			for range runs {
				arm.Add(busyRun(random).Arm(), 1)
			}
			f := arm.Figures()
			for i, e := range []Estimate{f.Finished, f.RunCost, f.TaskCost, f.CacheHits, f.Rescues, f.RecoveryRate, f.Stuck, f.P95} {
				held[i] += count(e.Low != nil && *e.Low <= truths[i] && truths[i] <= *e.High) / float64(*repeats)
			}
		}
		for i, name := range names {
			if t.Logf("%d runs, %s: %.1f%%", runs, name, 100*held[i]); held[i] < 0.9 {
				t.Error("that is too few")
			}
		}
	}
}
