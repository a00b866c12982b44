package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tsugi/internal/bench"
	"tsugi/internal/bench/live"
	"tsugi/internal/script"
)

// A liveSetup is a config with the models small and spare on a scripted Ollama, and a folder for results.
type liveSetup struct {
	*script.Backend
	config, out string
}

// newLiveSetup gives answer the arguments that the "numbers" prompt asks for.
func newLiveSetup(t *testing.T, settings string, answer func(req script.Request, arguments string) script.Reply) liveSetup {
	numbers := regexp.MustCompile(`(?s).*Add (\d+) and (\d+).*`)
	backend := script.Func(func(req script.Request) script.Reply {
		return answer(req, numbers.ReplaceAllString(string(req.Body), `{"a":$1,"b":$2}`))
	})
	mux := http.NewServeMux()
	mux.Handle("/", backend)
	for path, body := range map[string]string{
		"/api/version": `{"version":"9.8.7"}`,
		"/api/tags":    `{"models":[{"name":"small","digest":"abc123","details":{"quantization_level":"Q4_K_M"}}]}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	s := liveSetup{backend, filepath.Join(dir, "tsugi.yaml"), filepath.Join(dir, "out")}
	config := fmt.Sprintf("backends: {local: {wire: ollama, url: %q}}\nmodels:\n"+
		"  small: {backend: local, id: small, %s}\n  spare: {backend: local, id: spare}\n", server.URL, settings)
	if err := os.WriteFile(s.config, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

func runBench(t *testing.T, code int, args []string, parts ...string) {
	t.Helper()
	var out strings.Builder
	if got := Run(t.Context(), append([]string{"bench"}, args...), nil, &out, &out); got != code {
		t.Fatalf("exit code %d, want %d:\n%s", got, code, &out)
	}
	for _, part := range parts {
		if !strings.Contains(out.String(), part) {
			t.Errorf("no %q in:\n%s", part, &out)
		}
	}
}

func (s liveSetup) args(more ...string) []string {
	return append([]string{"live", "--config", s.config, "--out", s.out, "--prompt", "numbers"}, more...)
}

func (s liveSetup) results(t *testing.T) *live.Results {
	t.Helper()
	results, err := live.ReadResults(s.out)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func addsNatively(_ script.Request, arguments string) script.Reply {
	return script.Use("add", arguments)
}

func addsInText(_ script.Request, arguments string) script.Reply {
	return script.Say(`<tool_call>{"name":"add","arguments":` + arguments + `}</tool_call>`)
}

func TestBenchLiveScoresBothPaths(t *testing.T) {
	always := func(reply script.Reply) func(script.Request, string) script.Reply {
		return func(script.Request, string) script.Reply { return reply }
	}
	for _, c := range []struct {
		name            string
		answer          func(script.Request, string) script.Reply
		direct, through bench.Outcome
		unmended        int
	}{
		{"native", addsNatively, live.Right, live.Right, 0},
		{"text", addsInText, live.NoCall, live.Right, 0},
		{"mended, but wrong", always(addsInText(script.Request{}, `{"a":1,"b":1}`)), live.NoCall, live.Wrong, 0},
		{"prose", always(script.Say("It is 42.")), live.NoCall, live.NoCall, 2},
		{"broken", always(addsInText(script.Request{}, `{"a":1}`)), live.NoCall, bench.Failed, 2},
		{"empty", always(script.Reply{}), live.NoCall, bench.Failed, 0},
		{"broken, then prose", func(req script.Request, _ string) script.Reply {
			if req.Mentions("could not be used") {
				return script.Say("Sorry.")
			}
			return addsInText(req, `{"a":1}`)
		}, live.NoCall, live.NoCall, 4},
		{"fails on this request", func(req script.Request, _ string) script.Reply {
			if len(req.Tools) > 0 {
				return script.Fail(http.StatusInternalServerError, "crashed")
			}
			return script.Say("Hello.")
		}, bench.Failed, bench.Failed, 0},
		{"no tool support", func(req script.Request, arguments string) script.Reply {
			if len(req.Tools) > 0 {
				return script.Fail(http.StatusBadRequest, "small does not support tools")
			}
			return addsInText(req, arguments)
		}, bench.Failed, live.Right, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newLiveSetup(t, "", c.answer)
			runBench(t, 0, s.args("-n", "2"), "Worst cell: small", "Q4_K_M, digest abc123", "ollama 9.8.7 through tsugi "+version)
			results := s.results(t)
			if cell := results.Cells[0]; cell.Direct.Outcomes[c.direct] != 2 || cell.Tsugi.Outcomes[c.through] != 2 {
				t.Errorf("got %v direct and %v through tsugi", cell.Direct.Outcomes, cell.Tsugi.Outcomes)
			}
			for _, req := range s.Requests() {
				if req.Model != "small" {
					t.Errorf("%s was asked", req.Model)
				}
			}
			if results.Unmended != c.unmended {
				t.Errorf("%d replies were saved, want %d", results.Unmended, c.unmended)
			} else if c.unmended > 0 {
				runBench(t, 0, []string{"repair", filepath.Join(s.out, live.CasesFile)}, "2/2")
			}
		})
	}
}

func TestBenchLiveSendsTheSameRequestsOnEachAxis(t *testing.T) {
	s := newLiveSetup(t, "", addsNatively)
	runBench(t, 0, s.args("-n", "1", "--temperature", "0.0,default,0", "--depth", "0,3", "--json"), `"temperature": "0"`)
	var got []string
	for i, requests := 0, s.Requests(); i < len(requests); i += 2 {
		body := string(requests[i].Body)
		if through := string(requests[i+1].Body); through != body {
			t.Errorf("directly:\n%s\nthrough tsugi:\n%s", body, through)
		}
		got = append(got, fmt.Sprint(len(requests[i].Results()), strings.Contains(body, `"temperature":0`)))
	}
	if want := "0 true, 0 false, 3 true, 3 false"; strings.Join(got, ", ") != want {
		t.Errorf("the depths and temperatures are %q, want %s", got, want)
	}
}

func TestBenchLiveGoesOnAfterAnOutage(t *testing.T) {
	s := newLiveSetup(t, "", func(req script.Request, arguments string) script.Reply {
		if req.N == 4 || req.N == 5 {
			return script.Fail(http.StatusServiceUnavailable, "restarting")
		}
		return addsInText(req, arguments)
	})
	runBench(t, 1, s.args("-n", "3"), "restarting", "are kept in")
	runBench(t, 0, s.args("-n", "3"), "Going on from the 4 results", "3/3, 100%")
	if asked := len(s.Requests()); asked != 8 {
		t.Errorf("%d requests, want 6 and the two that failed", asked)
	}
	runBench(t, 0, []string{"live", "compare", s.out, filepath.Join(s.out, live.ResultsFile)}, "+0", "Before: small")
	runBench(t, 1, []string{"live", "compare", s.out, s.config}, "is not a result")
}

func TestBenchLiveScoresNoMissingModel(t *testing.T) {
	s := newLiveSetup(t, "", func(script.Request, string) script.Reply {
		return script.Fail(http.StatusNotFound, "model 'small' not found")
	})
	runBench(t, 1, s.args("-n", "1"), "'small' not found")
	runBench(t, 1, s.args("-n", "1"), "'small' not found") // it was not kept as a result
}

func TestBenchLiveSendsNothingUnasked(t *testing.T) {
	s := newLiveSetup(t, "price: {input: 3, output: 15}", addsNatively)
	for _, c := range [][]string{
		{"small is paid: 200 requests"},
		{"--model", "spare", "--port", "1", "a paid one too"},
		{"--model", "none", "there is no model"},
		{"--temperature", "NaN", "neither a number"},
		{"--depth", "-1", "depth -1"},
		{"--prompt", "poem", "there is no prompt"},
		{"-n", "0", "1 or more"},
	} {
		runBench(t, 1, s.args(c[:len(c)-1]...), c[len(c)-1])
	}
	if len(s.Requests()) > 0 {
		t.Fatal("a request was sent")
	}
	runBench(t, 0, s.args("-n", "1", "--yes"), "1/1")
}

func TestBenchLiveMeasuresARunningTsugi(t *testing.T) {
	s := newLiveSetup(t, "", addsNatively)
	running := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Tsugi-Model", "spare")
		_, _ = io.WriteString(w, `{"status":"ok","version":"0.0.1-old","choices":[{"message":{"content":"Hello."}}]}`)
	}))
	defer running.Close()
	port := running.URL[strings.LastIndex(running.URL, ":")+1:]
	runBench(t, 0, s.args("-n", "1", "--port", port, "--yes"), "through tsugi 0.0.1-old", "1 other model", "direct: 1 of 1")
}
