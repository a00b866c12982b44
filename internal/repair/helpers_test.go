package repair

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"tsugi/corpus"
	"tsugi/internal/llm"
)

// testTools are those of the corpus's toolsets "simple" and "coding", and a few with schemas that those lack.
func testTools(t testing.TB) []llm.Tool {
	sets := toolsets(t)
	return append(append(sets["simple"], sets["coding"]...),
		llm.Tool{Name: "ping"},
		llm.Tool{Name: "assign", Schema: []byte(`{"properties":{"to":{"type":["string","null"]},"note":{}}}`)},
	)
}

// working returns the conversation in the middle of a tool loop.
func working(conv Conversation) Conversation {
	conv.Working = func() bool { return true }
	return conv
}

func toolsets(t testing.TB) map[string][]llm.Tool {
	var declared map[string][]struct {
		Name       string
		Parameters json.RawMessage
	}
	decode(t, corpus.ToolsetsText, &declared)
	sets := map[string][]llm.Tool{}
	for name, tools := range declared {
		for _, tool := range tools {
			sets[name] = append(sets[name], llm.Tool{Name: tool.Name, Schema: tool.Parameters})
		}
	}
	return sets
}

type sample struct {
	ID, Tools, User, Text, Finish string

	conv Conversation
}

func samples(t testing.TB) []sample {
	sets := toolsets(t)
	var all []sample
	for line := range bytes.Lines(corpus.CasesText) {
		var s sample
		decode(t, line, &s)
		s.conv = Conversation{Tools: sets[s.Tools], User: func() string { return s.User }}
		all = append(all, s)
	}
	return all
}

func decode(t testing.TB, data []byte, into any) {
	if err := json.Unmarshal(data, into); err != nil {
		t.Fatal(err)
	}
}

// stream feeds chunks to a Scanner, and returns what it let through and its result.
func stream(conv Conversation, cut bool, chunks ...string) ([]llm.Event, Result) {
	s := NewScanner(conv)
	var sent []llm.Event
	for _, chunk := range chunks {
		sent = s.Feed(sent, chunk)
	}
	return sent, s.End(cut)
}

func inChunks(text string, size int) []string {
	var chunks []string
	for ; len(text) > size; text = text[size:] {
		chunks = append(chunks, text[:size])
	}
	return append(chunks, text)
}

func joined(kind llm.EventKind, lists ...[]llm.Event) string {
	var text strings.Builder
	for _, events := range lists {
		for _, e := range events {
			if e.Kind == kind {
				text.WriteString(e.Text)
			}
		}
	}
	return text.String()
}

func written(calls []llm.Call) string {
	var parts []string
	for _, call := range calls {
		parts = append(parts, call.Name+string(call.Arguments))
	}
	return strings.Join(parts, " ")
}

func describe(r Result) string {
	return fmt.Sprintf("%s [%s] %s", r.Verdict, written(r.Calls), r.Reason)
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// checkStream holds a streamed reply to what must be true of any reply, in any chunks.
func checkStream(t failer, conv Conversation, cut bool, chunks ...string) {
	t.Helper()
	reply := strings.Join(chunks, "")
	whole := Read(conv, reply, cut)
	sent, got := stream(conv, cut, chunks...)
	if describe(got) != describe(whole) {
		t.Fatalf("%q\nstreamed: %s\nwhole:    %s", chunks, describe(got), describe(whole))
	}
	for _, call := range got.Calls {
		if conv.tool(call.Name) == nil || !json.Valid(call.Arguments) || call.Arguments[0] != '{' {
			t.Fatalf("%q gave the call %s%s", reply, call.Name, call.Arguments)
		}
	}
	text := joined(llm.EventText, sent, got.Held)
	if !hasFraming(reply) && text != reply {
		t.Fatalf("%q came out as %q", chunks, text)
	}
	// Text that has gone out cannot become reasoning after the fact, as it does in a whole reply.
	if containsAny(reply, loneClosers...) {
		return
	}
	if want := joined(llm.EventText, whole.Held); text != want {
		t.Fatalf("%q came out as %q, and whole as %q", chunks, text, want)
	}
	words := func(text string) string { return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), "") }
	if prose, want := joined(llm.EventText, sent, got.Prose), joined(llm.EventText, whole.Prose); words(prose) != words(want) {
		t.Fatalf("%q has the prose %q, and whole %q", chunks, prose, want)
	}
}

func hasFraming(reply string) bool {
	for _, t := range thoughts {
		if strings.Contains(reply, t.opener) {
			return true
		}
	}
	return containsAny(reply, loneClosers...) || containsAny(reply, stopTokens...) || containsAny(reply, answerHeaders...)
}
