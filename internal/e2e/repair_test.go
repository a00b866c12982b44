package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"tsugi/internal/script"
)

const (
	pingJSON   = `{"name": "echo", "arguments": {"message": "ping"}}`
	pingTagged = "<tool_call>\n" + pingJSON + "\n</tool_call>"
	brokenCall = `write_note({"path":"a.txt","text":"line1\ndefine("quotes", 1234) and more"})`

	// unsureReply holds a sound call after words that no list of phrases knows.
	unsureReply = "Kia ora, anei:\n" + pingJSON
)

var usePing = script.Use(ping.Name, ping.Arguments)

func TestHealthyReplyStreamsUnchanged(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, client, wire string) {
		const text = "First words.  Then\t<b>more</b> & {braces}, 日本語 🙂\n\n"
		call := script.Call{Name: "write_note", Arguments: `{"text":"a\u00e9<\n","path":"p","n":12345678901234567890.10}`}
		gate := make(chan struct{})
		s := serve(t, chain(scripted(t, wire, script.Reply{
			Text: text, Calls: []script.Call{call}, Chunk: 5, Gate: gate, After: script.AfterText,
		})))
		c := talk(client, "Write a note.")
		c.heard = sync.OnceFunc(func() { close(gate) }) // the backend cannot finish before the client has words
		r := c.next(t, s).is(t, text, call)
		equal(t, "the arguments' bytes", r.calls[0].Arguments, call.Arguments)
		equal(t, "the path", s.logged(t, r).Path, "native")
	})
}

func TestTheFourPaths(t *testing.T) {
	t.Parallel()
	sample := "Here is a sample payload:\n" + pingJSON
	convention := "The calling convention is as follows:" + strings.Repeat("\n", 7) + `echo(message="ping")`
	cases := []struct {
		name, path, text string
		first            script.Reply
		calls            bool
	}{
		{"structured call", "native", "", usePing, true},
		{"text beside a structured call", "native", pingTagged, script.Reply{Text: pingTagged, Calls: usePing.Calls}, true},
		{"prose", "text", "Nothing to do.", script.Say("Nothing to do."), false},
		{"sample", "text", sample, script.Say(sample), false},
		{"convention", "text", convention, script.Say(convention), false},
		{"object", "repaired", "", script.Say(pingJSON), true},
		{"tagged after prose", "repaired", "I'll echo it now.", script.Say("I'll echo it now.\n" + pingTagged), true},
		{"keyword", "repaired", "", script.Say(`echo(message="ping")`), true},
		{"colon", "repaired", "", script.Say(`echo(message: 'ping')`), true},
		{"object in brackets", "repaired", "", script.Say(`echo({"message": "ping"})`), true},
		{"empty", "rescued", "", script.Reply{}, true},
		{"blank", "rescued", "", script.Say("\n \n"), true},
		{"only reasoning", "rescued", "", script.Reply{Reasoning: "Let me think."}, true},
		{"bad quotes", "rescued", "", script.Say(brokenCall), true},
		{"cut arguments", "rescued", "", script.Use("write_note", `{"path":"a.md","text":"# Ti`), true},
		{"cut before the arguments", "rescued", "", script.Reply{Calls: []script.Call{{Name: "echo"}}, Length: true}, true},
		{"undeclared tool", "rescued", "", script.Use("format_disk", `{}`), true},
		{"one bad call of two", "rescued", "",
			script.Reply{Calls: []script.Call{ping, {Name: "echo", Arguments: `{"`}}}, true},
	}
	eachPair(t, func(t *testing.T, client, wire string) {
		var first slot
		second := scripted(t, wire, usePing)
		s := serve(t, chain(answering(t, wire, first.answer), second))
		for _, tc := range cases {
			t.Run(tc.name, func(t *testing.T) {
				tc.first.Chunk = 3
				first.set(tc.first)
				rescues := second.asked()
				r := talk(client, "Go on.").next(t, s)
				if tc.calls {
					equal(t, "the text", strings.TrimSpace(r.makes(t, ping).text), tc.text)
				} else {
					r.is(t, tc.text)
				}
				equal(t, "the path", s.logged(t, r).Path, tc.path)
				equal(t, "a rescue", second.asked() > rescues, tc.path == "rescued")
			})
		}
	})
}

func TestRepairObeysTheRequest(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ config, extra string }{
		"tool_choice is none": {extra: `,"tool_choice":"none"`},
		"repair is off":       {config: "    repair: false\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, chain(scripted(t, "chat", script.Say(pingTagged)))+tc.config)
			c := talk("chat", "Echo ping.")
			c.extra = tc.extra
			c.next(t, s).is(t, pingTagged)
		})
	}
	t.Run("policy denies it", func(t *testing.T) {
		t.Parallel()
		s := serve(t, chain(scripted(t, "chat", script.Say(pingTagged)))+"policies: {default: {deny_tools: [echo]}}\n")
		talk("chat", "Echo ping.").send(t.Context(), s.url).fails(t, http.StatusBadGateway, "not allowed")
	})
}

func TestUnsureReplyIsPutToTheModel(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		answer    script.Reply
		confirmed bool
	}{
		"the same call":         {usePing, true},
		"the same call in text": {script.Say(pingTagged), true},
		"yes, and the call":     {script.Reply{Text: "Yes.", Calls: usePing.Calls}, true},
		"prose":                 {script.Say("That was only an illustration."), false},
		"another call":          {script.Use("echo", `{"message":"pong"}`), false},
		"one call more": {script.Reply{Calls: []script.Call{ping,
			{Name: "echo", Arguments: `{"message":"x"}`}}}, false},
		"nothing":  {script.Reply{}, false},
		"an error": {script.Fail(http.StatusInternalServerError, "oops"), false},
	}
	each(t, backendWires, func(t *testing.T, wire string) {
		for name, tc := range cases {
			t.Run(name, func(t *testing.T) {
				b, other := scripted(t, wire, script.Say(unsureReply), tc.answer), scripted(t, wire, usePing)
				r := talk("anthropic", "Tēnā koe.").next(t, serve(t, chain(b, other)))
				if tc.confirmed {
					equal(t, "the text", strings.TrimSpace(r.makes(t, ping).text), "Kia ora, anei:")
				} else {
					r.is(t, unsureReply)
				}
				equal(t, "the requests to each model", [2]int{b.asked(), other.asked()}, [2]int{2, 0})
				checkExtends(t, b.request(t, 0), b.request(t, 1))
				equal(t, "the question's role", b.request(t, 1).Last().Role, "user")
			})
		}
	})
	t.Run("unsure: text", func(t *testing.T) {
		t.Parallel()
		b := scripted(t, "chat", script.Say(unsureReply), usePing).withModel("unsure: text")
		talk("chat", "Tēnā koe.").next(t, serve(t, chain(b))).is(t, unsureReply)
		equal(t, "the requests", b.asked(), 1)
	})
}

func TestLastResorts(t *testing.T) {
	t.Parallel()
	missed := script.Use("echo", `{"words":"ping"}`)
	cut := script.Use("echo", `{"message":"pi`)
	each(t, backendWires, func(t *testing.T, wire string) {
		t.Run("the only model is told what was wrong", func(t *testing.T) {
			b := scripted(t, wire, script.Say(brokenCall), usePing)
			talk("anthropic", "Go on.").next(t, serve(t, chain(b))).is(t, "", ping)
			checkExtends(t, b.request(t, 0), b.request(t, 1))
			holds(t, "the complaint", b.request(t, 1).Last().Text, "write_note")
		})
		t.Run("then markup is an error, and no answer", func(t *testing.T) {
			b := scripted(t, wire, script.Say(brokenCall))
			talk("anthropic", "Go on.").send(t.Context(), serve(t, chain(b)).url).fails(t, http.StatusBadGateway, "write_note")
			equal(t, "the requests", b.asked(), 3)
		})
		t.Run("a missed schema goes back to its own model first", func(t *testing.T) {
			b, other := scripted(t, wire, missed, usePing), scripted(t, wire, script.Say("Not me."))
			talk("chat", "Go on.").next(t, serve(t, chain(b, other))).is(t, "", ping)
			equal(t, "that the model is told the field", b.request(t, 1).Mentions("message"), true)
			equal(t, "the requests to the other", other.asked(), 0)
		})
		t.Run("then it goes out for the client to judge", func(t *testing.T) {
			talk("chat", "Go on.").next(t, serve(t, chain(scripted(t, wire, missed)))).is(t, "", missed.Calls...)
		})
		for name, reply := range map[string]script.Reply{"cut arguments": cut, "an empty reply": {}} {
			t.Run(name+" end in an error", func(t *testing.T) {
				s := serve(t, chain(scripted(t, wire, reply)))
				talk("responses", "Go on.").send(t.Context(), s.url).fails(t, http.StatusBadGateway, "m1")
			})
		}
		t.Run("attempts are capped", func(t *testing.T) {
			a, b := scripted(t, wire, cut), scripted(t, wire, cut)
			s := serve(t, chain(a, b)+"limits: {attempts: 3}\n")
			talk("chat", "Go on.").send(t.Context(), s.url).fails(t, http.StatusBadGateway)
			equal(t, "the requests", a.asked()+b.asked(), 3)
		})
	})
}

func TestToolsInThePrompt(t *testing.T) {
	t.Parallel()
	loop := func(t *testing.T, client string, b *backend) {
		s, c := serve(t, chain(b)), talk(client, "Go on.")
		c.keep(c.next(t, s).is(t, "", ping), "the echo came back").next(t, s).is(t, "Done.")
		first, second := b.request(t, b.asked()-2), b.request(t, b.asked()-1)
		holds(t, "the system text", first.Messages[0].Text, c.system, "The echo tool.", "write_note", `"required"`)
		checkExtends(t, first, second)
		equal(t, "structured tools, calls and results", len(second.Tools)+len(second.Calls())+len(second.Results()), 0)
		holds(t, "the last message", second.Last().Text, "the echo came back")
	}
	plain := func(req script.Request) script.Reply {
		switch {
		case len(req.Tools) > 0:
			return script.Fail(http.StatusBadRequest, "registry.ollama.ai/library/scripted does not support tools")
		case req.Mentions("the echo came back"):
			return script.Say("Done.")
		}
		return script.Say(pingTagged)
	}
	eachPair(t, func(t *testing.T, client, wire string) {
		stated, learnt := answering(t, wire, plain).withModel("tools: prompt"), answering(t, wire, plain)
		loop(t, client, stated)
		loop(t, client, learnt)
		equal(t, "the requests when stated, and when learnt", [2]int{stated.asked(), learnt.asked()}, [2]int{2, 3})
	})
}

func TestReasoningTagsAndStopTokens(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, client, wire string) {
		const thought = "I could run " + pingJSON + " but will not."
		s := serve(t, chain(scripted(t, wire,
			script.Reply{Text: "<think>" + thought + "</think>No need.<|im_end|>", Chunk: 2},
			script.Reply{Text: "<think>Now I will.</think>\n" + pingTagged + "<|im_end|>", Chunk: 2},
		)))
		equal(t, "the reasoning", talk(client, "Go on.").next(t, s).is(t, "No need.").reasoning, thought)
		equal(t, "the reasoning", talk(client, "Go on.").next(t, s).is(t, "", ping).reasoning, "Now I will.")
	})
}
