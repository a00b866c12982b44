package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/script"
)

const effectRules = `effects:
  - {tools: [charge], key_argument: key, failed: declined}
  - {tools: [write_note]}
`

func shopping(client string) *conversation {
	c := talk(client, "Pay for the order.")
	c.tools = append(c.tools, stringTool("charge", "amount", "key"))
	return c
}

// chargeKey returns the key of the one call that a reply must hold.
func chargeKey(t testing.TB, r reply) string {
	t.Helper()
	if len(r.calls) != 1 || member([]byte(r.calls[0].Arguments), "key") == "" {
		t.Fatalf("want one call with a key, got %s", r)
	}
	return member([]byte(r.calls[0].Arguments), "key")
}

// editEffects replaces the rules, which end the config, and waits until they are in force.
func (s *server) editEffects(t testing.TB, rules string) {
	t.Helper()
	path := filepath.Join(s.home, "tsugi.yaml")
	config, err := os.ReadFile(path)
	must(t, err)
	before, _, _ := strings.Cut(string(config), "effects:")
	s.mu.Lock()
	printed := len(s.stderr)
	s.mu.Unlock()
	must(t, os.WriteFile(path, []byte(before+rules), 0o600))
	s.awaitAfter(t, printed, "reloaded")
}

func TestEffectHasOneKeyAndHappensOnce(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		first := scripted(t, "chat", script.Use("charge", `{"amount":"5"}`), script.Reply{})
		charge := script.Say(`charge(key="the model's own", amount="5")`)
		second := scripted(t, "anthropic", charge, charge, usePing, charge)
		s := serve(t, chain(first, second)+effectRules)
		c := shopping(client)
		key := chargeKey(t, c.next(t, s))

		s.kill() // and the reply is lost, so the client asks again
		s = s.again(t)
		r := c.next(t, s)
		equal(t, "the key from another model, after a crash", chargeKey(t, r), key)
		r = c.keep(r, "declined: try again").next(t, s)
		equal(t, "the key after a failure", chargeKey(t, r), key)

		c.keep(r, "receipt 77").next(t, s).makes(t, ping)
		c.history = nil // the client compacts, and the model then insists on paying
		holds(t, "the text", c.say("A summary: an order is to be paid for.").next(t, s).makes(t).text, "charge")
		equal(t, "that the model is given the result", second.request(t, second.asked()-1).Mentions("receipt 77"), true)

		if chargeKey(t, shopping(client).next(t, s)) == key {
			t.Error("another run has the same key")
		}
	})
}

func TestSameCallInALaterTurnIsANewEffect(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		charge := script.Use("charge", `{"amount":"5"}`)
		s, c := serve(t, chain(scripted(t, "chat", charge, script.Say("Paid."), charge))+effectRules), shopping(client)
		r := c.next(t, s)
		c.keep(c.keep(r, "receipt 77").next(t, s).is(t, "Paid."), "").say("Now pay for the next one.")
		if chargeKey(t, c.next(t, s)) == chargeKey(t, r) {
			t.Error("the second payment has the key of the first")
		}
	})
}

func TestKeylessEffectIsNotReleasedWhileItsOutcomeIsUnknown(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		note := script.Use("write_note", `{"path":"a.txt"}`)
		s, c := serve(t, chain(scripted(t, "chat", note, note, usePing))+effectRules), shopping(client)
		c.next(t, s).makes(t, note.Calls...)
		c.next(t, s).makes(t, ping) // told to check, the model does
	})
}

func TestAnExportsStandInResultSettlesNothing(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		note := script.Use("write_note", `{"path":"a.txt"}`)
		b := scripted(t, "chat", note, note, usePing)
		s, c := serve(t, chain(b)+effectRules), shopping(client)
		c.keep(c.next(t, s), llm.NoResult).next(t, s).makes(t, ping)
		equal(t, "that the model is told to check", b.request(t, 2).Mentions("may have taken effect"), true)
	})
}

func TestABrokenCallEndsNoTurn(t *testing.T) {
	t.Parallel()
	charge, broken := script.Use("charge", `{"amount":"5"}`), script.Say(`<tool_call>{"name":"charge","argu`)
	s, c := serve(t, chain(scripted(t, "chat", charge, broken, broken, broken, charge, usePing))+effectRules), shopping("chat")
	c.keep(c.next(t, s), "receipt 77").send(t.Context(), s.url).fails(t, http.StatusBadGateway, "cut off")
	c.say("You did not use a tool. Retry.").next(t, s).makes(t, ping)
}

func TestAKeyReplaysNothingInAnotherRun(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", script.Use("charge", `{"amount":"5"}`)))+effectRules)
	c := shopping("chat").with("Idempotency-Key", "k")
	chargeKey(t, c.with("X-Tsugi-Run", "one").next(t, s))
	c.with("X-Tsugi-Run", "two").send(t.Context(), s.url).fails(t, http.StatusUnprocessableEntity, "Idempotency-Key")
}

func TestARuleThatNamesNoArgumentOfItsToolIsLogged(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", script.Use("charge", `{"amount":"5","key":"k"}`)))+
		"effects: [{tools: [charge], when: {amuont: '.'}, key_argument: kye}]\n")
	holds(t, "the log line", s.logged(t, shopping("chat").next(t, s)).text, "amuont", "kye", "does not declare")
}

func TestNoEffectIsReleasedOnADeletedStore(t *testing.T) {
	t.Parallel()
	s := serve(t, "store: tsugi.db\n"+chain(scripted(t, "chat", script.Use("charge", `{"amount":"5"}`)))+effectRules)
	must(t, os.Remove(filepath.Join(s.home, "tsugi.db")))
	shopping("chat").send(t.Context(), s.url).fails(t, http.StatusServiceUnavailable, "deleted or moved")
}

func TestSummaryWaitsForTheStoreRatherThanEndTheTurn(t *testing.T) {
	t.Parallel()
	database, store := startPostgres(t)
	charge := script.Use("charge", `{"amount":"5"}`)
	s := serve(t, chain(scripted(t, "chat", charge, script.Say("Paid."), script.Say("Hello."), script.Say("A summary."), charge))+store+effectRules)
	c := shopping("chat")
	c.keep(c.next(t, s), "paid").next(t, s).is(t, "Paid.") // which is lost
	summary := c.with().say("Summarise.")
	summary.tools = nil

	must(t, database.Crash())
	summary.send(t.Context(), s.url).fails(t, http.StatusServiceUnavailable, "a summary has to wait")
	talk("chat", "Hello.").next(t, s).is(t, "Hello.")
	must(t, database.Up())
	for tries := 0; summary.send(t.Context(), s.url).err != nil; tries++ { // the pool still has dead connections
		if time.Sleep(100 * time.Millisecond); tries == 100 {
			t.Fatal("the summary is never served")
		}
	}
	c.history = nil
	equal(t, "the calls after the summary", len(c.say("A summary. Go on.").next(t, s).calls), 0)
}

func TestFailingEffectLoopsThoughTheModelWritesNoKey(t *testing.T) {
	t.Parallel()
	stubborn, other := scripted(t, "chat", script.Use("charge", `{"amount":"5"}`)), scripted(t, "chat", script.Say("Stuck."))
	s, c := serve(t, chain(stubborn, other)+effectRules), shopping("chat")
	for range 5 {
		c.keep(c.next(t, s), "declined")
	}
	holds(t, "the log line", s.logged(t, c.next(t, s).is(t, "Stuck.")).text, "loop")
}

func TestModelThatFailsAfterAWithheldEffectDoesNotStopTheAgent(t *testing.T) {
	t.Parallel()
	charge := script.Use("charge", `{"amount":"5"}`)
	s, c := serve(t, chain(scripted(t, "chat", charge, charge, script.Reply{}))+effectRules), shopping("chat")
	c.keep(c.next(t, s), "receipt 77").send(t.Context(), s.url).fails(t, http.StatusBadGateway, "empty")
}

func TestCallThatIsNoEffectNeedsItsOwnKey(t *testing.T) {
	t.Parallel()
	keyed := script.Use("charge", `{"amount":"5","key":"own"}`)
	for _, keyless := range []script.Reply{script.Use("charge", `{"amount":"5"}`), script.Say(`charge(amount="5")`)} {
		s := serve(t, chain(scripted(t, "chat", keyless, keyed))+
			"effects: [{tools: [charge], when: {amount: '...'}, key_argument: key}]\n")
		c := shopping("chat")
		c.tools[2].Parameters = []byte(`{"properties":{"amount":{"type":"string"},"key":{}},"required":["amount","key"]}`)
		c.next(t, s).makes(t, keyed.Calls...)
	}
}
