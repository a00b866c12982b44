package progress

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/llm"
)

// A use is a call and its result.
type use struct{ tool, arguments, result string }

func bash(command, result string) use {
	return use{"Bash", fmt.Sprintf(`{"command":%q}`, command), result}
}

// together returns one reply with all the calls, and their results.
func together(uses ...use) []llm.Message {
	reply, results := llm.Message{Role: llm.Assistant}, llm.Message{Role: llm.User}
	for i, u := range uses {
		id := fmt.Sprint("call_", i)
		reply.Blocks = append(reply.Blocks, llm.Block{Kind: llm.BlockCall, ID: id, Name: u.tool, Arguments: []byte(u.arguments)})
		results.Blocks = append(results.Blocks, llm.Block{Kind: llm.BlockResult, ID: id, Content: []llm.Block{llm.TextBlock(u.result)}})
	}
	return []llm.Message{reply, results}
}

// spelt returns a history with a call for each letter. A dot is one that is new, and a bar is a user's message.
func spelt(letters string) (history []llm.Message) {
	for i, letter := range letters {
		switch letter {
		case '|':
			history = append(history, llm.Say(llm.User, fmt.Sprint("Try idea ", i)))
		case '.':
			history = append(history, together(bash(fmt.Sprint("cat ", i), "text"))...)
		case 'z':
			history = append(history, together(bash("sleep 30", ""))...)
		case 'e':
			history = append(history, together(use{"Edit", `{"file_path":"a.go"}`, "done"})...)
		default:
			history = append(history, together(bash(string(letter), "failed"))...)
		}
	}
	return history
}

func TestSteps(t *testing.T) {
	// Below each call is the step that its result leads to: n for a note, e for an escalation.
	for _, c := range [][3]string{
		{"one call", "aaaaaaaaaaa", "---ne--e--e"},
		{"a cycle of two", "ababababab", "-----ne---"},
		{"a cycle of three", "abcabcabc", "-------ne"},
		{"a wide circle", "abcdfgabcdfga", "-----------ne"},
		{"checks after each edit", ".abc.abc.abc.abc", "----------------"},
		{"a test after each edit", "a.a.a.a.a.a.a.a", "---------------"},
		{"a dodge", "aaaa.aaa", "---n---e"},
		{"a second loop, much later", "aaaa..........aaaa", "---n------------ne"},
		{"the user steps in", "aaaa|aaaa", "---n----n"},
		{"waiting", "azazazazazazaz", "--------------"},
		{"waiting after an edit that was made again", "ezeazzzzzz", "----------"},
		{"a pause among edits", "ezaezaeza", "-------ne"},
	} {
		got := ""
		for i := range c[1] {
			got += (string(Of(spelt(c[1][:i+1]), 3).Due) + "-")[:1]
		}
		if got != c[2] {
			t.Errorf("%s:\n%s\n%s, want\n%s", c[0], c[1], got, c[2])
		}
	}
}

func TestAnEscalationLastsUntilTheTurnEnds(t *testing.T) {
	escalated := spelt("aaaaa..")
	for name, c := range map[string]struct {
		next []llm.Message
		want int
	}{
		"work":          {nil, 1},
		"a reminder":    {[]llm.Message{llm.Say(llm.User, "<system-reminder>Use the list.</system-reminder>"), llm.Say(llm.System, "Hm.")}, 1},
		"an image":      {[]llm.Message{llm.Say(llm.User, "Attached media from tool result:")}, 1},
		"a summary":     {[]llm.Message{llm.Say(llm.User, "CRITICAL: Respond with TEXT ONLY.")}, 0},
		"an answer":     {[]llm.Message{llm.Say(llm.Assistant, "Done."), {Role: llm.User}}, 0},
		"a user's word": {[]llm.Message{llm.Say(llm.User, "Stop that.")}, 0},
	} {
		if got := Of(slices.Concat(escalated, c.next, spelt("x")), 3); got.Escalations != c.want || got.Stuck {
			t.Errorf("after %s: %+v", name, got)
		}
	}
}

func TestRepeatsSetsTheLimit(t *testing.T) {
	for repeats, want := range map[int]int{0: 0, 1: 2, 3: 4, 10: 11, 1 << 62: 0} {
		got := 0
		for n := 1; n < 20 && got == 0; n++ {
			if Of(spelt(strings.Repeat("a", n)), repeats).Due == Note {
				got = n
			}
		}
		if got != want {
			t.Errorf("with %d repeats the note comes after %d calls, want %d", repeats, got, want)
		}
	}
}

func TestWhatCountsAsARepeat(t *testing.T) {
	// Each is made eight times, with a number in place of #.
	loops := []use{
		{"Bash", `{"command":"npm test","description":"Try #"}`, "1 failing"},
		bash("pytest", "1 failed in 0.#2s\n<Thing object at 0x7f#a>\n/tmp/pytest-of-u/pytest-#/x"),
		bash("go test", "--- FAIL: TestX (0.0#s)\nFAIL\tx\t0.#s"),
		bash("jest", "✕ adds (# ms)\nTime:        #.1 s\nnpm error log: /h/.npm/_logs/2027-01-01T06_11_5#_123Z-debug-0.log"),
		bash("pytest", "1 failed, 2 warnings in 6#.12s (0:01:0#)"),
		bash("rspec", "Finished in 0.0# seconds (files took 0.# seconds to load)"),
		bash("grep -r 'time.Sleep(' . && git log --grep wait", "none"),
		bash("kubectl rollout undo deploy/x", "no"),
		{"mcp__monitor__get_watch_list", `{}`, "empty"},
		{"Write", `{"content":"sleep 5"}`, "ok"},
		{"exec_command", `{"cmd":"make"}`, "Chunk ID: a#\nWall time: 0.# seconds\nProcess exited with code 1\nOutput:\nno"},
		{"exec", `{"input":"text(await tools.exec_command({cmd:'make'}))"}`,
			"Script completed\nWall time 0.# seconds\nOutput:\n" + `{"chunk_id":"a#","wall_time_seconds":0.#,"exit_code":1,"output":"no"}`},
		{"write_stdin", `{"session_id":5}`, "write_stdin failed: Unknown process id 5"},
		{"TaskOutput", `{"task_id":"b"}`, "<status>completed</status>"},
		{"Agent", `{"prompt":"Fix it","description":"Try #"}`, "No luck.\nagentId: a# (use SendMessage with to: 'a#')\n<usage>subagent_tokens: 9#\n</usage>"},
		{"task", `{"prompt":"Fix it"}`, "<task id=\"ses_d#\" state=\"completed\">\nNo luck.\n</task>"},
		bash("seq 30000", "Full output saved to: /h/tool-results/b#.txt, or to /h/opencode/tool-output/tool_2c#\n1"),
		bash("npm start", "Command running in background with ID: b#. Output is being written to: /tmp/x/tasks/b#.output."),
		{"get_waitlist", `{}`, "empty"},
	}
	others := []use{
		bash("gh run view", "#0% done"),
		bash("./status", "running for #.5s"),
		bash("sleep 30; gh run view", "in_progress"),
		bash("sh -c 'sleep 5 && ./check.sh'", "not yet"),
		bash("./bench", "done in 10# ms"),
		bash("ssh gpu 'sleep 300; squeue'", "R"),
		bash("docker exec c sh -c 'sleep 60; cat state'", "R"),
		bash("timeout 300 tail -f log", ""),
		bash("kubectl get pods -w", ""),
		bash("./wait-for-it.sh db:5432", "no"),
		bash("npx wait-on tcp:80", "no"),
		bash("curl --retry 10 localhost", "no"),
		bash("gh run watch 1", "no"),
		bash("python3 - <<E\nimport time\ntime.sleep(9)\nE", ""),
		{"run_terminal_cmd", `{"command":"sleep 60; gh run view"}`, "in_progress"},
		{"PowerShell", `{"command":"Start-Sleep -Seconds 60; gh run view"}`, "in_progress"},
		{"python", `{"code":"time.sleep(9)"}`, ""},
		{"computer", `{"action":"wait"}`, "ok"},
		{"mcp__playwright__browser_wait_for", `{}`, "ok"},
		bash("gh pr checks --watch", "pending"),
		bash("python3 -c 'import time; time.sleep(9)'", ""),
		bash("cat log", "[Old tool result content cleared]"),
		{"Read", `{"id":900719925474099#}`, "text"},
		{"create_issue", `{"description":"number #"}`, "ok"},
		{"write_stdin", `{"session_id":5}`, "Chunk ID: a#\nWall time: 5.# seconds\nProcess running with session ID 5"},
		{"TaskOutput", `{"task_id":"b"}`, "<status>running</status>"},
		{"wait_agent", `{}`, "timed out"},
		{"mcp__ci__waitForBuild", `{}`, "pending"},
		{"clock__sleep", `{}`, "ok"},
	}
	for i, u := range slices.Concat(loops, others) {
		var history []llm.Message
		for n := range 8 {
			number := strings.NewReplacer("#", fmt.Sprint(n)).Replace
			history = append(history, together(use{u.tool, number(u.arguments), number(u.result)})...)
		}
		if got := Of(history, 3).Stuck; got != (i < len(loops)) {
			t.Errorf("%+v: stuck is %v", u, got)
		}
	}
}

func TestShapesOfAHistory(t *testing.T) {
	a, b := bash("a", "x"), bash("b", "y")
	files := []use{a, b, bash("c", "z"), bash("d", "z"), bash("e", "z"), bash("f", "z"), bash("g", "z")}
	screenshot := func(pixels string) []llm.Message {
		image := llm.Block{Kind: llm.BlockImage, Media: &llm.Media{Data: []byte(pixels)}}
		return append(together(a), llm.Message{Role: llm.User, Blocks: []llm.Block{image}})
	}
	one, respelt := together(use{"t", `{"a":1,"b":{"c":[2],"d":3}}`, "x"}), together(use{"t", `{ "b": {"d":3, "c":[ 2 ]}, "a": 1 }`, "x"})
	for name, c := range map[string]struct {
		history []llm.Message
		want    Step
	}{
		"respelt":                  {slices.Concat(one, respelt, one, respelt), Note},
		"calls at once":            {slices.Concat(together(a, b), together(b, a), together(a, b), together(b, a)), Note},
		"many files read again":    {slices.Concat(spelt("..."), together(files...), together(files...)), ""},
		"a new call beside an old": {slices.Concat(together(a), together(a), together(a), together(a, b)), ""},
		"no results":               {slices.Repeat([]llm.Message{together(a)[0], {Role: llm.User}}, 4), ""},
		"a screen that changes":    {slices.Concat(screenshot("1"), screenshot("2"), screenshot("3"), screenshot("4")), ""},
		"a screen that does not":   {slices.Repeat(screenshot("1"), 4), Note},
		"a program's words":        {slices.Repeat(append(together(a), llm.Say(llm.User, "Go on.")), 5), Note},
	} {
		if got := Of(c.history, 3).Due; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWordsSayWhatRepeats(t *testing.T) {
	write := use{"Write", `{"path":"a.md","content":"` + "```\\n" + strings.Repeat("継", 500) + `"}`, "ok"}
	status := Of(slices.Repeat(slices.Concat(together(write), together(bash("npm test", "no"))), 3), 3)
	want := "- Write: `a.md, ''' " + strings.Repeat("継", 110) + "…`\n- Bash: `npm test`\n"
	if !strings.Contains(status.ForModel(), want) || !strings.Contains(status.ForUser(nil), want) || status.Tools() != "Write, Bash" {
		t.Errorf("%s\n%s", status.ForModel(), status.ForUser(nil))
	}
}

// BenchmarkOf reads a turn of 200 KB, in which every fifth call runs the tests again.
func BenchmarkOf(b *testing.B) {
	var history []llm.Message
	for i := range 100 {
		u := bash(fmt.Sprint("cat ", i), strings.Repeat("func f(x int) {\n\treturn g(x) // in place\n}\n", 46))
		if i%5 == 0 {
			u = bash("go test", strings.Repeat("--- FAIL: TestX (0.01s)\n    x_test.go:1: wrong\n", 42))
		}
		history = append(history, together(u)...)
	}
	for b.Loop() {
		Of(history, 3)
	}
}
