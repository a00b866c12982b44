package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"tsugi/internal/script"
)

const callers = `keys:
  - {name: ada, key: ada-key}
  - {name: bob, key: bob-key}
  - {name: ops, key: ops-key, admin: true}
`

// counting gives a different reply to each request.
func counting(req script.Request) script.Reply {
	return script.Reply{Text: fmt.Sprint("Reply ", req.N, "."), Calls: usePing.Calls,
		Usage: script.Usage{Input: 100, Output: 10}}
}

func TestIdempotencyKey(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		b := answering(t, "chat", counting)
		s := serve(t, chain(b)+callers)
		c := talk(client, "Hello.").as("ada-key").with("Idempotency-Key", "one")
		first := c.next(t, s).is(t, "Reply 0.", ping)
		equal(t, "the repeat's calls", c.next(t, s).is(t, "Reply 0.", ping).calls, first.calls)

		other := c.with().say("And more.").send(t.Context(), s.url).fails(t, http.StatusUnprocessableEntity)
		holds(t, "the message", checkErrorForm(t, client, other), "Idempotency-Key")
		c.as("bob-key").next(t, s).is(t, "Reply 1.", ping)
		c.with("Idempotency-Key", "").next(t, s).is(t, "Reply 2.", ping)

		s.stop(t)
		equal(t, "the calls after a restart", c.next(t, s.again(t)).is(t, "Reply 0.", ping).calls, first.calls)
		equal(t, "the requests", b.asked(), 3)
	})
}

func TestIdempotencyKeyUnderARace(t *testing.T) {
	t.Parallel()
	b := answering(t, "chat", counting)
	s := serve(t, chain(b))
	for round := range 10 {
		c, replies := talk("anthropic", "Hello.").with("Idempotency-Key", strconv.Itoa(round)), make([]reply, 8)
		var group sync.WaitGroup
		for i := range replies {
			group.Go(func() { replies[i] = c.send(t.Context(), s.url) })
		}
		group.Wait()
		want := c.next(t, s).is(t, fmt.Sprint("Reply ", round, "."), ping)
		for _, r := range replies {
			if r.status != http.StatusConflict {
				equal(t, "the calls", r.is(t, want.text, ping).calls, want.calls)
			}
		}
	}
}

func TestPreviousResponseOnEveryBackend(t *testing.T) {
	t.Parallel()
	each(t, backendWires, func(t *testing.T, wire string) {
		b := scripted(t, wire, script.Reply{Text: "Echoing.", Calls: usePing.Calls}, script.Say("Done."))
		s := serve(t, chain(b)+callers)
		c := talk("responses", "The first task.").as("ada-key").with("X-Tsugi-Run", "")
		after := func(r reply) *conversation {
			next := c.with()
			next.history, next.extra = nil, `,"previous_response_id":`+quote(r.id)
			return next
		}
		first := c.next(t, s)
		second := after(first).keep(reply{calls: first.calls}, "pong").next(t, s)
		checkExtends(t, b.request(t, 0), b.request(t, 1))
		equal(t, "the run", second.header.Get("X-Tsugi-Run"), first.header.Get("X-Tsugi-Run"))

		s.stop(t)
		s = s.again(t)
		after(second).say("The second task.").next(t, s)
		seen := b.request(t, 2)
		checkExtends(t, b.request(t, 1), seen)
		equal(t, "the results", seen.Results(), []script.Result{{ID: seen.Calls()[0].ID, Text: "pong"}})
		holds(t, "the prompt", string(seen.Body), "The first task.", "Echoing.", "Done.", "The second task.")
		lacks(t, "the prompt", string(seen.Body), "previous_response_id")

		for _, c := range []*conversation{after(second).as("bob-key"), after(reply{id: "resp_unknown"})} {
			r := c.say("Hello.").send(t.Context(), s.url)
			holds(t, "the message", checkErrorForm(t, "responses", r), "previous_response_id")
		}
		equal(t, "the requests", b.asked(), 3)
	})
}

func TestPreviousResponseKeepsItsRunUnderOtherInstructions(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", script.Use("charge", `{"amount":"5"}`)))+effectRules)
	c := shopping("responses").with("X-Tsugi-Run", "")
	first := c.next(t, s)
	c.system, c.history, c.extra = "It is noon.", nil, `,"previous_response_id":`+quote(first.id)
	second := c.keep(reply{calls: first.calls}, "receipt 77").next(t, s)
	equal(t, "the run", second.header.Get("X-Tsugi-Run"), first.header.Get("X-Tsugi-Run"))
	holds(t, "the text", second.makes(t).text, "already succeeded")
}

// storeAfter returns the size of the store after a run in which every turn adds a call and its result, and that of the
// run's last request.
func storeAfter(t *testing.T, client string, turns, argument, result int) (stored, last float64) {
	// A backend of its own for each request, as one would remember them all.
	models := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		script.New(script.Use("echo", `{"message":"`+noise(argument)+`"}`)).ServeHTTP(w, r)
	}))
	defer models.Close()
	b := (&backend{fields: []string{"wire: chat", "url: " + models.URL}}).
		withModel("context: 10000000, price: {input: 3, output: 15}")
	s, c := serve(t, "store: tsugi.db\n"+chain(b, b)), talk(client, "Work.")
	for range turns {
		last = float64(len(c.body()))
		c.keep(c.next(t, s), noise(result))
	}
	s.stop(t)
	info, err := os.Stat(filepath.Join(s.home, "tsugi.db"))
	must(t, err)
	stored = float64(info.Size())
	t.Logf("%s, %d turns with an argument of %d bytes and a result of %d: %.0f bytes, %.2f times the last request of %.0f",
		client, turns, argument, result, stored, stored/last, last)
	return stored, last
}

func noise(size int) string {
	random := make([]byte, size/2)
	rand.Read(random)
	return hex.EncodeToString(random)
}

func TestStoreGrowsWithTheLengthOfARun(t *testing.T) {
	t.Parallel()
	tables, _ := storeAfter(t, "chat", 1, 20, 20) // what any store takes
	measure := func(client string, argument, result int) float64 {
		stored, last := storeAfter(t, client, 100, argument, result)
		if stored-tables > 1.7*last {
			t.Error("it grew by more than 1.7 times that")
		}
		return stored
	}
	measure("chat", 20, 1000)
	measure("responses", 2000, 20) // every reply is kept for previous_response_id
	short := measure("anthropic", 20, 2000)
	if *fullCampaign {
		long, _ := storeAfter(t, "anthropic", 1000, 20, 2000)
		if t.Logf("that is %.1f times as much as 100 turns", long/short); long > 10*short {
			t.Error("that is more than ten times")
		}
	}
}

func TestCallersSeeOnlyTheirOwnRuns(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(answering(t, "chat", counting))+callers)
	talk("chat", "Hello.").as("wrong-key").send(t.Context(), s.url).fails(t, http.StatusUnauthorized)
	r := talk("chat", "Ada's plans.").as("ada-key").next(t, s)
	run, request := r.header.Get("X-Tsugi-Run"), s.logged(t, r).Request
	for key, want := range map[string]int{
		"ada-key": http.StatusOK, "ops-key": http.StatusOK, "bob-key": http.StatusNotFound, "none": http.StatusUnauthorized,
	} {
		for _, path := range []string{"/tsugi/v1/runs/" + run, "/tsugi/v1/requests/" + request} {
			equal(t, key+"'s status at "+path, s.fetch(t, path, "", bearer(key)...).status, want)
		}
		listed := missing(s.fetch(t, "/tsugi/v1/runs", "", bearer(key)...).raw, []string{run}) == nil
		equal(t, "that the run is listed for "+key, listed, want == http.StatusOK)
	}

	// The same name from another caller is another run.
	s.logged(t, talk("chat", "Bob's plans.").as("bob-key").with("X-Tsugi-Run", run).next(t, s))
	for _, key := range []string{"ada-key", "bob-key"} {
		totals := s.fetch(t, "/tsugi/v1/runs/"+run, "", bearer(key)...).ok(t)
		equal(t, key+"'s input tokens", member([]byte(totals.raw), "input_tokens"), "100")
	}
}

func TestRunOutlivesARestart(t *testing.T) {
	t.Parallel()
	first := scripted(t, "chat", script.Fail(http.StatusServiceUnavailable, "busy"), usePing)
	s := serve(t, chain(first, answering(t, "anthropic", counting).withModel("price: {input: 1000, output: 0}")))
	c := talk("anthropic", "Go on.")
	c.keep(c.next(t, s), "first result")
	before := c.next(t, s)
	was := s.logged(t, before)
	s.stop(t)

	s = s.again(t)
	now := s.logged(t, c.keep(before, "second result").next(t, s))
	equal(t, "the model, in the middle of a turn", now.Model, "m2")
	equal(t, "the switches and recoveries", [2]int{now.Switches, now.Recoveries}, [2]int{was.Switches, 1})
	totals := []byte(s.fetch(t, "/tsugi/v1/runs/"+now.Run, "").ok(t).raw)
	wanted := map[string]string{"model": `"m2"`, "input_tokens": "300", "output_tokens": "30", "recoveries": "1"}
	for name, want := range wanted {
		equal(t, name, member(totals, name), want)
	}
	if cost, _ := strconv.ParseFloat(member(totals, "cost_usd"), 64); cost < 0.2999 || cost > 0.3001 {
		t.Errorf("the run cost $%v, want $0.3", cost)
	}
}

func TestUnnamedRunIsKnownByItsPrefix(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		s := serve(t, chain(answering(t, "chat", counting)))
		one, other := talk(client, "One task.").with("X-Tsugi-Run", ""), talk(client, "Another.").with("X-Tsugi-Run", "")
		var runs []string
		for _, c := range []*conversation{one, other, one, other} {
			r := c.next(t, s)
			c.keep(r, "a result")
			runs = append(runs, r.header.Get("X-Tsugi-Run"))
		}
		if runs[0] == runs[1] || !slices.Equal(runs[:2], runs[2:]) {
			t.Errorf("want two runs in turn, got %q", runs)
		}
	})
}
