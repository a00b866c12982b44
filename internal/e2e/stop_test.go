package e2e

import (
	"crypto/rand"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"tsugi/internal/script"
)

// runs runs `tsugi runs` beside the server.
func (s *server) runs(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cmd := command(t.Context(), t, s.home, append(append([]string{"runs"}, args...), "--config", filepath.Join(s.home, "tsugi.yaml"))...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *server) stopRun(t *testing.T, id string, header ...string) reply {
	t.Helper()
	return s.fetch(t, "/tsugi/v1/runs/"+id+"/stop", "{}", header...)
}

// stopped checks for the reply that ends a stopped turn.
func (r reply) stopped(t *testing.T) reply {
	t.Helper()
	holds(t, "the text", r.makes(t).text, "stopped by", "new message")
	equal(t, "the stop reason", r.stop, stopEnd)
	return r
}

// start sends the request in the background, and returns once the server has it in flight, among so many in all.
func (c *conversation) start(t *testing.T, s *server, inFlight int) <-chan reply {
	t.Helper()
	ended := make(chan reply, 1)
	go func() { ended <- c.send(t.Context(), s.url) }()
	eventually(t, "the request", func() bool {
		return strings.Contains(s.fetch(t, "/metrics", "", bearer("ops-key")...).raw, fmt.Sprintf("tsugi_requests_in_flight %d\n", inFlight))
	})
	return ended
}

// hangsOn calls a tool, but writes some prose and a call and then hangs if the user's last words are "Hang.".
func hangsOn(req script.Request) script.Reply {
	if req.Last().Text == "Hang." {
		return script.Reply{Text: "Let me look at that first. ", Calls: []script.Call{ping}}.Then(script.Hang, script.AfterCalls)
	}
	return usePing
}

func TestStopCancelsAFirstRequestOnEveryWire(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		first := answering(t, "anthropic", hangsOn).with("concurrency: 1").withModel("price: {input: 3, output: 15}")
		second := scripted(t, "chat", usePing)
		s := serve(t, chain(first, second))
		for _, whole := range []bool{false, true} {
			id, asked := "job/"+rand.Text(), first.asked()
			c := talk(client, "Hang.").with("X-Tsugi-Run", id, "Idempotency-Key", id)
			c.whole = whole
			ended := c.start(t, s, 1)
			eventually(t, "the call", func() bool { return first.asked() > asked })
			queued := talk(client, "Wait.").with("X-Tsugi-Run", id, "X-Session-Id", "b", "X-Parent-Session-Id", "a").start(t, s, 2)
			out, err := s.runs(t, "stop", id)
			equal(t, out, err, nil)

			r := receive(t, ended).stopped(t)
			equal(t, "that the prose comes first", strings.HasPrefix(r.text, "Let me look"), !whole)
			equal(t, "that the call is booked", s.logged(t, r).Cost > 0, true)
			receive(t, queued).stopped(t)
			c.next(t, s).stopped(t)

			goesOn := c.with("Idempotency-Key", "").keep(r, "").say("Go on.").next(t, s).makes(t, ping)
			equal(t, "the model", s.logged(t, goesOn).Model, "m1")

			asked = first.asked()
			ended = c.start(t, s, 1) // it is served, and not given the notice under its key
			eventually(t, "the call", func() bool { return first.asked() > asked })
			s.stopRun(t, id).ok(t)
			receive(t, ended).stopped(t)
		}
		equal(t, "the fallbacks", second.asked(), 0)
	})
}

func TestStopLastsUntilTheUserSaysSomethingNew(t *testing.T) {
	t.Parallel()
	each(t, []string{"named", "unnamed", "private"}, func(t *testing.T, kind string) {
		b := scripted(t, "chat", usePing)
		s := serve(t, chain(b)+fmt.Sprintf("policies: {default: {store_content: %t}}\n", kind != "private"))
		c := talk("anthropic", "Work.")
		if kind == "unnamed" {
			c = c.with("X-Tsugi-Run", "")
		}
		opening := c.with()
		r := c.next(t, s)
		c.keep(r, "one").keep(c.next(t, s), "two")
		for range 2 { // the same words lift it again
			asked := b.asked()
			s.stopRun(t, runOf(r)).ok(t)
			s.kill()
			s = s.again(t)
			opening.next(t, s).stopped(t)
			c.keep(c.next(t, s).stopped(t), "")
			c.say("<system-reminder>Go on.</system-reminder>").keep(c.next(t, s).stopped(t), "")
			c.say("<task-notification>Done.</task-notification>").keep(c.next(t, s).stopped(t), "")
			equal(t, "the calls of a model", b.asked(), asked)
			out, _ := s.runs(t)
			holds(t, "the list", out, "stopped")

			c.say("Go on.").keep(c.next(t, s).makes(t, ping), "three").keep(c.next(t, s).makes(t, ping), "four")
			lacks(t, "the run", s.fetch(t, "/tsugi/v1/runs/"+runOf(r), "").raw, `"stopped":`)
		}
	})
}

func TestStopReachesSubagentsAndNotParents(t *testing.T) {
	t.Parallel()
	each(t, []string{"opencode", "codex", "claude", "opencode, nightly"}, func(t *testing.T, kind string) {
		agent, name, _ := strings.Cut(kind, ", ")
		s := serve(t, chain(scripted(t, "chat", usePing)))
		as := func(id, parent, task string) reply {
			c := talk("chat", task).with("X-Tsugi-Run", name).with(subagentHeaders[agent](id, parent)...)
			if agent == "claude" && parent != "a" {
				c = c.with("X-Claude-Code-Parent-Agent-Id", parent)
			}
			return c.next(t, s)
		}
		a, b := runOf(as("a", "", "Work.")), runOf(as("b", "a", "Work."))
		as("c", "b", "Work.")
		s.stopRun(t, b).ok(t)
		as("b", "a", "More.").stopped(t)
		d := runOf(as("d", "c", "New.").stopped(t))
		equal(t, "the run that stops d", member([]byte(s.fetch(t, "/tsugi/v1/runs/"+d, "").raw), "stopped", "run"), quote(b))
		as("a", "", "Work.").makes(t, ping)
		as("e", "a", "Work.").makes(t, ping)

		s.stopRun(t, a).ok(t)
		as("f", "e", "New.").stopped(t)
		as("a", "", "Go on.").makes(t, ping)
		as("d", "c", "New.").makes(t, ping)
	})
}

func TestStopRefusesACompactionUnlessItOpensANewTurn(t *testing.T) {
	t.Parallel()
	b := scripted(t, "chat", script.Say("Said."))
	s := serve(t, chain(b))
	c := talk("responses", "Work.").with("Thread-Id", "a")
	c.extra = `,"client_metadata":{"thread_id":"a"}`
	in := func(turn, kind string) *conversation {
		return c.with("X-Codex-Turn-Metadata", fmt.Sprintf(`{"turn_id":%q,"request_kind":%q}`, turn, kind))
	}
	r := in("1", "turn").next(t, s)
	c.keep(r, "")
	s.stopRun(t, runOf(r)).ok(t)
	in("1", "compaction").say("Sum up.").send(t.Context(), s.url).fails(t, http.StatusBadRequest, "stopped by")
	equal(t, "the calls of a model", b.asked(), 1)
	in("2", "compaction").say("Sum up.").next(t, s).is(t, "Said.")
	in("1", "turn").say("A summary.").next(t, s).stopped(t)
	in("2", "turn").say("Go on.").next(t, s).is(t, "Said.")
}

func TestStopHoldsOnAnotherReplicaForItsOwnerOnly(t *testing.T) {
	t.Parallel()
	_, database := startPostgres(t)
	one := serve(t, chain(answering(t, "chat", hangsOn))+database+callers)
	two := one.again(t)
	c := talk("chat", "Hang.").with("X-Tsugi-Run", "job").as("ada-key")
	ended := c.start(t, one, 1)
	two.stopRun(t, "job", bearer("bob-key")...).fails(t, http.StatusNotFound)
	holds(t, "the answer", two.stopRun(t, "job", bearer("ops-key")...).ok(t).raw, "an admin through the API")
	r := receive(t, ended).stopped(t)
	c.next(t, two).stopped(t)
	talk("chat", "Work.").with("X-Tsugi-Run", "job").as("bob-key").next(t, one).makes(t, ping)
	c.keep(r, "").say("Go on.").keep(c.next(t, two).makes(t, ping), "done").next(t, one).makes(t, ping)

	two.stopRun(t, "job", bearer("ops-key")...).fails(t, http.StatusConflict)
	bobs := one.fetch(t, "/tsugi/v1/runs/job/stop?caller=bob", "x", bearer("ops-key")...)
	holds(t, "the stop of one caller's run", bobs.ok(t).raw, "an admin")
	lacks(t, "what another key sees of it", one.fetch(t, "/tsugi/v1/runs/job?caller=bob", "", bearer("ada-key")...).ok(t).raw, "bob")
	for args, want := range map[string]string{"job": "--caller", "other": "no run", "job --caller ada": "Stopped job."} {
		out, _ := one.runs(t, strings.Fields("stop "+args)...)
		holds(t, args, out, want)
	}
	c.next(t, two).stopped(t)
	_, err := one.runs(t, "delete", "job", "--caller", "ada")
	must(t, err)
	c.next(t, two).makes(t, ping)
}

func TestStopKeepsAnEffectFromBeingRepeated(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", script.Use("charge", `{"amount":"5"}`)))+effectRules)
	c := shopping("chat")
	r := c.next(t, s)
	s.stopRun(t, runOf(r)).ok(t)
	c.keep(r, "paid").keep(c.next(t, s).stopped(t), "")
	holds(t, "the run", s.fetch(t, "/tsugi/v1/runs/"+runOf(r), "").raw, `"succeeded"`)
	differ(t, "the keys of two turns", chargeKey(t, r), chargeKey(t, c.say("Pay again.").next(t, s)))
}

func TestStopButtonInChromium(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(answering(t, "chat", hangsOn))+callers)
	c := talk("anthropic", "Hang.").with("X-Tsugi-Run", "a/../b c").as("ada-key")
	ended := c.start(t, s, 1)
	b := openBrowser(t)
	b.do(chromedp.Navigate(strings.Replace(s.url, "//", "//anyone:ada-key@", 1)))
	page := b.value(`document.querySelector("#live a").getAttribute("href")`)
	b.do(chromedp.Navigate(s.url + page))
	b.photograph("running")
	action := b.value(`document.querySelector("#stopper").getAttribute("action")`)

	s.fetch(t, action, "", bearer("ada-key")...).fails(t, http.StatusNotFound)
	s.fetch(t, action, "x", bearer("bob-key")...).fails(t, http.StatusNotFound)
	for _, from := range [][]string{{"Origin", "null"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}} {
		s.fetch(t, action, "x", append(from, bearer("ada-key")...)...).fails(t, http.StatusForbidden)
	}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><button>Win</button></form>`, html.EscapeString(s.url+action))
	}))
	defer other.Close()
	b.do(chromedp.Navigate(other.URL), chromedp.Click(chromedp.CSS("button")))
	holds(t, "another site's post", b.text("pre"), "another Origin")

	b.do(chromedp.Navigate(s.url+page), chromedp.Click(chromedp.CSS("#stop")))
	holds(t, "the page", b.text("#stopped"), "ada through the dashboard")
	holds(t, "the reply", receive(t, ended).stopped(t).text, "ada through the dashboard")
	b.photograph("stopped")
}
