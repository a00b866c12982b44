package run

import (
	"strings"
	"testing"

	"tsugi/internal/llm"
)

func TestStandingInAStoppedRun(t *testing.T) {
	user := func(text string) llm.Message { return llm.Say(llm.User, text) }
	task, answer := user("Work."), llm.Say(llm.Assistant, "Done.")
	call := llm.Message{Role: llm.Assistant, Blocks: []llm.Block{{Kind: llm.BlockCall, ID: "c1"}}}
	result := llm.Message{Role: llm.User, Blocks: []llm.Block{{Kind: llm.BlockResult, ID: "c1"}}}
	picture := llm.Message{Role: llm.User, Blocks: []llm.Block{{Kind: llm.BlockImage, Media: &llm.Media{Data: []byte("AAAA")}}}}
	summed := user("This session is being continued from a previous conversation. It went well.")
	sumUp := user("CRITICAL: Respond with TEXT ONLY.")
	long := strings.Repeat("\"\x01\n ", 5000)
	type history = []llm.Message
	held, lifts, refused, passes := Standing{}, Standing{Lifts: true, Passes: true}, Standing{Side: true}, Standing{Side: true, Passes: true}

	for name, c := range map[string]struct {
		id       Identity
		messages history
		noTools  bool
		past     Past
		want     Standing
	}{
		"a retry":                   {messages: history{task}, want: held},
		"a retry with a note":       {messages: history{user("Work.\n<system-reminder>Now.</system-reminder>")}, want: held},
		"a retry with half a reply": {messages: history{task, answer}, want: held},
		"a result":                  {messages: history{task, call, result}, want: held},
		"a result without tools":    {messages: history{task, call, result}, noTools: true, past: Past{HadTools: true}, want: held},
		"a notification":            {messages: history{task, answer, user("<task-notification>x</task-notification>\nRead it.")}, want: held},
		"a long output":             {messages: history{task, answer, user("<local-command-stdout>" + long + "</local-command-stdout>")}, want: held},
		"a background task":         {messages: history{task, answer, user(`<task id="b" state="completed">x</task>`)}, want: held},
		"a hook":                    {messages: history{task, answer, user("Stop hook feedback:\nGo on.")}, want: held},
		"a summary after old words": {messages: history{user("Old."), summed}, want: held},
		"an unknown summary":        {messages: history{user("It went well.")}, past: Past{HadTools: true, LastBare: true}, want: held},
		"a subagent's prompt":       {id: Identity{Parent: "a"}, messages: history{user("New.")}, want: held},
		"new words in the old turn": {id: Identity{Turn: "old"}, messages: history{task, answer, user("New.")}, want: held},
		"a new turn without words":  {id: Identity{Turn: "new"}, messages: history{task, answer, user("<turn_aborted>x</turn_aborted>")}, want: held},

		"a new turn":             {id: Identity{Turn: "new"}, messages: history{task}, want: lifts},
		"the same words again":   {messages: history{task, answer, task}, want: lifts},
		"typed before any reply": {messages: history{task, task}, want: lifts},
		"typed after a result":   {messages: history{task, call, result, user("[Request interrupted by user]"), user("No.")}, want: lifts},
		"words after a summary":  {messages: history{summed, user("New.")}, past: Past{HadTools: true, LastBare: true}, want: lifts},
		"words in a tag":         {messages: history{task, answer, user("<user_query>New.</user_query>")}, want: lifts},
		"words after a tag":      {messages: history{task, answer, user("<ide_selection>x</ide_selection> Why?")}, want: lifts},
		"a long paste":           {messages: history{task, answer, user(long)}, want: lifts},
		"a picture":              {messages: history{task, answer, picture}, want: lifts},
		"a plain chat":           {id: Identity{Role: Side}, messages: history{task, answer, user("New.")}, noTools: true, want: lifts},

		"a slash command":             {messages: history{task, answer, user("<command-message>fix</command-message>")}, want: lifts},
		"an agent's phrase, and more": {messages: history{task, answer, user("Continue from where you left off. Skip it.")}, want: lifts},
		"a question on a tag":         {messages: history{task, answer, user("<push-notification> is broken")}, want: lifts},
		"a chat that had tools":       {messages: history{task, answer, user("New.")}, noTools: true, past: Past{HadTools: true, AtRest: true}, want: Standing{true, true, true}},

		"a program's aside":            {messages: history{user("Judge it.")}, noTools: true, past: Past{HadTools: true, AtRest: true}, want: refused},
		"a title":                      {id: Identity{Role: Side}, messages: history{user("Name it.")}, noTools: true, past: Past{HadTools: true}, want: refused},
		"an unmarked compaction":       {messages: history{task, call, result, sumUp}, want: refused},
		"a compaction in the old turn": {id: Identity{Role: Side, Turn: "old"}, messages: history{task, sumUp}, past: Past{AtRest: true}, want: refused},
		"a recap at rest":              {id: Identity{Role: Side}, messages: history{task, answer, user("Recap.")}, past: Past{AtRest: true}, want: refused},
		"a compaction in a new turn":   {id: Identity{Role: Side, Turn: "new"}, messages: history{task, answer, sumUp}, want: passes},
		"a compaction at rest":         {messages: history{task, answer, sumUp}, past: Past{AtRest: true}, want: passes},
		"a compaction of new words":    {messages: history{task, answer, user("New."), sumUp}, want: Standing{true, true, true}},
	} {
		req := &llm.Request{Messages: c.messages}
		if !c.noTools {
			req.Tools = []llm.Tool{{Name: "echo"}}
		}
		first, prompt := Identity{}, PromptOf(c.id, req)
		if c.id.Turn != "" {
			first.Turn = "old"
		}
		c.past.Heard = prompt.Message() == PromptOf(first, &llm.Request{Messages: history{task}}).Trace().Message
		if got := prompt.Standing(c.past); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
