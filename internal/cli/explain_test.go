package cli

import (
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/store"
)

const routingConfig = `store: tsugi.db
backends:
  a: {wire: chat, url: "http://127.0.0.1:1"}
  b: {wire: chat, url: "http://127.0.0.1:2"}
models:
  tiny: {backend: a, context: 1000}
  flat: {backend: a, price: {input: 2, output: 10}}
  cached: {backend: b, price: {input: 3, cache_read: 0.3, output: 10}}
routes: [{models: [tiny, flat, cached], rank: cost}]
`

func routingFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// wantPrinted runs a command, and looks for phrases in what it prints, however its columns are spaced.
func wantPrinted(t *testing.T, code int, args []string, phrases ...string) {
	t.Helper()
	var out strings.Builder
	if got := Run(t.Context(), args, nil, &out, &out); got != code {
		t.Errorf("%q ended with %d:\n%s", args, got, &out)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), phrase) {
			t.Errorf("%q did not print %q:\n%s", args, phrase, &out)
		}
	}
}

func TestExplain(t *testing.T) {
	path, now := routingFile(t, "tsugi.yaml", routingConfig), time.Now()
	cfg, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	plan, _ := route.New(cfg).Plan(route.Request{Body: &llm.Request{}, Run: "r", Tokens: 5000, Budget: math.Inf(1)}, now)
	for _, fault := range []*llm.Fault{llm.Faultf(llm.Empty, "no\x1banswer"), nil} {
		plan.Next(now)
		plan.Report(route.Outcome{Fault: fault, Usage: llm.Usage{Input: 5000, Output: 100}, Elapsed: time.Second}, now)
	}
	plan.Next(now)
	st, err := store.Open(t.Context(), cfg.Store, config.Retention{}, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	st.Record(store.Request{ID: "req_1", Time: now, Run: run.Identity{ID: "r", Root: "r"}, Decision: plan.Finish(true)}, nil)
	if err := st.Close(); err != nil {
		t.Fatal(err)
	}

	wantPrinted(t, 0, []string{"explain", "req_1", "--config", path},
		"none before, flat after (rescued); switches 0, recoveries 1",
		"tiny about 5000 tokens and a reply do not fit its window of 1000",
		"flat 0.014 5000 0 $0.0140",
		"flat first 5000 unknown 100 $0.0110 1000ms empty: no answer",
		"cached rescue 5000 unknown 100 $0.0160 1000ms ok")
	wantPrinted(t, 0, []string{"explain", "req_1", "--config", path, "--json"}, `"ruled_out": [ { "model": "tiny"`)
	wantPrinted(t, 1, []string{"explain", "req_2", "--config", path}, `no request "req_2"`)
}
