package stats

import (
	"math"
	"strings"
)

// The chance of a false verdict, one in twenty, is shared among the three things that can decide.
const (
	finishChance  = 0.03
	costChance    = 0.01
	troubleChance = 0.01
)

const (
	fewest = 5 // runs on each side, before anything is clear

	// No number of runs shows that two rates are equal. An arm finishes as many tasks if its rate has been within slack of
	// the other's, and is clearly within margin. That decides nothing by itself, so its chance is not shared; half of it,
	// one in twenty, is on the side that matters.
	slack, margin, marginChance = 0.01, 0.1, 0.1

	// material is the least difference in cost that counts, and in the share of runs with an outcome.
	material = 0.05
)

// The results of a trial.
const (
	Better   = "better"
	Worse    = "worse"
	TooEarly = "too_early"
)

// A Verdict is what a trial has shown of its model. It may be read at any time, and as often as one likes.
type Verdict struct {
	Result   string `json:"verdict"`
	MoreRuns *int   `json:"more_runs"` // on both sides together; nil once it is decided, or if no number would do
	Sentence string `json:"sentence"`
}

// A ground is why one arm beats the other.
type ground int

const (
	undecided ground = iota
	finishesMore
	costsLess
	hasLessTrouble
	troubleAlone // for want of outcomes
)

// Verdict compares the arms. The trial's gets a share of the runs to come.
func (p *Pair) Verdict(share float64) Verdict {
	result, why := p.decide()
	if result != TooEarly {
		return Verdict{Result: result, Sentence: p.decided(result, why)}
	}
	v := Verdict{Result: TooEarly}
	if share < 1 {
		v.MoreRuns = new(p.moreRuns(share))
	}
	v.Sentence = p.open(v.MoreRuns)
	return v
}

// Idle returns the verdict of a trial that gets no new runs, which it is no use to ask for. why takes their place.
func (v Verdict) Idle(why string) Verdict {
	if need := strings.LastIndex(v.Sentence, "; "); v.Result == TooEarly && need >= 0 {
		v.MoreRuns, v.Sentence = nil, "Undecided"+strings.TrimPrefix(v.Sentence[:need], "Too early")+"; "+why+"."
	}
	return v
}

func (p *Pair) decide() (result string, why ground) {
	if p.apart {
		return TooEarly, undecided
	}
	won, lost := p.beats(&p.Trial, &p.Incumbent), p.beats(&p.Incumbent, &p.Trial)
	switch {
	case lost != undecided && (won == undecided || lost < won):
		return Worse, lost
	case won != undecided:
		return Better, won
	case (!p.judged() || p.uneven()) && lessTrouble(&p.Incumbent, &p.Trial):
		return Worse, troubleAlone // which never tells for a model, as giving up is cheap and smooth
	}
	return TooEarly, undecided
}

func (p *Pair) beats(a, b *Arm) ground {
	more := clearly(rateLead(a.Finished, b.Finished, 0), a.Finished, b.Finished, finishChance)
	switch uneven := p.uneven(); {
	case more && (!uneven || rateLead(a.Known, b.Known, 0) > z):
		return finishesMore
	case uneven || a.JudgedUnpriced.X > 0 || a.Finished.X == 0:
		return undecided
	case a.Finished.ratio() < b.Finished.ratio()-slack || !withinMargin(a, b):
		return undecided
	case cheaper(a.JudgedCost, b.JudgedCost): // if a part of b's is unknown, that is only dearer
		return costsLess
	case a.JudgedCost.ratio()*(1-material) <= b.JudgedCost.ratio() && lessTrouble(a, b):
		return hasLessTrouble
	}
	return undecided
}

// judged reports whether both arms have enough outcomes to go by.
func (p *Pair) judged() bool { return min(p.Trial.Finished.N, p.Incumbent.Finished.N) >= fewest }

// uneven reports whether one arm lacks more outcomes than the other. They may be those of the tasks that went wrong, or
// that are still going. It only holds a verdict back, so it needs no more than an ordinary test.
func (p *Pair) uneven() bool {
	a, b := p.Trial.Judged, p.Incumbent.Judged
	return math.Abs(a.ratio()-b.ratio()) > material && math.Abs(rateLead(a, b, 0)) > z
}

// level reports whether neither arm can be finishing many more tasks than the other.
func (p *Pair) level() bool {
	return withinMargin(&p.Trial, &p.Incumbent) && withinMargin(&p.Incumbent, &p.Trial)
}

func withinMargin(a, b *Arm) bool {
	return clearly(rateLead(a.Finished, b.Finished, -margin), a.Finished, b.Finished, marginChance)
}

func cheaper(a, b Sample) bool {
	return a.ratio() < (1-material)*b.ratio() && clearly(meanLead(b, a), a, b, costChance)
}

func lessTrouble(a, b *Arm) bool {
	return clearly(rateLead(b.Troubled, a.Troubled, 0), a.Troubled, b.Troubled, troubleChance)
}

// moreRuns returns about how many more runs would decide the trial or show its arms to be level, if they went as those
// so far did. For arms that are level already, it is at most as many as halve the doubt.
func (p *Pair) moreRuns(share float64) int {
	most, level := 1e9, p.level()
	if level {
		most = 3 * (p.Trial.Judged.N + p.Incumbent.Judged.N)
	}
	more := 2.0
	if t, i := p.Trial.Judged, p.Incumbent.Judged; p.uneven() { // at least as many as lack an outcome
		more = max(more, t.N-t.X+i.N-i.X)
	}
	for ; more < most; more = math.Ceil(more * 1.1) {
		later := Pair{Trial: p.grown(p.Trial, more*share), Incumbent: p.grown(p.Incumbent, more*(1-share))}
		if result, _ := later.decide(); result != TooEarly || !level && later.level() {
			break
		}
	}
	more = min(more, most)
	unit := math.Pow(10, max(0, math.Floor(math.Log10(more))-1)) // two digits are more than it knows
	return int(math.Ceil(more/unit) * unit)
}

// grown returns an arm after more runs. While either arm has no outcome, it takes every new run to have one, and four in
// five to finish.
func (p *Pair) grown(a Arm, runs float64) Arm {
	const usual = 0.8
	a.Times = nil
	later := a
	if a.Judged.N > 0 {
		later.Add(&a, runs/a.Judged.N)
	}
	if p.Trial.Finished.N == 0 || p.Incumbent.Finished.N == 0 {
		later.Finished, later.JudgedCost = Sample{N: runs, X: usual * runs, Y: runs}, Sample{}
	}
	later.Judged = Sample{} // more runs are no cure for uneven outcomes
	return later
}
