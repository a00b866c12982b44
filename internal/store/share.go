package store

import (
	"cmp"
	"slices"

	"tsugi/internal/route"
)

// A share is what one run adds to cohorts. It is stored with the run, so that it can be taken out again when the run
// changes or is removed. A trial counts tasks, so a subagent's sums go to its root's share, and through that to a cohort.
type share struct {
	Active    int64    `json:"active"` // a day, as is Started; 0 until it is in a cohort
	Started   int64    `json:"started"`
	Caller    string   `json:"caller,omitzero"`
	Bytes     int      `json:"bytes"` // of its rows in runs, requests and messages
	Own       sums     `json:"own,omitzero"`
	Subagents sums     `json:"subagents,omitzero"`
	Root      string   `json:"root,omitzero"` // the run that has Own among its Subagents
	Entries   entries  `json:"entries,omitempty"`
	Outcome   *Outcome `json:"outcome,omitzero"`
}

// cohorts yields each cohort that the run is in, and what it adds to that.
func (s *share) cohorts(yield func(cohort, *cohortSums) bool) {
	if s.Active == 0 || !yield(cohort{Active: s.Active, Caller: s.Caller}, &cohortSums{sums: sums{Runs: 1}, Bytes: s.Bytes}) {
		return
	}
	if s.Root != "" || s.Entries == nil {
		return
	}
	task := &cohortSums{sums: sums{Runs: 1}}
	task.sums.add(&s.Own, 1)
	task.sums.add(&s.Subagents, 1)
	if s.Outcome != nil {
		task.Finished, task.Unfinished = oneIf(s.Outcome.OK), oneIf(!s.Outcome.OK)
	}
	task.Arm, task.Times = *task.arm(), nil
	for _, e := range s.Entries {
		key := cohort{Active: s.Active, Caller: s.Caller, entry: e}
		if !e.drawn() {
			key.Started = s.Started
		}
		if !yield(key, task) {
			return
		}
	}
}

// An entry is a task's side in one trial. The first release stored no draws, so the entries of its runs have no share,
// and those of its incumbents no model either.
type entry struct {
	Draw route.Draw `json:"draw,omitzero"`
	Home string     `json:"home,omitzero"` // the first, of an incumbent's run
}

func (e entry) drawn() bool { return e.Draw.Share > 0 }

// entryOf returns that of a request's run, or a zero one.
func entryOf(request *Request) entry {
	state := request.Decision.State
	draw := cmp.Or(state.Draw, route.Draw{Route: state.Route, Model: state.Trial, Tried: state.Trial != ""})
	if draw.Route == "" || request.Decision.Side {
		return entry{}
	}
	draw.Route, draw.Model, draw.Against = safeName(draw.Route), safeName(draw.Model), safeName(draw.Against)
	if draw.Tried {
		return entry{Draw: draw}
	}
	return entry{draw, safeName(cmp.Or(state.Home, request.Model))}
}

// entries has the first of each trial, so that a task stays on its side whatever becomes of it.
type entries []entry

func (all *entries) add(more ...entry) {
	for _, e := range more {
		i := slices.IndexFunc(*all, func(old entry) bool {
			return old.Draw.Route == e.Draw.Route && (old.Draw.Model == e.Draw.Model || !old.drawn() || !e.drawn())
		})
		switch {
		case e == entry{}:
		case i < 0:
			*all = append(*all, e)
		case e.drawn() && !(*all)[i].drawn():
			(*all)[i] = e
		}
	}
}
