package e2e

import (
	"os"
	"testing"

	caller "tsugi/internal/backend"
	"tsugi/internal/bench/corpus"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
)

// TestRealQuestion puts each unsure reply of the corpus, or of the file in TSUGI_TEST_CASES, to a real model, and
// counts what it confirms. It fails if that is an example.
func TestRealQuestion(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_OLLAMA", "TSUGI_TEST_MODEL")
	cases, err := corpus.Load()
	if file := os.Getenv("TSUGI_TEST_CASES"); file != "" {
		cases, err = corpus.Load(file)
	}
	must(t, err)
	server, err := config.NewBackend("ollama", env[0]+"/api/chat")
	must(t, err)
	pool := caller.New()
	defer pool.Close()
	model := &config.Model{ID: env[1], Context: realWindow}
	asked, confirmed := map[repair.Verdict]int{}, map[repair.Verdict]int{}
	for _, c := range cases {
		conv := c.Conversation()
		read := repair.Read(conv, c.Text, c.Cut())
		if read.Verdict != repair.Unsure {
			continue
		}
		question := repair.Question(read, true)
		stream, fault := pool.OpenWithRetry(t.Context(), caller.Call{Backend: server, Model: model, Request: &llm.Request{
			Tools: conv.Tools, Format: question.Format(), MaxTokens: 48, Sampling: llm.Sampling{Temperature: []byte("0")},
			Messages: []llm.Message{llm.Say(llm.User, c.User), llm.Say(llm.Assistant, c.Text), llm.Say(llm.User, question.Prompt)},
		}})
		if fault != nil {
			t.Fatal(fault)
		}
		text, end, fault := stream.ReadAll()
		if stream.Close(); fault != nil {
			t.Fatal(fault)
		}
		asked[c.Expect]++
		if question.Confirms(conv, text, end.Calls, read.Calls) {
			if confirmed[c.Expect]++; c.Expect != repair.Calls {
				t.Errorf("%s is confirmed, and was not meant", c.ID)
			}
		}
	}
	if len(asked) == 0 {
		t.Fatal("repair is sure of all these replies; give it others")
	}
	t.Logf("%s confirmed %d of %d calls and %d of %d examples", model.ID,
		confirmed[repair.Calls], asked[repair.Calls], confirmed[repair.Text], asked[repair.Text])
}
