//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tsugi/internal/script"
)

// A session is an agent in a terminal, on a tsugi that has a free model, m1, and a paid one, m2.
type session struct {
	task
	*terminal
	server     *server
	free, paid *backend
	gate       chan struct{} // which m2 waits for
}

// newSession ranks by cost and allows no switch, so only a pick can take a run to m2.
func newSession(t *testing.T, task task) *session {
	s := &session{task: task, gate: make(chan struct{})}
	s.free = answering(t, "chat", steps(script.Say("The free one answers."))).withModel("context: 65536")
	s.paid = scripted(t, "chat", script.Reply{Text: "The paid one answers.", Gate: s.gate}).with("concurrency: 1").withModel("context: 200000, " + paid)
	s.server = serve(t, rankedBy("cost", s.free, s.paid)+"    max_switches: 0\n"+
		"policies: {mine: {deny_tools: [Bash, bash, exec_command]}}\n")
	return s
}

// file writes one of the user's, and returns a way to read it.
func (s *session) file(t *testing.T, name, text string) (read func() string) {
	path := filepath.Join(s.server.home, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return func() string {
		data, _ := os.ReadFile(path)
		return string(data)
	}
}

func (s *session) folder(t *testing.T) string {
	folder, err := filepath.EvalSymlinks(filepath.Dir(s.notes))
	must(t, err)
	return folder
}

// start runs a copy of tsugi whose path a shell would misread.
func (s *session) start(t *testing.T, args ...string) {
	cmd := s.launcher(t.Context(), t, s.server.home, append(portFlag(t, s.server.url), "--run", "mine"), args)
	cmd.Path = filepath.Join(t.TempDir(), `it's "a" $tsugi`)
	must(t, exec.Command("cp", binary(t), cmd.Path).Run()) // a file that this process wrote could still be busy
	s.terminal = openTerminal(t, cmd)
}

func (s *session) askFree() {
	s.submit("Who is there?")
	s.await("The free one answers.")
}

// finish checks that the user's header has held, and that the summary has this launch's requests.
func (s *session) finish(t *testing.T, command string) {
	s.await("The paid one answers.")
	s.submit(command)
	s.await("tsugi: A paid model was used: m2")
	lacks(t, "the summary", s.await("tsugi: $", "m1", "m2"), "in place of", "failed")
	s.await("tsugi: To resume through tsugi: tsugi ")
	must(t, receive(t, s.ended))
	s.server.await(t, `"run":"mine"`, `"model":"m2"`)
	for _, b := range []*backend{s.free, s.paid} {
		lacks(t, "the request", string(mainRequest(t, b).Body), `"name":`+quote(s.shell))
	}
}

func mainRequest(t *testing.T, b *backend) script.Request {
	return b.request(t, max(0, slices.IndexFunc(b.Requests(), func(req script.Request) bool { return len(req.Tools) > 1 })))
}

func (s *session) trustClaude(t *testing.T) {
	s.file(t, ".claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "projects": {%q: {"hasTrustDialogAccepted": true}}}`, s.folder(t)))
}

func TestClaudeCodeInATerminal(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		s := newSession(t, task)
		s.trustClaude(t)
		settings := s.file(t, ".claude/settings.json", `{"model": "opus", "env": {"ANTHROPIC_CUSTOM_HEADERS": "X-Tsugi-Policy: mine"}}`)
		s.start(t, "--settings", `{"permissions": {"defaultMode": "acceptEdits"}}`)
		s.await("accept edits on")
		s.await("tsugi: ", "today")
		s.askFree()
		s.await("tsugi: m1")

		s.submit("/model")
		lacks(t, "the picker", s.await("4. m2", "Paid, $3/$15"), "Opus", "Sonnet", "Haiku")
		s.press(down)
		s.await("❯ 3. m1", "Free")
		s.press(down)
		s.await("❯ 4. m2")
		s.press(enter)
		s.await("Yes, switch to m2")
		s.until("the switch", func() bool { // a dialog ignores keys at first
			s.press(enter)
			time.Sleep(200 * time.Millisecond)
			return strings.Contains(s.screen(), "Set model to m2")
		})
		s.until("the user's own model", func() bool { return strings.Contains(settings(), `"model": "opus"`) })

		other := talk("chat", "Hold the only slot.")
		other.model = "tsugi/m2"
		go other.send(t.Context(), s.server.url)
		s.until("another caller", func() bool { return s.paid.asked() > 0 })
		s.submit("And now?")
		s.await("tsugi: m2 (paid)", "queue")
		s.gate <- struct{}{}
		s.await("tsugi: m2 (paid)", "reading the prompt")
		close(s.gate)
		s.await("The paid one answers.")
		s.submit("/context")
		s.await("/200k tokens")
		s.finish(t, "/exit")
	}, "claude")
}

func TestClaudeCodeKeepsTheUsersStatusLine(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		s := newSession(t, task)
		s.trustClaude(t)
		s.file(t, ".claude/settings.json", `{"statusLine": {"type": "command", "command": "echo My line for $TSUGI_RUN at $TSUGI_URL"}}`)
		s.start(t, "--permission-mode", "acceptEdits")
		s.await("My line for mine at " + s.server.url)
	}, "claude")
}

func TestCodexInATerminal(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		s := newSession(t, task)
		close(s.gate)
		const own = "model = \"gpt-5.5\" # mine\ncheck_for_update_on_startup = false\n"
		config := s.file(t, ".codex/config.toml", own+fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", s.folder(t))+
			"[model_providers.tsugi]\nname = \"tsugi\"\nhttp_headers = {X-Tsugi-Policy = \"mine\"}\n")
		s.start(t)
		s.await("tsugi default")
		s.askFree()
		s.await("Worked for")

		s.submit("/model")
		lacks(t, "the picker", strings.ToLower(s.await("3. m2", "Paid, $3/$15")), "gpt")
		s.press("3")
		s.await("Reasoning Level for m2")
		s.press(enter)
		s.await("Model changed to tsugi/m2")
		s.submit("And now?")
		s.finish(t, "/quit")
		holds(t, "the user's config", config(), own)
		lacks(t, "the user's config", config(), "effort")

		// Without a terminal there is no catalog, so this is what Codex makes of the name by itself.
		with := mainRequest(t, s.free)
		s.output(t, s.server.home, portFlag(t, s.server.url)...)
		without := s.free.request(t, s.free.asked()-1)
		equal(t, "the instructions", with.Messages[0].Text[:15000], without.Messages[0].Text[:15000])
		equal(t, "the effort", member(with.Body, "reasoning_effort"), member(without.Body, "reasoning_effort"))
		equal(t, "that it has another model's tools", slices.Contains(with.Tools, "apply_patch"), false)
		for _, tool := range without.Tools {
			equal(t, "that the catalog keeps "+tool, slices.Contains(with.Tools, tool), true)
		}
	}, "codex")
}

func TestOpencodeInATerminal(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		s := newSession(t, task)
		close(s.gate)
		s.file(t, ".config/opencode/opencode.json", `{"provider": {"tsugi": {"options": {"headers": {"X-Tsugi-Policy": "mine"}}}}}`)
		s.start(t)
		s.await("Build", "tsugi")
		s.askFree()

		s.submit("/models")
		s.await("Select model")
		s.await("m1")
		s.press("paid")
		s.until("one model", func() bool { return !hasLine(s.screen(), []string{"m1"}) })
		s.press(enter)
		s.await("Build", "m2 (paid)")
		s.submit("And now?")
		s.finish(t, "/exit")
	}, "opencode")
}
