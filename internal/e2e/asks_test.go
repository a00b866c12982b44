package e2e

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// localServers can hold a reply to a schema. The value is the wire.
var localServers = map[string]string{"ollama": "ollama", "llama.cpp": "chat", "vllm": "chat", "lmstudio": "chat"}

func eachLocalServer(t *testing.T, test func(t *testing.T, local func(...script.Reply) *backend)) {
	t.Parallel()
	for preset, wire := range localServers {
		t.Run(preset, func(t *testing.T) {
			t.Parallel()
			test(t, func(replies ...script.Reply) *backend { return scripted(t, wire, replies...).with("preset: " + preset) })
		})
	}
}

// heldTo returns the schema that a request holds its reply to, or "".
func heldTo(t *testing.T, req script.Request) string {
	t.Helper()
	var body struct {
		Ollama json.RawMessage `json:"format"`
		Chat   struct {
			JSONSchema struct{ Schema json.RawMessage } `json:"json_schema"`
		} `json:"response_format"`
	}
	must(t, json.Unmarshal(req.Body, &body))
	return string(body.Ollama) + string(body.Chat.JSONSchema.Schema)
}

func TestHeldQuestion(t *testing.T) {
	eachLocalServer(t, func(t *testing.T, local func(...script.Reply) *backend) {
		b := local(script.Say(unsureReply), script.Say(`"run"`), script.Say(unsureReply), script.Say(`"show"`))
		s := serve(t, chain(b))
		talk("anthropic", "Tēnā koe.").next(t, s).makes(t, ping)
		talk("anthropic", "Tēnā koe.").next(t, s).is(t, unsureReply)
		holds(t, "the schema", heldTo(t, b.request(t, 1)), `["run","show"]`)
		checkExtends(t, b.request(t, 0), b.request(t, 1))
		equal(t, "the requests", b.asked(), 4)
	})
}

func TestHeldCorrection(t *testing.T) {
	note := script.Call{Name: "write_note", Arguments: `{"path":"a.txt","text":"line1\ndefine(\"quotes\", 1234) and more"}`}
	eachLocalServer(t, func(t *testing.T, local func(...script.Reply) *backend) {
		t.Run("the same values are the call", func(t *testing.T) {
			b := local(script.Say(brokenCall), script.Say(note.Arguments))
			talk("chat", "Go on.").next(t, serve(t, chain(b))).is(t, "", note)
			holds(t, "the schema", heldTo(t, b.request(t, 1)), `"path"`, `"text"`)
			checkExtends(t, b.request(t, 0), b.request(t, 1))
		})
		t.Run("other values are not", func(t *testing.T) {
			b := local(script.Say(brokenCall), script.Say(`{"path":"a.txt","text":"line1\ndefine("}`), usePing)
			talk("chat", "Go on.").next(t, serve(t, chain(b))).is(t, "", ping)
			equal(t, "the last schema", heldTo(t, b.request(t, 2)), "")
			equal(t, "that the first reply is shown again", b.request(t, 2).Mentions(brokenCall), true)
		})
		t.Run("a missing or cut value is not forced", func(t *testing.T) {
			for _, first := range []script.Reply{
				script.Use("echo", `{}`), script.Say(`<tool_call>{"name": "echo", "arguments": {"message": "pi`),
				script.Use("format_disk", `{}`),
			} {
				b := local(first, usePing)
				talk("chat", "Go on.").next(t, serve(t, chain(b))).is(t, "", ping)
				equal(t, "the schema", heldTo(t, b.request(t, 1)), "")
			}
		})
		t.Run("after nothing, a call or an answer", func(t *testing.T) {
			b := local(script.Reply{}, script.Say(pingJSON), script.Say("<|tool_call|>[]"), script.Say(`{"answer": "All \"done\"."}`))
			s := serve(t, chain(b))
			talk("responses", "Go on.").next(t, s).is(t, "", ping)
			talk("responses", "Go on.").next(t, s).is(t, `All "done".`)
			holds(t, "the schema", heldTo(t, b.request(t, 3)), `"answer"`, `"echo"`, `"write_note"`)
		})
		t.Run("after a tool's result, only an answer", func(t *testing.T) {
			b := local(script.Say("<tool_response>ping</tool_response>"), script.Say(`{"answer": "It said ping."}`))
			talk("chat", "Go on.").next(t, serve(t, chain(b))).is(t, "It said ping.")
			equal(t, "that a tool is offered", strings.Contains(heldTo(t, b.request(t, 1)), "echo"), false)
		})
		t.Run("a server that refuses the schema is asked in words", func(t *testing.T) {
			for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError} {
				b := local(script.Say(brokenCall), script.Fail(status, "invalid JSON schema in format"), usePing)
				talk("chat", "Go on.").next(t, serve(t, chain(b))).is(t, "", ping)
				equal(t, "the last schema", heldTo(t, b.request(t, 2)), "")
			}
		})
	})
}

func TestAnotherBackendIsAskedInWords(t *testing.T) {
	t.Parallel()
	b := scripted(t, "chat", script.Reply{}, script.Say(unsureReply), script.Say("Yes.\n"+pingTagged))
	talk("chat", "Tēnā koe.").next(t, serve(t, chain(b))).makes(t, ping)
	equal(t, "the schemas", heldTo(t, b.request(t, 1))+heldTo(t, b.request(t, 2)), "")
}

func TestForbiddenCallIsNotMendedIntoBeing(t *testing.T) {
	t.Parallel()
	for name, replies := range map[string][]script.Reply{
		"by its shape":    {script.Use("echo", `{"type":"echo","arguments":{"message":"ping"}}`)},
		"by its name":     {script.Use("functions.Echo", ping.Arguments)},
		"by a correction": {script.Use("echo", `{}`), usePing},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, chain(scripted(t, "chat", replies...)))
			talk("anthropic", "Show me the call that echoes ping. Do not run it.").next(t, s).
				is(t, `<tool_call>{"name":"echo","arguments":`+ping.Arguments+`}</tool_call>`)
		})
	}
}

func TestReminder(t *testing.T) {
	t.Parallel()
	const announcement = "Let me echo it:"
	announces := script.Say(announcement)
	cases := map[string]struct {
		user, extra string
		replies     []script.Reply
		calls       bool
	}{
		"the call comes":         {replies: []script.Reply{announces, {Text: "Sorry.", Calls: usePing.Calls}}, calls: true},
		"it comes as text":       {replies: []script.Reply{announces, script.Say(pingTagged)}, calls: true},
		"it comes with DONE":     {replies: []script.Reply{announces, script.Say(pingTagged + "\nDONE")}, calls: true},
		"it needs a correction":  {replies: []script.Reply{announces, script.Say(brokenCall), {Text: announcement, Calls: usePing.Calls}}, calls: true},
		"it is in the reasoning": {replies: []script.Reply{{Reasoning: pingTagged, Text: "On its way."}, usePing}, calls: true},
		"none comes":             {replies: []script.Reply{announces, announces}},
		"nothing comes":          {replies: []script.Reply{announces, {}}},
		"an error comes":         {replies: []script.Reply{announces, script.Fail(http.StatusInternalServerError, "oops")}},
		"a final answer":         {replies: []script.Reply{script.Say("Let me know if you need anything else.")}},
		"no call is allowed":     {replies: []script.Reply{announces}, extra: `,"tool_choice":"none"`},
		"the user forbade it": {
			replies: []script.Reply{announces}, user: "Show me the call that would echo ping, but do not run it.",
		},
	}
	for name, tc := range cases {
		for _, whole := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				b := scripted(t, "chat", tc.replies...)
				c := talk("chat", cmp.Or(tc.user, "Go on."))
				c.whole, c.extra = whole, tc.extra
				if r := c.next(t, serve(t, chain(b))); tc.calls {
					r.is(t, tc.replies[0].Text, ping)
				} else {
					r.is(t, tc.replies[0].Text)
				}
				equal(t, "the requests", b.asked(), len(tc.replies))
			})
		}
	}
	eachPair(t, func(t *testing.T, client, wire string) {
		b := scripted(t, wire, script.Reply{Reasoning: "Hm.", Text: announcement}, script.Reply{Reasoning: "Oh.", Calls: usePing.Calls})
		talk(client, "Go on.").next(t, serve(t, chain(b))).is(t, announcement, ping)
		checkExtends(t, b.request(t, 0), b.request(t, 1))
	})
}

func TestEndlessReplyIsCutShort(t *testing.T) {
	t.Parallel()
	const round = "I will look again. "
	endless := script.Reply{Text: strings.Repeat(round, 3000), Chunk: 40}
	each(t, clientWires, func(t *testing.T, client string) {
		for _, whole := range []bool{false, true} {
			// The first backend never ends its reply, so only a cut gets past it.
			first, second := scripted(t, "chat", endless.Then(script.Hang, script.AfterText)), scripted(t, "chat", script.Say("Found it."))
			c := talk(client, "Look.")
			c.whole = whole
			r := c.next(t, serve(t, chain(first, second)))
			if !strings.HasSuffix(r.text, "Found it.") || len(r.text) > 3000 || whole && r.text != "Found it." {
				t.Errorf("got %d bytes that end in %q", len(r.text), tail(r.text, 60))
			}
			equal(t, "that the next model sees the repetition", second.request(t, 0).Mentions(round+round), false)
		}
		c := talk(client, "Look.")
		c.whole = true
		c.send(t.Context(), serve(t, chain(scripted(t, "chat", endless))).url).fails(t, http.StatusBadGateway, "repeats itself")
	})
}
