package live

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/bench"
	"tsugi/internal/llm"
)

func TestJudgesToolAndArguments(t *testing.T) {
	call := func(name, arguments string) llm.Call { return llm.Call{Name: name, Arguments: []byte(arguments)} }
	right := call("add", `{"b": 30, "a": 12}`)
	for _, c := range []struct {
		calls []llm.Call
		want  bench.Outcome
	}{
		{[]llm.Call{right}, Right},
		{[]llm.Call{call("add", `{"a":30,"b":12}`)}, Right},
		{[]llm.Call{right, right}, Wrong},
		{[]llm.Call{call("add", `{"a":12,"b":31}`)}, Wrong},
		{[]llm.Call{call("read_file", `{"path":"12"}`)}, Wrong},
		{[]llm.Call{call("add", `{"a":"12","b":"30"}`)}, Invalid},
		{[]llm.Call{call("add", `{"a":12`)}, Invalid},
		{[]llm.Call{call("sum", `{"a":12,"b":30}`)}, Invalid},
		{nil, NoCall},
	} {
		if got := promptOf("numbers", 0).judge(c.calls); got != c.want {
			t.Errorf("%s: got %s, want %s", c.calls, got, c.want)
		}
	}
}

func TestPromptsDifferAndCanBeAnswered(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range Prompts() {
		for n := range 100 {
			p := promptOf(name, n)
			if seen[p.user] || p.judge([]llm.Call{{Name: p.tool, Arguments: []byte(p.arguments[0])}}) != Right {
				t.Fatalf("request %d is a repeat, or its own answer is not right: %+v", n, p)
			}
			seen[p.user] = true
		}
	}
}

// made returns a cell's samples, of which the first few on each path are right.
func made(model string, requests, direct, through int) (samples []Sample) {
	for n := range requests {
		for via, right := range map[string]int{bench.Direct: direct, bench.ViaTsugi: through} {
			sample := Sample{Subject: bench.Subject{Model: model}, Axes: Axes{Prompt: "path"}, Via: via, N: n, Outcome: Wrong}
			if n < right {
				sample.Outcome = Right
			}
			samples = append(samples, sample)
		}
	}
	return samples
}

func TestIntervalsAreWilsons(t *testing.T) {
	for _, c := range []struct {
		right, requests int
		low, high       float64
	}{{0, 20, 0, 0.1611}, {81, 263, 0.2553, 0.3662}, {100, 100, 0.9630, 1}} {
		got := summarise(made("m", c.requests, 0, c.right)).Cells[0].Tsugi
		if math.Abs(got.Low-c.low) > 1e-4 || math.Abs(got.High-c.high) > 1e-4 {
			t.Errorf("%d of %d: got %v to %v", c.right, c.requests, got.Low, got.High)
		}
	}
}

func TestNamesTheWorstCellFirst(t *testing.T) {
	begun := []Sample{{Subject: bench.Subject{Model: "begun"}, Via: bench.Direct, Outcome: Right}}
	results := summarise(slices.Concat(begun, made("good", 10, 0, 10), made("low", 10, 0, 2), made("a|<b>", 10, 9, 8)))
	for i, want := range []string{"a|<b>", "low", "good", "begun"} {
		if got := results.Cells[i].Model; got != want {
			t.Errorf("cell %d is %s, want %s", i, got, want)
		}
	}
	markdown := string(results.markdown())
	for _, want := range []string{`Worst cell: a\|\<b\>,`, "direct: 1 of 4.", "| 0/10, 0% (0–28) | 2/10, 20% (6–51) |"} {
		if !strings.Contains(markdown, want) {
			t.Errorf("no %q in\n%s", want, markdown)
		}
	}
}

func TestCompareKeepsEveryCell(t *testing.T) {
	before := summarise(slices.Concat(made("up", 10, 0, 5), made("down", 10, 0, 10), made("gone", 10, 0, 1)))
	after := summarise(slices.Concat(made("up", 10, 0, 6), made("down", 10, 0, 1), made("new", 10, 0, 1)))
	var got []string
	for _, row := range ChangeRows(Compare(before, after))[1:] {
		got = append(got, row[0]+" "+row[len(row)-1])
	}
	if want := "down -90, beyond the intervals; new -; gone -; up +10"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestJournalReadsWhatARunLeft(t *testing.T) {
	const line = `{"model":"m","tsugi":"1","prompt":"path","path":"direct","n":0,"outcome":"right"}`
	for _, c := range []struct {
		name, file, version, fault string
		left                       int
	}{
		{"cut off", line + "\n" + line[:30], "1", "", 1},
		{"saved by an editor", "\ufeff" + line + "\r\n\r\n", "1", "", 1},
		{"without its last line's end", line, "1", "", 1},
		{"in UTF-16", "\xff\xfe" + strings.Join(strings.Split(line+"\n", ""), "\x00") + "\x00", "1", "", 1},
		{"another version", line + "\n", "2", "another folder", 0},
		{"damaged", line + "\nnonsense\n", "1", JournalFile + ":2", 0},
		{"foreign", "{}\n", "1", "not a trial", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, JournalFile), []byte(c.file), 0o600); err != nil {
				t.Fatal(err)
			}
			live := Benchmark{Setup: bench.Setup{Dir: dir}, Prompts: []string{"path"}, Temperatures: []string{""}, Depths: []int{0}, Requests: 1}
			var left []Sample
			journal, err := bench.OpenJournal[Sample](&live.Setup, JournalFile)
			if err == nil {
				defer journal.Close()
				left, err = journal.Missing(live.Plan(bench.Subject{Model: "m", Tsugi: c.version}))
			}
			if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) || len(left) != c.left {
				t.Errorf("got %d samples left and error %v, want %d and %q", len(left), err, c.left, c.fault)
			}
		})
	}
}
