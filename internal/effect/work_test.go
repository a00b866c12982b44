package effect

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
	"tsugi/internal/shell"
)

func when(pattern string) map[string]*regexp.Regexp {
	return map[string]*regexp.Regexp{"command": regexp.MustCompile(pattern)}
}

var ruleSets = map[string][]*config.Effect{
	"default": {
		{Tools: config.Globs{"Bash"}, When: when("^deploy"), Identity: []string{"command"}, Repeat: config.RepeatConfirm},
		{Builtin: []string{config.AllBuiltin}},
		{Tools: config.Globs{"mail"}},
		{Tools: config.Globs{"ring"}, Repeat: config.RepeatConfirm},
		{Tools: config.Globs{"pay"}, KeyArgument: "key"},
	},
	"strict":   {{Builtin: []string{"deploy"}, Repeat: config.RepeatNever}},
	"whole":    {{Tools: config.Globs{"*"}}},
	"selected": {{Tools: config.Globs{"mail", "pay"}, Identity: []string{"to"}}, {Tools: config.Globs{"shell"}, When: when("push")}},
}

// An agent plays a script against a ledger. A move is a word, or what the model calls and what becomes of that.
type agent struct {
	ledger           Ledger
	req              Request
	history, saved   []llm.Message
	told             []string
	released         []llm.Call
	summaries, seeds int
}

func (a *agent) request() Request {
	a.req.Body = &llm.Request{Messages: a.history, Tools: []llm.Tool{{Name: "pay", Schema: []byte(`{"properties":{"key":{}}}`)}}}
	a.req.Run.Step = len(a.history)
	return a.req
}

// reply returns how many of some calls go out. One that starts with $ is a command.
func (a *agent) reply(specs string) int {
	var calls []llm.Call
	for spec := range strings.SplitSeq(specs, " + ") {
		name, arguments, _ := strings.Cut(spec, " ")
		switch name {
		case "$":
			name, arguments = "Bash", fmt.Sprintf(`{"command":%q,"description":"%d"}`, arguments, a.seeds)
		case "codex":
			name, arguments = "exec_command", fmt.Sprintf(`{"cmd":%q}`, arguments)
		}
		calls = append(calls, llm.Call{ID: "call_0", Name: name, Arguments: []byte(arguments)})
		if len(calls) > 1 {
			calls[len(calls)-1].ID = "call_" + strconv.Itoa(len(calls))
		}
	}
	a.seeds++
	release := a.ledger.Release(a.request(), calls, a.told, strconv.Itoa(a.seeds), time.Time{})
	a.told, a.released = nil, release.Calls
	for _, withheld := range release.Withheld {
		a.told = append(a.told, withheld.Effect)
	}
	return len(release.Calls)
}

func (a *agent) results(text string, failed bool) {
	reply, results := llm.Message{Role: llm.Assistant}, llm.Message{Role: llm.User}
	for _, call := range a.released {
		reply.Blocks = append(reply.Blocks, llm.Block{Kind: llm.BlockCall, ID: call.ID, Name: call.Name, Arguments: call.Arguments})
		results.Blocks = append(results.Blocks, llm.Block{Kind: llm.BlockResult, ID: call.ID, IsError: failed, Content: []llm.Block{llm.TextBlock(text)}})
	}
	a.history = append(slices.Clip(a.history), reply, results)
	a.ledger.AddRequest(a.request())
}

func (a *agent) play(t *testing.T, move string) {
	t.Helper()
	verb, object, _ := strings.Cut(move, " ")
	switch verb {
	case "ok", "fails", "lost", "timeout":
		if got := a.reply(object); got != strings.Count(object, " + ")+1 {
			t.Fatalf("%s: %d calls went out", move, got)
		}
		if verb != "lost" {
			a.results(map[string]string{"timeout": "MCP error -32001: Request timed out"}[verb], verb != "ok")
		}
	case "held", "once":
		if got := a.reply(object); got != map[string]int{"once": 1}[verb] {
			t.Fatalf("%s: %d calls went out", move, got)
		}
	case "compacts":
		a.summaries++
		a.history = []llm.Message{llm.Say(llm.User, fmt.Sprint("Summary ", a.summaries))}
	case "in":
		a.history = []llm.Message{llm.Say(llm.User, "Working directory: "+object)}
	case "saves":
		a.saved = a.history
	case "swaps":
		a.saved, a.history = a.history, a.saved
		a.ledger.AddRequest(a.request())
	case "as":
		a.req.Run.ID, a.req.Run.Parent = object, map[bool]string{true: "root"}[object != "root"]
	case "turn":
		a.req.Run.Turn = object
	case "rules":
		a.req.Rules = ruleSets[object]
	case "private":
		a.req.Private = true
	case "unnamed":
		a.req.Run.Named = false
	case "upgraded": // from a store of format 1
		a.ledger.Summary = Summary{}
		for _, e := range a.ledger.Effects {
			e.Reply, e.Work, e.Dir, e.Rules, e.Fields = 0, nil, shell.Dir{}, "", nil
			e.Identity = run.Digest("Bash", `{"command":"deploy"}`)
		}
	default:
		t.Fatalf("unknown move %q", move)
	}
}

func TestWhenTheSameCallIsANewEffect(t *testing.T) {
	const edit = "ok Edit {}, "
	for name, script := range map[string]string{
		"insisting releases nothing":            "ok $ deploy, held $ deploy, held $ deploy, ok ring {}, held ring {}, held ring {}",
		"nor does another spelling or agent":    "ok $ deploy, held $ deploy 2>&1, held codex cd . && sudo 'deploy'",
		"work does, once":                       "ok $ git push, " + edit + "ok $ git push, held $ git push",
		"with ids that repeat":                  edit + "ok $ git push, " + edit + "ok $ git push, " + edit + "ok $ git push",
		"in an unnamed run too":                 "unnamed, ok $ git push, held $ git push, " + edit + "ok $ git push, held $ git push",
		"but not for a mail":                    "ok mail {}, " + edit + "held mail {}, held mail {}",
		"unless its rule confirms":              "ok ring {}, " + edit + "held ring {}, ok ring {}, held ring {}, held ring {}",
		"failed work is none":                   "ok $ deploy, fails Edit {}, held $ deploy",
		"nor is a list of things to do":         "ok $ deploy, ok TodoWrite {}, held $ deploy",
		"nor earlier work":                      edit + "ok $ deploy, held $ deploy",
		"nor work from the same reply":          "ok $ deploy + Read {} + $ git push, held $ deploy, held $ git push",
		"another effect is work":                "ok $ deploy a, ok $ deploy b, held $ deploy b, ok $ deploy a",
		"so is a commit in the same script":     "ok $ git push, ok $ git commit -am a && git push, held $ git commit -am a && git push, held $ git push",
		"but not an echo":                       "ok $ git push, held $ echo go && git push",
		"nor one in a retry":                    "lost $ git commit -am a && git push, held $ git commit -am b && git push",
		"each command of a script counts":       "ok $ git push && gh pr create, held $ gh pr create, held $ git push",
		"a failure may be the last one's alone": "fails $ deploy && gh pr create, held $ deploy, ok $ gh pr create",
		"a script that failed is no work":       "ok $ git push, fails $ deploy && gh pr create, held $ git push",
		"one reply has it once":                 "once $ git push + $ git push 2>&1",
		"or twice, with work between":           "ok $ git push + $ git commit -am a && git push, held $ git push",
		"also in calls of their own": "ok $ git push + $ git checkout b + $ git push, ok $ git commit -am a + $ git push, " +
			"held $ git commit -am a + $ git push, ok Write {} + $ git push, held Write {} + $ git push, held Read {} + $ git push",
		"a reply loses no other command": "held $ git push + $ git push && gh pr create, once $ make && git push + $ make && git push",
		"a chore is no work":             "ok $ deploy, held $ mkdir -p logs && node -v && source ~/.bashrc && date >> a.log && yes | deploy",
		"a strict rule takes no work":    "rules strict, ok $ deploy, " + edit + "held $ make && deploy, turn 2, ok $ deploy",
		"another worktree is another place": "as a, in /a, ok $ git push, as b, in /b, ok $ git push, held $ git push, " +
			"as c, in /b/app, held $ cd /b && git push",
		"a folder need not be stated again":     "in /a, ok $ git push, compacts, held $ git push, ok $ cd sub && git push",
		"a lost command waits for a check":      edit + "lost $ git push, held $ git push, turn 2, held $ git push, ok $ git status, ok $ git push",
		"a summary is no work":                  edit + "ok $ deploy, compacts, held $ deploy",
		"and forgets none":                      "ok $ deploy, " + edit + "compacts, ok $ deploy",
		"work after it counts":                  "ok $ deploy, compacts, " + edit + "ok $ deploy",
		"a late retry has seen none":            "saves, ok $ deploy, " + edit + "swaps, held $ deploy, swaps, ok $ deploy",
		"nor has the one that had the result":   "ok $ deploy, saves, " + edit + "swaps, held $ deploy",
		"nor is its old work new":               "ok $ git push, " + edit + "saves, ok $ git push, swaps, compacts, held $ git push",
		"nor work from before a summary":        edit + "saves, compacts, ok $ deploy, swaps, swaps, held $ deploy",
		"nor work before a late retry's effect": "saves, " + edit + "ok $ git push, swaps, lost $ deploy, swaps, held $ deploy",
		"a parent's earlier work is none":       edit + "saves, as sub, compacts, ok $ deploy, as root, swaps, held $ deploy, " + edit + "ok $ deploy",
		"a new subagent has done none":          "ok $ deploy, as sub, compacts, held $ deploy, " + edit + "ok $ deploy",
		"a tool that timed out may have worked": "timeout mail {}, held mail {}, timeout pay {}, ok pay {}",

		"edited rules know a command":                   "ok $ git push, rules whole, held $ git push, rules selected, held codex git push 2>&1, ok $ git push -f",
		"and a script":                                  "private, ok $ make && git push, rules whole, held $ make && git push 2>&1 | tail",
		"and a call by fewer arguments":                 `private, ok mail {"to":1,"n":1}, rules selected, held mail {"to":1,"n":2}, ok mail {"to":2}, ok pay {"to":1}`,
		"or by more":                                    `rules selected, ok mail {"to":1,"n":1}, rules default, held mail {"to":1,"n":1}, ok mail {"to":1,"n":2}`,
		"or without its key":                            `ok pay {"to":1}, rules whole, held pay {"to":1}, held pay {"to":1,"key":"k"}, ok pay {"to":2}`,
		"or with one":                                   `rules whole, ok pay {"to":1,"key":"a"}, rules default, held pay {"to":1,"key":"b"}`,
		"an older store knows a command":                edit + "ok $ deploy, upgraded, held codex deploy 2>&1, " + edit + "ok $ deploy",
		"even by its hash alone":                        "private, ok $ deploy, upgraded, held $ deploy, rules whole, held $ deploy, ok $ deploy b",
		"of two that prove to be one, the later counts": "private, ok $ deploy, upgraded, ok $ deploy 2>&1, " + edit + "ok $ deploy, held $ deploy",
		"and the work that has come since":              "ok $ deploy, " + edit + "upgraded, ok $ deploy",
		"but not before a lost one":                     "ok $ deploy, " + edit + "lost $ deploy, upgraded, held $ deploy",
	} {
		t.Run(name, func(t *testing.T) {
			a := &agent{req: Request{Rules: ruleSets["default"], Run: run.Identity{ID: "root", Root: "root", Named: true, Turn: "1"}}}
			for move := range strings.SplitSeq("compacts, "+script, ", ") {
				a.play(t, move)
			}
		})
	}
}

func TestAProgramsOwnShellMayTellCommandsApart(t *testing.T) {
	req := Request{Rules: ruleSets["selected"], Body: &llm.Request{Tools: []llm.Tool{
		{Name: "shell", Schema: []byte(`{"properties":{"command":{},"host":{},"timeout":{}}}`)},
	}}}
	got := req.Identities(calls(`shell {"command":"push","host":"a"}`, `shell {"command":"push","host":"a","timeout":1,"undeclared":1}`,
		`shell {"command":"push","host":"b"}`))
	if len(got) != 3 || got[0] != got[1] || got[0] == got[2] {
		t.Errorf("got %v", got)
	}
}

func TestAdvice(t *testing.T) {
	for _, c := range []struct{ tool, schema, want string }{
		{"refund", `{"properties":{"idempotencyKey":{}}}`, "put this under `effects`: - {tools: [refund], key_argument: idempotencyKey}"},
		{"mail", `{"allOf":[{"properties":{"Client-Token":{}}}]}`, "add `key_argument` to its rule"},
		{"pay", `{"properties":{"amount":{}}}`, `"key", which pay does not declare`},
		{"pay", `{"type":"object"}`, "count as keyless"},
		{"pay", `{"properties":{"key":{},"idempotency_key":{}}}`, ""},
		{"MAIL", `{}`, "a rule names mail, which does not fit MAIL"},
		{"exec_command", `{"properties":{"cmd":{}}}`, ""},
		{"lookup", `{"properties":{"request_id":{},"key":{}}}`, ""},
	} {
		got := strings.Join(Advice(ruleSets["default"], &llm.Tool{Name: c.tool, Schema: []byte(c.schema)}), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s %s: got %q", c.tool, c.schema, got)
		}
	}
}
