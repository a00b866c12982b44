package e2e

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"tsugi/internal/script"
)

func TestMetrics(t *testing.T) {
	t.Parallel()
	first := scripted(t, "chat", script.Say(`echo(message="ping")`), script.Fail(503, "overloaded"))
	second := scripted(t, "anthropic", script.Reply{Calls: usePing.Calls, Usage: script.Usage{Input: 1000, CacheRead: 750, Output: 10}}).
		withModel("price: {input: 1000, cache_read: 0, output: 0}")
	s := serve(t, chain(first, second)+callers)
	c := talk("responses", "Ping.").with("X-Tsugi-Run", "chosen-run").with(bearer("ada-key")...)
	c.model = "chosen-model"
	s.logged(t, c.next(t, s))
	s.logged(t, c.next(t, s))
	s.logged(t, s.fetch(t, "/v1/messages", "chosen-nonsense", bearer("ada-key")...))

	metrics := s.fetch(t, "/metrics", "", bearer("ada-key")...).ok(t).raw
	holds(t, "the metrics", metrics,
		`tsugi_requests_total{model="m1",path="repaired",route="*",status="200"} 1`,
		`tsugi_requests_total{model="m2",path="rescued",route="*",status="200"} 1`,
		`tsugi_requests_total{model="",path="failed",route="",status="400"} 1`,
		`tsugi_attempts_total{model="m1",outcome="down"} 1`, `tsugi_recoveries_total{route="*"} 1`,
		`tsugi_cache_read_tokens_total{model="m2"} 750`, `tsugi_cost_usd_total{model="m2"} 0.25`,
		`tsugi_request_duration_seconds_count{model="m2"} 1`, `tsugi_model_up{backend="b2",model="m2"} 1`,
		`tsugi_backend_in_flight{backend="b1"} 0`, "go_goroutines")
	lacks(t, "the metrics", metrics, "chosen", `"ada`)

	reference, err := os.ReadFile(moduleRoot + "/docs/reference.md")
	must(t, err)
	for _, name := range regexp.MustCompile(`(?m)^# TYPE (tsugi_\w+)`).FindAllStringSubmatch(metrics, -1) {
		holds(t, "the reference", string(reference), "`"+name[1]+"`")
	}
	for _, name := range regexp.MustCompile(`rate\((\w+)`).FindAllSubmatch(reference, -1) {
		holds(t, "the metrics", metrics, fmt.Sprintf("# TYPE %s counter", name[1]))
	}
}
