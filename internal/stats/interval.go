package stats

import "math"

// z is the normal quantile of a 95% interval.
const z = 1.96

// An Interval is a rate of success and its bounds: Wilson's, at 95%.
type Interval struct {
	Rate float64 `json:"rate"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Wilson returns the interval of some successes.
func Wilson(successes, of int) Interval { return wilson(float64(successes)/float64(of), float64(of)) }

func wilson(rate, n float64) Interval {
	centre, spread, scale := rate+z*z/(2*n), z*math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n)), 1+z*z/n
	return Interval{rate, max(0, min(rate, (centre-spread)/scale)), min(1, max(rate, (centre+spread)/scale))}
}

// An Estimate is a figure with its 95% interval. What the runs cannot tell is nil.
type Estimate struct {
	Value *float64 `json:"value"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`

	Unpriced bool `json:"unpriced,omitzero"` // it is a cost, of which a part is unknown
}

func (i Interval) estimate() Estimate { return Estimate{Value: &i.Rate, Low: &i.Low, High: &i.High} }

// student is near to the quantile of Student's t that takes z's place for n runs.
func student(n float64) float64 {
	df := max(1, n-1)
	return z + 2.37/df + 2.8/(df*df) + 5.6/(df*df*df)
}

// rate is for a figure to which each run says yes or no.
func (s Sample) rate() Estimate {
	if s.N <= 0 {
		return Estimate{}
	}
	return wilson(min(1, s.ratio()), s.N).estimate()
}

// fraction is for a part of the runs' requests or tokens.
func (s Sample) fraction() Estimate {
	if s.N <= 0 || s.Y <= 0 {
		return Estimate{}
	}
	return wilson(min(1, s.ratio()), s.worth()).estimate()
}

// worth is how many independent yeses and noes would tell as much as a fraction's runs do: no more than it has, and where
// nothing has varied, one for each run. It allows for one more run that differs, so a few equal ones do not look certain.
func (s Sample) worth() float64 {
	spread := s.ratio() * (1 - s.ratio())
	if spread <= 0 || s.N <= 1 {
		return s.N
	}
	t := student(s.N)
	return max(1, min(s.Y, spread/(s.variance()+spread/(s.N*s.N))*z*z/(t*t)))
}

// amount is for money. A few runs cost far more than the rest, and a small sample tends to lack them. So the interval is
// one of the logarithm, and its top allows for the skew of a log-normal cost that varies as much.
func (s Sample) amount(unpriced Sample) Estimate {
	value := s.ratio()
	switch {
	case s.Y <= 0:
		return Estimate{}
	case unpriced.X > 0: // to leave out just those runs would leave out the rescued, dear ones
		return Estimate{Unpriced: true}
	case s.N < 2:
		return Estimate{Value: &value}
	case value <= 0:
		return Interval{}.estimate()
	}
	relative := math.Sqrt(s.variance()/(value*value) + 1/(s.N*s.N)) // with one more run that differs, as in worth
	variation := relative * math.Sqrt(s.N)
	skew := min(1, variation*(3+variation*variation)/math.Sqrt(s.N))
	t := student(s.N)
	return Interval{value, value * math.Exp(-t*relative), value * math.Exp((t+skew*(2*z*z+1)/6)*relative)}.estimate()
}
