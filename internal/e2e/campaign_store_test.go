package e2e

import (
	"database/sql"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // to lock a store, as another program would

	"tsugi/internal/script"
)

func TestLockedStoreHoldsBackOnlyEffects(t *testing.T) {
	t.Parallel()
	var next slot
	s := serve(t, "store: tsugi.db\n"+chain(answering(t, "chat", next.answer))+effectRules)
	charge, paying := script.Use("charge", `{"amount":"5"}`), shopping("chat")
	next.set(charge)
	paying.keep(paying.next(t, s), "receipt 77")
	other, err := sql.Open("sqlite", filepath.Join(s.home, "tsugi.db")+"?_txlock=immediate&_pragma=busy_timeout(10000)")
	must(t, err)
	defer other.Close()
	lock, err := other.Begin()
	must(t, err)

	c := shopping("chat")
	next.set(usePing)
	first := c.next(t, s).makes(t, ping)
	paying.next(t, s).makes(t, ping)
	next.set(charge)
	c.send(t.Context(), s.url).fails(t, http.StatusServiceUnavailable, "not released", "locked by another program")

	must(t, lock.Rollback())
	paying.history = nil // its result came while the store was locked, and is now compacted away
	holds(t, "the text", paying.say("A summary.").next(t, s).makes(t).text, "already succeeded")
	chargeKey(t, c.next(t, s))
	s.fetch(t, "/tsugi/v1/requests/"+first.header.Get("X-Tsugi-Request"), "").ok(t)
}

func TestPolicyKeepsContentOutOfTheStore(t *testing.T) {
	t.Parallel()
	b := scripted(t, "chat", script.Fail(503, "a secret is quoted"), script.Say(`charge(amount="secret sum")`),
		script.Say("A secret answer."))
	s := serve(t, "store: tsugi.db\npolicies: {default: {store_content: false}}\n"+chain(b, b)+effectRules)
	c := shopping("chat").say("A secret wish.")
	c.tools[2].Parameters = []byte(`{"properties":{"amount":{"type":"string"},"key":{"type":"string"}},"required":["key"]}`)
	r := c.next(t, s)
	chargeKey(t, r)
	keyed := c.keep(r, "A secret receipt.").with("Idempotency-Key", "k")
	keyed.next(t, s)
	keyed.next(t, s).is(t, "A secret answer.")
	equal(t, "the model's requests", b.asked(), 3)
	// Records are compressed in the file, so they are read back.
	lacks(t, "the run's records", s.fetch(t, "/tsugi/v1/runs/"+r.header.Get("X-Tsugi-Run"), "").ok(t).raw, "secret")
	s.stop(t)
	stored, err := os.ReadFile(filepath.Join(s.home, "tsugi.db"))
	must(t, err)
	equal(t, "that the store holds content", strings.Contains(string(stored), "secret"), false)
}

func TestRunsCommand(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", script.Use("charge", `{"amount":"5"}`), script.Say("Paid.")))+effectRules)
	c := shopping("anthropic").with("X-Tsugi-Run", "注文")
	c.keep(c.next(t, s), "receipt 77").next(t, s)
	s.stop(t)
	runs := func(args ...string) string {
		out, _ := command(t.Context(), t, s.home, append(append([]string{"runs"}, args...), s.args...)...).CombinedOutput()
		return string(out)
	}
	holds(t, "the list", runs(), "注文", "m1")
	holds(t, "the list as JSON", runs("--json"), `"request_count": 2`)
	holds(t, "the run", runs("show", "注文"), "native", "charge", "succeeded", `{"amount":"5"`)
	holds(t, "another caller's view", runs("show", "注文", "--caller", "bob"), "has no run")
	holds(t, "a wrong wire", runs("export", "注文", "--wire", "smoke"), "--wire must be")

	paths := map[string]string{
		"anthropic": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses", "ollama": "/api/chat",
	}
	for wire, path := range paths {
		b := scripted(t, wire, script.Say("Yes."))
		for i, say := range []string{"", "And now?"} {
			body := runs("export", "注文", "--wire", wire, "--model", "other", "--say", say)
			(&server{url: b.server.URL}).fetch(t, path, body).ok(t)
			req := b.request(t, i)
			if req.Model != "other" || len(req.Tools) != 3 || !req.Mentions(c.system) || !req.Mentions("receipt 77") ||
				req.Mentions("Paid.") != (say != "") || req.Last().Role == "assistant" {
				t.Errorf("%s: %s", wire, body)
			}
		}
	}
	holds(t, "the deletion", runs("delete", "注文"), "Deleted")
	holds(t, "the list", runs(), "No runs yet")
}
