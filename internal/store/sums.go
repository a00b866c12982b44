package store

import (
	"math"
	"time"

	"tsugi/internal/cost"
	"tsugi/internal/stats"
)

// sums are those of whole runs. They are stored, and only ever gain members, each of which can be subtracted.
type sums struct {
	Runs       int            `json:"runs,omitzero"`
	Finished   int            `json:"finished,omitzero"`
	Unfinished int            `json:"unfinished,omitzero"`
	Paths      map[string]int `json:"paths,omitempty"`
	Attempts   int            `json:"attempts,omitzero"`
	Failures   int            `json:"failures,omitzero"`
	Input      int            `json:"input,omitzero"`
	KnownInput int            `json:"known,omitzero"`
	CacheRead  int            `json:"cached,omitzero"`
	Output     int            `json:"output,omitzero"`
	USD        float64        `json:"usd,omitzero"`
	Switches   int            `json:"switches,omitzero"`
	Recoveries int            `json:"recoveries,omitzero"`
	Micros     int64          `json:"micros,omitzero"`

	// These count requests.
	Unpriced int         `json:"unpriced,omitzero"`
	Errors   int         `json:"errors,omitzero"` // unrecovered ones
	Stuck    int         `json:"stuck,omitzero"`
	Diverted int         `json:"diverted,omitzero"`
	Times    map[int]int `json:"times,omitempty"` // by stats.Step
}

// add takes other in, or with a sign of -1 out.
func (s *sums) add(other *sums, sign int) {
	addCounts(&s.Paths, other.Paths, sign)
	addCounts(&s.Times, other.Times, sign)
	s.Runs += sign * other.Runs
	s.Finished += sign * other.Finished
	s.Unfinished += sign * other.Unfinished
	s.Attempts += sign * other.Attempts
	s.Failures += sign * other.Failures
	s.Input += sign * other.Input
	s.KnownInput += sign * other.KnownInput
	s.CacheRead += sign * other.CacheRead
	s.Output += sign * other.Output
	s.Switches += sign * other.Switches
	s.Recoveries += sign * other.Recoveries
	s.Micros += int64(sign) * other.Micros
	s.Unpriced += sign * other.Unpriced
	s.Errors += sign * other.Errors
	s.Stuck += sign * other.Stuck
	s.Diverted += sign * other.Diverted
	const places = 1e12 // rounding lets a cost be taken out without a trace
	s.USD = max(0, math.Round((s.USD+float64(sign)*other.USD)*places)/places)
}

func addCounts[K comparable](counts *map[K]int, more map[K]int, sign int) {
	for key, n := range more {
		if *counts == nil {
			*counts = map[K]int{}
		}
		if (*counts)[key] += sign * n; (*counts)[key] == 0 {
			delete(*counts, key)
		}
	}
}

func oneIf(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// count adds a request, with all its attempts.
func (s *sums) count(request *Request) {
	t, d := tallyOf(request), &request.Decision
	s.add(&sums{
		Paths: map[string]int{request.Path: 1}, Attempts: t.Attempts, Failures: t.Failures, Input: t.Input, KnownInput: t.KnownInput,
		CacheRead: t.CacheRead, Output: t.Output, USD: t.Cost.USD, Switches: t.Switches, Recoveries: t.Recoveries,
		Micros: t.duration.Microseconds(), Unpriced: oneIf(t.Cost.Unknown), Errors: oneIf(request.unrecovered()),
		Stuck: oneIf(d.Progress != ""), Diverted: oneIf(d.Diverted()),
	}, 1)
	if !request.Failed() && !d.Side && t.Attempts > 0 { // no other tells how long the run's models take to reply
		addCounts(&s.Times, map[int]int{stats.Step(request.Duration): 1}, 1)
	}
}

func (s *sums) requests() (all int) {
	for _, n := range s.Paths {
		all += n
	}
	return all
}

func (s *sums) tally(name string) Tally {
	t := Tally{
		Name: name, Requests: s.requests(), Runs: s.Runs, Finished: s.Finished, Unfinished: s.Unfinished, Paths: s.Paths,
		Attempts: s.Attempts, Failures: s.Failures, Input: s.Input, KnownInput: s.KnownInput, CacheRead: s.CacheRead, Output: s.Output,
		Cost: cost.Amount{USD: s.USD, Unknown: s.Unpriced > 0}, Switches: s.Switches, Recoveries: s.Recoveries, Errors: s.Errors,
		duration: time.Duration(s.Micros) * time.Microsecond,
	}
	t.workOut()
	return t
}

// arm is for the sums of one task.
func (s *sums) arm() *stats.Arm {
	return stats.Run{
		Judged: s.Finished+s.Unfinished > 0, Finished: s.Finished > 0, USD: s.USD, Unpriced: s.Unpriced > 0,
		Stuck: s.Stuck > 0, Diverted: s.Diverted > 0, Requests: s.requests(), Rescued: s.Recoveries, Unrecovered: s.Errors,
		KnownInput: s.KnownInput, CacheRead: s.CacheRead, Times: s.Times,
	}.Arm()
}
