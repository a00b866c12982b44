package e2e

import (
	"strings"
	"testing"

	"tsugi/internal/script"
)

// status runs `tsugi status` on the server's store, or with a TSUGI_URL among the variables on that.
func (s *server) status(t *testing.T, env []string, stdin string, args ...string) string {
	t.Helper()
	if env == nil {
		args = append(args, "--config", "tsugi.yaml")
	}
	cmd := command(t.Context(), t, s.home, append([]string{"status"}, args...)...)
	cmd.Env, cmd.Stdin = append(cmd.Env, env...), strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return string(out) + err.Error()
	}
	return string(out)
}

func TestStatusTellsOfAPaidFallbackAndItsCost(t *testing.T) {
	t.Parallel()
	local := scripted(t, "chat", script.Reply{Text: `<tool_call>{"name":"echo","arguments":{"message":"hi"}}</tool_call>`, Usage: script.Usage{Input: 10, Output: 1}}, script.Say(""))
	paid := scripted(t, "anthropic", script.Reply{Text: "Done.", Usage: script.Usage{Input: 100_000, CacheRead: 90_000, Output: 1000}}).
		withModel("price: {input: 1, output: 100}")
	s := serve(t, chain(local, paid)+`policies: {default: {budget: {run: 5, day: 20}}, tight: {budget: {month: 4.5}}}
keys: [{name: ada, key: ada-key}, {name: bob, key: bob-key}]`)
	holds(t, "the status before any run", s.status(t, nil, ""), "none yet", "$20.00 left today")

	c := talk("anthropic", "Go.").with("X-Tsugi-Run", "", "X-Claude-Code-Session-Id", "job", "X-Api-Key", "ada-key", "X-Tsugi-Policy", "tight", "X-Tsugi-Launch", "one")
	c.keep(c.next(t, s), "hi").next(t, s).is(t, "Done.")
	c.with("X-Claude-Code-Agent-Id", "helper").next(t, s).is(t, "Done.")

	ada := []string{"TSUGI_URL=" + s.url, "TSUGI_KEY=ada-key"}
	for _, env := range [][]string{ada, nil} { // the first has the server write what it holds
		holds(t, "the status", s.status(t, env, ""), "job, last active", "m2 (paid) in place of m1, which failed", "idle",
			"$0.40 for 3 requests, 90% cached, 1 repair, 2 rescues", "$4.60 left for this run, of $5.00", "$19.60 left today",
			"$4.10 left this month, of $4.50 for tight", "m1 failed its last 2 calls", "the reply is empty")
	}
	equal(t, "the line", s.status(t, ada, `{"session_id": "job"}`, "--line"),
		"tsugi: m2 (paid) in place of m1, which failed · run $0.40 · today $0.40 · $4.10 left this month · 90% cached · 1 repair · 2 rescues\n")
	equal(t, "the line of a new session", s.status(t, append(ada, "COLUMNS=40"), `{"session_id": "new"}`, "--line"),
		"tsugi: no reply yet · today $0.40\n$19.60 left today\n")
	equal(t, "the subagent's cost", member([]byte(s.status(t, ada, "", "--json", "--run", "job:helper")), "run", "totals", "cost_usd"), "0.2")
	holds(t, "the launch", s.fetch(t, "/tsugi/v1/summary?launch=one", "", bearer("ada-key")...).raw, `"requests":3`, `"missed":2`)

	bob := []string{"TSUGI_URL=" + s.url, "TSUGI_KEY=bob-key"}
	holds(t, "another caller's run", s.status(t, bob, "", "--run", "job"), `there is no run "job"`, "exit status 1")
	lacks(t, "another caller's status", s.status(t, bob, "", "--json", "--caller", "ada"), "job", "m1", "m2")
	lacks(t, "another caller's launch", s.fetch(t, "/tsugi/v1/summary?launch=one", "", bearer("bob-key")...).raw, "m1")
	holds(t, "no key", s.status(t, ada[:1], ""), "TSUGI_KEY", "exit status 1")
	s.stop(t)
	holds(t, "the status with no server", s.status(t, nil, ""), "$0.40 for 3 requests")
	equal(t, "the line with no server", s.status(t, ada, "", "--line"), "tsugi: no tsugi answers at "+strings.TrimPrefix(s.url, "http://")+"\n")
}

func TestStatusSaysWhatARequestIsWaitingFor(t *testing.T) {
	t.Parallel()
	long := script.Call{Name: "echo", Arguments: `{"message":"` + strings.Repeat("word ", 1000) + `"}`}
	for _, test := range []struct {
		wire  string
		reply script.Reply
		want  string
	}{
		{"chat", script.Reply{}.Then(script.Hang, 0), "m1 is reading the prompt (~"},
		{"ollama", script.Reply{}.Then(script.Hang, 0), "m1 is reading the prompt or writing a call"},
		{"responses", script.Reply{Text: strings.Repeat("Some prose. ", 10)}.Then(script.Hang, script.AfterText), "m1 is writing (~30 tokens"},
		{"anthropic", script.Reply{Calls: []script.Call{long}}.Then(script.Hang, script.AfterCalls), "m1 is writing a call (~1,25"},
	} {
		t.Run(test.wire, func(t *testing.T) {
			t.Parallel()
			model := scripted(t, test.wire, test.reply).with("concurrency: 1")
			s := serve(t, chain(model))
			talk("chat", "Go.").with("X-Tsugi-Run", "first").start(t, s, 1)
			eventually(t, "the call", func() bool { return model.asked() == 1 })
			talk("chat", "Go.").with("X-Tsugi-Run", "second").start(t, s, 2)
			eventually(t, "the wait, from the store", func() bool {
				return missing(s.status(t, nil, ""), []string{"second", "m1 is waiting in a queue", "1 request in flight"}) == nil
			})
			eventually(t, test.want, func() bool {
				return strings.Contains(s.status(t, []string{"TSUGI_URL=" + s.url, "TSUGI_RUN=first"}, ""), test.want)
			})
		})
	}
}

func TestStatusPassesOverTheRunOfCodexsTitle(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(answering(t, "chat", steps(script.Say("Hello.")))))
	for _, thread := range [][2]string{{"the-work", "user"}, {"its-title", "thread_title"}} {
		metadata := `{"request_kind":"turn","thread_source":"` + thread[1] + `"}`
		s.logged(t, talk("responses", "Hi.").with("X-Tsugi-Run", "", "Thread-Id", thread[0], "X-Codex-Turn-Metadata", metadata).next(t, s))
	}
	holds(t, "the status", s.fetch(t, "/tsugi/v1/status", "").ok(t).raw, `"id":"the-work"`)
}
