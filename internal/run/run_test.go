package run

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

func user(text string) llm.Message      { return llm.Say(llm.User, text) }
func assistant(text string) llm.Message { return llm.Say(llm.Assistant, text) }

func calling(id, arguments string) llm.Message {
	return llm.Message{Role: llm.Assistant, Blocks: []llm.Block{{Kind: llm.BlockCall, ID: id, Name: "Bash", Arguments: []byte(arguments)}}}
}

func result(id, text string) llm.Message {
	return llm.Message{Blocks: []llm.Block{{Kind: llm.BlockResult, ID: id, Content: []llm.Block{llm.TextBlock(text)}}}}
}

func opaque(text string) llm.Block {
	source, _ := rawjson.Parse([]byte(text))
	return llm.Block{Kind: llm.BlockOpaque, Source: source}
}

func sample() *llm.Request {
	return &llm.Request{
		System: []llm.Block{llm.TextBlock("x-anthropic-billing-header: cch=1;"), llm.TextBlock("Be brief.")},
		Tools:  []llm.Tool{{Name: "Bash", Schema: []byte(`{}`)}},
		Messages: []llm.Message{
			user("ab"), calling("1", `{}`), result("1", "ok"),
			{Blocks: []llm.Block{opaque(`{"type":"x","id":"1"}`), {Kind: llm.BlockImage, Media: &llm.Media{Data: []byte("AA")}}}},
		},
	}
}

func TestPrefixesFollowContent(t *testing.T) {
	base := Prefixes("me", sample())
	for _, c := range []struct {
		name            string
		change          func(*llm.Request)
		messages, cache int // how many leading entries stay
	}{
		{"a mark", func(r *llm.Request) { r.Messages[0].Blocks[0].Mark = true }, 4, 5},
		{"the billing line", func(r *llm.Request) { r.System[0] = llm.TextBlock("x-anthropic-billing-header: cch=2;") }, 4, 5},
		{"no billing line", func(r *llm.Request) { r.System = r.System[1:] }, 4, 5},
		{"a billing line above the text", func(r *llm.Request) {
			r.System = []llm.Block{llm.TextBlock("x-anthropic-billing-header: cch=3;\nBe brief.")}
		}, 4, 5},
		{"an item id", func(r *llm.Request) { r.Messages[3].Blocks[0] = opaque(`{"type":"x","id":"2","cache_control":{}}`) }, 4, 5},
		{"a further message", func(r *llm.Request) { r.Messages = append(r.Messages, user("more")) }, 4, 5},
		{"the system text", func(r *llm.Request) { r.System[1] = llm.TextBlock("Be long.") }, 4, 0},
		{"a schema", func(r *llm.Request) { r.Tools[0].Schema = []byte(`{"a":1}`) }, 4, 0},
		{"a role", func(r *llm.Request) { r.Messages[0].Role = llm.Assistant }, 0, 1},
		{"where blocks split", func(r *llm.Request) { r.Messages[0].Blocks = []llm.Block{llm.TextBlock("a"), llm.TextBlock("b")} }, 0, 1},
		{"arguments", func(r *llm.Request) { r.Messages[1] = calling("1", `{"a":1}`) }, 1, 2},
		{"a long result", func(r *llm.Request) { r.Messages[2] = result("1", strings.Repeat("ok", 500)) }, 2, 3},
		{"an error mark", func(r *llm.Request) { r.Messages[2].Blocks[0].IsError = true }, 2, 3},
		{"an unknown block", func(r *llm.Request) { r.Messages[3].Blocks[0] = opaque(`{"type":"y"}`) }, 3, 4},
		{"an image", func(r *llm.Request) { r.Messages[3].Blocks[1].Media.Data = []byte("AB") }, 3, 4},
	} {
		req := sample()
		c.change(req)
		got := Prefixes("me", req)
		for i := range base.Cache {
			if (got.Cache[i] == base.Cache[i]) != (i < c.cache) || i < 4 && (got.Messages[i] == base.Messages[i]) != (i < c.messages) {
				t.Errorf("%s: entry %d is wrong; want %d and %d entries to stay", c.name, i, c.messages, c.cache)
			}
		}
	}
	if other := Prefixes("you", sample()); other.Messages[0] == base.Messages[0] || other.Cache[0] != base.Cache[0] {
		t.Error("callers should share tools and system text, and no message")
	}
}

func TestLeadingSystemMessagesAreSystemText(t *testing.T) {
	base, req := Prefixes("me", sample()), sample()
	req.System, req.Messages = nil, slices.Insert(req.Messages, 0, llm.Say(llm.System, "Be brief."))
	got := Prefixes("me", req)
	if !slices.Equal(got.Messages[1:], base.Messages) || !slices.Equal(got.Cache[1:], base.Cache) {
		t.Error("the same conversation has other hashes when its system text is a message")
	}
}

func identify(caller string, req *llm.Request, headers ...string) Identity {
	header := http.Header{}
	for pair := range slices.Chunk(headers, 2) {
		header.Set(pair[0], pair[1])
	}
	return Identify(caller, header.Get, req, Prefixes(caller, req))
}

func TestIdentify(t *testing.T) {
	const claude, class = "X-Claude-Code-Session-Id", "x-claude-code-request-class"
	toolless := &llm.Request{Messages: []llm.Message{user("Name this.")}}
	inBody := sample()
	inBody.Session = "s"
	for _, c := range []struct {
		req     *llm.Request
		headers []string
		want    string // id, root, parent, role, turn, compacted
	}{
		{toolless, []string{"X-Tsugi-Run", "夜の仕事 1"}, "夜の仕事 1|夜の仕事 1||main||false"},
		{sample(), []string{"X-Tsugi-Run", "r", claude, "s", "x-claude-code-prompt-id", "t"}, "r|r||main|t|false"},
		{sample(), []string{"X-Tsugi-Run", "r", claude, "s", "x-claude-code-agent-id", "a"}, "r:s:a|r|r|subagent||false"},
		{inBody, nil, "s|s||main||false"},
		{sample(), []string{claude, "s", "x-claude-code-agent-id", "a"}, "s:a|s|s|subagent||false"},
		{sample(), []string{claude, "s", class, "compaction"}, "s|s||side||false"},
		{sample(), []string{claude, "s", "x-claude-code-context-compacted", "auto"}, "s|s||main||true"},
		{toolless, []string{claude, "s"}, "s|s||side||false"},
		{toolless, []string{claude, "s", class, "main"}, "s|s||main||false"},
		{sample(), []string{"thread-id", "s", "x-codex-window-id", "s:0", "x-codex-turn-metadata", `{"turn_id":"t"}`}, "s|s||main|t|false"},
		{sample(), []string{"thread-id", "s", "x-codex-window-id", "s:1", "x-codex-turn-metadata", `[`}, "s|s||main||true"},
		{toolless, []string{"thread-id", "s", "x-codex-turn-metadata", `{"request_kind":"compaction"}`}, "s|s||side||false"},
		{toolless, []string{"thread-id", "s", "x-codex-turn-metadata", `{"request_kind":"turn","thread_source":"thread_title"}`}, "s|s||side||false"},
		{sample(), []string{"thread-id", "c", "x-codex-parent-thread-id", "b", "session-id", "a"}, "c|a|b|subagent||false"},
		{sample(), []string{"x-session-id", "c", "x-parent-session-id", "b"}, "c|b|b|subagent||false"},
		{toolless, []string{"x-session-id", "s"}, "s|s||side||false"},
	} {
		id := identify("me", c.req, c.headers...)
		got := fmt.Sprintf("%s|%s|%s|%s|%s|%v", id.ID, id.Root, id.Parent, id.Role, id.Turn, id.Compacted)
		if got != c.want || !id.Named || id.Caller != "me" {
			t.Errorf("%q: got %+v, want %s", c.headers, id, c.want)
		}
	}
}

func TestUnfitIDsAreHashed(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{"a\x1b[2J", "a\xff", "a\u202eb", strings.Repeat("a", 300), strings.Repeat("a", 301)} {
		id := identify("me", sample(), "X-Tsugi-Run", name)
		if !strings.HasPrefix(id.ID, "run_") || id.Root != id.ID || seen[id.ID] {
			t.Errorf("%q became %+v", name, id)
		}
		seen[id.ID] = true
	}
}

func TestAnUnnamedRunIsKnownByItsOpening(t *testing.T) {
	seen := map[string]bool{}
	for _, opening := range [][]llm.Message{
		{user("a")}, {user("b")}, {user("a"), user("b")}, {llm.Say(llm.System, "s"), user("a")},
		{assistant("Hello."), user("a")}, {assistant("Hello."), user("b")},
	} {
		req := &llm.Request{Messages: opening}
		later := req.With(assistant("c"), user("d"))
		later.Tools = []llm.Tool{{Name: "found"}}
		id := identify("me", req)
		if id.Named || id.Role != Main || seen[id.ID] || identify("me", later).ID != id.ID || identify("you", req).ID == id.ID {
			t.Errorf("%+v is named %+v", opening, id)
		}
		seen[id.ID] = true
	}
}

func TestStartsTurn(t *testing.T) {
	call, done := calling("1", `{}`), result("1", "ok")
	for _, c := range []struct {
		history []llm.Message
		want    bool
	}{
		{nil, true},
		{[]llm.Message{user("go")}, true},
		{[]llm.Message{user("go"), call, done}, false},
		{[]llm.Message{user("go"), call, assistant("Running."), done, user("<system-reminder>"), llm.Say(llm.System, "s")}, false},
		{[]llm.Message{user("go"), call, done, assistant("Done."), user("more")}, true},
	} {
		if got := TurnOf(Identity{}, &llm.Request{Messages: c.history}).Starts(""); got != c.want {
			t.Errorf("%+v: got %v", c.history, got)
		}
	}
}

func TestATurnEndsOnceItsAnswerHasArrived(t *testing.T) {
	asked := []llm.Message{user("go"), calling("1", `{}`), result("1", "ok")}
	for _, c := range []struct {
		name, turn string // the client's id for the second request's turn
		history    []llm.Message
		ends       bool
	}{
		{"a retry", "", asked, false},
		{"the answer, and a message after it", "", append(asked, assistant(" Done. "), user("more")), true},
		{"half of the answer", "", append(asked, assistant("Do"), user("more")), false},
		{"a client that keeps no history", "", []llm.Message{user("more")}, true},
		{"a new turn id", "2", asked, true},
	} {
		var log TurnLog
		id, req := Identity{ID: "r", Named: true}, &llm.Request{Messages: asked, Tools: []llm.Tool{{Name: "Bash"}}}
		log.AddRequest(id, req)
		log.AddAnswer(id, req, "Done.", false)
		id.Turn, req.Messages = c.turn, c.history
		if _, ended := log.AddRequest(id, req); ended != c.ends {
			t.Errorf("%s: ended is %v", c.name, ended)
		}
	}
}

func TestALateRetrysAnswerEndsNoLaterTurn(t *testing.T) {
	var log TurnLog
	id, tools := Identity{ID: "r", Named: true}, []llm.Tool{{Name: "Bash"}}
	first := &llm.Request{Messages: []llm.Message{user("go"), calling("1", `{}`), result("1", "ok")}, Tools: tools}
	second := first.With(assistant("Done."), user("more"))
	log.AddRequest(id, first) // whose answer could not be recorded
	log.AddRequest(id, second)
	log.AddRequest(id, first)
	log.AddAnswer(id, first, "Done.", false)
	if _, ended := log.AddRequest(id, second.With(calling("2", `{}`), result("2", "ok"))); ended {
		t.Error("the second turn has ended in its middle")
	}
}

func BenchmarkPrefixes(b *testing.B) {
	req := sample()
	for range 100 {
		req.Messages = append(req.Messages, calling("1", `{"command":"ls"}`), result("1", strings.Repeat("x", 2000)))
	}
	b.SetBytes(100 * 2016)
	b.ReportAllocs()
	for b.Loop() {
		Prefixes("me", req)
	}
}

func TestOnlyCodexsFirstRequestInATerminalIsFollowedByATitle(t *testing.T) {
	first := sample()
	first.Messages = first.Messages[:1]
	follows := func(req *llm.Request, originator string) bool {
		return identify("me", req, "thread-id", "s", "originator", originator).TitleFollows
	}
	if !follows(first, "codex-tui") || follows(first, "codex_exec") || follows(sample(), "codex-tui") {
		t.Error("got another answer")
	}
}
