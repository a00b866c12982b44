//go:build unix

package cli

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tsugi/internal/config"
	"tsugi/internal/doctor"
	"tsugi/internal/preset"
	"tsugi/internal/script"
)

// A newcomer has an empty home, and no provider's key.
type newcomer struct{ *testing.T }

var ofACloud = regexp.MustCompile(`^(AWS|AZURE|GOOGLE|GCLOUD|CLOUD|CLAUDE_CODE_USE|ANTHROPIC_VERTEX|ANTHROPIC_FOUNDRY)`)

func newNewcomer(t *testing.T) newcomer {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for _, provider := range preset.All {
		for _, variable := range provider.KeyEnvs() {
			t.Setenv(variable, "")
		}
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); ofACloud.MatchString(name) {
			t.Setenv(name, "")
		}
	}
	return newcomer{t}
}

// types runs a command, checks its exit code and that it says each text, and returns its standard output.
func (n newcomer) types(line string, code int, says ...string) string {
	n.Helper()
	var stdout, stderr strings.Builder
	got := Run(n.Context(), strings.Fields(line), strings.NewReader(""), &stdout, &stderr)
	all := stdout.String() + stderr.String()
	if got != code || strings.Contains(all, "hunter2") {
		n.Fatalf("tsugi %s exits with %d, want %d:\n%s", line, got, code, all)
	}
	for _, text := range says {
		if !strings.Contains(all, text) {
			n.Errorf("tsugi %s does not say %q:\n%s", line, text, all)
		}
	}
	return stdout.String()
}

func (n newcomer) serves(handler http.Handler) (url, port string) {
	server := httptest.NewServer(handler)
	n.Cleanup(server.Close)
	_, port, _ = net.SplitHostPort(server.Listener.Addr().String())
	return server.URL, port
}

func (n newcomer) writes(text string) {
	_ = os.Remove(config.DefaultPath()) // if it stays, writing fails
	if err := doctor.WriteProposal(config.DefaultPath(), text); err != nil {
		n.Fatal(err)
	}
}

func (n newcomer) config() string {
	data, err := os.ReadFile(config.DefaultPath())
	if err != nil {
		n.Fatal(err)
	}
	return string(data)
}

// eagerModel calls the weather tool whenever a city is named, even in an example.
func eagerModel() *script.Backend {
	return script.Func(func(r script.Request) script.Reply {
		for _, city := range []string{"Osaka", "Lisbon"} {
			if r.Mentions(city) {
				return script.Use("get_weather", fmt.Sprintf(`{"city":%q}`, city))
			}
		}
		return script.Say("ready")
	})
}

func TestFromNothingToAWorkingSetup(t *testing.T) {
	n := newNewcomer(t)
	t.Setenv("GROQ_API_KEY", "hunter2")
	url, port := n.serves(eagerModel())
	n.types("init --upstream "+url, 0, "GROQ_API_KEY", "tsugi doctor")
	written := n.config()
	if cfg, err := config.Load(config.DefaultPath()); err != nil || len(cfg.Backends) != 1 || cfg.Models[script.Model] == nil ||
		strings.Contains(written, "hunter2") {
		t.Fatalf("it wrote (%v):\n%s", err, written)
	}
	n.types("init --model other --upstream "+url, 1, "left as it is")

	var findings []doctor.Finding
	if err := json.Unmarshal([]byte(n.types("doctor --json --port "+port, 1)), &findings); err != nil || len(findings) != 11 {
		t.Errorf("the findings are %+v (%v)", findings, err)
	}
	n.types("doctor --port "+port, 1, "unsure: text", "--apply")
	if n.config() != written {
		t.Error("the config changed without --apply")
	}
	n.types("doctor --apply --port "+port, 0, "Wrote models.scripted.unsure: text", "again, to try")
	if got := strings.Replace(n.config(), "    unsure: text\n", "", 1); got != written {
		t.Errorf("more than the fix changed:\n%s", got)
	}
	n.types("doctor --port "+port, 0, "Faults: 0", "tsugi claude")
}

func TestInitAddsAPaidModelOnlyWhenAsked(t *testing.T) {
	n := newNewcomer(t)
	refusing, _ := n.serves(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	init := "init --upstream " + refusing
	n.types(init+" --paid openrouter/a/b", 1, "OPENROUTER_API_KEY")
	t.Setenv("OPENROUTER_API_KEY", "hunter2")
	n.types(init, 1, "wrote nothing")
	n.types(init+" --paid openrouter", 1, "PROVIDER/MODEL")
	n.types(init+" --paid openrouter/a/b --price openrouter/a/b=1,2", 0, "every request goes to openrouter/a/b", "$10 a day")
	cfg, err := config.Load(config.DefaultPath())
	if err != nil || len(cfg.Models) != 1 || cfg.OrderedModels()[0].ID != "a/b" || strings.Contains(n.config(), "hunter2") {
		t.Errorf("it wrote (%v):\n%s", err, n.config())
	}
}

func TestDoctorStatesTheCostAndNoticesAnotherVersion(t *testing.T) {
	n, model := newNewcomer(t), eagerModel()
	url, _ := n.serves(model)
	_, port := n.serves(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status":"ok","version":"0.0.1"}`)
	}))
	text := fmt.Sprintf("backends: {b: {url: %q}}\nmodels: {m: {unsure: text, price: {input: 3, output: 15}}}", url)
	if err := doctor.WriteProposal(config.DefaultPath(), text); err != nil {
		t.Fatal(err)
	}
	if n.types("doctor --port "+port, 0, "$0.155", "--yes", "is 0.0.1"); len(model.Requests()) > 0 {
		t.Error("it spent money unasked")
	}
	n.types("doctor --yes --port "+port, 0, "$0.155", "native calls")
}

func TestDoctorDoesNotRepeatAKeyInTheUpstream(t *testing.T) {
	n := newNewcomer(t)
	url, port := n.serves(eagerModel())
	n.types("doctor --yes --port "+port+" --upstream "+url, 1, "`tsugi init --upstream "+url+"`")
	n.types("doctor --yes --port "+port+" --upstream "+url+"?key=hunter2", 1, "`tsugi init --upstream URL`")
}

func TestAnAgentGetsAServerForItsLifetime(t *testing.T) {
	n, folder := newNewcomer(t), t.TempDir()
	url, _ := n.serves(eagerModel())
	t.Setenv("PATH", folder)
	n.types("codex --upstream "+url, 1, "npm install -g @openai/codex")

	agent := fmt.Sprintf("#!/bin/sh\necho \"$@\" >%q; exit 3", filepath.Join(folder, "args"))
	if err := os.WriteFile(filepath.Join(folder, "codex"), []byte(agent), 0o700); err != nil {
		t.Fatal(err)
	}
	given := func(want string) {
		t.Helper()
		if args, _ := os.ReadFile(filepath.Join(folder, "args")); !strings.Contains(string(args), want) {
			t.Errorf("the agent got %s, want %s", args, want)
		}
	}
	n.types("codex --upstream "+url+" -- exec --json", 3, "gets scripted", "agent.log")
	given("model_context_window=65536 exec --json")

	running, port := n.serves(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status":"ok","version":"0.0.1","data":[{"id":"tsugi"}]}`)
	}))
	n.types("codex --port "+port, 3, "Using the tsugi 0.0.1")
	given(running + "/v1")

	if err := os.Rename(filepath.Join(folder, "codex"), filepath.Join(folder, "claude")); err != nil {
		t.Fatal(err)
	}
	small, _ := n.serves(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/api/") {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, `{"models":[{"name":"a"}],"capabilities":["completion"],"model_info":{"llama.context_length":8192}}`)
	}))
	n.types("claude --upstream "+small, 3, "window of 8192", "32768 or more", "--tools")
}

func TestAWrongWordIsAnError(t *testing.T) {
	n := newNewcomer(t)
	n.types("bench lve", 1, `unknown command "lve"`)
	n.types("completion bsh", 1, `unknown command "bsh"`)
	n.types("bench", 0, "live", "repair")
	n.types("completion bash", 0, "complete -o default")
}

func TestEachDeadEndSaysWhatToDo(t *testing.T) {
	n := newNewcomer(t)
	url, _ := n.serves(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Setenv("OLLAMA_HOST", url)
	for _, command := range []string{"init", "bench live"} {
		n.types(command, 1, "ollama serve")
	}
	n.types("doctor --config "+filepath.Join(t.TempDir(), "none.yaml"), 1, "none.yaml", "tsugi init")
}

func TestOnlyACommandThatCallsABackendNeedsKeys(t *testing.T) {
	n, folder := newNewcomer(t), t.TempDir()
	t.Setenv("PATH", folder)
	if err := os.WriteFile(filepath.Join(folder, "codex"), []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	url, port := n.serves(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status":"ok","version":"0.0.1"}`)
	}))
	other, otherPort := n.serves(http.NotFoundHandler())
	text := fmt.Sprintf(`keys: [{name: a, key: "${UNSET_A}"}, {name: b, key: "${UNSET_B}"}]
backends: {b.1: {url: %q, key: "${UNSET_C}", keys: ["${UNSET_D}"]}}
models: {m: {}}
`, other)
	n.writes(text)
	n.types("runs", 0, "No runs yet")
	n.types("report", 0, "No requests")
	n.types("explain req_1", 1, "no request")
	n.types("replay "+routingFile(t, "trace", `{"timestamp":0,"input_length":9,"output_length":1,"hash_ids":[1]}`), 0)
	n.types("codex --port "+port, 0, url)
	for _, command := range []string{"serve", "doctor", "codex", "bench live"} {
		n.types(command+" --port "+otherPort, 1, "UNSET_C is not set")
	}
	n.writes(text + `store: "${UNSET_E}"`)
	n.types("report", 1, "UNSET_E is not set")
}

func TestTheShellCompletesModels(t *testing.T) {
	n := newNewcomer(t)
	n.writes("backends: {b: {wire: ollama}}\nmodels: {qwen: {}, smol: {}}")
	for _, command := range []string{"claude", "doctor", "bench live", "runs export"} {
		n.types("__complete "+command+" --model=", 0, "qwen\nsmol\n", "NoFileComp")
	}
}
