package e2e

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// words returns a text that tsugi and any tokenizer take for about so many tokens.
func words(tokens int) string {
	var text strings.Builder
	for i := 0; text.Len() < tokens*9/2; i++ {
		text.WriteString(strings.Map(func(digit rune) rune { return 'a' + digit - '0' }, fmt.Sprint(1000+i)) + " ")
	}
	return text.String()
}

func about(t testing.TB, what string, got, want float64) {
	t.Helper()
	if math.Abs(got/want-1) > 0.05 {
		t.Errorf("%s is %v, want about %v", what, got, want)
	}
}

func TestAReplyThatNeverEndsIsBilled(t *testing.T) {
	t.Parallel()
	output, usage := words(8000), script.Usage{Input: 20_000, Output: 8000}
	each(t, backendWires, func(t *testing.T, wire string) {
		for name, reply := range map[string]script.Reply{
			"reasoning": {Reasoning: output, Usage: usage},
			"a call":    {Calls: []script.Call{{Name: "echo", Arguments: `{"message":"` + output + `"}`}}, Usage: usage},
		} {
			b := scripted(t, wire, reply.Then(script.Cut, script.AfterCalls)).withModel(price)
			s := serve(t, chain(b)+"policies: {default: {budget: {day: 0.4}}}\n")
			c := talk("chat", words(20_000))
			c.whole, c.prompt = true, strings.Replace(c.prompt, ":1000,", ":9000,", 1)
			line := s.logged(t, c.send(t.Context(), s.url).fails(t, http.StatusBadGateway))
			about(t, "the cost of two calls that were cut in "+name, line.Cost, 2*(0.06+0.12))
			about(t, "their output", float64(line.Output), 16_000)
			c.send(t.Context(), s.url).fails(t, http.StatusPaymentRequired)
		}
	})
}

func TestAReplyThatTheClientLeavesIsBilled(t *testing.T) {
	t.Parallel()
	reply := script.Reply{Reasoning: words(8000), Text: "First.\nAnd then "}.Then(script.Hang, script.AfterText)
	s := serve(t, chain(scripted(t, "chat", reply).withModel(price)))
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	c := talk("chat", words(20_000))
	c.heard = leave
	about(t, "the cost", s.logged(t, c.send(ctx, s.url)).Cost, 0.06+0.12)
}

func TestTheProvidersOwnFiguresAreBooked(t *testing.T) {
	t.Parallel()
	chat := func(usage string) script.Reply {
		return frames(`{"choices":[{"delta":{"content":"Hello."},"finish_reason":"stop"}]}`,
			`{"choices":[],"usage":{"prompt_tokens":300000,"completion_tokens":1000`+usage+`}`)
	}
	message := func(usage string) script.Reply {
		return frames(`{"type":"message_start","message":{"usage":{"input_tokens":23000,"output_tokens":1}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"Hello."}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1000`+usage+`}}`)
	}
	response := frames(`{"type":"response.completed","response":{"usage":{"input_tokens":1,"output_tokens":1,"cost":0.5},` +
		`"output":[{"type":"message","content":[{"type":"output_text","text":"Hello."}]}]}}`)
	const iterations = `,"iterations":[{"type":"compaction","input_tokens":180000,"output_tokens":3500},` +
		`{"type":"message","input_tokens":23000,"output_tokens":1000}]`
	for name, tc := range map[string]struct {
		wire, model string
		reply       script.Reply
		usd         float64
	}{
		"its cost":                   {"chat", price, chat(`,"cost":1.8225}`), 1.8225},
		"its cost on Responses":      {"responses", price, response, 0.5},
		"its cost on Messages":       {"anthropic", price, message(`,"cost":0.5`), 0.5},
		"a cost of nothing":          {"chat", price, chat(`,"cost":0}`), 0},
		"a cost that is no number":   {"chat", price, chat(`,"cost":"much"}`), 0.915},
		"a cost beside a free price": {"chat", "tools: native", chat(`,"cost":0.25}`), 0.25},
		"the user's own key": {"chat", price,
			chat(`,"cost":0.05,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}`), 1.05},
		"a tier":    {"chat", "price: {input: 3, output: 15, tiers: [{above: 200000, input: 6, output: 22.5}]}", chat(`}`), 1.8225},
		"priority":  {"chat", "price: {input: 3, output: 15, fast: 2}", chat(`},"service_tier":"priority"`), 1.83},
		"fast mode": {"anthropic", price, message(`,"speed":"fast"`), 6 * 0.084},
		"an advisor": {"anthropic", price, message(`,"iterations":[{"type":"message","input_tokens":23000,"output_tokens":1000},` +
			`{"type":"advisor_message","model":"claude-opus-4-6","input_tokens":100000,"output_tokens":4000}]`), 0.084 + 0.6},
		"a compaction": {"anthropic", price, message(iterations), 0.6765},
		"searches":     {"anthropic", price, message(`,"server_tool_use":{"web_search_requests":3}`), 0.114},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := scripted(t, tc.wire, tc.reply).withModel(tc.model)
			if tc.wire == "anthropic" {
				b.with("preset: anthropic")
			}
			s := serve(t, chain(b)+"policies: {default: {budget: {day: 0.11}}}\n")
			r := talk("anthropic", "Hello.").next(t, s)
			checkCost(t, s.logged(t, r), tc.usd*1e6)
			if tc.wire == "anthropic" {
				equal(t, "the client's usage", r.usage, script.Usage{Input: 23000, Output: 1000})
			}
			spent := talk("anthropic", "Again.").send(t.Context(), s.url).status == http.StatusPaymentRequired
			equal(t, "that the budget is spent", spent, tc.usd > 0)
		})
	}
}

func TestACallThatTheLimitCutIsNotPaidForAgain(t *testing.T) {
	t.Parallel()
	cut := script.Use("write_note", `{"path":"a","text":"It beg`)
	cut.Length, cut.Usage = true, script.Usage{Input: 50, Output: 1000}
	each(t, clientWires, func(t *testing.T, client string) {
		paidCalls := func(first *backend) int {
			paid := scripted(t, "anthropic", cut).withModel(price)
			r := talk(client, "Write it.").next(t, serve(t, chain(first, paid))).makes(t)
			holds(t, "the text", r.text, "limit after 1000 tokens", "smaller calls")
			equal(t, "the stop reason", r.stop, stopLength)
			return paid.asked()
		}
		equal(t, "the paid calls after a free one was cut", paidCalls(scripted(t, "chat", cut)), 0)
		equal(t, "the paid calls when it is the first to be cut", paidCalls(scripted(t, "chat", script.Fail(500, "down"))), 1)

		roomier := chain(scripted(t, "chat", cut).withModel("max_output: 500"), scripted(t, "chat", usePing).withModel(price))
		talk(client, "Write it.").next(t, serve(t, roomier)).makes(t, ping)
	})
}

// listingProvider starts a backend with three of Anthropic's models, each of which answers with its id, and returns its entry.
func listingProvider(t *testing.T, down string) string {
	routes := http.NewServeMux()
	routes.Handle("POST /v1/messages", script.Func(func(req script.Request) script.Reply {
		if req.Model == down {
			return script.Fail(529, "Overloaded")
		}
		return script.Say(req.Model)
	}))
	routes.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":[{"id":%q},{"id":%q},{"id":%q}]}`, opus, sonnet, haiku)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return fmt.Sprintf("  anthropic: {preset: anthropic, url: %q, key: sk-0123}\n", server.URL)
}

const opus, sonnet, haiku = "claude-opus-4-6", "claude-sonnet-4-6", "claude-haiku-4-5"

// asClaudeCode returns a request of a session's main loop, or of another class.
func asClaudeCode(session, class, model string) *conversation {
	c := talk("anthropic", "Go.").with("X-Tsugi-Run", "", "X-Claude-Code-Session-Id", session, "X-Claude-Code-Request-Class", class)
	if c.model = model; class == "subagent" {
		return c.with("X-Claude-Code-Agent-Id", "helper")
	}
	return c
}

func TestOnlyTheUserNamesAPaidModelThatIsNotInTheConfig(t *testing.T) {
	t.Parallel()
	local := fmt.Sprintf("  local: {wire: chat, url: %q}\n", scripted(t, "chat", script.Say("local")).server.URL)
	s := serve(t, "store: tsugi.db\nbackends:\n"+local+listingProvider(t, ""))
	asClaudeCode("local", "auxiliary", haiku).next(t, s).is(t, "local")
	asClaudeCode("local", "main", "tsugi").next(t, s).is(t, "local")
	asClaudeCode("local", "subagent", opus).next(t, s).is(t, "local")
	asClaudeCode("chosen", "main", sonnet).next(t, s).is(t, sonnet)
	s.stop(t)
	s = s.again(t)
	asClaudeCode("chosen", "compaction", sonnet).next(t, s).is(t, sonnet)
	asClaudeCode("chosen", "subagent", haiku).next(t, s).is(t, haiku)
	asClaudeCode("chosen", "subagent", opus).next(t, s).is(t, sonnet)

	chat := talk("chat", "Hello.").with("X-Tsugi-Run", "", "X-Session-Id", "a chat")
	chat.model, chat.tools = opus, nil
	chat.next(t, s).is(t, opus)
}

func TestAPaidModelThatIsNotInTheConfigIsNoFallback(t *testing.T) {
	t.Parallel()
	s := serve(t, "backends:\n"+listingProvider(t, haiku))
	asClaudeCode("1", "main", haiku).send(t.Context(), s.url).fails(t, http.StatusServiceUnavailable, "Overloaded")
}

func TestABudgetThatIsSetLaterCountsWhatItsPeriodHasSpent(t *testing.T) {
	t.Parallel()
	dollar := scripted(t, "chat", script.Reply{Text: "Hello.", Usage: script.Usage{Input: 1_000_000, Output: 1}})
	config := "store: tsugi.db\n" + chain(dollar.withModel("price: {input: 1, output: 0}"))
	s := serve(t, config+"keys: [{name: ada, key: key-of-ada}, {name: bob, key: key-of-bob}]\n")
	ada, bob := talk("chat", "Hi.").with("X-Api-Key", "key-of-ada"), talk("chat", "Hi.").with("X-Api-Key", "key-of-bob")
	ada.next(t, s)
	s.stop(t)
	must(t, os.WriteFile(filepath.Join(s.home, "tsugi.yaml"), []byte("listen: 127.0.0.1:0\n"+config+`
keys: [{name: ada, key: key-of-ada, budget: {month: 1}}, {name: bob, key: key-of-bob, budget: {month: 1.5}}]
policies: {default: {budget: {month: 2}}}`), 0o600))
	s = s.again(t)
	ada.send(t.Context(), s.url).fails(t, http.StatusPaymentRequired, "the month's budget of key")
	bob.next(t, s)
	bob.send(t.Context(), s.url).fails(t, http.StatusPaymentRequired, "the month's budget of default is $2")
}

func TestOnlyACallThatWasTakenOnIsBilled(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		reply   script.Reply
		timeout string
		billed  bool
	}{
		"an error in place of the first event": {frames(`{"error":{"code":502,"message":"Overloaded"}}`), "1m", false},
		"a short silence":                      {script.Reply{}.Then(script.Hang, 0), "100ms", false},
		"a long silence":                       {script.Reply{}.Then(script.Hang, 0), "3s", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, chain(scripted(t, "chat", tc.reply).with("timeouts: {first_token: "+tc.timeout+"}").withModel(price)))
			r := talk("chat", "Hello.").send(t.Context(), s.url).fails(t, http.StatusServiceUnavailable)
			equal(t, "that it is billed", s.logged(t, r).Cost > 0, tc.billed)
		})
	}
}

func TestNoMoneyGoesOnTheFormOfATitle(t *testing.T) {
	t.Parallel()
	const schema = `{"type":"object","properties":{"title":{"type":"string"}},"required":["title"]}`
	for class, want := range map[string]string{"auxiliary": "A title", "main": `{"title":"A title"}`} {
		free, dear := answering(t, "chat", steps(script.Say("A title"))), scripted(t, "chat", script.Say(`{"title":"A title"}`)).withModel(paid)
		c := inFormat(talk("anthropic", "Name this."), "anthropic", schema).
			with("X-Claude-Code-Session-Id", "session", "X-Claude-Code-Request-Class", class)
		c.next(t, serve(t, chain(free, dear))).is(t, want)
		equal(t, "that the paid model was called for "+class, dear.asked() > 0, class == "main")
	}
}
