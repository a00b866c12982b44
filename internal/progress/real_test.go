package progress

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"

	"tsugi/internal/llm"
)

type realRun struct {
	Resolved bool
	Ended    string
	Calls    []struct {
		Name, Result string
		Arguments    json.RawMessage
	}
}

// replay returns the steps that a run would have met, and its calls. Only a request that got a reply counts as in time.
func (r realRun) replay() (steps, inTime []Step, uses []use) {
	var history []llm.Message
	for _, call := range r.Calls {
		u := use{call.Name, string(call.Arguments), call.Result}
		inTime, uses, history = steps, append(uses, u), append(history, together(u)...)
		if due := Of(history, 3).Due; due != "" {
			steps = append(steps, due)
		}
	}
	return steps, inTime, uses
}

// hasLoop looks for one cycle of up to three calls, four times in a row.
func hasLoop(uses []use) bool {
	for i := range uses {
		for n := 1; n <= 3 && i+4*n <= len(uses); n++ {
			if slices.Equal(uses[i:i+3*n], uses[i+n:i+4*n]) {
				return true
			}
		}
	}
	return false
}

// TestRealRuns replays runs of SWE-agent and of the pi agent, which are not shipped.
func TestRealRuns(t *testing.T) {
	file, err := os.Open("../../../shared/runs/runs.jsonl.gz")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the real runs are not beside this checkout")
	} else if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var undisturbed, escalated, flagged []bool
	for decoder := json.NewDecoder(unzipped); decoder.More(); {
		var r realRun
		if err := decoder.Decode(&r); err != nil {
			t.Fatal(err)
		}
		steps, inTime, uses := r.replay()
		if r.Resolved {
			undisturbed = append(undisturbed, steps == nil)
		}
		if hasLoop(uses) {
			escalated = append(escalated, slices.Contains(inTime, Escalation))
		}
		if r.Ended == "context limit" {
			flagged = append(flagged, inTime != nil)
		}
	}
	atLeast := func(what string, percent int, runs []bool) {
		all, n := len(runs), len(slices.DeleteFunc(runs, func(is bool) bool { return !is }))
		if t.Logf("%s: %d of %d", what, n, all); all == 0 || 100*n < percent*all {
			t.Errorf("want %d%%", percent)
		}
	}
	atLeast("runs that succeeded, and are left alone", 99, undisturbed)
	atLeast("loops that are handed over or stopped", 95, escalated)
	atLeast("runs that ran out of context, and are flagged in time", 55, flagged)
}
