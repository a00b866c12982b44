package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tsugi/internal/script"
)

var releaseToWrite = flag.String("release.write", "", "the folder of "+releases+" for -binary to fill")

// TestWriteRelease makes the files that TestReleasedStoreOpensWhole reads.
func TestWriteRelease(t *testing.T) {
	if *releaseToWrite == "" {
		t.Skip("it runs only with -release.write")
	}
	folder := filepath.Join(releases, *releaseToWrite)
	write := func(t *testing.T, name string, data []byte) {
		must(t, os.WriteFile(filepath.Join(folder, name), data, 0o644))
	}

	fresh := &site{home: t.TempDir()}
	fresh.config = filepath.Join(fresh.home, "tsugi.yaml")
	fresh.print(t, "init", "--upstream", scripted(t, "chat", usePing).server.URL)
	write(t, "init.yaml", readFile(t, fresh.config))

	each(t, databases, func(t *testing.T, database string) {
		site := newSite(t, filepath.Join(folder, "tsugi.yaml"), database)
		w := &storeWriter{t: t, site: site, server: serveIn(t, site.home, "--config", site.config), next: map[string]nextRequest{}}
		w.conversations()
		w.effects()
		w.budgets()
		w.faults()
		w.server.stop(t)
		write(t, database+".json", w.recording())
		if database == "sqlite" {
			write(t, "tsugi.db", readFile(t, site.source))
		} else {
			write(t, "postgres.sql", dump(t, site.source))
		}
	})
}

// dump returns SQL that any client can load into any schema.
func dump(t *testing.T, source string) []byte {
	url, schema, _ := strings.Cut(source, "&search_path=")
	out, err := exec.Command("pg_dump", "--inserts", "--no-owner", "--schema", schema, url).Output()
	must(t, err)
	unwanted := `(?m)^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*|CREATE SCHEMA .*|)\n|\b` + schema + `\.`
	return regexp.MustCompile(unwanted).ReplaceAll(out, nil)
}

// A storeWriter has a release store a row of every kind, and notes the requests that goOn will send.
type storeWriter struct {
	t      *testing.T
	site   *site
	server *server
	next   map[string]nextRequest
	shown  []string // the requests to explain
}

// open starts one of Ada's runs.
func (w *storeWriter) open(wire, run, task string) *conversation {
	c := talk(wire, task).as("ada-key").with("X-Tsugi-Run", run)
	c.tools = append(c.tools, tool{"charge", "Pays.", json.RawMessage(
		`{"type":"object","properties":{"amount":{"type":"number"},"order":{"type":"object"},"key":{"type":"string"}}}`)})
	return c
}

func (w *storeWriter) send(c *conversation, replies ...script.Reply) reply {
	w.site.expect(replies...)
	return c.send(w.t.Context(), w.server.url)
}

func (w *storeWriter) explain(r reply) reply {
	w.shown = append(w.shown, r.header.Get("X-Tsugi-Request"))
	return r
}

func (w *storeWriter) leave(name string, c *conversation, was string) {
	wire := slices.IndexFunc(clientWires, func(wire string) bool { return clients[wire].path == c.path })
	w.next[name] = nextRequest{clientWires[wire], c.header, c.body(), was}
}

func (w *storeWriter) conversations() {
	thoughtful := script.Reply{
		Reasoning: "A picture, it seems.", Signature: "c2lnbmVk", Text: "Echoing.", Calls: usePing.Calls,
		Usage: script.Usage{Input: 3000, CacheRead: 2000, CacheWrite: 500, Output: 40},
	}
	c := w.open("anthropic", "picture", "これは何ですか？").add(clients["anthropic"].image)
	c.add(`{"role":"user","content":[{"type":"document","title":"a.pdf",` +
		`"source":{"type":"base64","media_type":"application/pdf","data":"JVBERi0xLjQ="}}]}`)
	r := w.send(c, thoughtful).makes(w.t, ping)
	c.add(r.entries...).add(fmt.Sprintf(
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":"no echo","is_error":true}]}`, r.calls[0].ID))
	w.explain(w.send(c, script.Say(`<tool_call>{"name":"echo","arguments":{"message":"ping"}}</tool_call>`))).makes(w.t, ping)

	c = w.open("responses", "", "What is this?").add(clients["responses"].image)
	c.history = slices.Insert(c.history, 0, `{"role":"developer","content":"Be brief."}`)
	r = w.send(c, thoughtful).makes(w.t, ping)
	c.history, c.extra = nil, `,"previous_response_id":`+quote(r.id)
	w.leave("previous response", c.keep(reply{calls: r.calls}, "pong"), r.header.Get("X-Tsugi-Run"))

	c = w.open("chat", "saved", "Hello.").with("Idempotency-Key", "one")
	w.send(c, thoughtful).makes(w.t, ping)
	w.leave("saved reply", c, summary(w.send(c).makes(w.t, ping)))
	w.leave("saved reply's key", c.say("And more."), "")

	c = w.open("chat", "trial", "Hello.")
	c.model = "trial-1"
	w.send(c).is(w.t, "Done.")
}

func (w *storeWriter) effects() {
	charge := script.Use("charge", `{"amount":12.50,"order":{"id":9007199254740993,"note":null,"lines":[0,1E+3,"\u00e9"]}}`)
	pay := func(c *conversation) (reply, string) {
		r := w.send(c, charge)
		return r, chargeKey(w.t, r)
	}

	c := w.open("anthropic", "", "Pay.").with("X-Claude-Code-Session-Id", "session", "X-Claude-Code-Prompt-Id", "turn-1")
	r, _ := pay(c)
	w.explain(w.send(c.keep(r, "receipt 77"), charge, usePing)).makes(w.t, ping)
	note := script.Use("write_note", `{"path":"a.txt","text":"Paid."}`)
	c.history = nil
	w.send(c.with("X-Claude-Code-Agent-Id", "agent").say("Note it."), note).makes(w.t, note.Calls...)
	title := c.with().say("Give it a title.")
	title.tools = nil
	w.send(title).is(w.t, "Done.")
	w.leave("succeeded", c.say("A summary: an order is to be paid for."), "")
	w.leave("unknown without a key", c, "")

	c = w.open("chat", "failed", "Pay.")
	r, key := pay(c)
	w.send(c.keep(r, "declined"), usePing).makes(w.t, ping)
	w.leave("failed", c, key)

	c = w.open("responses", "unknown", "Pay.")
	_, key = pay(c)
	w.leave("unknown with a key", c, key)

	c = w.open("chat", "answered", "Pay.")
	r, key = pay(c)
	c.keep(w.send(c.keep(r, "receipt 79")).is(w.t, "Done."), "")
	c.say("Thanks.").add(`{"role":"assistant","content":"Not at all."}`) // so that the answer must be found by its place
	w.leave("next turn", c.say("Pay for the next."), key)

	c = w.open("chat", "ended", "Pay.")
	w.leave("late retry", c, "")
	r, _ = pay(c)
	c.keep(w.send(c.keep(r, "receipt 78")).is(w.t, "Done."), "")
	w.send(c.say("Thanks.")).is(w.t, "Done.")
}

func (w *storeWriter) budgets() {
	paid := func(key, run string) *conversation {
		c := w.open("chat", run, "Spend.").as(key)
		c.model = "paid"
		return c
	}
	dear := script.Reply{Text: "Spent.", Usage: script.Usage{Input: 100, Output: 80_000}}
	for _, key := range []string{"ada-key", "bob-key", "cho-key"} {
		w.send(paid(key, "spent"), dear).is(w.t, "Spent.")
	}
	w.leave("run budget", paid("ada-key", "spent"), "")
	w.leave("day budget", paid("bob-key", "new"), "")
	w.leave("month budget", paid("cho-key", "new"), "")
	w.explain(w.send(paid("bob-key", "spent")))

	// A process dies in a call, whose reservation leaves too little for another.
	c := paid("ada-key", "killed")
	dear.Usage.Output = 60_000
	w.send(c, dear).is(w.t, "Spent.")
	w.server.stop(w.t)
	w.server = w.server.again(w.t)
	c.heard, c.prompt = w.server.kill, strings.Replace(c.prompt, "1000", "8000", 1)
	holds(w.t, "the reply", w.send(c, script.Say("Spending.").Then(script.Hang, script.AfterText)).raw, "Spending.")
	w.server = w.server.again(w.t)
	w.leave("lapsed reservation", c, "")
}

// faults comes last, since some of them rest a backend.
func (w *storeWriter) faults() {
	broken := script.Say(`<tool_call>{"name":"echo","argu`)
	c := w.open("responses", "faults", "Ping.")
	w.send(c, script.Reply{}, usePing).makes(w.t, ping)
	w.send(c, script.Use("echo", `{}`), usePing).makes(w.t, ping)
	w.send(c, script.Say("Half a").Then(script.Cut, script.AfterText), script.Say(" reply.")).ok(w.t)
	w.explain(w.send(c, slices.Repeat([]script.Reply{broken}, 8)...))
	w.send(c, script.Fail(http.StatusBadRequest, "prompt is too long: 210000 tokens > 200000 maximum"),
		script.Fail(http.StatusNotFound, "no such model"))

	c = w.open("chat", "", "Find a home.")
	c.keep(w.send(c, script.Fail(http.StatusServiceUnavailable, "busy"), usePing).makes(w.t, ping), "pong")
	r := w.send(c, usePing).makes(w.t, ping)
	w.leave("home", c.keep(r, "pong again"), r.header.Get("X-Tsugi-Run"))

	limited := script.Fail(http.StatusTooManyRequests, "slow down")
	w.send(w.open("chat", "limited", "Ping."), slices.Repeat([]script.Reply{limited}, 8)...).fails(w.t, http.StatusTooManyRequests)
}

// recording asks the release what the store holds. It returns JSON with a line for each command and request.
func (w *storeWriter) recording() []byte {
	commands := [][]string{{"runs", "--json"}, {"report", "--json", "--days", "36500"}}
	var runs []struct{ Run, Caller string }
	must(w.t, json.Unmarshal(w.site.print(w.t, commands[0]...), &runs))
	for _, r := range runs {
		commands = append(commands, []string{"runs", "show", r.Run, "--caller", r.Caller, "--json"})
	}
	for _, run := range []string{"picture", "session", "session:agent", w.next["previous response"].Was, w.next["home"].Was} {
		commands = append(commands, []string{"runs", "export", run, "--say", "Go on."})
	}
	for _, request := range w.shown {
		commands = append(commands, []string{"explain", request, "--json"})
	}
	var printed, next []string
	since := regexp.MustCompile(`"since": "[^"]*",`) // which moves with the clock
	for _, args := range commands {
		printed = append(printed, quote(printout{args, since.ReplaceAll(w.site.print(w.t, args...), nil)}))
	}
	for _, name := range slices.Sorted(maps.Keys(w.next)) {
		next = append(next, quote(name)+":"+quote(w.next[name]))
	}
	return fmt.Appendf(nil, "{\"Day\":%q,\n\"Printed\":[\n%s],\n\"Next\":{\n%s}}\n",
		time.Now().UTC().Format(time.DateOnly), strings.Join(printed, ",\n"), strings.Join(next, ",\n"))
}
