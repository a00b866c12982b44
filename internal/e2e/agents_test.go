package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tsugi/internal/script"
)

// An agent is a real client, and the tools with which it works on files.
type agent struct {
	name     string
	args     []string  // a headless run, up to its task
	wires    [2]string // of its two backends, and never its own
	lastWord string    // first seen in the event that follows a reply's calls

	shell, command string // the shell tool and its argument
	read, edit     func(path string) script.Call
}

var agents = map[string]agent{
	"claude": {
		args:  []string{"--allowedTools", "Bash,Read,Edit,Write", "-p"},
		wires: [2]string{"ollama", "responses"}, lastWord: "message_delta",
		shell: "Bash", command: "command",
		read: pathCall("Read", `{"file_path":%q}`),
		edit: pathCall("Edit", `{"file_path":%q,"old_string":"draft","new_string":"final"}`),
	},
	"codex": {
		args:  []string{"exec", "--skip-git-repo-check", "-s", "workspace-write"},
		wires: [2]string{"chat", "anthropic"}, lastWord: "response.completed",
		shell: "exec_command", command: "cmd",
		read: pathCall("exec_command", `{"cmd":"cat %s"}`),
		edit: pathCall("exec_command", `{"cmd":"sed -i.old s/draft/final/ %s"}`),
	},
	"opencode": {
		args:  []string{"run"},
		wires: [2]string{"anthropic", "responses"}, lastWord: `"finish_reason":"tool_calls"`,
		shell: "bash", command: "command",
		read: pathCall("read", `{"filePath":%q}`),
		edit: pathCall("edit", `{"filePath":%q,"oldString":"draft","newString":"final"}`),
	},
}

func pathCall(name, arguments string) func(string) script.Call {
	return func(path string) script.Call { return script.Call{Name: name, Arguments: fmt.Sprintf(arguments, path)} }
}

const (
	draft    = "the draft notes\n"
	appended = "one more line\n"
	finished = "The task is finished."
)

// A task is one agent in a folder that holds notes.txt.
type task struct {
	agent
	bin, notes string
}

func eachAgent(t *testing.T, test func(t *testing.T, task task), only ...string) {
	t.Parallel()
	bin := os.Getenv("TSUGI_TEST_AGENTS")
	if bin == "" && os.Getenv("CI") != "" {
		t.Fatal("CI must set TSUGI_TEST_AGENTS")
	} else if bin == "" {
		t.Skip("set TSUGI_TEST_AGENTS to a folder that holds claude, codex and opencode")
	}
	if only == nil {
		only = []string{"claude", "codex", "opencode"}
	}
	each(t, only, func(t *testing.T, name string) {
		task := task{agents[name], bin, filepath.Join(t.TempDir(), "notes.txt")}
		task.name = name
		_, err := os.Stat(filepath.Join(bin, name)) // or else one on the PATH would run
		must(t, err)
		must(t, os.WriteFile(task.notes, []byte(draft), 0o600))
		test(t, task)
	})
}

func (k task) appendLine() script.Reply {
	return script.Use(k.shell, fmt.Sprintf(`{%q:"echo %s >> notes.txt"}`, k.command, strings.TrimSpace(appended)))
}

// run starts the agent through tsugi, and checks that it finishes and what it leaves in the file.
func (k task) run(t *testing.T, home, notes string, flags ...string) {
	t.Helper()
	out := k.output(t, home, flags...)
	holds(t, "the output", out, finished)
	lacks(t, "the output", out, "<tool_call>")
	equal(t, "the file", k.content(), notes)
}

func (k task) output(t *testing.T, home string, flags ...string) string {
	t.Helper()
	out, err := k.ask(t, home, flags, slices.Concat(k.args, []string{"Finish notes.txt."}))
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	return out
}

// ask runs the agent with tsugi's flags and its own arguments.
func (k task) ask(t *testing.T, home string, flags, args []string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	out, err := k.launcher(ctx, t, home, flags, args).CombinedOutput()
	return string(out), err
}

func (k task) launcher(ctx context.Context, t *testing.T, home string, flags, args []string) *exec.Cmd {
	cmd := command(ctx, t, home, k.name)
	cmd.Args = slices.Concat(cmd.Args, flags, []string{"--"}, args)
	cmd.Dir = filepath.Dir(k.notes)
	cmd.Env = append(cmd.Env, "PATH="+k.bin+":"+os.Getenv("PATH"), "PWD="+cmd.Dir, "npm_config_offline=true")
	return cmd
}

func (k task) content() string {
	data, _ := os.ReadFile(k.notes) // an edit may be replacing it
	return string(data)
}

// steps gives the nth reply to a request that holds n results, and a title to a request without tools.
func steps(replies ...script.Reply) func(script.Request) script.Reply {
	return func(req script.Request) script.Reply {
		if len(req.Tools) == 0 {
			return script.Say("A title")
		}
		return replies[min(len(req.Results()), len(replies)-1)]
	}
}

func portFlag(t *testing.T, address string) []string {
	parsed, err := url.Parse(address)
	must(t, err)
	return []string{"--port", parsed.Port()}
}

func TestAgentEditsAFileWithARepairAndARescue(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		edit := task.edit(task.notes)
		first := answering(t, task.wires[0], steps(
			script.Reply{Reasoning: "Read it first.", Text: "Reading.", Calls: []script.Call{task.read(task.notes)}},
			script.Reply{Chunk: 9, Text: fmt.Sprintf(
				"I will edit it now.\n<tool_call>\n{\"name\": %q, \"arguments\": %s}\n</tool_call>", edit.Name, edit.Arguments)},
			script.Reply{},
			script.Say(finished),
		))
		second := answering(t, task.wires[1], steps(task.appendLine()))
		home, config := newHome(t, chain(first, second))
		task.run(t, home, "the final notes\n"+appended, "--config", config)

		last := first.request(t, first.asked()-1)
		equal(t, "the calls and results", [2]int{len(last.Calls()), len(last.Results())}, [2]int{3, 3})
		equal(t, "that the model saw the file", last.Mentions(strings.TrimSpace(draft)), true)
		equal(t, "the rescues", second.asked(), 1)
	})
}

func TestAgentRunsACallOnceThoughTheBackendIsCut(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		cut := answering(t, task.wires[0],
			steps(task.appendLine().Then(script.Cut, script.AfterCalls), script.Say(finished)))
		sound := answering(t, task.wires[1], steps(task.appendLine(), script.Say(finished)))
		s := serve(t, chain(cut, sound))
		task.run(t, s.home, draft+appended, portFlag(t, s.url)...)
		s.await(t, `"path":"rescued"`)
	})
}

func TestAgentRunsAnEffectOnceThoughItsOwnConnectionIsCut(t *testing.T) {
	eachAgent(t, func(t *testing.T, task task) {
		s := serve(t, chain(answering(t, task.wires[0], steps(task.appendLine(), script.Say(finished))))+
			fmt.Sprintf("effects: [{tools: [%s], when: {%s: '>> notes.txt'}}]\n", task.shell, task.command))
		target, err := url.Parse(s.url)
		must(t, err)
		var cut atomic.Bool
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ModifyResponse = func(resp *http.Response) error {
			resp.Body = &cutBody{Closer: resp.Body, events: bufio.NewReader(resp.Body), ctx: t.Context(), task: task,
				cut: &cut}
			return nil
		}
		between := httptest.NewServer(proxy)
		defer between.Close()
		task.run(t, s.home, draft+appended, portFlag(t, between.URL)...)
		equal(t, "that the connection was cut after the command ran", cut.Load(), true)
	})
}

// A cutBody passes a response on. The first time that it has passed the call, it withholds the events that close the
// reply, waits until the agent has run the call, and then fails.
type cutBody struct {
	io.Closer
	events *bufio.Reader
	ctx    context.Context
	task   task
	cut    *atomic.Bool

	called  bool
	pending bytes.Buffer
}

func (b *cutBody) Read(p []byte) (int, error) {
	if b.pending.Len() == 0 {
		line, err := b.events.ReadString('\n')
		if b.called && strings.Contains(line, b.task.lastWord) && !b.cut.Load() {
			b.cut.Store(b.awaitCommand())
			return 0, io.ErrUnexpectedEOF
		}
		if line == "" {
			return 0, err
		}
		b.called = b.called || strings.Contains(line, " notes.txt")
		b.pending.WriteString(line)
	}
	return b.pending.Read(p)
}

func (b *cutBody) awaitCommand() bool {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for tick := time.Tick(20 * time.Millisecond); b.task.content() != draft+appended; <-tick {
		if ctx.Err() != nil {
			return false
		}
	}
	return true
}
