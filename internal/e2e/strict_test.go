package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// A provider is a preset, the ids that it issues, and the rules by which it refuses a request.
type provider struct {
	preset string
	id     string // formats a number
	rules  []rule
}

// A rule returns its complaint about a request, or "".
type rule func(p provider, req script.Request) string

var (
	commonRules = []rule{callsAreAnswered, noPrefill, ownSignatures, toolNames}
	providers   = []provider{
		{"anthropic", "toolu_01%022d", []rule{ids(`^[\w-]+$`), noEmptyMessage, onlySignedReasoning, fourMarks}},
		{"openai", "call_%024d", []rule{ids(`^.{1,40}$`), refuses("cache_control", "reasoning_content")}},
		{"gemini", "function-call-%d", []rule{signedCalls, refuses("$schema", "exclusiveMinimum", `"const"`)}},
		{"deepseek", "call_00_%d", []rule{reasoningComesBack, refuses("cache_control")}},
		{"mistral", "Ab%07d", []rule{ids(`^[a-zA-Z0-9]{9}$`), alternation, systemFirst, refuses("reasoning_content")}},
		{"groq", "functions.echo:%d", []rule{refuses("reasoning_content", "cache_control")}},
		{"openrouter", "tool_%d_echo/with.odd|characters_and_far_more_of_them_than_others_take", nil},
		{"ollama", "call_%d", []rule{systemFirst}},
		{"llama.cpp", "%032d", []rule{systemFirst}},
		{"vllm", "chatcmpl-tool-%032d", []rule{systemFirst}},
		{"lmstudio", "%d", []rule{systemFirst}},
	}
)

func TestStrictProvidersTakeEachOthersTurns(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, client string) {
		var backends []*backend
		routes := "routes:\n"
		for i, p := range providers {
			b := answering(t, "", func(req script.Request) script.Reply { return p.answer(t, req) })
			b.fields = []string{"preset: " + p.preset, "url: " + b.server.URL, "key: sk-scripted"}
			backends = append(backends, b)
			routes += fmt.Sprintf("  - {match: [%s], models: [m%d]}\n", p.preset, i+1)
		}
		s := serve(t, models(backends...)+routes)
		for seed := range 6 {
			c, random := awkwardTalk(client), seeded(seed)
			for _, i := range slices.Concat(random.Perm(len(providers)), random.Perm(len(providers))) {
				c.model = providers[i].preset
				if c.respond(random, c.next(t, s)); t.Failed() {
					return
				}
			}
		}
	})
}

func (p provider) answer(t *testing.T, req script.Request) script.Reply {
	for _, rule := range slices.Concat(commonRules, p.rules) {
		if complaint := rule(p, req); complaint != "" {
			t.Errorf("%s refuses: %s\n%s", p.preset, complaint, req.Body)
			return script.Fail(http.StatusBadRequest, complaint)
		}
	}
	reply := improvise(seeded(req.N+len(req.Body)), p.preset, req)
	for i := range reply.Calls {
		reply.Calls[i].ID = fmt.Sprintf(p.id, 10*req.N+i)
	}
	if p.preset == "gemini" {
		reply.Signature = fmt.Sprint("gemini-signed-", req.N)
	} else if req.Wire == "chat" {
		reply.Signature = ""
	}
	return reply
}

func callsAreAnswered(_ provider, req script.Request) string {
	var open []string
	seen, answering := map[string]bool{}, false
	for _, message := range req.Messages {
		for _, result := range message.Results {
			i := slices.Index(open, result.ID)
			if i < 0 {
				return "a result without a call: " + result.ID
			}
			open, answering = slices.Delete(open, i, i+1), true
		}
		onlyResults := len(message.Results) > 0 && message.Text == "" // more may follow: providers join such messages
		if len(open) > 0 && !onlyResults && message.Role != "tool" && (answering || message.Role != "assistant") {
			return "a call without a result: " + open[0]
		}
		for _, call := range message.Calls {
			if seen[call.ID] && req.Wire != "ollama" {
				return "a repeated id: " + call.ID
			}
			open, seen[call.ID], answering = append(open, call.ID), true, false
		}
	}
	if len(open) > 0 {
		return "a last call without a result: " + open[0]
	}
	return ""
}

func noPrefill(_ provider, req script.Request) string {
	if req.Last().Role == "assistant" {
		return "the conversation must end with a user message"
	}
	return ""
}

// geminiStandIn is what Gemini's documentation says to send for a call that it did not make.
var geminiStandIn = regexp.MustCompile(`^(skip_thought_signature_validator|context_engineering_is_the_way_to_go)+$`)

func ownSignatures(p provider, req script.Request) string {
	for _, message := range req.Messages {
		standIn := p.preset == "gemini" && geminiStandIn.MatchString(message.Signature)
		if message.Signature != "" && !strings.HasPrefix(message.Signature, p.preset+"-signed-") && !standIn {
			return "invalid signature: " + message.Signature
		}
	}
	return ""
}

func onlySignedReasoning(_ provider, req script.Request) string {
	if slices.ContainsFunc(req.Messages, func(m script.Message) bool { return m.Reasoning != "" && m.Signature == "" }) {
		return "a thinking block without a signature"
	}
	return ""
}

func signedCalls(_ provider, req script.Request) string {
	for _, message := range req.Messages {
		if len(message.Calls) == 0 {
			continue
		}
		own := strings.HasPrefix(message.Calls[0].ID, "function-call-")
		if message.Signature == "" || own && !strings.HasPrefix(message.Signature, "gemini-signed-") {
			return "a call is missing its thought_signature: " + message.Calls[0].ID
		}
	}
	return ""
}

func reasoningComesBack(_ provider, req script.Request) string {
	var messages []json.RawMessage
	if err := json.Unmarshal([]byte(member(req.Body, "messages")), &messages); err != nil {
		return err.Error()
	}
	for _, message := range messages {
		if member(message, "tool_calls") != "" && member(message, "reasoning_content") == "" {
			return "reasoning_content must be passed back"
		}
	}
	return ""
}

var plainName = regexp.MustCompile(`^[\w-]{1,64}$`)

func toolNames(_ provider, req script.Request) string {
	names := slices.Clone(req.Tools)
	for _, call := range req.Calls() {
		names = append(names, call.Name)
	}
	for _, name := range names {
		if !plainName.MatchString(name) && (req.Wire != "anthropic" || len(name) > 128) {
			return "a bad tool name: " + name
		}
	}
	return ""
}

func ids(pattern string) rule {
	form := regexp.MustCompile(pattern)
	return func(_ provider, req script.Request) string {
		for _, call := range req.Calls() {
			if !form.MatchString(call.ID) && (req.Wire != "responses" || len(call.ID) > 64) {
				return "a bad id: " + call.ID
			}
		}
		return ""
	}
}

func refuses(words ...string) rule {
	return func(_ provider, req script.Request) string {
		for _, word := range words {
			if strings.Contains(string(req.Body), word) {
				return "an unknown field: " + word
			}
		}
		return ""
	}
}

func noEmptyMessage(_ provider, req script.Request) string {
	for _, m := range req.Messages {
		if strings.TrimSpace(m.Text) == "" && m.Media+len(m.Calls)+len(m.Results) == 0 {
			return "an empty message"
		}
	}
	return refuses(`"text":""`)(provider{}, req)
}

func fourMarks(_ provider, req script.Request) string {
	if strings.Count(string(req.Body), `"cache_control"`) > 4 {
		return "more than four cache marks"
	}
	return ""
}

func alternation(_ provider, req script.Request) string {
	for i, message := range req.Messages[1:] {
		last := req.Messages[i].Role
		if message.Role != "tool" && message.Role == last || message.Role == "user" && last == "tool" {
			return "the role " + message.Role + " after " + last
		}
	}
	return ""
}

func systemFirst(_ provider, req script.Request) string {
	if slices.ContainsFunc(req.Messages[1:], func(m script.Message) bool { return m.Role == "system" }) {
		return "a system message that is not the first"
	}
	return ""
}
