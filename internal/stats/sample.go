// Package stats works out intervals, and a trial's verdict. It is pure, and starts from sums that can be added and
// subtracted, so that nothing has to read the runs again.
package stats

import "math"

// A Sample sums up runs for a figure that is one total divided by another, ΣX/ΣY. Each run gives one X and one Y,
// however many requests it has, since those are not independent of each other.
type Sample struct {
	N  float64 `json:"n,omitzero"` // runs
	X  float64 `json:"x,omitzero"`
	Y  float64 `json:"y,omitzero"`
	XX float64 `json:"xx,omitzero"`
	XY float64 `json:"xy,omitzero"`
	YY float64 `json:"yy,omitzero"`
}

func one(x, y float64) Sample { return Sample{1, x, y, x * x, x * y, y * y} }

// part is the sample of a run that has x out of y. With nothing to have a part of, it says nothing.
func part(x, y int) Sample {
	if y <= 0 {
		return Sample{}
	}
	return one(float64(min(x, y)), float64(y))
}

func count(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

// add takes in another sample so many times. -1 takes it out.
func (s *Sample) add(other Sample, times float64) {
	plus := func(a, b float64) float64 {
		if sum := a + times*b; math.Abs(sum) > 1e-9*math.Abs(a) {
			return sum
		}
		return 0 // all that is left is rounding
	}
	*s = Sample{plus(s.N, other.N), plus(s.X, other.X), plus(s.Y, other.Y), plus(s.XX, other.XX), plus(s.XY, other.XY), plus(s.YY, other.YY)}
}

// ratio is 0 for no runs.
func (s Sample) ratio() float64 {
	if s.Y <= 0 {
		return 0
	}
	return s.X / s.Y
}

// variance is that of the ratio.
func (s Sample) variance() float64 {
	if s.N <= 1 || s.Y <= 0 {
		return 0
	}
	r := s.ratio()
	return max(0, s.XX-2*r*s.XY+r*r*s.YY) / (s.Y * s.Y) * s.N / (s.N - 1)
}
