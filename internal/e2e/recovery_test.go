package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tsugi/internal/script"
)

func TestHandOverAfterProse(t *testing.T) {
	t.Parallel()
	const sent, rest = "The first half of the answer, ", "and the second."
	half := script.Reply{Text: sent, Calls: []script.Call{{Name: "write_note", Arguments: `{"path":"a"}`}}, Chunk: 7}
	failures := map[string]script.Reply{
		"cut":               half.Then(script.Cut, script.AfterText),
		"cut after a call":  half.Then(script.Cut, script.AfterCalls),
		"early end":         half.Then(script.End, script.AfterCalls),
		"error event":       half.Then(script.ErrorEvent, script.AfterText),
		"stall":             half.Then(script.Hang, script.AfterText),
		"broken last words": {Text: sent, Calls: []script.Call{{Name: "echo", Arguments: `{"mess`}}},
	}
	eachPair(t, func(t *testing.T, client, wire string) {
		for name, failure := range failures {
			t.Run(name, func(t *testing.T) {
				first := scripted(t, wire, failure)
				if failure.Fault == script.Hang {
					first.with("timeouts: {idle: 200ms}")
				}
				second := scripted(t, wire, script.Reply{Text: rest, Calls: usePing.Calls})
				s := serve(t, chain(first, second))
				r := talk(client, "Explain.").next(t, s).is(t, sent+rest, ping)
				equal(t, "X-Tsugi-Model", r.header.Get("X-Tsugi-Model"), "m1")
				line, seen := s.logged(t, r), second.request(t, 0)
				equal(t, "the path and the recoveries", fmt.Sprint(line.Path, line.Recoveries), "rescued1")
				equal(t, "that the next model is told what was sent", seen.Mentions(strings.TrimSpace(sent)), true)
				equal(t, "the last role", seen.Last().Role, "user")
			})
		}
	})
}

func TestHandOverRepeatsNoWords(t *testing.T) {
	t.Parallel()
	const sent, whole = "The first half of the ans", "The first half of the answer, and the second."
	each(t, clientWires, func(t *testing.T, client string) {
		for _, streamed := range []bool{true, false} {
			s := serve(t, chain(
				scripted(t, "chat", script.Say(sent).Then(script.Cut, script.AfterText)),
				scripted(t, "chat", script.Reply{Text: whole, Chunk: 3}), // it starts again, though told not to
			))
			c := talk(client, "Explain.")
			c.whole = !streamed
			c.next(t, s).is(t, whole)
		}
	})
}

func TestAMereRepeatOfHalfASentenceIsNoAnswer(t *testing.T) {
	t.Parallel()
	const half = "I will now read the"
	cut := script.Say(half).Then(script.Cut, script.AfterText)
	s := serve(t, chain(scripted(t, "chat", cut), scripted(t, "chat", script.Say(half)), scripted(t, "chat", script.Say(" file."))))
	shopping("chat").next(t, s).is(t, half+" file.")
}

func TestCutAtEveryEvent(t *testing.T) {
	t.Parallel()
	const text = "One two three."
	good := script.Reply{Reasoning: "Hm.", Text: text, Calls: usePing.Calls, Chunk: 10}
	each(t, backendWires, func(t *testing.T, wire string) {
		for after := range 17 {
			s := serve(t, chain(scripted(t, wire, good.Then(script.Cut, after)), scripted(t, wire, good)))
			talk(clientWires[after%len(clientWires)], "Count.").next(t, s).is(t, text, ping)
			s.kill()
		}
	})
}

func TestFailureAfterProseEndsInTheWiresErrorEvent(t *testing.T) {
	t.Parallel()
	events := map[string]string{"anthropic": "event: error", "chat": `data: {"error"`, "responses": "response.failed"}
	eachPair(t, func(t *testing.T, client, wire string) {
		cut := script.Reply{Text: "Half of it. ", Calls: usePing.Calls}.Then(script.Cut, script.AfterCalls)
		s := serve(t, chain(scripted(t, wire, cut)))
		r := talk(client, "Explain.").send(t.Context(), s.url).fails(t, http.StatusOK, events[client], "m1")
		if r.err == nil || len(r.calls) > 0 || r.text != "Half of it. " {
			t.Errorf("want the text once, no call and an error, got %s", r)
		}
	})
}

func TestOneBadReplyLeavesTheHomeAndAnOutageMovesIt(t *testing.T) {
	t.Parallel()
	first := scripted(t, "chat", usePing, script.Reply{}, usePing, script.Fail(http.StatusServiceUnavailable, "busy"))
	s := serve(t, chain(first, scripted(t, "anthropic", usePing)))
	c := talk("anthropic", "Go on.")
	var story []string
	for turn := range 5 {
		r := c.next(t, s)
		line := s.logged(t, r)
		story = append(story, fmt.Sprintf("%s %s %d", line.Model, line.Path, line.Recoveries))
		c.keep(r, fmt.Sprint("result ", turn))
	}
	equal(t, "each turn's model, path and recoveries", story,
		[]string{"m1 native 0", "m2 rescued 1", "m1 native 1", "m2 rescued 2", "m2 native 2"})
}
