package stats

import (
	"fmt"
	"strings"

	"tsugi/internal/cost"
)

// decided says why the trial's model is better or worse. Each pair of figures has that model's first.
func (p *Pair) decided(result string, why ground) string {
	t, i := &p.Trial, &p.Incumbent
	pick := func(better, worse string) string {
		if result == Better {
			return better
		}
		return worse
	}
	lead, tasks := pick("Better: it ", "Worse: it "), rates(t.Finished, i.Finished)
	end := "."
	if result == Better && lessTrouble(i, t) {
		end = ", but it " + p.trouble() + ", so keep a model behind it."
	}
	switch why {
	case finishesMore:
		return lead + "finishes " + pick("more", "fewer") + " tasks " + tasks + p.taskCosts() + end
	case troubleAlone:
		return lead + p.trouble() + ", though too few runs have an outcome to compare finished tasks."
	}
	about := "about as many"
	if t.Finished.ratio() < i.Finished.ratio()-slack {
		about = "no more"
	}
	lead += "finishes " + about + " tasks " + tasks + " and "
	if why == hasLessTrouble {
		return lead + p.trouble() + "."
	}
	return lead + "costs " + pick("less", "more") + " a run " + amounts(t.JudgedCost, t.JudgedUnpriced, i.JudgedCost, i.JudgedUnpriced) + end
}

func (p *Pair) taskCosts() string {
	t, i := &p.Trial, &p.Incumbent
	if t.TaskCost.Y == 0 || i.TaskCost.Y == 0 || t.TaskCost.X+i.TaskCost.X+t.JudgedUnpriced.X+i.JudgedUnpriced.X == 0 {
		return ""
	}
	return ", at " + strings.Trim(amounts(t.TaskCost, t.JudgedUnpriced, i.TaskCost, i.JudgedUnpriced), "()") + " for each"
}

func (p *Pair) trouble() string {
	t, i, often := p.Trial.Troubled, p.Incumbent.Troubled, "more"
	if t.ratio() < i.ratio() {
		often = "fewer"
	}
	return "has " + often + " runs that get stuck, fail or need another model " + rates(t, i)
}

// open says what is known so far, and what it would take to know more.
func (p *Pair) open(more *int) string {
	t, i := &p.Trial, &p.Incumbent
	var facts []string
	runs := "runs"
	switch {
	case t.Judged.N == 0 || i.Judged.N == 0 || p.apart:
		facts = append(facts, "the two sides have not yet run side by side")
	case t.Finished.N == 0 || i.Finished.N == 0:
		facts, runs = append(facts, "without outcomes on both sides, finished tasks cannot be compared"), "runs with an outcome"
	case p.uneven():
		facts = append(facts, "one side has outcomes for fewer of its runs "+rates(t.Judged, i.Judged)+", so report them all")
	case p.level():
		facts = append(facts, fmt.Sprintf("any difference in finished tasks is under %.0f points %s", 100*margin, rates(t.Finished, i.Finished)))
	default:
		facts = append(facts, "the difference in finished tasks is not yet clear "+rates(t.Finished, i.Finished))
	}
	if !p.apart {
		facts = append(facts, p.signs()...)
	}
	need := "it needs a share below 1, so that the incumbent gets runs too"
	if more != nil {
		need = fmt.Sprintf("it needs about %d more %s", *more, runs)
		if p.level() && p.signs() == nil {
			need = fmt.Sprintf("you may as well end the trial, since it needs about %d more runs even to halve that doubt", *more)
		}
	}
	return "Too early: " + strings.Join(facts, "; ") + "; " + need + "."
}

// signs are what is clear already, though it does not decide.
func (p *Pair) signs() (signs []string) {
	t, i := &p.Trial, &p.Incumbent
	costs := amounts(t.Cost, t.Unpriced, i.Cost, i.Unpriced)
	switch {
	case t.Unpriced.X+i.Unpriced.X > 0:
		signs = append(signs, "a price is unknown")
	case cheaper(t.Cost, i.Cost):
		signs = append(signs, "so far it costs less a run "+costs)
	case cheaper(i.Cost, t.Cost):
		signs = append(signs, "so far it costs more a run "+costs)
	}
	if lessTrouble(t, i) || lessTrouble(i, t) {
		signs = append(signs, "it "+p.trouble())
	}
	return signs
}

func rates(a, b Sample) string {
	return fmt.Sprintf("(%.0f%% against %.0f%%)", 100*a.ratio(), 100*b.ratio())
}

func amounts(a, aUnpriced, b, bUnpriced Sample) string {
	return fmt.Sprintf("(%s against %s)", cost.Amount{USD: a.ratio(), Unknown: aUnpriced.X > 0}, cost.Amount{USD: b.ratio(), Unknown: bUnpriced.X > 0})
}
