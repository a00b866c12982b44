package e2e

import (
	"net/http"
	"testing"

	"tsugi/internal/script"
)

// subagentHeaders has, for each agent, how it names a run and its parent. The root is always "a".
var subagentHeaders = map[string]func(id, parent string) []string{
	"opencode": func(id, parent string) []string { return []string{"X-Session-Id", id, "X-Parent-Session-Id", parent} },
	"codex": func(id, parent string) []string {
		return []string{"Thread-Id", id, "X-Codex-Parent-Thread-Id", parent, "Session-Id", id}
	},
	"claude": func(id, parent string) []string {
		if parent == "" {
			id = ""
		}
		return []string{"X-Claude-Code-Session-Id", "a", "X-Claude-Code-Agent-Id", id}
	},
}

func TestSubagentsDrawOnTheRootsBudgetAtEveryDepth(t *testing.T) {
	t.Parallel()
	each(t, []string{"opencode", "codex", "claude"}, func(t *testing.T, agent string) {
		costly := script.Reply{Text: "Done.", Usage: script.Usage{Input: 350_000, Output: 1}}
		s := serve(t, chain(scripted(t, "chat", costly).withModel("price: {input: 3, output: 15}"))+
			"policies: {default: {budget: {run: 1}}}\n")
		for _, name := range []string{"", "nightly"} {
			as := func(id, parent string) *conversation {
				c := talk("chat", "Work.")
				if agent == "codex" {
					c = talk("responses", "Work.")
					c.extra = `,"client_metadata":{"thread_id":` + quote(id) + `}`
				}
				return c.with("X-Tsugi-Run", name).with(subagentHeaders[agent](id, parent)...)
			}
			as("a", "").next(t, s)
			as("b", "a").send(t.Context(), s.url).fails(t, http.StatusPaymentRequired)
			as("c", "b").send(t.Context(), s.url).fails(t, http.StatusPaymentRequired)
			s.kill()
			s = s.again(t)
			as("d", "c").send(t.Context(), s.url).fails(t, http.StatusPaymentRequired)
			as("a", "d").send(t.Context(), s.url).fails(t, http.StatusPaymentRequired)
		}
	})
}

func TestNestedSubagentsShareTheRootsEffects(t *testing.T) {
	t.Parallel()
	charge := script.Use("charge", `{"amount":"5"}`)
	s := serve(t, chain(scripted(t, "chat", charge))+effectRules)
	var keys []string
	for _, ids := range [][2]string{{"a", ""}, {"b", "a"}, {"c", "b"}} {
		c := shopping("chat").with("X-Tsugi-Run", "").with(subagentHeaders["opencode"](ids[0], ids[1])...)
		keys = append(keys, chargeKey(t, c.next(t, s)))
	}
	equal(t, "the subagents' keys", keys[1:], keys[:2])
}
