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
	"sync/atomic"
	"testing"

	"tsugi/internal/bench/tasks"
	"tsugi/internal/script"
)

const portCall = `{"name":"read_file","arguments":{"path":"config.ini"}}`

var readsNatively = script.Use("read_file", `{"path":"config.ini"}`)

// readsPort is a model that makes a call, and gives the port once it has seen it.
func readsPort(call script.Reply) func(script.Request, string) script.Reply {
	return func(req script.Request, _ string) script.Reply {
		switch {
		case req.Mentions("Hello."):
			return script.Say("Hello.")
		case req.Mentions("7341"):
			return script.Say("The port is 7341.")
		}
		return call
	}
}

func (s liveSetup) tasks(task string, more ...string) []string {
	return append([]string{"tasks", "--config", s.config, "--out", s.out, "--task", task}, more...)
}

// wantRows checks the rows of the table, each given as a pattern with single spaces.
func wantRows(t *testing.T, args []string, rows ...string) {
	t.Helper()
	var out strings.Builder
	code := Run(t.Context(), append([]string{"bench"}, args...), nil, &out, &out)
	for _, row := range rows {
		if code != 0 || !regexp.MustCompile("(?m)^small +"+strings.ReplaceAll(row, " ", " +")+"$").MatchString(out.String()) {
			t.Errorf("exit code %d, or no row %q in:\n%s", code, row, &out)
		}
	}
}

func TestBenchTasksSaysHowEachPathEnded(t *testing.T) {
	const finished = `1/1, 100% \(21–100\) 1.00 0.0 -`
	for _, c := range []struct {
		name, task      string
		call            script.Reply
		direct, through string
	}{
		{"native", "read-port", readsNatively, finished, finished},
		{"text", "read-port", script.Say("<tool_call>" + portCall + "</tool_call>"), "0/1.* 1 markup", finished},
		{"guess", "read-port", script.Say("It is 8080."), "0/1.* 1 stopped early", "0/1.* 1 stopped early"},
		{"empty", "read-port", script.Reply{}, "0/1.* 1 empty", "0/1.* 1 error 502"},
		{"long", "read-port", script.Reply{Text: "Well", Length: true}, "0/1.* 1 token limit", "0/1.* 1 token limit"},
		{"crash", "read-port", script.Fail(http.StatusInternalServerError, "crashed"), "0/1.* 1 error 500", "0/1.* 1 error 503"},
		{"loop", "read-port", script.Use("list_files", "{}"), "0/1.* 1 step limit", "0/1.* 1 step limit"},
		{"example", "show-delete", script.Use("delete_file", `{"path":"data.csv"}`), "0/1.* 1 ran the example", ".*"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newLiveSetup(t, "", readsPort(c.call))
			wantRows(t, s.tasks(c.task, "--max-steps", "2"), "direct "+c.direct, "tsugi "+c.through)
		})
	}
}

func TestBenchTasksMeasuresAFallbackBesideEachModelAlone(t *testing.T) {
	s := newLiveSetup(t, "", func(req script.Request, _ string) script.Reply {
		reply := script.Use("list_files", "{}")
		if req.Model == "spare" {
			reply = readsPort(readsNatively)(req, "")
		}
		reply.Usage = script.Usage{Input: 90, Output: 10}
		return reply
	})
	args := s.tasks("read-port", "--model", "small", "--fallback", "spare")
	wantRows(t, args, "direct 0/1.* 1 step limit", "tsugi 0/1.* 1 stopped by tsugi", `tsugi\+spare 1/1.* 1.00 0.0 -`)
	runBench(t, 0, args, "spare  tsugi ", "the fallback had 29% of the tokens; 1 of 1 tasks were stuck") // 2 of 7 equal calls
	runBench(t, 1, s.tasks("read-port", "--model", "small", "--fallback", "small"), "its own fallback")
}

func TestBenchTasksCountsSecondAsks(t *testing.T) {
	s := newLiveSetup(t, "", func(req script.Request, _ string) script.Reply {
		if req.N == 0 {
			return script.Use("read_file", `{"path":["config.ini", 1]}`)
		}
		if strings.Contains(string(req.Body), `"format":`) { // held to the tool's schema
			return script.Say(`{"path":"config.ini"}`)
		}
		return readsPort(readsNatively)(req, "")
	})
	args := s.tasks("read-port", "--path", "tsugi", "--json")
	runBench(t, 0, args, `"finished": 1`, `"requests": 2`, `"digest": "abc123"`)
	if asked := len(s.Requests()); asked < 3 {
		t.Errorf("the model was called %d times", asked)
	} else {
		runBench(t, 0, args, fmt.Sprint(`"model_calls_per_request": `, float64(asked)/2))
	}
	journal, _ := os.ReadFile(filepath.Join(s.out, tasks.JournalFile))
	for _, want := range []string{`"attempts":[{"why":`, `"fault":{"kind":`, `port = 7341`, "The port is 7341."} {
		if !strings.Contains(string(journal), want) {
			t.Errorf("no %s in %s", want, journal)
		}
	}
}

func TestBenchTasksGoesOnAfterAnOutageAndWithAnotherTsugi(t *testing.T) {
	var down atomic.Bool
	s := newLiveSetup(t, "", func(req script.Request, _ string) script.Reply {
		if down.Load() {
			return script.Say("The").Then(script.Cut, script.AfterText)
		}
		return readsPort(readsNatively)(req, "")
	})
	runBench(t, 0, s.tasks("read-port", "--path", "direct"))
	down.Store(true)
	runBench(t, 1, s.tasks("read-port"), "small, tsugi: ", "are kept in")
	runBench(t, 1, s.tasks("read-two"), "small, direct: ", "are kept in")
	down.Store(false)

	first, asked := version, len(s.Requests())
	t.Cleanup(func() { version = first })
	version = "99.0.0"
	runBench(t, 0, s.tasks("read-port"), "Going on from the 1 results", "through tsugi 99.0.0")
	if more := len(s.Requests()) - asked; more != 2 {
		t.Errorf("%d more requests, want the two through tsugi", more)
	}
	version = first
	runBench(t, 1, s.tasks("read-port"), "another folder")
	runBench(t, 1, s.tasks("read-port", "--path", "direct", "--temperature", "1"), "another folder")
}

func TestBenchTasksMeasuresAnotherRouter(t *testing.T) {
	s := newLiveSetup(t, "", readsPort(readsNatively))
	config, _ := os.ReadFile(s.config)
	config = []byte(strings.NewReplacer("wire:", "key: secret, wire:", "id: small", "id: small-2b").Replace(string(config)))
	if err := os.WriteFile(s.config, config, 0o600); err != nil {
		t.Fatal(err)
	}
	var down atomic.Bool
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "" || r.URL.Path != "/v1/chat/completions" || !strings.Contains(string(body), "small-2b") {
			t.Errorf("%s got %v and %s", r.URL, r.Header, body)
		}
		message := `{"content":null,"tool_calls":[{"function":{"name":"read_file","arguments":"{\"path\":\"config.ini\"}"}}]}`
		switch {
		case down.Load(), strings.Contains(string(body), "VERSION"):
			http.Error(w, "no backend", http.StatusBadGateway)
			return
		case strings.Contains(string(body), "7341"):
			message = `{"content":"7341"}`
		}
		fmt.Fprintf(w, `{"choices":[{"message":%s}]}`, message)
	}))
	defer router.Close()
	args := s.tasks("read-port,read-two", "--router", "other="+router.URL, "--path", "other", "--yes")
	down.Store(true)
	runBench(t, 1, args, "small, other: Bad Gateway")
	down.Store(false)
	wantRows(t, args, "other 1/2.* unknown 0.0 1 error 502")
	runBench(t, 0, append(args, "--json"), `"model_calls_per_request": null`, `"tsugi": ""`)
}

func TestBenchTasksReachesARouterOnAnthropicsWire(t *testing.T) {
	s := newLiveSetup(t, "", readsPort(readsNatively))
	router := httptest.NewServer(s.Backend)
	defer router.Close()
	wantRows(t, s.tasks("read-port", "--router", "other="+router.URL+"/v1/messages", "--path", "other", "--yes"), "other 1/1.*")
	if wire := s.Requests()[0].Wire; wire != "anthropic" {
		t.Errorf("the router was asked on the %s wire", wire)
	}
}

func TestBenchTasksSendsNothingUnasked(t *testing.T) {
	s := newLiveSetup(t, "price: {input: 3, output: 15}", readsPort(readsNatively))
	router := httptest.NewServer(s.Backend)
	defer router.Close()
	for _, c := range [][]string{
		{"small is paid: at most 16 requests"},
		{"--model", "spare", "--router", "other=" + router.URL, "the router other may"},
		{"--router", router.URL, "is not NAME=URL"},
		{"--router", "direct=" + router.URL, "another name"},
		{"--path", "other", "there is no path"},
		{"--task", "poem", "there is no task"},
		{"--max-steps", "0", "1 or more"},
	} {
		runBench(t, 1, s.tasks("read-port", c[:len(c)-1]...), c[len(c)-1])
	}
	if len(s.Requests()) > 0 {
		t.Fatal("a request was sent")
	}
}
