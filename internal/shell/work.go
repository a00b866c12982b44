package shell

import (
	"slices"
	"strings"

	"tsugi/internal/lazy"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

var (
	// bookkeeping tools touch only the agent itself.
	bookkeeping = strings.Fields(`TodoWrite TodoRead TaskCreate TaskUpdate TaskList TaskGet ToolSearch ListAgents ScheduleWakeup
		EnterPlanMode ExitPlanMode update_plan tool_search list_agent_models clock__sleep message_user send_message_to_user_async
		todowrite todoread invalid`)

	// waits are the tools that look at a process which an earlier call started, and how each shows that it has failed.
	waits = map[string]func(result string) bool{
		"write_stdin": func(result string) bool { return codexOutcome(result, false).code != 0 },
		"wait":        func(result string) bool { return javaScriptOutcome(result, 1).code != 0 },
		"TaskOutput":  taskFailed,
		"BashOutput":  taskFailed,
	}

	// toolError is how opencode's and Codex's other tools fail, on wires that have no flag for it.
	toolError = lazy.Regexp(`^(File not found: |File \S+ not found|Could not find oldString|Found multiple matches for oldString|` +
		`No changes to apply|Skill "[^"]*" not found|ripgrep execution failed|Script (failed|running|terminated))`)

	// toolUnanswered is how agents say that they have stopped waiting for a tool, which may have done its work.
	toolUnanswered = lazy.Regexp(`^(\[?Tool execution (aborted|was interrupted)|\[Request interrupted by user|aborted by user)|` +
		`MCP error -32001|timed out awaiting tools/call`)

	codexRefusal = lazy.Regexp(`^(failed to parse function arguments|unsupported call: |user (rejected|cancelled) MCP tool call)`)

	// lastComplaint is how the output of many a program ends when it fails.
	lastComplaint = lazy.Regexp(`: (command not found|No such file or directory|Permission denied)$|^(fatal|\w*Error): |^npm (error|ERR!) `)

	// Claude Code keeps the output of a command in the background in a taskFile, which ends in taskExit if it has failed.
	// A time-out and a signal are no failures.
	taskExit       = lazy.Regexp(`\[exited with code ([1-9]|[1-9]\d|1[01]\d|12[0-35-8])\]\s*(\d+\s*)?$`)
	taskFile       = lazy.Regexp(`/tasks/\w+\.output\b`)
	javaScriptCall = lazy.Regexp(`\btools\.(\w+)\(`)
)

func taskFailed(result string) bool {
	head, _, _ := strings.Cut(result, "<output>")
	return strings.Contains(head, "<status>failed</status>") || taskExit().MatchString(result)
}

// Worked reports whether a call of any tool, with that result, is work that succeeded. To wait is no work, but to learn
// that a process has failed is: it makes a retry an honest one.
func Worked(tool string, arguments []byte, result string, isError bool) bool {
	if failed := waitOf(tool, arguments); failed != nil {
		return failed(result)
	}
	if isError || result == llm.NoResult || slices.Contains(bookkeeping, tool) {
		return false
	}
	if s := Read(tool, arguments); s != nil {
		return s.worked(s.outcome(result, isError))
	}
	if tool == "apply_patch" && codexOutcome(result, false).failed() {
		return false
	}
	return ToolStatus(result, isError) == Succeeded && !toolError().MatchString(result[:min(len(result), 512)])
}

// Edits reports whether a tool is one with which an agent writes files.
func Edits(tool string) bool {
	return among("Write Edit MultiEdit NotebookEdit write edit patch apply_patch", tool)
}

// ToolStatus reads what an agent says of a call of any other tool than its shell.
func ToolStatus(result string, isError bool) Status {
	switch head := result[:min(len(result), 512)]; {
	case toolUnanswered().MatchString(head):
		return Ran
	case isError || opencodeRefusal().MatchString(head) || codexRefusal().MatchString(head):
		return Failed
	}
	return Succeeded
}

// waitOf returns the call's test for a failed process, or nil if it does more than wait.
func waitOf(tool string, arguments []byte) func(result string) bool {
	switch tool {
	case "Read":
		if taskFile().Match(arguments) {
			return taskFailed
		}
	case javaScriptTool:
		call, _ := rawjson.Parse(arguments)
		if !call.Get("input").Exists() {
			return nil
		}
		for _, found := range javaScriptCall().FindAllStringSubmatch(call.Get("input").Str(), -1) {
			if waits[found[1]] == nil && !slices.Contains(bookkeeping, found[1]) {
				return nil
			}
		}
		return waits["wait"]
	}
	return waits[tool]
}

func (s *Script) worked(o outcome) bool {
	if o.state == unfinished { // such as a server that has been started
		return s.Work() != nil
	}
	if o.failed() || s.onlyWaits() {
		return false
	}
	lines := lastLines(o.output)
	if o.state == hidden && lastComplaint().MatchString(lines[len(lines)-1]) {
		return false
	}
	changes := changing(s.commands)
	return len(changes) == 0 || changes[len(changes)-1].proven && o.state == exited || !s.failed(changes[len(changes)-1], o)
}

func (s *Script) onlyWaits() bool {
	return slices.ContainsFunc(s.commands, func(c *command) bool { return among("sleep wait", c.program()) }) &&
		!slices.ContainsFunc(s.commands, (*command).acts)
}
