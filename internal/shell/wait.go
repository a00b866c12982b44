package shell

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// waitingName is that of a tool of any agent or server which waits, such as wait_agent or browser_wait_for.
	waitingName = regexp.MustCompile(`(^|[_.-])(a?wait|sleep|poll|watch|monitor)([_.A-Z-]|$)|(Wait|Sleep|Poll|Watch|Monitor)([_A-Z]|$)`)

	// waitingCode is how a program in a command waits.
	waitingCode = regexp.MustCompile(`\b([sS]leep\(|setTimeout\(|Start-Sleep\b)`)

	stillRunning = regexp.MustCompile(`^(?:(?:Chunk ID|Wall time):[^\n]*\n)*(Process|Script) running\b`)
)

// Waits reports whether a call of any tool, with that result, lets time pass for the sake of something that is under way.
func Waits(tool string, arguments []byte, result string, isError bool) bool {
	if stillRunning.MatchString(result) {
		return true
	}
	if s := Read(tool, arguments); s != nil {
		return s.outcome(result, isError).state != refused && (slices.ContainsFunc(s.commands, (*command).waits) || waitingCode.Match(arguments))
	}
	if ToolStatus(result, isError) == Failed || codexOutcome(result, false).state == refused {
		return false
	}
	if failed := waitOf(tool, arguments); failed != nil { // to look at a process that has ended is not to wait for it
		head, _, _ := strings.Cut(result, "<output>")
		return !failed(result) && codexOutcome(result, false).state != exited && !strings.Contains(head, "<status>completed</status>")
	}
	return waitingName.MatchString(tool)
}

// waits knows `sleep 30`, `kubectl wait`, `gh run watch` and `gh pr checks --watch`, but not `grep wait`.
func (c *command) waits() bool {
	if among("sleep wait watch inotifywait", c.program()) {
		return true
	}
	return among("gh glab kubectl oc docker aws az gcloud helm argocd", c.program()) &&
		slices.ContainsFunc(c.words[1:], func(word string) bool { return among("wait watch --wait --watch rollout", word) })
}
