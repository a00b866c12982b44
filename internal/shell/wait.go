package shell

import (
	"slices"
	"strings"

	"tsugi/internal/lazy"
	"tsugi/internal/rawjson"
)

var (
	// waiters are the commands that wait though no word of theirs says so, and the readers that can.
	waiters = newTable(
		"tail|journalctl … -f|-F|--follow", "kubectl|oc|docker … logs … -f|--follow", "kubectl|oc … -w|--watch|wait",
		"kubectl|oc … rollout status", "gh|glab … --watch", "curl … --retry*", "inotifywait", "timeout /t",
	)
	// waitingName is that of a tool, a program or its subcommand: wait_agent, waitForBuild, wait-for-it.sh, `gh run watch`.
	waitingName = lazy.Regexp(`^(-*|\S*/)(browser_|\w+:)?(a?wait|sleep|poll)([_.A-Z-]|$)|[_-]wait$|^(watch|--watch|Monitor|(Start-)?Sleep|Wait\S*)$`)

	// waitingCode is how a program waits, or a command that another machine is to run.
	waitingCode = lazy.Regexp(`\b([sS]leep(\(| +-?[\w$])|setTimeout\(|waitFor\w*\()`)

	stillRunning = lazy.Regexp(`^(?:(?:Chunk ID|Wall time)[^\n]*\n)*(Process|Script) running\b`)
)

// Waits reports whether a call of any tool, with that result, lets time pass for the sake of something that is under way.
// In doubt it does, since to stop a run that waits is worse than to miss a loop.
func Waits(tool string, arguments []byte, result string, isError bool) bool {
	if stillRunning().MatchString(result) {
		return true
	}
	if s := Read(tool, arguments); s != nil {
		return s.outcome(result, isError).state != refused && s.waits()
	}
	if ToolStatus(result, isError) == Failed || codexOutcome(result, false).state == refused {
		return false
	}
	if failed := waitOf(tool, arguments); failed != nil { // to look at a process that has ended is not to wait for it
		head, _, _ := strings.Cut(result, "<output>")
		return !failed(result) && codexOutcome(result, false).state != exited && !strings.Contains(head, "<status>completed</status>")
	}
	call, _ := rawjson.Parse(arguments)            // what does not parse has no members
	name := tool[strings.LastIndex(tool, "__")+1:] // without its server's
	return waitingName().MatchString(strings.TrimPrefix(name, "_")) || waitingName().MatchString(call.Get("action").Str()) ||
		waitingCode().MatchString(call.Get("code").Str()+call.Get("script").Str()) ||
		Read("bash", arguments).waits() // a tool that takes a command is some other agent's shell
}

func (s *Script) waits() bool { return s != nil && slices.ContainsFunc(s.commands, (*command).waits) }

// waits leaves out readers, whose words are only text, as in `grep 'sleep 5'`.
func (c *command) waits() bool {
	return waiters.has(c.words) || !readers.has(c.words) && (slices.ContainsFunc(c.words, waitingName().MatchString) ||
		waitingCode().MatchString(strings.Join(c.words, " ")+" "+c.in.shown))
}
