package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestRealReplicas interleaves runs on two fresh llama-server processes, as tsugi routes them and then round-robin.
func TestRealReplicas(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_LLAMA_SERVER", "TSUGI_TEST_GGUF")
	program, model := env[0], env[1]
	var routed, dealt replicaFigures
	for _, arm := range []struct {
		name    string
		models  []string // asked for in turn
		figures *replicaFigures
	}{{"balanced", []string{"both"}, &routed}, {"round-robin", []string{"one", "two"}, &dealt}} {
		t.Run(arm.name, func(t *testing.T) {
			s := serve(t, fmt.Sprintf(`
backends:
  one: {preset: llama.cpp, url: %q}
  two: {preset: llama.cpp, url: %q}
models: {one: {backend: one, id: small}, two: {backend: two, id: small}}
routes:
  - {match: [one], models: [one]}
  - {match: [two], models: [two]}
  - {models: [one, two], rank: balanced}
`, startReplica(t, program, model), startReplica(t, program, model)))
			*arm.figures = interleave(t, s, arm.models)
			t.Log(arm.figures)
		})
	}
	if one, two := routed.requests["one"], routed.requests["two"]; routed.cached <= dealt.cached || max(one, two) > 3*min(one, two) {
		t.Errorf("want the load shared, and more cached tokens than round-robin: %v against %v", &routed, &dealt)
	}
}

type replicaFigures struct {
	input, cached int
	requests      map[string]int
	firstToken    []float64 // in ms, of each request after its run's first
}

func (f *replicaFigures) String() string {
	times := slices.Sorted(slices.Values(f.firstToken))
	if len(times) == 0 {
		return "no requests"
	}
	return fmt.Sprintf("%d of %d prompt tokens cached; first token of later requests: median %.0f ms, worst %.0f ms; %v",
		f.cached, f.input, times[len(times)/2], times[len(times)-1], f.requests)
}

// interleave takes the runs in turn. Their number is odd, or round-robin would keep each on one server by chance.
func interleave(t *testing.T, s *server, models []string) replicaFigures {
	const runs, steps = 5, 5
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	random, words := rand.New(rand.NewPCG(1, 2)), strings.Fields("the a file test build error line run code fix path value")
	text := func(length int) (text string) {
		for range length {
			text += words[random.IntN(len(words))] + " "
		}
		return text
	}
	system, histories := message{"system", text(100)}, make([][]message, runs)
	figures := replicaFigures{requests: map[string]int{}}
	for n := range runs * steps {
		history := &histories[n%runs]
		first := *history == nil
		if first {
			*history = []message{system, {"user", text(400)}}
		} else {
			*history = append(*history, message{"assistant", "Go on."}, message{"user", text(80)})
		}
		body := fmt.Sprintf(`{"model":%q,"stream":true,"max_tokens":4,"temperature":0,"messages":%s}`,
			models[n%len(models)], quote(*history))
		line := s.logged(t, s.fetch(t, "/v1/chat/completions", body, "X-Tsugi-Run", fmt.Sprint("run", n%runs)))
		var timing struct {
			FirstToken float64 `json:"first_token_ms"`
		}
		must(t, json.Unmarshal([]byte(line.text), &timing))
		if line.CacheRead == nil || line.Recoveries > 0 {
			t.Fatalf("want a first reply with a cached count: %s", line.text)
		}
		figures.input, figures.cached = figures.input+line.Input, figures.cached+*line.CacheRead
		figures.requests[line.Model]++
		if !first {
			figures.firstToken = append(figures.firstToken, timing.FirstToken)
		}
	}
	return figures
}

// startReplica starts llama-server on one thread, with its default prompt cache, and returns its URL once it is ready.
func startReplica(t *testing.T, program, model string, flags ...string) string {
	t.Helper()
	url, _ := startReal(t, "/health", func(port string) *exec.Cmd {
		return exec.CommandContext(t.Context(), program, append([]string{"--model", model, "--alias", "small", "--threads", "1",
			"--ctx-size", "8192", "--host", "127.0.0.1", "--port", port}, flags...)...)
	})
	return url
}

// startReal starts a server on a free port, and returns its URL and a way to read its log once a path answers.
func startReal(t *testing.T, path string, command func(port string) *exec.Cmd) (url string, log func() string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := listener.Addr().(*net.TCPAddr)
	must(t, listener.Close())
	output, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer output.Close()
	log = func() string {
		text, _ := os.ReadFile(output.Name())
		return string(text)
	}
	cmd := command(fmt.Sprint(address.Port))
	cmd.Stderr, cmd.WaitDelay = output, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // a killed Ollama leaves its runner behind
	must(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait(); close(ended) }()
	t.Cleanup(func() { <-ended })

	url, deadline := "http://"+address.String(), time.After(patience)
	for poll := time.Tick(100 * time.Millisecond); ; {
		select {
		case err := <-ended:
			t.Fatalf("%s ended: %v\n%s", cmd.Path, err, tail(log(), 2000))
		case <-deadline:
			t.Fatal(cmd.Path, "did not get ready")
		case <-poll:
		}
		if resp, err := http.Get(url + path); err == nil {
			resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return url, log
			}
		}
	}
}
