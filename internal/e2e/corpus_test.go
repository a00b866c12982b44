package e2e

import (
	"bytes"
	"encoding/json"
	"regexp"
	"testing"

	"tsugi/corpus"
	"tsugi/internal/script"
)

type corpusCase struct {
	ID, Tools, User, Text, Finish, Expect string

	Results []string
	Calls   []struct {
		Name      string
		Arguments json.RawMessage
	}
}

func readCorpus(t *testing.T) (cases []corpusCase, toolsets map[string][]tool) {
	must(t, json.Unmarshal(corpus.ToolsetsText, &toolsets))
	for line := range bytes.Lines(corpus.CasesText) {
		var c corpusCase
		must(t, json.Unmarshal(line, &c))
		cases = append(cases, c)
	}
	return cases, toolsets
}

// markup finds what repair takes out of a reply that is text: reasoning tags and leaked stop tokens.
var markup = regexp.MustCompile(`(?i)</?(think|reason)|\[/?think\]|<\||</s>`)

func TestCorpusThroughTheServer(t *testing.T) {
	t.Parallel()
	const rescue = "The next model answers."
	cases, toolsets := readCorpus(t)
	each(t, backendWires, func(t *testing.T, wire string) {
		var reply, confirmation slot
		model := answering(t, wire, func(req script.Request) script.Reply {
			if req.Messages[len(req.Messages)-2].Text != "" && req.Messages[len(req.Messages)-2].Role == "assistant" {
				return confirmation.answer(req)
			}
			return reply.answer(req)
		})
		s := serve(t, chain(model, scripted(t, wire, script.Say(rescue))))
		for i, tc := range cases {
			var calls []script.Call
			for _, call := range tc.Calls {
				calls = append(calls, script.Call{Name: call.Name, Arguments: string(call.Arguments)})
			}
			reply.set(script.Reply{Text: tc.Text, Length: tc.Finish == "length", Chunk: 1 + i%17})
			if confirmation.set(script.Say("No.")); calls != nil {
				confirmation.set(script.Reply{Calls: calls})
			}
			c := talk(clientWires[i%len(clientWires)], tc.User)
			c.tools = toolsets[tc.Tools]
			for _, result := range tc.Results {
				c.keep(c.pastCall(c.tools[0].Name), result)
			}
			t.Run(tc.ID, func(t *testing.T) {
				r := c.next(t, s).makes(t, calls...)
				switch {
				case tc.Expect == "broken":
					holds(t, "the text", r.text, rescue)
				case tc.Expect == "text" && !markup.MatchString(tc.Text):
					equal(t, "the text", r.text, tc.Text)
				default:
					lacks(t, "the text", r.text, rescue)
				}
			})
		}
	})
}
