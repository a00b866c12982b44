package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tsugi/internal/script"
)

func TestSDKsReadEveryPairOfWires(t *testing.T) {
	t.Parallel()
	var longText strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&longText, "Part %d of an event of over 64 KiB. ", i)
	}
	longName := "mcp__" + strings.Repeat("a_long_server_name__", 4) + "echo"
	note := script.Call{Name: "write_note", Arguments: `{"path":"a \"b\".txt","text":"1\n2\t日本語 🙂 <&> \\"}`}
	conversations := map[string][]script.Reply{
		"text":           {script.Say("Hello, 世界.\n\n  Indented \"quote\" \\ 🙂\n")},
		"long text":      {{Text: longText.String(), Chunk: 1 << 20}},
		"token limit":    {{Text: "It was a dark and", Length: true}},
		"reasoning":      {{Reasoning: "Two and two.", Signature: "c2lnbmVk", Text: "Four."}},
		"tool loop":      {usePing, {Text: "And a note.", Calls: []script.Call{note}}, script.Say("Done.")},
		"parallel calls": {{Reasoning: "Both.", Calls: []script.Call{ping, note, ping}}, script.Say("Done.")},
		"no arguments":   {script.Use("now", "{}"), script.Say("It is late.")},
		"counted ids": {
			{Calls: []script.Call{{ID: "call_0", Name: "now", Arguments: "{}"}}},
			{Calls: []script.Call{{ID: "call_0", Name: ping.Name, Arguments: ping.Arguments}}},
			script.Say("Done."),
		},
		"long tool name": {script.Use(longName, ping.Arguments), script.Say("Done.")},
	}
	eachPair(t, func(t *testing.T, client, wire string) {
		var next slot
		b := answering(t, wire, func(req script.Request) script.Reply {
			reply := next.answer(req)
			if len(reply.Calls) == 1 && reply.Calls[0].Name == longName {
				reply.Calls = []script.Call{{Name: req.Tools[len(req.Tools)-1], Arguments: ping.Arguments}}
			}
			return reply
		})
		s := serve(t, chain(b))
		for name, replies := range conversations {
			for _, whole := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/whole=%t", name, whole), func(t *testing.T) {
					c := talk(client, "Look at this.")
					c.add(c.image).whole = whole
					c.tools = append(c.tools, tool{"now", "The time.", []byte(`{"type":"object"}`)},
						stringTool(longName, "message"))
					checkConversation(t, s, c, b, &next, replies)
				})
			}
		}
	})
}

func checkConversation(t *testing.T, s *server, c *conversation, b *backend, next *slot, replies []script.Reply) {
	ids := map[string]bool{}
	for _, want := range replies {
		want.Chunk, want.Usage = max(want.Chunk, 4), script.Usage{Input: 1000, CacheRead: 600, CacheWrite: 300, Output: 50}
		next.set(want)
		r := c.next(t, s).is(t, want.Text, want.Calls...)
		seen := b.request(t, b.asked()-1)
		if seen.Wire == "ollama" {
			want.Usage.CacheRead, want.Usage.CacheWrite = 0, 0 // it reports neither
		}
		equal(t, "the reasoning", r.reasoning, want.Reasoning)
		equal(t, "the usage", r.usage, want.Usage)
		equal(t, "a stop at the limit", r.stop == stopLength, want.Length)

		holds(t, "the system text", seen.Messages[0].Text, c.system)
		holds(t, "the backend's request", string(seen.Body), picture)
		equal(t, "the tools, calls and results that the backend got",
			[3]int{len(seen.Tools), len(seen.Calls()), len(seen.Results())}, [3]int{len(c.tools), len(ids), len(ids)})
		for _, call := range r.calls {
			if ids[call.ID] || call.ID == "" {
				t.Errorf("the call id %q is not new", call.ID)
			}
			ids[call.ID] = true
		}
		c.keep(r, "a result")
	}
}

func TestUnknownPartsPassBetweenEqualWires(t *testing.T) {
	t.Parallel()
	const (
		field = `{"z":1.50,"a":["\u00e9"]}`
		block = `{"type":"hologram","z":1,"a":2}`
	)
	betaHeaders := map[string]string{"anthropic": "Anthropic-Beta", "chat": "OpenAI-Beta", "responses": "OpenAI-Beta"}
	eachPair(t, func(t *testing.T, client, wire string) {
		b := scripted(t, wire, script.Say("Seen."))
		s := serve(t, chain(b))
		c := talk(client, "Look.").with(betaHeaders[client], "holograms-2027-01-01,other")
		c.add(`{"role":"user","content":[` + block + `]}`).extra = `,"next_years_field":` + field
		line, seen := s.logged(t, c.next(t, s).is(t, "Seen.")), b.request(t, 0)
		if client == wire {
			holds(t, "the backend's request", string(seen.Body), `"next_years_field":`+field, block)
			equal(t, "the beta header", seen.Header.Get(betaHeaders[client]), "holograms-2027-01-01,other")
			lacks(t, "the log line", line.text, "hologram", "next_years_field")
			return
		}
		lacks(t, "the backend's request", string(seen.Body)+fmt.Sprint(seen.Header), "next_years_field", `"hologram"`, "holograms")
		holds(t, "the log line", line.text, "next_years_field", "hologram")
	})
}

func TestNothingIsDroppedSilently(t *testing.T) {
	t.Parallel()
	const data = "c2VjcmV0IHBheWxvYWQ="
	user := func(part string) string { return `{"role":"user","content":[` + part + `]}` }
	// What is sent must reach the backend as trace, or else an error or the log must call it by name.
	cases := []struct{ client, name, trace, entry, extra string }{
		{client: "anthropic", name: "pdf", trace: data,
			entry: user(`{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"` +
				data + `"}}`)},
		{client: "anthropic", name: "image", trace: "https://example.com/a.png",
			entry: user(`{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}}`)},
		{client: "anthropic", name: "top_k", trace: "top_k", extra: `,"top_k":7`},
		{client: "anthropic", name: "stop", trace: "HALT", extra: `,"stop_sequences":["HALT"]`},
		{client: "chat", name: "audio", trace: data,
			entry: user(`{"type":"input_audio","input_audio":{"format":"wav","data":"` + data + `"}}`)},
		{client: "chat", name: "seed", trace: "424242", extra: `,"seed":424242`},
		{client: "chat", name: "penalt", trace: "0.625", extra: `,"frequency_penalty":0.625`},
		{client: "chat", name: "logit_bias", trace: "logit_bias", extra: `,"logit_bias":{"7":1}`},
		{client: "chat", name: "parallel", trace: "parallel", extra: `,"parallel_tool_calls":false`},
		{client: "chat", name: "choice", trace: "tool_choice", extra: `,"tool_choice":"required"`},
		{client: "responses", name: "pdf", trace: data,
			entry: user(`{"type":"input_file","filename":"a.pdf","file_data":"data:application/pdf;base64,` + data + `"}`)},
		{client: "responses", name: "web_search_call", trace: "ws_1",
			entry: `{"type":"web_search_call","id":"ws_1","status":"completed"}`},
		{client: "responses", name: "format", trace: "a_property",
			extra: `,"text":{"format":{"type":"json_schema","name":"n","schema":{"properties":{"a_property":{}}}}}`},
	}
	each(t, backendWires, func(t *testing.T, wire string) {
		b := scripted(t, wire, usePing)
		s := serve(t, chain(b))
		for _, tc := range cases {
			t.Run(tc.client+"/"+tc.name, func(t *testing.T) {
				c := talk(tc.client, "Look.")
				if c.extra = tc.extra; tc.entry != "" {
					c.add(tc.entry).say("Well?")
				}
				r := c.send(t.Context(), s.url)
				if r.status != http.StatusOK {
					r.fails(t, http.StatusBadRequest, tc.name)
				} else if !strings.Contains(string(b.request(t, b.asked()-1).Body), tc.trace) {
					holds(t, "the log line", s.logged(t, r).text, tc.name)
				}
			})
		}
	})
}

func TestImageInAResultReachesTheModel(t *testing.T) {
	t.Parallel()
	results := map[string]string{
		"anthropic": `{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":%s}]}`,
		"responses": `{"type":"function_call_output","call_id":%q,"output":%s}`,
	}
	each(t, backendWires, func(t *testing.T, wire string) {
		b := scripted(t, wire, script.Say("A cat."))
		s := serve(t, chain(b))
		for client, result := range results {
			c := talk(client, "Take a screenshot.")
			past := c.pastCall("echo")
			c.add(past.entries...).add(fmt.Sprintf(result, past.calls[0].ID, member([]byte(c.image), "content")))
			c.next(t, s)
			seen := b.request(t, b.asked()-1)
			equal(t, "the images in the last message", seen.Last().Media, 1)
			equal(t, "base64 in a text", seen.Mentions(picture), false)
		}
	})
}

func TestCodexToolsOnOtherWires(t *testing.T) {
	t.Parallel()
	const patch = "*** Begin Patch\n*** Add File: a.txt\n+\"one\"\n*** End Patch"
	each(t, []string{"anthropic", "chat", "ollama"}, func(t *testing.T, wire string) {
		b := answering(t, wire, func(req script.Request) script.Reply {
			if req.N > 0 {
				return script.Say("Done.")
			}
			return script.Reply{Calls: []script.Call{
				{Name: req.Tools[0], Arguments: `{"input":` + quote(patch) + `}`},
				{Name: req.Tools[len(req.Tools)-1], Arguments: `{}`},
			}}
		})
		s, c := serve(t, chain(b)), talk("responses", "Patch it.")
		c.tools, c.extra = nil, `,"tools":[{"type":"custom","name":"apply_patch"},{"type":"web_search"},`+
			`{"type":"namespace","name":"mcp__docs","tools":[{"type":"function","name":"list","parameters":{}}]}]`
		r := c.next(t, s).is(t, "", script.Call{Name: "apply_patch", Arguments: patch},
			script.Call{Name: "list", Arguments: "{}"})
		equal(t, "the first item's type", member([]byte(r.entries[0]), "type"), `"custom_tool_call"`)
		equal(t, "the second item's namespace", member([]byte(r.entries[1]), "namespace"), `"mcp__docs"`)
		holds(t, "the log line", s.logged(t, r).text, "web_search")

		c.add(r.entries...).add(
			fmt.Sprintf(`{"type":"custom_tool_call_output","call_id":%q,"output":"patched"}`, r.calls[0].ID),
			fmt.Sprintf(c.result, quote(r.calls[1].ID), `"listed"`),
		).next(t, s).is(t, "Done.")
		seen := b.request(t, 1)
		equal(t, "the patch in the history", unquote(member([]byte(seen.Calls()[0].Arguments), "input")), patch)
		equal(t, "the name in the history", seen.Calls()[1].Name, seen.Tools[1])
		equal(t, "the results", len(seen.Results()), 2)
	})
}
