//go:build linux

package load

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

type report struct {
	Rows   []row      `json:"workloads"`
	Idle   []idleRow  `json:"idle"`
	Starts []startRow `json:"starts,omitempty"`
	Long   []longRow  `json:"long_run,omitempty"`
}

// A row is one target under one workload, over all rounds.
type row struct {
	Workload string `json:"workload"`
	Target   string `json:"target"`
	Requests int    `json:"requests"`
	Failed   int    `json:"failed"`
	Failure  string `json:"first_failure,omitempty"`
	AtOnce   int    `json:"most_streams_at_once"`

	BodyKB    float64 `json:"mean_body_kb"`
	CPU       float64 `json:"cpu_ms_per_request"`
	TimesBare float64 `json:"cpu_times_bare_proxy"`
	AddedP50  float64 `json:"added_p50_ms"`
	AddedP99  float64 `json:"added_p99_ms"`
	PeakMB    float64 `json:"peak_mb"`
	// Bodies is the peak over idle for each request in flight, in bodies. It tells only where bodies are most of it.
	Bodies float64 `json:"peak_over_idle_in_bodies,omitzero"`
}

type idleRow struct {
	Target string  `json:"target"`
	MB     float64 `json:"mb"`
}

type startRow struct {
	Target       string  `json:"target"`
	Milliseconds float64 `json:"median_ms_to_first_answer"`
}

type longRow struct {
	Requests int     `json:"requests"`
	MB       float64 `json:"mb"`
}

// add takes stats for each target. The first two are those of direct and of the bare proxy.
func (r *report) add(workload string, clients int, targets []*target, byTarget []stats) {
	cpu := func(t *stats) float64 { return milliseconds(t.cpu) / float64(max(t.requests(), 1)) }
	for i := 1; i < len(targets); i++ {
		t := &byTarget[i]
		added := func(p int) float64 {
			return milliseconds(percentile(t.latencies, p) - percentile(byTarget[0].latencies, p))
		}
		row := row{
			Workload: workload, Target: targets[i].name, Requests: t.requests(), Failed: t.failed, AtOnce: t.mostOpen,
			BodyKB: float64(t.bytes) / 1e3 / float64(max(t.requests(), 1)),
			CPU:    cpu(t), TimesBare: cpu(t) / cpu(&byTarget[1]), AddedP50: added(50), AddedP99: added(99), PeakMB: t.peak,
		}
		if inFlight := row.BodyKB / 1e3 * float64(min(clients, row.Requests)); inFlight >= 10 {
			row.Bodies = (t.peak - r.Idle[i-1].MB) / inFlight
		}
		if t.failure != nil {
			row.Failure = t.failure.Error()
		}
		r.Rows = append(r.Rows, row)
	}
}

func (r *report) failures() error {
	var all []error
	for _, row := range r.Rows {
		if row.Failed > 0 {
			all = append(all, fmt.Errorf("%s, %s: %d failed, the first with: %s", row.Target, row.Workload, row.Failed, row.Failure))
		}
	}
	return errors.Join(all...)
}

func (r *report) print(out io.Writer, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "workload\ttarget\trequests\tfailed\tat once\tKB\tCPU ms\t× bare\t+p50 ms\t+p99 ms\tpeak MB\t× body")
	for _, row := range r.Rows {
		bodies := "-"
		if row.Bodies != 0 {
			bodies = fmt.Sprintf("%.1f", row.Bodies)
		}
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%d\t%.1f\t%.3f\t%.2f\t%.2f\t%.2f\t%.0f\t%s\n", row.Workload, row.Target, row.Requests,
			row.Failed, row.AtOnce, row.BodyKB, row.CPU, row.TimesBare, row.AddedP50, row.AddedP99, row.PeakMB, bodies)
	}
	section(w, "target\tidle MB", r.Idle, func(r idleRow) (any, float64) { return r.Target, r.MB })
	section(w, "target\tms to first answer", r.Starts, func(r startRow) (any, float64) { return r.Target, r.Milliseconds })
	section(w, "requests\ttsugi's MB", r.Long, func(r longRow) (any, float64) { return r.Requests, r.MB })
	return w.Flush()
}

func section[Row any](w io.Writer, header string, rows []Row, cells func(Row) (any, float64)) {
	if len(rows) > 0 {
		fmt.Fprintf(w, "\n%s\n", header)
	}
	for _, row := range rows {
		name, figure := cells(row)
		fmt.Fprintf(w, "%v\t%.1f\n", name, figure)
	}
}

func percentile(times []time.Duration, p int) time.Duration {
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return times[len(times)*p/100]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
