package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"tsugi/internal/script"
)

// checkExtends checks that a prompt begins with an earlier one, so that a cache of the first serves the second.
func checkExtends(t testing.TB, before, after script.Request) {
	t.Helper()
	equal(t, "the tools' bytes", member(after.Body, "tools"), member(before.Body, "tools"))
	if len(after.Messages) <= len(before.Messages) {
		t.Fatalf("%d messages do not extend %d", len(after.Messages), len(before.Messages))
	}
	for i, message := range before.Messages {
		if !reflect.DeepEqual(after.Messages[i], message) {
			t.Fatalf("message %d was\n%+v\nand is now\n%+v", i, message, after.Messages[i])
		}
	}
}

// awkwardTool has a name that is too long for most providers, and keywords that some refuse.
var awkwardTool = tool{
	"mcp__" + strings.Repeat("long_name__", 7) + "count", "Counts.",
	[]byte(`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object",` +
		`"properties":{"z":{"type":"integer","exclusiveMinimum":0},"a":{"const":"x"}}}`),
}

func awkwardTalk(client string) *conversation {
	c := talk(client, "Begin the work.")
	c.tools = append(c.tools, awkwardTool)
	return c
}

// improvise returns one of the replies that a model may give. Its signatures begin with the issuer's name.
func improvise(random *rand.Rand, issuer string, req script.Request) (r script.Reply) {
	arguments := fmt.Sprintf(`{"message": "step %d"}`, req.N)
	if random.IntN(2) == 0 {
		r.Reasoning, r.Signature = "Thinking.", fmt.Sprint(issuer, "-signed-", req.N)
	}
	switch kind := random.IntN(5); {
	case kind == 0:
		r.Text = fmt.Sprint("Answer ", req.N, ".")
	case kind == 1 || len(req.Tools) == 0:
		r.Text = "<tool_call>\n{\"name\": \"echo\", \"arguments\": " + arguments + "}\n</tool_call>"
	case kind == 2:
		r.Text = "Two at once."
		r.Calls = []script.Call{{Name: req.Tools[2], Arguments: fmt.Sprintf(`{"z":%d}`, req.N+1)}}
		fallthrough
	default:
		r.Calls = append(r.Calls, script.Call{Name: "echo", Arguments: arguments})
	}
	return r
}

// respond adds a reply to the history, and one of the things that an agent may do next.
func (c *conversation) respond(random *rand.Rand, r reply) {
	switch random.IntN(7) {
	case 0:
		c.add(r.entries...).say("Interrupted, so no results.")
	case 1:
		c.keep(r, "").say("One thing.").say("And another.")
	case 2:
		c.keep(r, "a result").add(`{"role":"system","content":"A late reminder."}`)
	case 3:
		c.keep(r, "a result").add(c.image)
	default:
		if c.keep(r, "a result"); len(r.calls) == 0 {
			c.say("Go on.")
		}
	}
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func TestEachPromptExtendsTheLast(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, client, wire string) {
		for _, tools := range []string{"native", "prompt"} {
			b := answering(t, wire, func(req script.Request) script.Reply { return improvise(seeded(req.N), wire, req) })
			s := serve(t, chain(b.withModel("tools: "+tools)))
			for seed := range 4 {
				c, random := awkwardTalk(client), seeded(seed)
				for turn := range 10 {
					c.respond(random, c.next(t, s))
					if n := b.asked(); turn > 0 {
						checkExtends(t, b.request(t, n-2), b.request(t, n-1))
					}
				}
			}
		}
	})
}

func TestCapturedPromptsExtendEachOther(t *testing.T) {
	t.Parallel()
	each(t, backendWires, func(t *testing.T, wire string) {
		for agent, client := range map[string]string{"claude-code": "anthropic", "codex": "responses", "opencode": "chat"} {
			t.Run(agent, func(t *testing.T) {
				b := scripted(t, wire, script.Say("Done."))
				s := serve(t, chain(b))
				for _, turn := range []string{"turn1", "turn2"} {
					body, err := os.ReadFile("testdata/" + agent + "-" + turn + ".json")
					must(t, err)
					clients[client].ask(t.Context(), s.url, &exchange{body: string(body)}).is(t, "Done.")
				}
				second := b.request(t, 1)
				checkExtends(t, b.request(t, 0), second)
				equal(t, "the calls and results", [2]int{len(second.Calls()), len(second.Results())}, [2]int{1, 1})
				if client != wire {
					lacks(t, "the prompt", string(second.Body), "x-anthropic-billing-header")
				}
			})
		}
	})
}

// whenQueued sends a request, and returns once it waits for a slot.
func whenQueued(t *testing.T, s *server, c *conversation) <-chan reply {
	done := make(chan reply, 1)
	go func() { done <- c.send(t.Context(), s.url) }()
	eventually(t, "the queue", func() bool { return strings.Contains(s.fetch(t, "/tsugi/v1/status", "").raw, `"phase":"queued"`) })
	return done
}

func TestASubagentKeepsOllamasSlotThroughASecondAskAndATool(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	b := scripted(t, "ollama",
		script.Reply{Calls: []script.Call{{Name: "echo", Arguments: "{}"}}, Gate: gate, Reading: time.Hour},
		script.Reply{Calls: []script.Call{ping}}, script.Say("Done."),
	).with("preset: ollama")
	s := serve(t, chain(b))
	as := func(id string) *conversation {
		return talk("anthropic", "Do part "+id).with("X-Tsugi-Run", "job").with(subagentHeaders["claude"](id, "a")...)
	}
	first, called := as("1"), make(chan reply, 1)
	go func() { called <- first.send(t.Context(), s.url) }()
	eventually(t, "the first call", func() bool { return b.asked() == 1 })
	second := whenQueued(t, s, as("2"))
	close(gate)
	first.keep(receive(t, called), "pong").next(t, s).is(t, "Done.")
	receive(t, second).is(t, "Done.")
	equal(t, "the calls", b.asked(), 4)
	equal(t, "that the other subagent went last", b.request(t, 3).Mentions("Do part 2"), true)
}
