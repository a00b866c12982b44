package shell

import (
	"fmt"
	"strings"
	"testing"

	"tsugi/internal/llm"
)

const rejected = "To ../origin\n ! [rejected] main -> main (fetch first)\nerror: failed to push some refs to '../origin'\nhint: Pull first.\n"

func codexResult(line, output string) string {
	return "Chunk ID: b29333\nWall time: 0.0002 seconds\n" + line + "\nOriginal token count: 1\nOutput:\n" + output
}

func printed(text string) string {
	return "Script completed\nWall time 0.1 seconds\nOutput:\n\n" + text
}

func report(code int, output string) string {
	return printed(fmt.Sprintf(`{"chunk_id":"df5d6e","wall_time_seconds":0.1,"exit_code":%d,"output":%q}`, code, output))
}

// flag reads a result that starts with ! as one that its wire marks as an error.
func flag(result string) (string, bool) { return strings.CutPrefix(result, "!") }

func TestEachAgentsSignOfFailure(t *testing.T) {
	for want, results := range map[Status][][2]string{
		Succeeded: {
			{"Bash", "(Bash completed with no output)"}, {"Bash", "Exit code 1\nfatal: no"},
			{"exec_command", codexResult("Process exited with code 0", "Process exited with code 1\n")},
			{"shell_command", "Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 1"},
			{"shell", `{"output":"no","metadata":{"exit_code":0}}`}, {"exec", report(0, `{"exit_code":1}`)},
		},
		Failed: {
			{"Bash", "!Exit code 3\nno"}, {"Bash", "!Exit code 128"}, {"Bash", "!no"}, {"Bash", "!<tool_use_error>InputValidationError</tool_use_error>"},
			{"exec_command", codexResult("Process exited with code 1", "Process exited with code 0\n")},
			{"exec_command", `exec_command failed: CreateProcess { message: "Rejected(\"approval request failed\")" }`},
			{"exec_command", "failed to parse function arguments: invalid type"},
			{"shell_command", "Exit code: 2\nWall time: 1 seconds\nOutput:\n"}, {"shell", `{"output":"","metadata":{"exit_code":1}}`},
			{"shell", "!no\nExit code 1"}, {"exec", report(3, "")},
			{"exec", "Script failed\nWall time 0.0 seconds\nOutput:\n\nScript error:\nSyntaxError: Unexpected end of input"},
			{"exec", "Script failed\nWall time 0.0 seconds\nOutput:\n\nScript error:\nexec_command failed: CreateProcess { }"},
			{"bash", "/usr/bin/bash: line 1: ./ship: No such file or directory\n"}, {"bash", "zsh:1: command not found: ship"},
			{"bash", "NotFound: FileSystem.access (/a)"}, {"bash", "The user rejected permission to use this specific tool call."},
			{"bash", "The bash tool was called with invalid arguments: SchemaError"}, {"bash", "!no"},
		},
		Ran: {
			{"Bash", "Command running in background with ID: b1. Output is being written to: /a"},
			{"Bash", "a\nCommand did not complete within its 1s timeout and was moved to the background (ID: b1)."},
			{"Bash", "!Exit code 143\nCommand timed out after 2m"}, {"Bash", "!Exit code 137"}, {"Bash", "![Request interrupted by user for tool use]"},
			{"Bash", llm.NoResult}, {"exec_command", codexResult("Process running with session ID 7", "Process exited with code 1\n")},
			{"exec_command", codexResult("Process exited with code 124", "")}, {"exec_command", "Wall time: 3 seconds\naborted by user"},
			{"exec_command", "Output:\nProcess exited with code 1"}, {"shell", "!The command timed out."}, {"exec", printed("no")},
			{"exec", printed(`{"wall_time_seconds":0.3,"session_id":8,"output":""}`)}, {"exec", "Script running with cell ID 8\nOutput:\n"},
			{"exec", "Script failed\nOutput:\n\nScript error:\nSyntaxError: not JSON\n    at exec_main.mjs:1:41"},
			{"bash", "(no output)"}, {"bash", "Process exited with code 1"}, {"bash", "Error: no"}, {"bash", "./ship: line 3: a: command not found"},
			{"bash", "a\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>"}, {"bash", "!Tool execution aborted"},
		},
	} {
		for _, c := range results {
			if got := only(t, under(c[0], "./ship"), "ship").Status(flag(c[1])); got != want {
				t.Errorf("%q is %d, not %d", c, got, want)
			}
		}
	}
}

func TestWhoseFailureItIs(t *testing.T) {
	const hidden = -1
	for _, c := range []struct {
		script string
		code   int
		output string
		want   Status
	}{
		{"make && git push && gh pr create", 0, "", Succeeded},
		{"make && git push && echo ok", 1, "", Failed},
		{"git push || exit 1", 1, "", Failed},
		{"git push || git push", 1, "", Failed},
		{"bash -c 'git push'; exit $?", 1, "", Failed},
		{"git push; git push", 1, rejected, Ran},
		{"git push || git push", 0, rejected, Ran},
		{"until git push; do sleep 1; done", 0, rejected, Ran},
		{"! git push", 1, "", Ran},
		{"git push; printf '--- done'", 2, "", Ran},
		{`set -eu; git push; echo "at $URL"`, 1, "", Ran},
		{"git push && ./notify", 1, "fatal: no", Ran},
		{"git push && [[ -f a ]]", 1, "", Ran},
		{"git push | grep nothing", 1, "", Ran},
		{"git push && gh pr create", 1, rejected, Failed},
		{"git push && gh pr create", 1, "GraphQL: no", Ran},
		{"git push 2>&1 | tail -5", 0, rejected, Failed},
		{"git push | tail -5", 0, "Everything up-to-date", Ran},
		{"git push; echo done", 0, rejected + "done", Failed},
		{"git push; git log", 128, "fatal: no", Ran},
		{"git push; git log", 0, rejected, Failed},
		{"git push; cat old.log", 0, rejected, Ran},
		{`git push; echo "exit: $?"`, 0, "exit: 1\n", Failed},
		{`git push; echo "exit: $?"`, hidden, "exit: 0\n", Ran},
		{`git push; ls; echo $?`, hidden, "1", Ran},
		{"git push", hidden, rejected, Failed},
		{"git push", hidden, "remote: fatal: no\n   1..2  main -> main", Ran},
		{"git commit -am a && git push", hidden, "nothing to commit, working tree clean", Failed},
		{"git commit -am a; git push", hidden, "nothing to commit, working tree clean", Ran},
		{"npm test && git push", hidden, "fatal: no", Ran},
		{"cd a && git push", hidden, "bash: line 1: cd: a: No such file or directory", Failed},
		{"cd a; git push", hidden, "bash: line 1: cd: a: No such file or directory", Ran},
		{"terraform apply", hidden, "\x1b[31m│\x1b[0m \x1b[1mError: \x1b[0mno\n╵", Failed},
		{"curl -d a u", 7, "", Failed},
		{"curl -d a u", 28, "curl: (28) Operation timed out", Ran},
	} {
		results := map[string]string{"bash": c.output}
		if c.code != hidden {
			results = map[string]string{
				"Bash": c.output, "exec": report(c.code, c.output),
				"exec_command": codexResult(fmt.Sprint("Process exited with code ", c.code), c.output),
			}
		}
		if c.code > 0 {
			results["Bash"] = fmt.Sprintf("!Exit code %d\n%s", c.code, c.output)
		}
		for tool, result := range results {
			if got := only(t, under(tool, c.script), "push|apply|curl").Status(flag(result)); got != c.want {
				t.Errorf("%s: %v is %d", tool, c, got)
			}
		}
	}
}

func TestWhatCountsAsWork(t *testing.T) {
	const taskOutput = `{"file_path":"/tmp/a/tasks/b1.output"}`
	for want, calls := range map[bool][][3]string{
		true: {
			{"Read", `{}`, "Process exited with code 1"}, {"edit", `{}`, "Edit applied successfully."}, {"Bash", `{"command":"ls"}`, "a"},
			{"Bash", `{"command":"npm start"}`, "Command running in background with ID: b1."},
			{"Bash", `{"command":"sleep 5; git status"}`, "a"}, {"bash", `{"command":"git commit -am a"}`, "1 file changed"},
			{"apply_patch", `{}`, "Exit code: 0\nWall time: 0.1 seconds\nOutput:\nSuccess."},
			{"exec", `{"input":"await tools.apply_patch('a')"}`, printed("")},
			{"write_stdin", `{}`, codexResult("Process exited with code 1", "")}, {"wait", `{}`, report(1, "")},
			{"exec", `{"input":"text(await tools.write_stdin({}))"}`, report(1, "")},
			{"TaskOutput", `{}`, "<status>failed</status>"}, {"Read", taskOutput, "1\tno\n2\t[exited with code 1]\n3\t"},
		},
		false: {
			{"Edit", `{}`, "!no"}, {"Read", `{}`, llm.NoResult}, {"TodoWrite", `{}`, "ok"}, {"update_plan", `{}`, "ok"}, {"todowrite", `{}`, "[]"},
			{"Bash", `{"command":"sleep 5 && echo done"}`, "done"}, {"Bash", `{"command":"sleep 99"}`, "Command running in background with ID: b1."},
			{"exec_command", `{"cmd":"make"}`, codexResult("Process exited with code 2", "")},
			{"apply_patch", `{}`, "apply_patch verification failed: no"}, {"apply_patch", `{}`, "Exit code: 1\nOutput:\n"},
			{"bash", `{"command":"cat a"}`, "cat: a: No such file or directory\n"}, {"bash", `{"command":"git commit -am a"}`, "nothing to commit\n"},
			{"read", `{}`, "File not found: /a"}, {"edit", `{}`, "Could not find oldString in the file."},
			{"write_stdin", `{}`, codexResult("Process exited with code 0", "")}, {"write_stdin", `{}`, codexResult("Process running with session ID 7", "")},
			{"write_stdin", `{}`, "write_stdin failed: Unknown process id 1"}, {"exec", `{"input":"await tools.update_plan({})"}`, printed("")},
			{"exec", `{"input":"await tools.apply_patch('a')"}`, "Script failed\nOutput:\n"},
			{"TaskOutput", `{}`, "<status>running</status><output><status>failed</status>"}, {"Read", taskOutput, "1\t[exited with code 0]"},
		},
	} {
		for _, c := range calls {
			if result, isError := flag(c[2]); Worked(c[0], []byte(c[1]), result, isError) != want {
				t.Errorf("%q: not %t", c, want)
			}
		}
	}
}

func TestToolStatus(t *testing.T) {
	for _, c := range []struct {
		result  string
		isError bool
		want    Status
	}{
		{"Sent.", false, Succeeded},
		{"The ticket says: Tool execution aborted", false, Succeeded},
		{"timeout", true, Failed},
		{"The user rejected permission to use this specific tool call.", false, Failed},
		{"user cancelled MCP tool call", false, Failed},
		{"MCP error -32001: Request timed out", true, Ran},
		{"[Request interrupted by user for tool use]", true, Ran},
		{"Tool execution aborted", false, Ran},
	} {
		if got := ToolStatus(c.result, c.isError); got != c.want {
			t.Errorf("%q: got %v", c.result, got)
		}
	}
}
