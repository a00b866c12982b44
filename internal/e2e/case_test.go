package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// One run goes wrong in each way, and is compacted after each. Every bad reply can still be made a case.
func TestABadReplyBecomesACase(t *testing.T) {
	t.Parallel()
	const (
		key     = "plain-old-words" // the server's shell has it, and the command's has not
		task    = "Note /home/ngaio/a.txt for ngaio@corp.io at 10.1.2.3, with " + key + "."
		shared  = `"user":"Note /home/user1/a.txt for user1@host1.invalid at 198.18.0.1, with [key]."`
		payload = `{"name":"write_note","arguments":{"path":"/home/ngaio/a.txt"}}`
		calls   = `"expect":"calls","calls":[{"name":"write_note","arguments":{"path":"/home/user1/a.txt"}}]`
	)
	var first, second slot
	home, path := newHome(t, chain(answering(t, "chat", first.answer), answering(t, "chat", second.answer))+callers+
		"  - {name: env, key: \"${ENV_KEY}\"}\n  - {name: shy, key: shy-key, policy: shy}\npolicies: {shy: {store_content: false}}\n")
	s := serveWith(t, home, []string{"ENV_KEY=" + key}, "--config", path)
	rescue, down := script.Say("The rescuer's words."), script.Fail(http.StatusBadRequest, "no")
	ask := func(caller, run string, reply, next script.Reply) string {
		first.set(reply)
		second.set(next)
		r := talk("anthropic", task).as(caller).with("X-Tsugi-Run", run).send(t.Context(), s.url)
		first.set(script.Say("Done."))
		second.set(script.Say("Done."))
		talk("anthropic", "A summary of all before.").as(caller).with("X-Tsugi-Run", run).next(t, s)
		return r.header.Get("X-Tsugi-Request")
	}
	tsugi := func(args ...string) (stdout, stderr string) {
		var said strings.Builder
		cmd := command(t.Context(), t, home, args...)
		cmd.Stderr = &said
		out, _ := cmd.Output()
		return string(out), said.String()
	}
	served := func(id, caller string) reply {
		return s.fetch(t, "/tsugi/v1/requests/"+id+"/case", "", "Authorization", "Bearer "+caller)
	}

	for _, good := range []string{
		ask("ada-key", "good", script.Use("echo", ping.Arguments), rescue),
		ask("ada-key", "good", script.Say("There is an echo in here, and I have noted it."), rescue),
		ask("shy-key", "shy", script.Say("<tool_call>"+payload+"</tool_call>"), rescue),
	} {
		equal(t, "the status", served(good, "ops-key").status, http.StatusNotFound)
		stdout, stderr := tsugi("runs", "case", good, "--config", path)
		equal(t, "the output", stdout, "")
		holds(t, "the error", stderr, "no reply is kept", "store_content: false")
	}

	var corpus string
	for _, c := range []struct {
		run         string
		reply, next script.Reply
		want        string
	}{
		{"one", script.Say("DO write_note ON /home/ngaio/a.txt"), rescue, `"expect":"calls","unchecked":true`},
		{"one", script.Say("Anei:\n```json\n" + payload + "\n```\nKa pai."), rescue, calls},
		{"one", script.Say("<tool_call>" + payload + "</tool_call>"), rescue, calls},
		{"one", script.Say(`<tool_call>{"name":"write_note","arguments":{"path":"/home/ngaio/a`), rescue, `"expect":"broken"`},
		{"native", script.Use("write_note", `{"path":"/home/ngaio/a.txt`), rescue, "structured"},
		{"empty", script.Reply{}, rescue, `"text":""`},
		{"failed", script.Say(`<tool_call>{"name":"write_note","arguments":{}}</tool_call>`), down, `"expect":"broken"`},
	} {
		id := ask("ada-key", c.run, c.reply, c.next)
		overHTTP := served(id, "ada-key").raw // which waits until the record is written
		line, view := tsugi("runs", "case", id, "--config", path)
		holds(t, "the case", line, shared, c.want, "unchecked")
		lacks(t, "the case", line, "ngaio", "corp.io", "rescuer", `"echo"`)
		holds(t, "the view", view, "Nothing has been sent", "ngaio -> user1", "corpus/README.md")
		equal(t, "the case over HTTP", overHTTP, line)
		equal(t, "another caller's status", served(id, "bob-key").status, http.StatusNotFound)
		lacks(t, "what is shown", view+s.fetch(t, "/tsugi/v1/requests/"+id, "", "Authorization", "Bearer ops-key").raw, key, `"kept"`)
		corpus += line
	}
	must(t, os.WriteFile(filepath.Join(home, "case.jsonl"), []byte(corpus), 0o600))
	score, complaint := tsugi("bench", "repair", "case.jsonl")
	equal(t, "the complaint", complaint, "")
	holds(t, "the score", strings.Join(strings.Fields(score), " "), "calls text", "calls unsure", `"unchecked": 7`)
}
