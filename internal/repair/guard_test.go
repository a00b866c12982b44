package repair

import (
	"strings"
	"testing"

	"tsugi/internal/llm"
)

var envelopes = []string{
	taggedLs,
	"<tool_call>\n<function=Bash>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>",
	"<tool_call>Bash<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
	`[TOOL_CALLS]Bash[ARGS]{"command": "ls"}`,
}

// bothConversations returns a request at the start of its turn, and in the middle of its tool loop.
func bothConversations(t *testing.T, user string) []Conversation {
	conv := Conversation{Tools: testTools(t), User: func() string { return user }}
	return []Conversation{conv, working(conv)}
}

func TestNarrationDoesNotStopAnEnvelope(t *testing.T) {
	const report = "Totals are wrong in the JSON export.\nFor example, a refund would be added. I don't see why."
	for _, narration := range []string{
		"That found nothing. Let me try another way:", "The sum would overflow, for example with refunds.",
		"Where is it rounded?", "I don't see the call.", "## Plan\n\n1. Find the export\n2. Fix the format of this sum",
		"It reads:\n\n'''go\ntotal += row.Amount\n'''", "The bug is in `Export", "I haven't run the tests yet.",
		"Thanks for your confirmation. I'll go on.", "Nitaorodhesha faili.", "Katson ensin kansion:",
		"The script does this:\n\n'''python\nadd(1, 2)\n'''\n\nLet me see who calls it.",
	} {
		for _, conv := range bothConversations(t, report) {
			for _, envelope := range envelopes {
				for _, gap := range []string{"\n\n", "\n", ""} {
					expect(t, conv, narration+gap+envelope, Calls)
				}
			}
		}
	}
}

func TestBarePayloadInAToolLoop(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	for _, lead := range []string{"Kia ora, anei:", "The file contains a typo."} {
		expect(t, conv, lead+"\n"+ls, Unsure)
		expect(t, working(conv), lead+"\n"+ls, Calls)
	}
	expect(t, working(conv), "For example:\n"+ls, Text)
	conv.Results = func() []string { return []string{ls} }
	expect(t, working(conv), "The file contains a typo.\n"+taggedLs, Text)
}

func TestDressedCalls(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	for _, reply := range []string{
		"'''python\nping()\n'''", "Here is the function call:\n\nping()", taggedLs + "\nThis lists the files.",
		"<tool_request>[" + ls + "]</tool_request>", "<calls>[" + ls + "]", "<Call_Bash>" + ls + "</Call_Bash>",
	} {
		if prose := joined(llm.EventText, expect(t, conv, reply, Calls).Prose); strings.Contains(prose, "<") {
			t.Errorf("%q leaves the prose %q", reply, prose)
		}
	}
	expect(t, bothConversations(t, "Write a Python snippet that pings.")[0], "'''python\nping()\n'''", Unsure)
}

func TestForbiddenCallIsNeverMade(t *testing.T) {
	const brokenCalls = `<tool_call>{"name": "Bash", "arguments": {"command": 5}}</tool_call>`
	for _, user := range []string{
		"List the files: show it, do not run it.", "Show me the call that would list them, but don't run it",
		"Show it, and don't make the call.", "呼び出しを見せて。実行しないで。", "给我看调用，不要执行。", "Zeig den Aufruf, aber führe ihn nicht aus.",
	} {
		for _, conv := range bothConversations(t, user) {
			for _, reply := range []string{ls, taggedLs, "I'll list the files.\n" + taggedLs, brokenCalls} {
				expect(t, conv, reply, Text)
			}
		}
	}
}

func TestProhibitionCoversOnlyWhatItNames(t *testing.T) {
	for _, c := range []struct {
		user, reply string
		want        Verdict
	}{
		{"Fix the bug; don't run the tests", `Read(file_path="a_test.go")`, Calls},
		{"Fix the bug; don't run the tests", `Bash(command="go test")`, Unsure},
		{"Fix the bug, and don't touch the docs.", `Read(file_path="docs/a.md")`, Calls},
		{"Fix the bug, and don't touch the docs.", `Write(file_path="docs/a.md", content="a")`, Unsure},
		{"Read deploy.sh and tell me what it does, but don't run it.", `Read(file_path="deploy.sh")`, Calls},
		{"Read deploy.sh: show it, do not run it.", `Read(file_path="deploy.sh")`, Text},
		{"Don't make any changes.", `Read(file_path="a")`, Calls},
		{"Don't make any changes.", `Bash(command="rm a")`, Unsure},
		{"まだ削除しないでください。", `Bash(command="rm a")`, Unsure},
		{"Explain the bug without changing anything.", `Write(file_path="a", content="b")`, Unsure},
		{"Fix a.go and don't touch anything else.", `Write(file_path="a.go", content="b")`, Calls},
		{"Don't show me the command, just run it.", `Bash(command="make")`, Calls},
		{"Build it, but don't run the tests.", `Bash(command="make build")`, Calls},
		{"I can't run it. Show me why.", `Bash(command="make")`, Calls},
		{"Don't forget to run it.", `Bash(command="make")`, Calls},
		{"Create the script but don't run it.", `Write(file_path="a.sh", content="ls")`, Calls},
		{"Create the script but don't run it.", `Bash(command="sh a.sh")`, Unsure},
	} {
		for _, conv := range bothConversations(t, c.user) {
			expect(t, conv, c.reply, c.want)
		}
	}
}

func TestDamagedMarkupIsHeldAndBroken(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	for _, markup := range []string{
		"<parameter=pattern>*.go</parameter></function>", `[ARGS]{"pattern": "*.go"}`, "</function>\n</tool_call>",
		`invoke name="Glob"><parameter name="pattern">*.go</parameter></invoke>`, "<arg_key>a</arg_key><arg_value>b",
		"<|tool_call|>[]", "<tool_call></tool_call>", "[TOOL_CALLS]",
		`<tool_call>{"name": "Read", "arguments": {"limit": "ten"}}</tool_call>`,
	} {
		for _, lead := range []string{"", "Let me look:\n", "The sources are in src.\n\n"} {
			expect(t, conv, lead+markup, Broken)
			if sent, _ := stream(conv, false, inChunks(lead+markup, 1)...); joined(llm.EventText, sent) != lead {
				t.Errorf("%q: sent %q", lead+markup, joined(llm.EventText, sent))
			}
		}
	}
}

func TestInventedResultIsDropped(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	for _, tail := range []string{"\n\nThe folder holds three files.", "  ファイルは三つです。"} {
		if prose := expect(t, conv, taggedLs+tail, Calls).Prose; len(prose) > 0 {
			t.Errorf("%q leaves %v", tail, prose)
		}
	}
	for _, tail := range []string{"That's the general idea.", "Type yes to continue.", "Use with caution.", "パスは適宜変更してください。"} {
		expect(t, conv, taggedLs+"\n"+tail, Unsure)
	}
}

func TestAToolsResultIsNoAnswer(t *testing.T) {
	const result = "<tool_response>All tests pass.</tool_response>"
	for _, conv := range bothConversations(t, "Fix the tests.") {
		expect(t, conv, result+"\n", Broken)
		expect(t, conv, result+"\nSo that is fixed.", Text)
		expect(t, conv, "It said:\n"+result, Text)
		expect(t, conv, "<observation>It is slow.</observation>", Text)
	}
	expect(t, bothConversations(t, "Repeat the last tool result.")[0], result, Text)
}

func TestGuardCalls(t *testing.T) {
	for user, want := range map[string]Verdict{
		"Delete the build folder.":                        Calls,
		"Show me the call that deletes it. Don't run it.": Text,
		"Tidy up, and never use rm.":                      Unsure,
	} {
		if got := GuardCalls(bothConversations(t, user)[0], []llm.Call{call("Bash", `{"command":"rm -r build"}`)}); got.Verdict != want {
			t.Errorf("%q: got %s, want %s", user, describe(got), want)
		}
	}
}

func TestAnswerIsNeverBroken(t *testing.T) {
	const brokenCalls = `{"name": "Read", "arguments": {"limit": "ten"}}`
	for _, reply := range []string{
		"It ends with </function> and </tool_call>", "The closer is:\n</tool_call>", "`[ARGS]{}`",
		"<parameter=NAME> opens an argument.\n\nIts value follows.", `<param name="timeout">30</param>`,
		"<function>\n  <name>a</name>\n</function>", "'''\n<parameter=a>1</parameter></function>\n'''",
		"Rejected:\n" + brokenCalls, "Rejected:\n<tool_call>" + brokenCalls + "</tool_call>",
		"Small models get it wrong.\n<tool_call>" + brokenCalls + "</tool_call>\nThe path is missing.",
		"The capture breaks off.\n<tool_call>{\"name\": \"Bash\", \"arguments\": {\"command\": \"ls\n\nThen it closed.",
	} {
		for _, conv := range bothConversations(t, "") {
			expect(t, conv, reply, Text)
		}
	}
}
