package stats

import (
	"maps"
	"math"
	"slices"
	"time"
)

// stepsToDouble makes each step of time 9% longer than the last.
const stepsToDouble = 8

// Step returns the step of time that a duration is in. The first starts at a millisecond.
func Step(d time.Duration) int {
	return int(stepsToDouble * math.Log2(max(1, float64(d)/float64(time.Millisecond))))
}

func secondsAt(step float64) float64 { return math.Exp2(step/stepsToDouble) / 1000 }

// times sums up how long requests took. The steps from any one upwards add up to the X of a Sample: the requests that
// took at least so long. That Sample's Y is all of them.
type times map[int]Sample

func timesOf(requests map[int]int) (_ times, all Sample) {
	total := 0
	for _, n := range requests {
		total += n
	}
	t, slower := times{}, 0.0
	for _, step := range slices.Backward(slices.Sorted(maps.Keys(requests))) {
		n := float64(requests[step])
		t[step] = Sample{X: n, XX: n * (2*slower + n), XY: n * float64(total)}
		slower += n
	}
	return t, part(0, total)
}

func (t *times) add(other times, by float64) {
	if *t == nil && len(other) > 0 {
		*t = times{}
	}
	for step, more := range other {
		sum := (*t)[step]
		sum.add(more, by)
		if (*t)[step] = sum; sum.X <= 0 {
			delete(*t, step)
		}
	}
}

// p95 has Woodruff's interval: the times at the ends of the interval of the fraction that is slower.
func (t times) p95(all Sample) Estimate {
	const tail = 0.05
	if len(t) == 0 || all.Y <= 0 {
		return Estimate{}
	}
	step, within, slower := t.find(tail, all)
	value := secondsAt(float64(step) + within)
	if all.N < 2 {
		return Estimate{Value: &value}
	}
	bounds := wilson(tail, slower.worth())
	low, _, _ := t.find(bounds.High, all)
	high, _, _ := t.find(bounds.Low, all)
	return Interval{value, secondsAt(float64(low)), secondsAt(float64(high + 1))}.estimate()
}

// find returns the step in which the slowest fraction of the requests begins, how far into it, and the sample from it upwards.
func (t times) find(fraction float64, all Sample) (step int, within float64, slower Sample) {
	slower = all
	for _, step = range slices.Backward(slices.Sorted(maps.Keys(t))) {
		if slower.add(t[step], 1); slower.ratio() >= fraction {
			break
		}
	}
	return step, max(0, slower.X-fraction*all.Y) / t[step].X, slower
}
