package effect

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// A recordedRun is a real agent's calls. Its long strings and its results are hashes.
type recordedRun struct {
	ID       string
	Resolved bool
	Calls    []struct {
		Name      string
		Arguments json.RawMessage
		Result    string
		Error     bool
	}
}

type runCounts struct{ Runs, Calls, Commands, Hashed, Effects, Withheld int }

func TestShippedRulesWithholdNothingInRunsThatSucceeded(t *testing.T) {
	path := os.Getenv("TSUGI_TEST_RUNS")
	if path == "" {
		t.Skip("set TSUGI_TEST_RUNS to a gzipped JSONL file of recorded runs")
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	lines, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var succeeded, others runCounts
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var recorded recordedRun
		if err := decoder.Decode(&recorded); err != nil {
			t.Fatal(err)
		}
		if recorded.Resolved {
			recorded.replay(t, &succeeded)
		} else {
			recorded.replay(t, &others)
		}
	}
	t.Logf("succeeded: %+v", succeeded)
	t.Logf("the others: %+v", others)
	if succeeded.Commands == 0 || succeeded.Withheld > 0 {
		t.Errorf("%d of %d commands were withheld", succeeded.Withheld, succeeded.Commands)
	}
}

// replay plays the run as one turn, with a reply for each call. A withheld call is left out of the history.
func (r recordedRun) replay(t *testing.T, counts *runCounts) {
	var ledger Ledger
	req := Request{
		Rules: []*config.Effect{{Builtin: []string{config.AllBuiltin}}},
		Run:   run.Identity{ID: r.ID, Root: r.ID, Named: true, Role: run.Main},
		Body:  &llm.Request{Messages: []llm.Message{llm.Say(llm.User, "Fix it.")}},
	}
	counts.Runs++
	for i, recorded := range r.Calls {
		counts.Calls++
		var arguments struct{ Command string }
		if recorded.Name == "bash" && json.Unmarshal(recorded.Arguments, &arguments) == nil {
			if counts.Commands++; strings.HasPrefix(arguments.Command, "#") && len(arguments.Command) == len("#12345678") {
				counts.Hashed++
			}
		}
		n := strconv.Itoa(i)
		release := ledger.Release(req, []llm.Call{{ID: "call_" + n, Name: recorded.Name, Arguments: recorded.Arguments}}, nil, n, time.Time{})
		counts.Effects += len(release.Names)
		if release.Names != nil || release.Withheld != nil {
			t.Logf("%s, call %d, withheld %t: %s", r.ID, i, release.Withheld != nil, arguments.Command)
		}
		if release.Withheld != nil {
			counts.Withheld++
			continue
		}
		call := release.Calls[0]
		req.Body = req.Body.With(
			llm.Message{Role: llm.Assistant, Blocks: []llm.Block{{Kind: llm.BlockCall, ID: call.ID, Name: call.Name, Arguments: call.Arguments}}},
			llm.Message{Role: llm.User, Blocks: []llm.Block{
				{Kind: llm.BlockResult, ID: call.ID, IsError: recorded.Error, Content: []llm.Block{llm.TextBlock(recorded.Result)}},
			}})
	}
}
