package e2e

import (
	"net/http"
	"strings"
	"testing"

	"tsugi/internal/script"
)

func TestACallThatWasCutOffNeverGoesOut(t *testing.T) {
	t.Parallel()
	half := []script.Call{{Name: "write_note", Arguments: `{"path":"a","text":"half"}`}}
	const written = `<tool_call>{"name": "write_note", "arguments": {"path": "a", "text": "half"}}</tool_call>`
	cuts := []script.Reply{
		{Calls: half, Length: true}, {Calls: half, Filtered: true}, {Text: written, Length: true}, {Text: written, Filtered: true},
		{Calls: []script.Call{{Name: "write_note", Arguments: `{"text":"misses its schema"}`}}, Length: true},
	}
	each(t, backendWires, func(t *testing.T, wire string) {
		var cut slot
		first := answering(t, wire, cut.answer)
		rescued, alone := serve(t, chain(first, scripted(t, "chat", usePing))), serve(t, chain(first))
		for _, reply := range cuts {
			cut.set(reply)
			for i, client := range clientWires {
				c := talk(client, "Write it.")
				c.whole = i == 1
				c.next(t, rescued).is(t, "", ping)
				if !reply.Filtered {
					c.send(t.Context(), alone.url).fails(t, http.StatusBadGateway, "cut off")
				}
			}
		}

		paid := scripted(t, wire, cuts[0]).withModel("price: {input: 1, output: 1}")
		r := talk("anthropic", "Write it.").next(t, serve(t, chain(paid))).makes(t)
		equal(t, "the stop reason, and the calls that were paid for", [2]any{r.stop, paid.asked()}, [2]any{stopLength, 1})
	})
}

func TestAFilteredCallIsPaidForOnce(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, client, wire string) {
		paid := scripted(t, wire, script.Reply{Calls: usePing.Calls, Filtered: true}).withModel("price: {input: 1, output: 1}")
		r := talk(client, "Ping it.").next(t, serve(t, chain(paid))).makes(t)
		equal(t, "a notice, and the calls that were paid for", [2]any{strings.Contains(r.text, "content filter"), paid.asked()}, [2]any{true, 1})
	})
}

func TestAWholeTextStandsAfterOneConfirmation(t *testing.T) {
	t.Parallel()
	const text = "Fix typo in README"
	each(t, clientWires, func(t *testing.T, client string) {
		paid := scripted(t, "chat", script.Say(text)).withModel("price: {input: 1, output: 1}")
		c := talk(client, "Name the commit.")
		c.tools = nil
		c.next(t, serve(t, chain(scripted(t, "chat", script.Say(text).Then(script.Cut, script.AfterText)), paid))).is(t, text)
		equal(t, "the calls that were paid for", paid.asked(), 1)
	})
}

func TestAHandOverBringsTheCallOrAnError(t *testing.T) {
	t.Parallel()
	const leadIn = "I'll read the file:"
	eachPair(t, func(t *testing.T, client, wire string) {
		first := scripted(t, wire, script.Say(leadIn).Then(script.Cut, script.AfterText))
		second := scripted(t, wire, script.Say(leadIn), usePing, script.Say(leadIn), usePing, script.Say(leadIn))
		s := serve(t, chain(first, second))
		for _, complies := range []bool{true, false} {
			for _, whole := range []bool{false, true} {
				c := talk(client, "Read it.")
				c.whole = whole
				if r := c.send(t.Context(), s.url); complies {
					r.is(t, leadIn, ping)
				} else if r.err == nil {
					t.Errorf("want an error, got %s", r)
				}
			}
		}
	})
}

func TestNoBadCallFollowsAnotherModelsWords(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, client, wire string) {
		s := serve(t, chain(
			scripted(t, wire, script.Use("write_note", `{"text":"a"}`)),
			scripted(t, wire, script.Say("I can't help.").Then(script.ErrorEvent, script.AfterText)),
		))
		if r := talk(client, "Write it.").send(t.Context(), s.url); r.err == nil || len(r.calls) > 0 {
			t.Errorf("want an error and no call, got %s", r)
		}
	})
}

// Each model is cut off in turn, and the next begins with the words that it is asked to.
func TestSeveralCutsGiveTheTextOnce(t *testing.T) {
	t.Parallel()
	const text = "最后，谢谢你的耐心。The answer is 4242. Run:\n```sh\nmake\nmake\n```\nThat is all."
	each(t, clientWires, func(t *testing.T, client string) {
		var backends []*backend
		for i, end := range []string{"最后，谢", "is 42", "make\n", "all."} {
			backends = append(backends, answering(t, backendWires[i], func(req script.Request) script.Reply {
				_, cue, _ := strings.Cut(req.Last().Text, "starts with:\n")
				reply := script.Reply{Text: text[strings.Index(text, cue) : strings.Index(text, end)+len(end)], Chunk: 3}
				if end == "all." {
					return reply
				}
				return reply.Then(script.Cut, script.AfterText)
			}))
		}
		talk(client, "Explain.").next(t, serve(t, chain(backends...))).is(t, text)
	})
}

func TestAContinuationOwesNoCallThatItsTextDidNotAnnounce(t *testing.T) {
	t.Parallel()
	const answer = "All done."
	cut, repeats := script.Say(answer).Then(script.Cut, script.AfterText), scripted(t, "chat", script.Say(answer))

	botched := scripted(t, "chat", script.Say(`<tool_call>{"name": "echo", "arguments": {"message": "`))
	talk("chat", "Finish.").next(t, serve(t, chain(botched, scripted(t, "chat", cut), repeats))).is(t, answer)

	note := script.Use("write_note", `{"path":"a"}`)
	announced := script.Reply{Text: "I'll do that now.", Calls: note.Calls}
	s, c := serve(t, chain(scripted(t, "chat", note, announced, cut), repeats)+effectRules), talk("chat", "Take a note.")
	c.keep(c.next(t, s), "saved").next(t, s).is(t, "I'll do that now. "+answer)
}
