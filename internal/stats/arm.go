package stats

// A Run is one task in a trial, with all that its subagents and side requests did.
type Run struct {
	Judged, Finished bool // it has an outcome; that is ok
	USD              float64
	Unpriced         bool // USD is only a part of its cost
	Stuck            bool
	Diverted         bool // another model stood in for one that was resting or ruled out

	Requests, Rescued, Unrecovered int
	KnownInput, CacheRead          int
	Times                          map[int]int // its requests, by their Step
}

// An Arm sums up the runs on one side of a trial. It is stored, so it only ever gains members.
type Arm struct {
	// Of all its runs.
	Cost     Sample `json:"cost,omitzero"`
	Unpriced Sample `json:"unpriced,omitzero"`
	Stuck    Sample `json:"stuck,omitzero"`
	Troubled Sample `json:"troubled,omitzero"` // it was stuck or diverted, or a request needed a rescue or failed
	Judged   Sample `json:"judged,omitzero"`
	Known    Sample `json:"known,omitzero"` // it is known to have finished
	Cached   Sample `json:"cached,omitzero"`
	Rescued  Sample `json:"rescued,omitzero"`
	Recovery Sample `json:"recovery,omitzero"`
	Timed    Sample `json:"timed,omitzero"`
	Times    times  `json:"times,omitempty"`

	// Of those with an outcome. No others are known to have ended, and a run that is under way looks cheap.
	Finished       Sample `json:"finished,omitzero"`
	JudgedCost     Sample `json:"judged_cost,omitzero"`
	JudgedUnpriced Sample `json:"judged_unpriced,omitzero"`
	TaskCost       Sample `json:"task_cost,omitzero"`
}

func (a *Arm) samples() [14]*Sample {
	return [...]*Sample{
		&a.Cost, &a.Unpriced, &a.Stuck, &a.Troubled, &a.Judged, &a.Known, &a.Cached, &a.Rescued, &a.Recovery, &a.Timed,
		&a.Finished, &a.JudgedCost, &a.JudgedUnpriced, &a.TaskCost,
	}
}

// Arm returns the arm that has only this run.
func (r Run) Arm() *Arm {
	a := &Arm{
		Cost: one(r.USD, 1), Unpriced: one(count(r.Unpriced), 1), Stuck: one(count(r.Stuck), 1),
		Troubled: one(count(r.Stuck || r.Diverted || r.Rescued+r.Unrecovered > 0), 1), Judged: one(count(r.Judged), 1), Known: one(count(r.Finished), 1),
		Cached: part(r.CacheRead, r.KnownInput), Rescued: part(r.Rescued, r.Requests), Recovery: part(r.Rescued, r.Rescued+r.Unrecovered),
	}
	if len(r.Times) > 0 {
		a.Times, a.Timed = timesOf(r.Times)
	}
	if r.Judged {
		a.Finished, a.JudgedCost, a.JudgedUnpriced, a.TaskCost = a.Known, a.Cost, a.Unpriced, one(r.USD, count(r.Finished))
	}
	return a
}

// Add takes in another arm's runs so many times. -1 takes them out.
func (a *Arm) Add(other *Arm, times float64) {
	others := other.samples()
	for i, s := range a.samples() {
		s.add(*others[i], times)
	}
	a.Times.add(other.Times, times)
}

// Figures are what a report says of an arm.
type Figures struct {
	Finished     Estimate `json:"finish_rate"` // of the runs with an outcome
	RunCost      Estimate `json:"cost_per_run_usd"`
	TaskCost     Estimate `json:"cost_per_finished_task_usd"` // that of the runs with an outcome, for each that finished
	CacheHits    Estimate `json:"cache_hit_rate"`
	Rescues      Estimate `json:"rescue_rate"` // of the requests
	RecoveryRate Estimate `json:"recovery_rate"`
	Stuck        Estimate `json:"stuck_rate"`   // of the runs
	Troubled     Estimate `json:"trouble_rate"` // likewise
	P95          Estimate `json:"p95_s"`
}

// Figures works them out.
func (a *Arm) Figures() Figures {
	return Figures{
		Finished: a.Finished.rate(), RunCost: a.Cost.amount(a.Unpriced), TaskCost: a.TaskCost.amount(a.JudgedUnpriced),
		CacheHits: a.Cached.fraction(), Rescues: a.Rescued.fraction(), RecoveryRate: a.Recovery.fraction(),
		Stuck: a.Stuck.rate(), Troubled: a.Troubled.rate(), P95: a.Times.p95(a.Timed),
	}
}
