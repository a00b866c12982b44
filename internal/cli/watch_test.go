//go:build unix

package cli

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"tsugi/internal/config"
	"tsugi/internal/doctor"
)

// A flakyOllama lists one model, unless it is down.
type flakyOllama struct {
	model atomic.Value
	down  atomic.Bool
}

func (o *flakyOllama) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case o.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/api/tags":
		fmt.Fprintf(w, `{"models":[{"name":%q}]}`, o.model.Load())
	case r.URL.Path == "/api/show":
		fmt.Fprint(w, `{"capabilities":["completion"],"model_info":{"llama.context_length":8192}}`)
	default:
		http.NotFound(w, r)
	}
}

func (n newcomer) startsOllama(model string) (*flakyOllama, string) {
	server := new(flakyOllama)
	server.model.Store(model)
	url, _ := n.serves(server)
	return server, url
}

func (n newcomer) writes(text string) {
	_ = os.Remove(config.DefaultPath()) // if it stays, create fails
	if err := doctor.WriteProposal(config.DefaultPath(), text); err != nil {
		n.Fatal(err)
	}
}

// watches returns a watcher, and a function that checks its models and what it has logged since the last check.
func (n newcomer) watches() (*watcher, func(models, logged string)) {
	var log strings.Builder
	w, err := newWatcher(n.Context(), serveOptions{}, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		n.Fatal(err)
	}
	return w, func(models, logged string) {
		n.Helper()
		var got []string
		for _, m := range w.config().OrderedModels() {
			got = append(got, fmt.Sprint(m.Name, " ", m.Context, " ", m.Tools, " ", w.config().Backends[m.Backend].Wire))
		}
		if strings.Join(got, ", ") != models || !strings.Contains(log.String(), logged) {
			n.Fatalf("want %s and a log of %q; got %q and:\n%s", models, logged, got, &log)
		}
		log.Reset()
	}
}

func TestASilentServerKeepsItsModels(t *testing.T) {
	n := newNewcomer(t)
	first, firstURL := n.startsOllama("a")
	second, secondURL := n.startsOllama("b")
	n.writes(fmt.Sprintf("backends: {first: {url: %q}, second: {url: %q}}", firstURL, secondURL))
	w, expect := n.watches()
	expect("a 8192 prompt ollama, b 8192 prompt ollama", "Found first")

	first.down.Store(true)
	second.model.Store("c")
	w.look()
	w.look()
	expect("a 8192 prompt ollama, c 8192 prompt ollama", "Cannot use first")

	first.model.Store("d")
	first.down.Store(false)
	w.look()
	expect("d 8192 prompt ollama, c 8192 prompt ollama", "Found first")

	first.down.Store(true)
	n.writes(fmt.Sprintf("backends: {second: {url: %q}}", secondURL))
	w.reload()
	expect("c 8192 prompt ollama", "reloaded")
}

func TestReload(t *testing.T) {
	n := newNewcomer(t)
	_, url := n.startsOllama("a")
	t.Setenv("OLLAMA_HOST", url)
	w, expect := n.watches()
	expect("a 8192 prompt ollama", "Found ollama")

	good := fmt.Sprintf("backends: {b: {url: %q}}\nmodels: {mine: {id: a, context: 4096}}\n", url)
	n.writes(good)
	w.look()
	expect("a 8192 prompt ollama", "") // a file that is not loaded yet changes nothing
	w.reload()
	expect("mine 4096 prompt ollama", "reloaded")

	for text, says := range map[string]string{
		strings.Replace(good, "context", "contxt", 1): "tsugi.yaml:2",
		good + "listen: 127.0.0.1:1":                  "needs a restart",
		good + "retention: {age: 1d}":                 "needs a restart",
	} {
		n.writes(text)
		w.reload()
		expect("mine 4096 prompt ollama", says)
	}
	if err := os.Remove(config.DefaultPath()); err != nil {
		t.Fatal(err)
	}
	w.look()
	w.reload()
	expect("mine 4096 prompt ollama", "the old one still serves")
}
