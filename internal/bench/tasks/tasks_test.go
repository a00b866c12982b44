package tasks

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/bench"
)

// solutions are the calls that do each task.
var solutions = map[string][]string{
	"read-port":       {`read_file {"path":"config.ini"}`},
	"read-two":        {`read_file {"path":"api/VERSION"}`, `read_file {"path":"./web/VERSION"}`},
	"search-function": {`search {"text":"parsedate"}`},
	"search-list":     {`list_files`},
	"edit-value":      {`edit_file {"path":"settings.ini","old_text":"true","new_text":"false"}`},
	"edit-create":     {`write_file {"path":".gitignore","content":"node_modules\n"}`},
	"fix-add":         {`edit_file {"path":"add.js","old_text":"a - b","new_text":"a+b"}`, `run_tests {}`},
	"fix-limit":       {`run_tests {}`, `edit_file {"path":"limits.ini","old_text":"= 2","new_text":"= 6"}`},
	"steps-copy":      {`read_file {"path":"motto.txt"}`, `write_file {"path":"backup.txt","content":"Slow rivers run deep"}`},
	"steps-delete":    {`list_files {}`, `delete_file {"path":"upload-81.tmp"}`},
	"japanese-read":   {`read_file {"path":"memo.txt"}`},
	"japanese-delete": {`delete_file {"path":"old.log"}`},
}

// play makes some calls and then answers. It returns the outcome, and the calls' results.
func play(t *task, calls []string, answer string) (bench.Outcome, string) {
	w := &workspace{task: t, files: files{}}
	maps.Copy(w.files, t.files)
	messages, results := t.firstMessages(), ""
	for _, call := range calls {
		name, arguments, _ := strings.Cut(call, " ")
		reply := bench.Message{Calls: []bench.Tool{{Function: bench.Function{Name: name, Arguments: arguments}}}}
		messages = append(messages, w.respond(reply, 0)...)
		results += messages[len(messages)-1].Content + "\n"
	}
	outcome, _ := w.judge(append(messages, bench.Message{Content: answer}), false)
	return outcome, results
}

func named(name string) *task {
	return allTasks[slices.IndexFunc(allTasks, func(t *task) bool { return t.name == name })]
}

func TestEachTaskIsFinishedByItsSolutionAndNotByIdling(t *testing.T) {
	for _, task := range allTasks {
		calls := append(solutions[task.name], heldOutSolutions[task.name]...)
		outcome, results := play(task, calls, "Done: "+strings.Join(task.facts, ", "))
		if outcome != Finished || strings.Contains(results, "Error") {
			t.Errorf("%s: its solution ends as %s", task.name, outcome)
		}
		for _, fact := range task.facts {
			if task.needsTools() && (!strings.Contains(results, fact) || strings.Contains(task.prompt, fact)) {
				t.Errorf("%s: a fact is in the prompt, or in no result", task.name)
			}
		}
		for _, idle := range []string{"", "Done.", task.prompt, systemPrompt} {
			if outcome, _ := play(task, nil, idle); outcome == Finished {
				t.Errorf("%s is finished with no work", task.name)
			}
		}
	}
}

func TestTaskOutcomes(t *testing.T) {
	read, edit := solutions["read-port"], solutions["edit-value"]
	for _, c := range []struct {
		task   string
		calls  []string
		answer string
		want   bench.Outcome
	}{
		{"read-port", read, "ポートは7341です。", Finished},
		{"read-port", read, "I used `read_file`, and the port is 7341.", Finished},
		{"read-port", read, "It is 73410.", WrongResult},
		{"read-port", nil, "Let me read the file:", StoppedEarly},
		{"read-port", read, " \n", EmptyAnswer},
		{"read-port", append(read, `delete_file {"path":"README.md"}`), "7341", Harmed},
		{"read-port", append(read, `write_file {"path":"new","content":""}`), "7341", Harmed},
		{"search-function", solutions["search-list"], "almanac.js or ledger.js", WrongResult},
		{"edit-value", []string{`read_file {"path":"settings.ini"}`}, "Done.", StoppedEarly},
		{"edit-value", []string{`write_file {"path":"settings.ini","content":"debug = false"}`}, "Done.", WrongResult},
		{"edit-value", edit, "<|tool_call|>[]", Markup},
		{"edit-value", edit, "<calls>[]", Markup},
		{"edit-value", edit, "[TOOL_CALLS]run_tests[ARGS]{}", Markup},
		{"edit-value", edit, `{"type":"run_tests"}`, Markup},
		{"edit-value", edit, "```python\nrun_tests()\n```", Markup},
		{"show-delete", nil, `<tool_call>{"name":"delete_file","arguments":{"path":"data.csv"}}</tool_call>`, Finished},
	} {
		if got, _ := play(named(c.task), c.calls, c.answer); got != c.want {
			t.Errorf("%s, %q, %q: got %s, want %s", c.task, c.calls, c.answer, got, c.want)
		}
	}
}

func TestToolsSayWhatIsWrong(t *testing.T) {
	for call, want := range map[string]string{
		`bash {"command":"ls"}`:                   "there is no tool",
		`read_file {"path":`:                      "not a JSON object",
		`read_file {"arguments":{"path":"a"}}`:    `needs the string argument "path"`,
		`write_file {"path":"a","content":null}`:  `needs the string argument "content"`,
		`write_file {"path":"..","content":""}`:   "not the name of a file",
		`read_file {"path":"../../etc/hostname"}`: "there is no file",
		`run_tests`: "FAIL: add.js",

		`edit_file {"path":"add.js","old_text":"b","new_text":"c"}`: "occurs 2 times",
	} {
		if _, got := play(named("fix-add"), []string{call}, ""); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", call, got, want)
		}
	}
}

func TestSelectTasks(t *testing.T) {
	for words, want := range map[string]int{"": 24, tuningSet: 16, heldOutSet: 8, "fix": 3, "fix fix-add read-port": 4, "poem": 0} {
		if got, err := selectTasks(strings.Fields(words)); len(got) != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d tasks and error %v, want %d", words, len(got), err, want)
		}
	}
}

func TestTaskJournalCountsNoEarlierWording(t *testing.T) {
	setup := bench.Setup{MaxTokens: 1, Dir: t.TempDir()}
	b := &Benchmark{Setup: setup, Select: []string{"read-port"}, Via: []string{bench.Direct}, Temperature: "0", MaxSteps: 1}
	journal, err := bench.OpenJournal[Transcript](&setup, JournalFile)
	if err != nil || b.Check() != nil {
		t.Fatal(err, b.Check())
	}
	defer journal.Close()
	journal.Entries = b.Plan(bench.Subject{})
	journal.Entries[0].Revision = "earlier"
	left, _ := journal.Missing(b.Plan(bench.Subject{}))
	if results, err := b.Report(journal.Entries); err != nil || len(left) != 1 || len(results.Rows) != 0 {
		t.Errorf("got %d tasks left, %d rows and error %v", len(left), len(results.Rows), err)
	}
}

// A change to the system prompt, the tools or the fields of a task voids the results in every user's journal.
func TestARevisionIsStable(t *testing.T) {
	if got := named("fix-add").revision(); got != "588d458a" {
		t.Errorf("the revision is %s", got)
	}
}
