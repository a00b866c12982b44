package stats

import (
	"maps"
	"slices"
)

// A Pair is the two sides of a trial.
type Pair struct {
	Trial, Incumbent Arm

	apart bool // their runs, or those with an outcome, are of different periods
}

func (p *Pair) arms() [2]*Arm { return [2]*Arm{&p.Trial, &p.Incumbent} }

// Pool joins the periods in which a trial had different shares. Work changes with time, so plain sums would set one
// arm's late runs against the other's early ones. Each period gets the same weight in both, as in Mantel and Haenszel's
// test, and the result counts as only so many runs as those weights leave it worth.
func Pool(byShare map[float64]*Pair) *Pair {
	var periods []*Pair
	for _, share := range slices.Sorted(maps.Keys(byShare)) { // in one order, for one rounding
		periods = append(periods, byShare[share])
	}
	pool := new(Pair)
	for side, arm := range pool.arms() {
		for i, sum := range arm.samples() {
			var own, other []float64
			for _, p := range periods {
				own, other = append(own, p.arms()[side].samples()[i].N), append(other, p.arms()[1-side].samples()[i].N)
			}
			each, together := weights(own, other)
			for j, weight := range each {
				period := periods[j].arms()[side]
				if sum.add(*period.samples()[i], weight); sum == &arm.Timed {
					arm.Times.add(period.Times, weight)
				}
			}
			if !together && sum.N > 0 && slices.Max(other) > 0 && (sum == &arm.Troubled || sum == &arm.Finished) {
				pool.apart = true
			}
		}
	}
	return pool
}

// weights returns what each of an arm's runs counts for in each period, from the numbers of runs on both sides. If no
// period has both, the arm can only be described, and each counts for one.
func weights(own, other []float64) (each []float64, together bool) {
	each, most := make([]float64, len(own)), 0.0
	for i, n := range own {
		if n > 0 {
			each[i] = other[i] / (n + other[i])
			most = max(most, each[i])
		}
	}
	if most == 0 {
		return slices.Repeat([]float64{1}, len(own)), false
	}
	var sum, squares float64
	for i, n := range own {
		each[i] /= most // so that a single period has no rounding
		sum, squares = sum+n*each[i], squares+n*each[i]*each[i]
	}
	for i := range each {
		each[i] *= sum / squares
	}
	return each, true
}
