package stats

import "math"

// clearly reports whether a difference of so many standard errors between two samples is beyond chance, however often it
// is looked at: with no real difference, it is ever true, one way or the other, with about that chance. This is Robbins'
// normal mixture, whose bar stays between 3 and 4 standard errors from dozens of runs to many thousands.
func clearly(errors float64, a, b Sample, chance float64) bool {
	const tuning = 3 // the bar is lowest at about a hundred runs
	if min(a.N, b.N) < fewest {
		return false
	}
	grown := 1 + a.N*b.N/(a.N+b.N)/tuning
	return errors > math.Sqrt(grown/(grown-1)*math.Log(grown/(chance*chance)))
}

// rateLead returns by how many standard errors one rate is above another and a gap. It is the root of the likelihood
// ratio's statistic, which, unlike a difference over its spread, holds at rates of 0 and 1.
func rateLead(a, b Sample, gap float64) float64 {
	if a.N <= 0 || b.N <= 0 {
		return 0
	}
	slope := func(s Sample, rate float64) float64 { return s.X/rate - (s.N-s.X)/(1-rate) }
	low, high := max(0, -gap), min(1, 1-gap)
	for range 30 { // finds b's likeliest rate, if a's is just the gap above it
		if middle := (low + high) / 2; slope(a, middle+gap)+slope(b, middle) > 0 {
			low = middle
		} else {
			high = middle
		}
	}
	rate := (low + high) / 2
	return math.Copysign(math.Sqrt(max(0, deviance(a, rate+gap)+deviance(b, rate))), a.ratio()-b.ratio()-gap)
}

func deviance(s Sample, rate float64) float64 {
	term := func(seen, expected float64) float64 {
		if seen <= 0 {
			return 0
		}
		return 2 * seen * math.Log(seen/expected)
	}
	return term(s.X, s.N*rate) + term(s.N-s.X, s.N*(1-rate))
}

// meanLead returns by how many standard errors one mean is above another. Of two ways to work that error out it takes the
// larger: by each sample's own spread, a small one that has missed the rare dear runs looks sure to be cheap; by their
// joint spread, one that has met such a run looks sure to be dear.
func meanLead(a, b Sample) float64 {
	both := a
	both.add(b, 1)
	variance := max(a.variance()+b.variance(), both.variance()*both.N*(1/a.N+1/b.N))
	if a.N <= 0 || b.N <= 0 || variance <= 0 {
		return 0
	}
	return (a.ratio() - b.ratio()) / math.Sqrt(variance)
}
