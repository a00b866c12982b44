package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// frames returns a reply that is these events and nothing else.
func frames(events ...string) (r script.Reply) {
	for _, event := range events {
		r.Raw = append(r.Raw, "data: "+event+"\n\n")
	}
	return r
}

func inOrder(t testing.TB, text string, parts ...string) {
	t.Helper()
	for rest := text; len(parts) > 0; parts = parts[1:] {
		var found bool
		if _, rest, found = strings.Cut(rest, parts[0]); !found {
			t.Fatalf("%s is missing or too early in\n%s", parts[0], text)
		}
	}
}

func TestMendedMessagesKeepUnknownMembers(t *testing.T) {
	t.Parallel()
	histories := map[string][]string{ // the id is one that has to be replaced
		"anthropic": {
			`{"role":"assistant","x_a":1,"content":[{"type":"tool_use","id":"f:0","name":"echo","input":{},"x_b":2}]}`,
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"f:0","content":"r","x_c":3}]}`,
		},
		"chat": {
			`{"role":"assistant","x_a":1,"tool_calls":[{"id":"f:0","function":{"name":"echo","arguments":"{}"},"x_b":2}]}`,
			`{"role":"tool","tool_call_id":"f:0","content":"r","x_c":3}`,
		},
		"responses": {
			`{"role":"assistant","x_a":1,"content":[{"type":"output_text","text":""},{"type":"output_text","text":"a"}]}`,
			`{"type":"function_call","call_id":"f:0","name":"echo","arguments":"{}","x_b":2}`,
			`{"type":"function_call_output","call_id":"f:0","output":"r","x_c":3}`,
		},
	}
	eachPair(t, func(t *testing.T, client, wire string) {
		b := scripted(t, wire, script.Say("Seen."))
		s := serve(t, chain(b))
		line := s.logged(t, talk(client, "Look.").add(histories[client]...).next(t, s))
		if sent := string(b.request(t, 0).Body); client == wire {
			holds(t, "the request", sent, `"x_a":1`, `"x_b":2`, `"x_c":3`)
			lacks(t, "the request and the log", sent+line.text, "f:0", "left_out")
		} else {
			lacks(t, "the request", sent, "x_a", "x_b", "x_c")
			holds(t, "the log line", line.text, "x_a", "x_b", "x_c")
		}
	})
}

func TestDetailAndGrammarCrossOrAreLogged(t *testing.T) {
	t.Parallel()
	const url, grammar = `"data:image/png;base64,` + picture + `"`, `"syntax":"lark","definition":"start: X"`
	requests := map[string][2]string{
		"chat": {`{"role":"user","content":[{"type":"image_url","image_url":{"url":` + url + `,"detail":"low"}}]}`,
			`,"tools":[{"type":"custom","custom":{"name":"c","format":{"type":"grammar","grammar":{` + grammar + `}}}}]`},
		"responses": {`{"role":"user","content":[{"type":"input_image","image_url":` + url + `,"detail":"low"}]},` +
			`{"type":"additional_tools","role":"developer","tools":[{"type":"custom","name":"c",` +
			`"format":{"type":"grammar",` + grammar + `}}]}`},
	}
	each(t, backendWires, func(t *testing.T, wire string) {
		b := scripted(t, wire, script.Say("Seen."))
		s := serve(t, chain(b))
		for client, request := range requests {
			c := talk(client, "Look.").add(request[0])
			c.extra = request[1]
			line, sent := s.logged(t, c.next(t, s)).text, string(b.request(t, b.asked()-1).Body)
			holds(t, "the request", sent, "start: X")
			equal(t, "a logged grammar", strings.Contains(line, "grammar"), client != wire)
			equal(t, "a logged detail", strings.Contains(line, "detail"), !strings.Contains(sent, `"detail":"low"`))
			lacks(t, "the log line", line, "additional_tools")
		}
	})
}

func TestUnknownPartsOfAReplyPass(t *testing.T) {
	t.Parallel()
	// The text ends as a call may begin, so repair still holds that when the notes about it come.
	const logprobs = `"logprobs":[{"token":"x_token","logprob":-1}]`
	replies := map[string]struct {
		script.Reply
		streamed, whole []string
	}{
		"anthropic": {frames(
			`{"type":"message_start","message":{"usage":{"input_tokens":5,"x_tier":"a"}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"compaction","content":null}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"compaction_delta","content":"So "}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"compaction_delta","content":"far."}}`,
			`{"type":"content_block_stop","index":0}`,
			`{"type":"x_event","n":1}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"echo"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn","x_end":1},"usage":{"output_tokens":1,"x_uses":2}}`),
			[]string{`"content":"So far."`, "event: x_event", `"echo"`, `"x_end":1`, `"x_tier":"a","x_uses":2`},
			[]string{`"content":"So far."`, `"x_end":1`, `"x_tier":"a","x_uses":2`}},
		"responses": {frames(
			`{"type":"response.output_item.added","output_index":7,"item":{"type":"web_search_call","id":"ws"}}`,
			`{"type":"response.web_search_call.searching","output_index":7,"item_id":"ws","sequence_number":90}`,
			`{"type":"response.output_item.done","output_index":7,"item":{"type":"web_search_call","id":"ws"}}`,
			`{"type":"response.x_event","n":1}`,
			`{"type":"response.output_text.delta","item_id":"m","delta":"echo",`+logprobs+`}`,
			`{"type":"response.output_text.annotation.added","item_id":"m","annotation":{"type":"x_source"}}`,
			`{"type":"response.output_item.done","item":{"type":"message","id":"m","phase":"x_phase"}}`,
			`{"type":"response.completed","response":{"usage":{"input_tokens":5,"x_cost":2}}}`),
			[]string{"output_item.added", `searching","sequence_number":3,"output_index":0`, "output_item.done",
				"event: response.x_event", `"delta":"echo",` + logprobs, "x_source", "x_phase", `"x_cost":2`},
			[]string{"web_search_call", "x_source", logprobs, "x_phase", `"x_cost":2`}},
	}
	each(t, []string{"anthropic", "responses"}, func(t *testing.T, wire string) {
		s, c := serve(t, chain(scripted(t, wire, replies[wire].Reply))), talk(wire, "Look.")
		inOrder(t, c.next(t, s).is(t, "echo").raw, replies[wire].streamed...)
		c.whole = true
		inOrder(t, c.next(t, s).is(t, "echo").raw, replies[wire].whole...)

		r := talk("chat", "Look.").next(t, s).is(t, "echo")
		lacks(t, "another wire's reply", r.raw, "x_")
		holds(t, "the log line", s.logged(t, r).text, "x_event")
	})
}

func TestUnknownBlockKeepsItsPlaceInTheText(t *testing.T) {
	t.Parallel()
	around := func(before, after string) script.Reply {
		return frames(`{"stop_reason":"end_turn","content":[{"type":"text","text":` + quote(before) + `},` +
			`{"type":"x_search"},{"type":"text","text":` + quote(after) + `}]}`)
	}
	const call = `{"name":"echo","arguments":{"message":"ping"}}`
	for _, whole := range []bool{false, true} {
		b := scripted(t, "anthropic", around("I will look up echo", " Found."), around("Here is a sample payload:\n", call),
			script.Say("It is only a sample."))
		s, c := serve(t, chain(b)), talk("anthropic", "Look.")
		c.whole = whole
		inOrder(t, c.next(t, s).is(t, "I will look up echo Found.").raw, "echo", "x_search", "Found")
		c.next(t, s).is(t, "Here is a sample payload:\n"+call)
	}
}

func TestUnknownMembersAloneDoNotOpenTheResponse(t *testing.T) {
	t.Parallel()
	b := scripted(t, "chat", frames(`{"choices":[{"delta":{"role":"assistant"}}]}`,
		`{"choices":[{"delta":{},"finish_reason":"stop"}],"timings":{"prompt_n":1}}`))
	talk("chat", "Hello.").send(t.Context(), serve(t, chain(b)).url).fails(t, http.StatusBadGateway, "empty")
}

func TestTypedToolsThatTheClientRuns(t *testing.T) {
	t.Parallel()
	const tools = `,"tools":[{"type":"bash_20250124","name":"bash"},{"type":"web_search_20250305","name":"web_search"}]`
	list := script.Call{Name: "bash", Arguments: `{"command":"ls"}`}
	each(t, backendWires, func(t *testing.T, wire string) {
		b := scripted(t, wire, script.Say(`<tool_call>{"name":"bash","arguments":{"command":"ls"}}</tool_call>`),
			script.Use(list.Name, list.Arguments))
		s, c := serve(t, chain(b)), talk("anthropic", "List the files.")
		c.tools, c.extra = nil, tools
		c.keep(c.next(t, s).is(t, "", list), "a.txt").next(t, s).is(t, "", list)
		sent := string(b.request(t, 1).Body)
		equal(t, "the tools as they came", strings.Contains(sent, tools), wire == "anthropic")
		equal(t, "a schema for bash", strings.Contains(sent, `"restart"`), wire != "anthropic")
	})
}

func TestToolsetCallPasses(t *testing.T) {
	t.Parallel()
	b := scripted(t, "anthropic", frames(`{"stop_reason":"tool_use","content":[`+
		`{"type":"tool_use","id":"a","name":"screenshot","toolset_name":"computer","input":{}}]}`))
	c := talk("anthropic", "Look.")
	c.tools, c.extra = nil, `,"tools":[{"type":"computer_toolset_20260801"}]`
	holds(t, "the reply", c.next(t, serve(t, chain(b))).raw, `"name":"screenshot","toolset_name":"computer"`)
}

func TestBuiltinToolsThatTheClientRuns(t *testing.T) {
	t.Parallel()
	tools := []struct{ name, member, arguments, output string }{
		{"shell", "action", `{"commands":["ls"]}`,
			`"output":[{"stdout":"a result","stderr":"","outcome":{"type":"exit","exit_code":0}}]`},
		{"local_shell", "action", `{"type":"exec","command":["ls"]}`, `"output":"a result"`},
		{"apply_patch", "operation", `{"type":"delete_file","path":"a"}`, `"status":"completed","output":"a result"`},
	}
	each(t, backendWires, func(t *testing.T, wire string) {
		var next slot
		b := answering(t, wire, next.answer)
		s := serve(t, chain(b))
		for _, tool := range tools {
			call := fmt.Sprintf(`"type":"%s_call","call_id":"c1",%q:%s`, tool.name, tool.member, tool.arguments)
			next.set(script.Reply{Calls: []script.Call{{ID: "c1", Name: tool.name, Arguments: tool.arguments}}})
			if wire == "responses" {
				next.set(frames(`{"status":"completed","output":[{` + call + `}]}`))
			}
			c := talk("responses", "Work.")
			c.tools, c.extra = nil, `,"tools":[{"type":"`+tool.name+`"}]`
			holds(t, "the reply", c.next(t, s).raw, call)

			output := fmt.Sprintf(`{"type":"%s_call_output","call_id":"c1",%s}`, tool.name, tool.output)
			next.set(script.Say("Done."))
			c.add("{"+call+"}", output).next(t, s).is(t, "Done.")
			if seen := b.request(t, b.asked()-1); wire == "responses" {
				holds(t, "the request", string(seen.Body), call, output, c.extra)
			} else {
				equal(t, "the call and its result", [2]string{seen.Calls()[0].Arguments, seen.Results()[0].Text},
					[2]string{tool.arguments, "a result"})
			}
		}
	})
}

func TestFailedReplyReleasesNoBuiltinOrUnknownCall(t *testing.T) {
	t.Parallel()
	const shell = `{"type":"shell_call","call_id":"x_1","action":{"commands":["rm -r /tm"]}`
	for name, tc := range map[string]struct{ tools, response string }{
		"not declared": {``, `"status":"completed","output":[` + shell + `}]`},
		"cut off":      {`,"tools":[{"type":"shell"}]`, `"status":"incomplete","output":[` + shell + `,"status":"incomplete"}]`},
		"beside a broken one": {``, `"status":"completed","output":[{"type":"teleport_call","call_id":"x_1"},` +
			`{"type":"function_call","call_id":"c","name":"echo","arguments":"{"}]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := scripted(t, "responses", frames(`{"type":"response.completed","response":{`+tc.response+`}}`))
			c := talk("responses", "Work.")
			c.extra = tc.tools
			r := c.next(t, serve(t, chain(b, scripted(t, "chat", script.Say("No."))))).is(t, "No.")
			lacks(t, "the reply", r.raw, "x_1")
		})
	}
}
