package e2e

import (
	"fmt"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// A day is a small team's work through tsugi, with something of each kind for the dashboard to show.
type day struct {
	config string
	gate   chan struct{} // holds back the reply to "Wait."
}

const dayConfig = `keys:
  - {name: ada, key: ada-key, budget: {day: 5, month: 60}}
  - {name: bob, key: bob-key}
  - {name: ops, key: ops-key, admin: true}
backends:
  gpu-box: {wire: chat, url: %s}
  cloud: {wire: anthropic, url: %s}
models:
  qwen3-coder: {backend: gpu-box, id: qwen, context: 32768, price: {input: 0, output: 0}}
  devstral: {backend: gpu-box, id: devstral, price: {input: 0, output: 0}}
  claude-sonnet: {backend: cloud, id: sonnet, price: {input: 3, output: 15, cache_read: 0.3}}
routes:
  - {name: review, match: [review], rank: order, models: [qwen3-coder], trial: {model: devstral, share: 0.5}}
  - {name: coding, match: ['*'], rank: order, models: [qwen3-coder, claude-sonnet]}
`

const hostileMarkup = `<img src=x onerror="document.title='run'"><b>bold</b></pre><script>document.title='run'</script>`

func newDay(t *testing.T) *day {
	d := &day{gate: make(chan struct{})}
	b := answering(t, "chat", d.answer)
	d.config = fmt.Sprintf(dayConfig, b.server.URL, answering(t, "anthropic", d.answer).server.URL) + "effects: [{tools: [charge], key_argument: key}]\n"
	return d
}

func inTags(name, arguments string) script.Reply {
	return script.Say("<tool_call>\n" + `{"name": "` + name + `", "arguments": ` + arguments + "}\n</tool_call>")
}

// answer goes by the user's first words, and by how far the run has come.
func (d *day) answer(req script.Request) script.Reply {
	step, local := len(req.Results()), req.Model != "sonnet"
	arguments := fmt.Sprintf(`{"path": "src/cart/step%d.ts", "text": "export const total = %d"}`, step, step)
	reply := script.Use("write_note", arguments)
	switch {
	case req.Mentions("Wait."):
		reply = script.Reply{Text: "Done.", Gate: d.gate}
	case req.Mentions("Fail."):
		return script.Fail(400, "cannot read "+hostileMarkup)
	case req.Mentions("Pay.") && step < 2 && !req.Mentions("Not run"):
		reply = inTags("charge", `{"amount": "5"}`)
	case req.Mentions("Pay."):
		reply = script.Say("Paid.")
	case req.Mentions("Explain."):
		reply = script.Say("For example, a call would look like this:\n" + inTags("write_note", arguments).Text + "\nI have not run it.")
	case req.Mentions("Mark up."):
		reply = inTags("write_note", `{"path": "index.html", "text": `+quote(hostileMarkup)+`}`)
	case req.Mentions("Loop.") && local:
		reply = script.Use("echo", `{"message": "npm test"}`)
	case req.Model == "devstral" && step > 0:
		reply = script.Reply{}
	case local && step%17 == 11:
		reply = script.Say(strings.TrimSuffix(inTags("write_note", arguments).Text, "\"}}\n</tool_call>"))
	case local && step%3 == 1:
		reply = inTags("write_note", arguments)
	}
	reply.Usage = script.Usage{Input: 9000 + 170*step, CacheRead: min(1, step) * (8200 + 170*step), Output: 90 + 37*(step%7)}
	return reply
}

func runAs(key, run, task string) *conversation {
	return talk("chat", task).with("X-Tsugi-Run", run).with(bearer(key + "-key")...)
}

// advance makes so many requests of a run, each to the next of some replicas.
func advance(t *testing.T, c *conversation, requests int, replicas ...*server) *conversation {
	t.Helper()
	for i := range requests {
		c.keep(c.next(t, replicas[i%len(replicas)]), fmt.Sprint("wrote ", len(c.history)))
	}
	return c
}

func (d *day) play(t *testing.T, replicas ...*server) {
	s := replicas[0]
	for i := range 10 {
		c := runAs("ada", fmt.Sprint("review-pr-", 410+i), "Review.")
		c.model = "review"
		advance(t, c, 3, s)
	}
	advance(t, runAs("bob", "update-docs", "Write."), 20, replicas...)
	runAs("bob", "rename-package", "Fail.").send(t.Context(), s.url).fails(t, 400)
	advance(t, runAs("bob", "<i>page</i>", "Mark up."), 1, s)
	advance(t, runAs("bob", "how-to", "Explain."), 1, s)
	pay := runAs("bob", "pay-invoice", "Pay.")
	pay.tools = shopping("chat").tools
	advance(t, pay, 2, s)

	loop := runAs("ada", "fix-flaky-test", "Loop.")
	for r := loop.next(t, s); r.header.Get("X-Tsugi-Model") != "claude-sonnet"; r = loop.next(t, s) {
		loop.keep(r, "1 failing")
	}
	long := advance(t, runAs("ada", "migrate-schema", "Migrate."), 8, replicas...)
	advance(t, long.say(strings.Repeat("A long log line. ", 9000)), 14, replicas...)

	main := advance(t, runAs("ada", "add-checkout", "Build."), 40, replicas...)
	for _, name := range []string{"find-usages", "write-tests"} {
		advance(t, runAs("ada", name, "Help.").with("X-Tsugi-Run", "", "X-Session-Id", name, "X-Parent-Session-Id", "add-checkout"), 13, replicas...)
	}
	advance(t, main, 58, replicas...)
}
