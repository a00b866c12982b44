//go:build unix

package launch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tsugi/internal/config"
)

// install puts a shell script on the PATH in the agent's place, and returns the file that it knows as $SEEN.
func install(t *testing.T, agent Agent, script string) (seen string) {
	t.Helper()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, agent.Command), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	t.Setenv("SEEN", filepath.Join(folder, "seen"))
	return os.Getenv("SEEN")
}

func TestWhatEachAgentIsGiven(t *testing.T) {
	target := Target{URL: "http://127.0.0.1:1", Key: "hunter2", Model: `日本 "x"`, Window: 32768}
	wants := map[string][]string{
		"claude": {
			`"ANTHROPIC_BASE_URL":"http://127.0.0.1:1"`, `"ANTHROPIC_AUTH_TOKEN":"hunter2"`, "\nANTHROPIC_API_KEY=\n",
			`"CLAUDE_CODE_MAX_CONTEXT_TOKENS":"59624"`, `"CLAUDE_CODE_MAX_OUTPUT_TOKENS":"32000"`, `"ANTHROPIC_MODEL":"日本 \"x\""`,
		},
		"codex": {`base_url="http://127.0.0.1:1/v1"`, "model_context_window=32768", `model="日本 \"x\""`},
		"opencode": {
			`"baseURL":"http://127.0.0.1:1/v1"`, `"limit":{"context":32768,"input":32768,"output":32000}`,
			`"model":"tsugi/日本 \"x\""`, `"theme":"mine"`, `"compaction":{"prune":false,"reserved":4096}`,
		},
	}
	for _, agent := range Agents {
		t.Run(agent.Command, func(t *testing.T) {
			t.Setenv("TMPDIR", t.TempDir())
			t.Setenv("ANTHROPIC_API_KEY", "the user's own")
			t.Setenv("HOME", t.TempDir())
			t.Setenv(RunVariable, "of a launcher further out")
			t.Setenv("no_proxy", "intranet")
			t.Setenv(opencodeVariable, `{"theme":"mine","model":"other/model","compaction":{"prune":false}}`)
			seen := install(t, agent, `{ echo "$@"; env; [ "$1" = --settings ] && cat "$2"; } >"$SEEN"; exit 7`)
			if code, err := agent.Run(target, []string{"--help", "$HOME"}); code != 7 || err != nil {
				t.Fatalf("the exit code is %d (%v)", code, err)
			}
			data, _ := os.ReadFile(seen)
			for _, want := range append(wants[agent.Command], "NO_PROXY=intranet,127.0.0.1", "TSUGI_KEY=hunter2", "TSUGI_URL="+target.URL, "TSUGI_RUN=\n") {
				if !strings.Contains(string(data), want) {
					t.Errorf("it was not given %s", want)
				}
			}
			args, _, _ := strings.Cut(string(data), "\n")
			if strings.Contains(args, target.Key) || !strings.HasSuffix(args, "--help $HOME") {
				t.Errorf("the command line is %s", args)
			}
			if left, _ := os.ReadDir(os.TempDir()); len(left) > 0 {
				t.Errorf("%s was left behind", left[0].Name())
			}
		})
	}
}

func TestSignalsAndExitCodes(t *testing.T) {
	for script, want := range map[string]int{
		`exit 0`:        0,
		`kill -KILL $$`: 137,
		`trap 'exit 42' TERM; kill -TERM $PPID; while :; do sleep 0.01; done`: 42,
	} {
		install(t, Agents[1], script)
		if code, err := Agents[1].Run(Target{}, nil); code != want || err != nil {
			t.Errorf("%s: the exit code is %d (%v), want %d", script, code, err, want)
		}
	}
}

func TestAMissingAgentIsExplained(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if err := Agents[0].Installed(); !strings.Contains(fmt.Sprint(err), "npm install -g @anthropic-ai/claude-code") {
		t.Errorf("the error is %v", err)
	}
}

func TestResolve(t *testing.T) {
	tsugi := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/healthz":
			fmt.Fprint(w, `{"status":"ok","version":"1.2"}`)
		case r.Header.Get("Authorization") != "Bearer k":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprint(w, `{"data":[{"id":"tsugi","max_input_tokens":100},{"id":"big","max_input_tokens":900},{"id":"new"}]}`)
		}
	}))
	defer tsugi.Close()
	for asked, want := range map[string]string{"": "tsugi 100", "big": "big 900", "new": "new 0", "other": "other 100"} {
		target, err := Resolve(t.Context(), tsugi.URL, "k", asked, config.Secrets{})
		if got := fmt.Sprint(target.Model, " ", target.Window); got != want || err != nil {
			t.Errorf("%q gives %s (%v), want %s", asked, got, err, want)
		}
	}
	if _, err := Resolve(t.Context(), tsugi.URL, "", "", config.Secrets{}); !strings.Contains(fmt.Sprint(err), KeyVariable) {
		t.Errorf("without a key the error is %v", err)
	}
	if running, other := Running(t.Context(), tsugi.URL), Running(t.Context(), tsugi.URL+"/x"); running != "1.2" || other != "" {
		t.Errorf("the versions are %q and %q", running, other)
	}
}

func TestTheManualsCodexConfigIsWhatCodexIsGiven(t *testing.T) {
	manual, err := os.ReadFile("../../docs/agents.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, found := strings.Cut(string(manual), "```toml\n")
	example, _, _ := strings.Cut(rest, "```")
	setup, err := prepareCodex(Target{URL: "http://127.0.0.1:8088", Model: anyModel, Window: 32768}, "", nil)
	args := setup.args
	if !found || err != nil {
		t.Fatalf("the manual has no example, or: %v", err)
	}
	bare := strings.NewReplacer(" ", "", `"`, "", "[", "", "]", "", "\n", "")
	given := bare.Replace(strings.Join(args, ""))
	for line := range strings.Lines(example) {
		if !strings.Contains(given, bare.Replace(line)) {
			t.Errorf("%q is not among %q", line, args)
		}
	}
}
