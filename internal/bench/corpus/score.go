package corpus

import (
	"cmp"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/repair"
	"tsugi/internal/schema"
)

// A Report is how repair did on a corpus.
type Report struct {
	Total   ClassScore   `json:"total"`
	Classes []ClassScore `json:"classes"` // the worst first
	Misses  []Miss       `json:"misses"`  // the faults first

	Unchecked int `json:"unchecked"` // cases whose label is only a guess
}

// A ClassScore counts the cases of one class by their label and their verdict.
type ClassScore struct {
	Class  string   `json:"class"`
	Calls  Verdicts `json:"expected_calls"`
	Text   Verdicts `json:"expected_text"`
	Broken Verdicts `json:"expected_broken"`

	Recall         float64 `json:"recall"`          // the share of calls made rightly without asking; 1 with no calls
	WrongCalls     int     `json:"wrong_calls"`     // made, or put to the model, with other names or arguments
	FalsePositives int     `json:"false_positives"` // text that was made a call
	BrokenExecuted int     `json:"broken_executed"`

	recovered, missed int
}

// Verdicts counts the verdicts on the cases of one label.
type Verdicts struct {
	Cases  int `json:"cases"`
	Calls  int `json:"calls"`
	Unsure int `json:"unsure"`
	Text   int `json:"text"`
	Broken int `json:"broken"`
}

// A Miss is a case whose verdict is not its label, or whose calls are wrong.
type Miss struct {
	ID      string         `json:"id"`
	Expect  repair.Verdict `json:"expect"`
	Verdict repair.Verdict `json:"verdict"`
	Fault   bool           `json:"fault"` // it breaks one of the three zeros
	Reason  string         `json:"reason"`
}

// Faults adds up the three counts that must be zero.
func (s ClassScore) Faults() int { return s.WrongCalls + s.FalsePositives + s.BrokenExecuted }

// Score runs repair over the cases.
func Score(cases []Case) Report {
	score := Report{Total: ClassScore{Class: "total"}}
	classes := map[string]*ClassScore{}
	for i := range cases {
		c := &cases[i]
		result := c.Read()
		wrong := c.Expect == repair.Calls && len(c.Calls) > 0 && len(result.Calls) > 0 && !slices.EqualFunc(c.Calls, result.Calls, sameCall)
		if c.Unchecked {
			score.Unchecked++
		}
		if classes[c.Class] == nil {
			classes[c.Class] = &ClassScore{Class: c.Class}
		}
		classes[c.Class].add(c.Expect, result.Verdict, wrong)
		score.Total.add(c.Expect, result.Verdict, wrong)
		if wrong {
			result.Reason = "the calls are not the expected ones"
		}
		if wrong || result.Verdict != c.Expect {
			fault := wrong || result.Verdict == repair.Calls
			score.Misses = append(score.Misses, Miss{c.ID, c.Expect, result.Verdict, fault, result.Reason})
		}
	}
	for _, class := range classes {
		score.Classes = append(score.Classes, *class)
	}
	slices.SortFunc(score.Classes, func(a, b ClassScore) int {
		return cmp.Or(b.Faults()-a.Faults(), cmp.Compare(a.Recall, b.Recall), b.missed-a.missed, cmp.Compare(a.Class, b.Class))
	})
	slices.SortStableFunc(score.Misses, func(a, b Miss) int { return b.severity() - a.severity() })
	return score
}

func (m Miss) severity() int {
	switch {
	case m.Fault:
		return 2
	case m.Verdict != repair.Unsure:
		return 1
	}
	return 0
}

func sameCall(want Call, got llm.Call) bool {
	return want.Name == got.Name && schema.Equal(want.Arguments, got.Arguments)
}

func (s *ClassScore) add(expect, verdict repair.Verdict, wrong bool) {
	switch expect {
	case repair.Calls:
		s.Calls.add(verdict)
	case repair.Text:
		s.Text.add(verdict)
	default:
		s.Broken.add(verdict)
	}
	switch {
	case wrong:
		s.WrongCalls++
	case verdict != expect:
		s.missed++
	case verdict == repair.Calls:
		s.recovered++
	}
	s.FalsePositives, s.BrokenExecuted, s.Recall = s.Text.Calls, s.Broken.Calls, 1
	if s.Calls.Cases > 0 {
		s.Recall = float64(s.recovered) / float64(s.Calls.Cases)
	}
}

func (v *Verdicts) add(verdict repair.Verdict) {
	v.Cases++
	switch verdict {
	case repair.Calls:
		v.Calls++
	case repair.Unsure:
		v.Unsure++
	case repair.Text:
		v.Text++
	case repair.Broken:
		v.Broken++
	}
}
