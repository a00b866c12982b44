package bench

import (
	"errors"
	"fmt"
	"slices"
)

// The files of bench tasks in a folder of results. The second is made from the first.
const (
	TaskRunsFile    = "tasks.jsonl"
	TaskResultsFile = "tasks.json"
)

// A TaskJournal is a folder of task runs.
type TaskJournal struct{ *journal[TaskRun] }

// OpenTaskJournal opens a folder of task runs, or makes one.
func OpenTaskJournal(dir string) (*TaskJournal, error) {
	j, err := openJournal[TaskRun](dir, TaskRunsFile)
	return &TaskJournal{j}, err
}

func (r TaskRun) place() place {
	return place{subject: r.Subject, path: r.Path, series: r.Model + "\n" + r.Path, item: r.Task + " " + r.Revision}
}

func (r TaskRun) check() error {
	if r.Task == "" || r.Outcome == "" {
		return errors.New("this is not a result of tsugi bench tasks")
	}
	return nil
}

// Close sums up the selected tasks, for every model and path in the folder, so that all rows speak of the same tasks.
func (j *TaskJournal) Close(b *Tasks) (*TaskResults, error) {
	results := &TaskResults{Selected: len(b.tasks)}
	for _, run := range j.entries {
		if b.taskOf(&run) != nil {
			results.row(run).add(run)
		}
	}
	return results, j.close(TaskResultsFile, results)
}

// TaskResults is what task runs add up to.
type TaskResults struct {
	Selected int        `json:"selected_tasks"`
	Rows     []*TaskRow `json:"results"`
}

// A TaskRow is the tasks of one model by one path. Its interval is that of the finished ones.
type TaskRow struct {
	Subject
	Path     string `json:"path"`
	Tasks    int    `json:"tasks"`
	Finished int    `json:"finished"`
	Interval
	Outcomes        map[Outcome]int `json:"outcomes"` // an error with its status, as in error_502
	Requests        int             `json:"requests"`
	CallsPerRequest *float64        `json:"model_calls_per_request"` // nil unless every request's count is known
	Minutes         float64         `json:"minutes"`

	counted, calls int // the requests whose model calls are known, and those calls
}

// row finds a run's row, or adds it after the others of its model.
func (r *TaskResults) row(run TaskRun) *TaskRow {
	at := len(r.Rows)
	for i, row := range r.Rows {
		if row.Model == run.Model {
			if at = i + 1; row.Path == run.Path {
				return row
			}
		}
	}
	r.Rows = slices.Insert(r.Rows, at, &TaskRow{Subject: run.Subject, Path: run.Path, Outcomes: map[Outcome]int{}})
	return r.Rows[at]
}

func (r *TaskRow) add(run TaskRun) {
	if run.Status != 0 {
		run.Outcome = Outcome(fmt.Sprint(run.Outcome, "_", run.Status))
	}
	r.Outcomes[run.Outcome]++
	r.Tasks, r.Finished = r.Tasks+1, r.Outcomes[Finished]
	r.Interval = wilson(r.Finished, r.Tasks)
	r.Minutes += run.Seconds / 60
	for _, request := range run.Requests {
		if r.Requests++; request.ModelCalls != nil {
			r.counted, r.calls = r.counted+1, r.calls+*request.ModelCalls
		}
	}
	if r.CallsPerRequest = nil; r.Requests > 0 && r.counted == r.Requests {
		r.CallsPerRequest = new(float64(r.calls) / float64(r.Requests))
	}
}

// Table returns the rows, the header first.
func (r *TaskResults) Table() [][]string {
	table := [][]string{{"model", "path", "finished (95% interval)", "model calls a request", "minutes", "the others"}}
	for _, row := range r.Rows {
		calls := "unknown"
		if row.CallsPerRequest != nil {
			calls = fmt.Sprintf("%.2f", *row.CallsPerRequest)
		}
		table = append(table, []string{
			row.Model, row.Path, share(row.Finished, row.Tasks), calls, fmt.Sprintf("%.1f", row.Minutes), others(row.Outcomes, Finished),
		})
	}
	return table
}
