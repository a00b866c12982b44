package tasks

import (
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/bench"
	"tsugi/internal/stats"
)

// The files of bench tasks in a folder of results. The second is made from the first.
const (
	JournalFile = "tasks.jsonl"
	resultsFile = "tasks.json"
)

// Report adds up the selected tasks, for every model and router in the folder, so that all rows speak of the same tasks.
func (b *Benchmark) Report(runs []Transcript) (*Results, error) {
	results := &Results{Selected: len(b.tasks)}
	for _, run := range runs {
		if b.taskOf(&run) != nil {
			results.row(run).add(run)
		}
	}
	return results, b.WriteJSON(resultsFile, results)
}

// Results is what task runs add up to.
type Results struct {
	Selected int    `json:"selected_tasks"`
	Rows     []*Row `json:"results"`
}

// A Row is the tasks of one model via one router, or directly. Its interval is that of the finished ones.
type Row struct {
	bench.Subject
	Via      string `json:"path"`
	Tasks    int    `json:"tasks"`
	Finished int    `json:"finished"`
	stats.Interval
	Outcomes        map[bench.Outcome]int `json:"outcomes"` // an error with its status, as in error_502
	Requests        int                   `json:"requests"`
	CallsPerRequest *float64              `json:"model_calls_per_request"` // nil unless every request's count is known
	Minutes         float64               `json:"minutes"`
	Stuck           int                   `json:"stuck"`                         // tasks in which tsugi took a step for that
	FallbackShare   *float64              `json:"fallback_token_share,omitzero"` // nil unless the path has one

	tokens, fallbackTokens int
	counted, calls         int // the requests whose model calls are known, and those calls
}

// row finds a run's row, or adds it after the others of its model.
func (r *Results) row(run Transcript) *Row {
	at := len(r.Rows)
	for i, row := range r.Rows {
		if row.Model == run.Model {
			if at = i + 1; row.Via == run.Via {
				return row
			}
		}
	}
	r.Rows = slices.Insert(r.Rows, at, &Row{Subject: run.Subject, Via: run.Via, Outcomes: map[bench.Outcome]int{}})
	return r.Rows[at]
}

func (r *Row) add(run Transcript) {
	if run.Status != 0 {
		run.Outcome = bench.Outcome(fmt.Sprint(run.Outcome, "_", run.Status))
	}
	r.Outcomes[run.Outcome]++
	r.Tasks, r.Finished = r.Tasks+1, r.Outcomes[Finished]
	r.Interval = stats.Wilson(r.Finished, r.Tasks)
	r.Minutes += run.Seconds / 60
	if slices.ContainsFunc(run.Requests, func(request RequestRecord) bool { return request.Progress != "" }) {
		r.Stuck++
	}
	for _, request := range run.Requests {
		for _, attempt := range request.Attempts {
			if r.tokens += attempt.Tokens; attempt.Model != run.Model {
				r.fallbackTokens += attempt.Tokens
			}
		}
		if r.Requests++; request.ModelCalls != nil {
			r.counted, r.calls = r.counted+1, r.calls+*request.ModelCalls
		}
	}
	if strings.HasPrefix(r.Via, bench.ViaTsugi+"+") && r.tokens > 0 {
		r.FallbackShare = new(float64(r.fallbackTokens) / float64(r.tokens))
	}
	if r.CallsPerRequest = nil; r.Requests > 0 && r.counted == r.Requests {
		r.CallsPerRequest = new(float64(r.calls) / float64(r.Requests))
	}
}

// Table returns the rows, the header first.
func (r *Results) Table() [][]string {
	table := [][]string{{"model", "path", "finished (95% interval)", "model calls a request", "minutes", "the others"}}
	for _, row := range r.Rows {
		calls := "unknown"
		if row.CallsPerRequest != nil {
			calls = fmt.Sprintf("%.2f", *row.CallsPerRequest)
		}
		table = append(table, []string{
			row.Model, row.Via, bench.FormatRate(row.Finished, row.Tasks), calls, fmt.Sprintf("%.1f", row.Minutes),
			bench.FormatFailures(row.Outcomes, Finished),
		})
	}
	return table
}
