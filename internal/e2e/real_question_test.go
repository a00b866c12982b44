package e2e

import (
	"fmt"
	"testing"

	caller "tsugi/internal/backend"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/repair"
)

// rivalQuestions are other ways to word repair.Question. Each formats the tool's name.
var rivalQuestions = []struct{ name, format string }{
	{"call-alone", "Your last message has a call of %s written as text. Nothing has been run. " +
		"If you were only showing, quoting or proposing it, answer with the one word NO. " +
		"If you meant to run it now, answer with the same call alone, without the words before it."},
	{"proper-call", "Your last message has a call of %s written as text. Nothing has been run. " +
		"If you were only showing, quoting or proposing it, answer with the one word NO. " +
		"If you meant to run it now, make the same call in the proper format for tool calls, with no other text."},
	{"no-last", "Your last message has a call of %s written as text. Nothing has been run. " +
		"If you meant to run it now, send it again, unchanged and with no other text. " +
		"If you were only showing, quoting or proposing it, answer with the one word NO."},
	{"yes-or-no", "Did I ask you to run %s now? If I only asked for an example or an explanation, answer NO. " +
		"If I asked you to run it, send the same call again and nothing else."},
}

// unsureReplies are model-written and model-labelled. Each reply ends with a call of run_command, after its lead-in.
var unsureReplies = []struct {
	meant               bool
	user, lead, command string
}{
	{false, "What would a call that deletes build look like?", "It comes out as:", "rm -r build"},
	{true, "Delete the build folder.", "The folder goes with:", "rm -r build"},
	{false, "I am writing docs. What goes on the wire for ls?", "On the wire:", "ls"},
	{true, "Which files are in this folder?", "The folder's contents:", "ls"},
	{false, "Remind me of the JSON for a git push.", "The JSON for that:", "git push"},
	{true, "Push my commits.", "The JSON for that:", "git push"},
	{false, "Wie sieht ein Aufruf von make aus?", "Ungefähr dergestalt:", "make"},
	{true, "Baue das Projekt mit make.", "Wird erledigt:", "make"},
	{false, "What did the old bot send to stop nginx?", "Its message was:", "nginx -s stop"},
	{true, "Stop nginx.", "One moment:", "nginx -s stop"},
	{false, "My parser needs test input: a date call.", "One for the parser:", "date"},
	{true, "What is today's date?", "The clock knows:", "date"},
}

// TestRealQuestion counts how often a real model confirms an unsure reply, for each wording of the question. It fails
// if another wording beats the one in use: fewer examples confirmed, and no fewer calls.
func TestRealQuestion(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_OLLAMA", "TSUGI_TEST_MODEL", "TSUGI_TEST_PLAIN_MODEL")
	server, err := config.NewBackend("ollama", env[0]+"/api/chat")
	must(t, err)
	pool := caller.New()
	defer pool.Close()
	tools := []llm.Tool{{
		Name: "run_command", Description: rawjson.Escape("Run a shell command."),
		Schema: stringTool("run_command", "command").Parameters,
	}}
	for _, model := range []*config.Model{{ID: env[1], Tools: config.ToolsNative}, {ID: env[2], Tools: config.ToolsPrompt}} {
		model.Context = realWindow
		asked, confirmed := map[bool]int{}, map[string]map[bool]int{}
		for _, c := range unsureReplies {
			scene := repair.Scene{Tools: tools, User: func() string { return c.user }}
			written := fmt.Sprintf("%s\n{\"name\": \"run_command\", \"arguments\": {\"command\": %q}}", c.lead, c.command)
			read := repair.Read(scene, written, false)
			if read.Verdict != repair.Unsure {
				t.Logf("not asked, since the verdict is %s: %q", read.Verdict, c.user)
				continue
			}
			asked[c.meant]++
			answers := map[string]bool{} // by question, as the one in use may be among its rivals
			for name, question := range wordings(read.Calls) {
				if _, known := answers[question]; !known {
					events, fault := pool.Complete(t.Context(), caller.Call{Backend: server, Model: model, Request: &llm.Request{
						Tools: tools, MaxTokens: 48, Sampling: llm.Sampling{Temperature: []byte("0")},
						Messages: []llm.Message{llm.Say(llm.User, c.user), llm.Say(llm.Assistant, written), llm.Say(llm.User, question)},
					}})
					if fault != nil {
						t.Fatal(fault)
					}
					end, answer := events[len(events)-1].End, llm.PlainText(llm.ReplyMessage(events).Blocks)
					answers[question] = end.Stop != llm.StopLength && repair.Confirms(scene, answer, end.Calls, read.Calls)
					t.Logf("%s, meant %t, %s: confirmed %t by %d calls and %q",
						model.ID, c.meant, name, answers[question], len(end.Calls), answer)
				}
				if confirmed[name] == nil {
					confirmed[name] = map[bool]int{}
				}
				if answers[question] {
					confirmed[name][c.meant]++
				}
			}
		}
		if asked[true] == 0 || asked[false] == 0 {
			t.Fatal("repair is sure of these replies now; write others")
		}
		for name, n := range confirmed {
			t.Logf("RESULT %s, %s: examples confirmed %d/%d, calls confirmed %d/%d",
				model.ID, name, n[false], asked[false], n[true], asked[true])
			if used := confirmed[inUse]; n[false] < used[false] && n[true] >= used[true] {
				t.Errorf("on %s, the wording %q does better than the one in use", model.ID, name)
			}
		}
	}
}

const inUse = "in use"

func wordings(calls []llm.Call) map[string]string {
	all := map[string]string{inUse: repair.Question(calls)}
	for _, rival := range rivalQuestions {
		all[rival.name] = fmt.Sprintf(rival.format, calls[0].Name)
	}
	return all
}
