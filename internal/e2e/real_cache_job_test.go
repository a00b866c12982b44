//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tsugi/internal/script"
)

// The threads of a job. The subagents' are 1 to parts, and their progress reports go with the title.
const (
	mainThread = 0
	parts      = 3
	sideThread = parts + 1
)

const jobWindow = 65536

// delegation has each agent's tool that starts a subagent, and its arguments around the prompt.
var delegation = map[string]script.Call{
	"claude":   {Name: "Agent", Arguments: `{"description":"A survey","prompt":%q}`},
	"codex":    {Name: "multi_agent_v1__spawn_agent", Arguments: `{"message":%q}`},
	"opencode": {Name: "task", Arguments: `{"description":"A survey","prompt":%q,"subagent_type":"general"}`},
}

// A job scripts a session: the agent reads three files, starts three subagents that read four each, reads two more,
// compacts, and reads another two. In each thread one call is broken at first, so that tsugi asks again.
type job struct {
	task
	over chan struct{} // closed at the last reply of the main thread

	mu    sync.Mutex
	steps [sideThread + 1]int
	files int
}

func order(part int) string   { return fmt.Sprintf("Survey part %d.", part) }
func finding(part int) string { return fmt.Sprintf("Part %d is sound.", part) }

// asksProgress knows what Claude Code sends for each subagent, every 30 seconds.
func asksProgress(req script.Request) bool {
	return strings.Contains(req.Last().Text, "most recent action")
}

func threadOf(req script.Request) int {
	if asksProgress(req) || len(req.Tools) == 0 && !req.Mentions("file1.txt") && len(req.Calls()) == 0 { // a compaction has one or the other
		return sideThread
	}
	for part := 1; part <= parts; part++ {
		if slices.ContainsFunc(req.Messages, func(m script.Message) bool { return slices.Contains(strings.Split(m.Text, "\n"), order(part)) }) {
			return part
		}
	}
	return mainThread
}

var agentID = regexp.MustCompile(`"agent_id":("[^"]+")`)

func (j *job) reply(req script.Request) script.Reply {
	j.mu.Lock()
	defer j.mu.Unlock()
	thread := threadOf(req)
	step := j.steps[thread]
	j.steps[thread]++
	switch {
	case asksProgress(req):
		return script.Say("Reading a file")
	case thread == sideThread:
		return script.Say(`{"title":"A survey"}`)
	case step == 1:
		return script.Use(j.shell, "{}")
	case thread != mainThread && step >= 5:
		return script.Say(finding(thread))
	case thread != mainThread || step < 4:
	case step == 4:
		var r script.Reply
		for part := 1; part <= parts; part++ {
			call := delegation[j.name]
			r.Calls = append(r.Calls, script.Call{Name: call.Name, Arguments: fmt.Sprintf(call.Arguments, order(part))})
		}
		return r
	case step == 5 && (!req.Mentions(finding(1)) || !req.Mentions(finding(2)) || !req.Mentions(finding(3))):
		j.steps[thread]--
		var r script.Reply
		for _, result := range req.Results() { // Codex waits by a call, and Claude Code by ending its turn
			if id := agentID.FindStringSubmatch(result.Text); id != nil {
				r.Calls = append(r.Calls, script.Call{Name: "multi_agent_v1__wait_agent", Arguments: `{"targets":[` + id[1] + `],"timeout_ms":600000}`})
			}
		}
		r.Text = "They are at work."
		return r
	case step == 6:
		r := j.readFile()
		r.Usage = script.Usage{Input: jobWindow * 15 / 16, Output: 20}
		return r
	case step == 7:
		return script.Say("<summary>So far, so good.</summary>")
	case step >= 10:
		if step == 10 {
			close(j.over)
		}
		return script.Say(finished)
	}
	return j.readFile()
}

func (j *job) readFile() script.Reply {
	j.files++
	return script.Use(j.shell, fmt.Sprintf(`{%q:"cat file%d.txt"}`, j.command, j.files))
}

// do runs the job in a terminal, since only there do all the agents ask for a title.
func (j *job) do(t *testing.T, s *server) {
	const files, size = 7 + 4*parts, 6000
	text, err := os.ReadFile(filepath.Join(moduleRoot, "docs", "reference.md"))
	must(t, err)
	user := &session{task: j.task, server: s}
	for n := range files {
		part := strings.ToValidUTF8(string(text[n*(len(text)-size)/files:][:size]), "")
		must(t, os.WriteFile(filepath.Join(user.folder(t), fmt.Sprintf("file%d.txt", n+1)), []byte(part), 0o600))
	}
	user.trustClaude(t)
	user.file(t, ".codex/config.toml", fmt.Sprintf("check_for_update_on_startup = false\n[projects.%q]\ntrust_level = \"trusted\"\n", user.folder(t)))
	start := map[string]struct {
		args  []string
		ready string
	}{
		"claude": {[]string{"--permission-mode", "acceptEdits"}, "accept edits on"}, "codex": {nil, "tsugi default"}, "opencode": {nil, "Build"},
	}[j.name]
	cmd := j.launcher(t.Context(), t, s.home, portFlag(t, s.url), start.args)
	cmd.Env = append(cmd.Env, "CLAUDE_CODE_DISABLE_TERMINAL_TITLE=")
	term := openTerminal(t, cmd)
	term.await(start.ready)
	term.submit("Survey the files in this folder, and tell me whether they are sound.")
	select {
	case <-j.over:
		term.await(finished)
	case <-time.After(10 * patience):
		t.Fatalf("the job did not end:\n%s", term.screen())
	}
}
