package effect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
	"tsugi/internal/schema"
)

var rules = []*config.Effect{
	{Tools: config.Globs{"charge"}, KeyArgument: "key", Failed: regexp.MustCompile("^declined")},
	{Tools: config.Globs{"mail"}},
	{
		Tools: config.Globs{"shell"}, When: map[string]*regexp.Regexp{"command": regexp.MustCompile("kubectl apply")},
		Identity: []string{"command"}, Repeat: config.RepeatConfirm,
	},
}

var tools = []llm.Tool{{Name: "read"}, {Name: "charge", Schema: []byte(`{"properties":{"key":{}}}`)}}

// A client plays a script against a ledger.
type client struct {
	t       *testing.T
	ledger  Ledger
	id      run.Identity
	history []llm.Message
	saved   []llm.Message
	told    []string
	last    llm.Call
	keys    []string
	seeds   int
}

func (c *client) step() Request {
	return Request{Rules: rules, Run: c.id, Body: &llm.Request{Messages: c.history, Tools: tools}}
}

func (c *client) say(role llm.Role, text string) {
	c.history = append(slices.Clip(c.history), llm.Say(role, text))
}

// call returns what became of a call: the number of its key, "out" if it has none, or "held".
func (c *client) call(tool string) string {
	c.seeds++
	call := llm.Call{ID: "call_0", Name: tool, Arguments: []byte(`{"command":"kubectl apply"}`)}
	release := c.ledger.Release(c.step(), []llm.Call{call}, c.told, fmt.Sprint(c.seeds), time.Time{})
	if c.told = nil; release.Withheld != nil {
		c.told = []string{release.Withheld[0].Effect}
		return "held"
	}
	if c.last = release.Calls[0]; release.Keyless {
		return "out"
	}
	if key := string(c.last.Arguments); !slices.Contains(c.keys, key) {
		c.keys = append(c.keys, key)
	}
	return fmt.Sprint(slices.Index(c.keys, string(c.last.Arguments)) + 1)
}

func (c *client) play(move string) {
	verb, object, _ := strings.Cut(move, " ")
	switch verb {
	case "charge", "mail", "shell":
		if got := c.call(verb); got != object {
			c.t.Fatalf("%s: got %s", move, got)
		}
	case "result", "error":
		c.history = append(slices.Clip(c.history),
			llm.Message{Role: llm.Assistant, Blocks: []llm.Block{{Kind: llm.BlockCall, ID: c.last.ID, Name: c.last.Name, Arguments: c.last.Arguments}}},
			llm.Message{Blocks: []llm.Block{
				{Kind: llm.BlockResult, ID: c.last.ID, IsError: verb == "error", Content: []llm.Block{llm.TextBlock(object)}},
			}})
	case "answers", "refuses": // the client may or may not get it
		c.ledger.AddAnswer(c.step(), object, verb == "refuses")
	case "bare": // a request without tools
		step := c.step()
		step.Body.Tools = nil
		c.ledger.AddRequest(step)
		c.ledger.AddAnswer(step, object, false)
	case "keeps":
		c.say(llm.Assistant, object)
	case "user":
		c.say(llm.User, object)
	case "asks":
		c.told = nil
		c.ledger.AddRequest(c.step())
	case "side":
		side := c.step()
		side.Run.Role = run.Side
		c.ledger.AddRequest(side)
	case "forgets":
		c.history = nil
	case "saves":
		c.saved = c.history
	case "swaps":
		c.saved, c.history = c.history, c.saved
	case "turn":
		c.id.Turn = object
	case "subagent":
		c.id.ID, c.id.Role = object, run.Subagent
	case "root":
		c.id.ID, c.id.Role = "root", run.Main
	default:
		c.t.Fatalf("unknown move %q", move)
	}
}

func TestLedger(t *testing.T) {
	const (
		paid    = "charge 1, result ok, asks, "
		done    = paid + "answers Done., "
		compact = "forgets, user What did we do?, keeps We paid., user Go on., "
	)
	for name, script := range map[string]string{
		"a lost call keeps its key":            "charge 1, charge 1, result ok, charge held",
		"a keyless one is not sent twice":      "mail out, mail held, mail held",
		"an error frees it":                    "mail out, error no, mail out, mail held, charge 1, error no, charge 1",
		"so does the failed pattern":           "charge 1, result declined, charge 1, result not declined, charge held",
		"an old error does not free a new one": "mail out, error no, mail out, asks, mail held",
		"a result is seen in a side request":   "charge 1, result ok, side, " + compact + "charge held",
		"insisting does not help":              paid + "charge held, charge held",
		"a user's message ends nothing":        paid + "user Reminder., charge held",
		"nor does half a reply":                paid + "keeps I have, user Resume., charge held",
		"nor a summary":                        paid + compact + "charge held, forgets, user Summary., charge held",
		"an answer that arrived does":          done + "keeps Done., user Again., charge 2",
		"half of one does not":                 done + "keeps Do, user Resume., charge held",
		"a later one that was lost is no bar":  done + "answers Paid., keeps Done., user Again., charge 2",
		"so does a fresh start":                done + "forgets, user Again., charge 2",
		"so does a history of words alone":     done + "forgets, user Pay., keeps Done., user Again., charge 2",
		"or only its end":                      done + "forgets, keeps Done., user Again., charge 2",
		"but not a summary in the same words":  done + "side, forgets, user What?, keeps Done., user Go on., charge held",
		"an answer needs no tools":             "charge 1, result ok, bare Done., keeps Done., user Again., charge 2",
		"a summary is none":                    paid + "user Summarise., bare Paid., keeps Paid., user Go on., charge held",
		"a reply to a refusal ends it":         paid + "refuses No., keeps No., user Again., charge 2",
		"a fresh start after one does not":     paid + "refuses No., forgets, user Summary., charge held",
		"the client may compact after it":      done + "keeps Done., user Summarise., side, " + compact + "charge 2",
		"or compacted before it":               paid + compact + "answers Done., keeps  Done.\n, user Again., charge 2",
		"a later turn's summary may be framed alike": compact + "asks, " + done + "keeps Done., user Again., asks, " +
			"forgets, user What did we do?, keeps We paid once., user Go on., charge 2",
		"a lost answer does not":                  done + "charge held",
		"nor one lost before a summary":           done + compact + "charge held",
		"nor before a summary alone":              done + "side, forgets, user Summary., charge held",
		"whatever is answered in between":         done + "side, answers Done., forgets, user Summary., charge held",
		"nor with half a reply in its place":      done + "asks, keeps I will, user Resume., charge held",
		"its second try does":                     done + "asks, answers Paid., keeps Paid., user Again., charge 2",
		"an equal answer of before does not":      "keeps Done., user Pay., " + done + "charge held",
		"a late retry does not":                   "saves, " + done + "swaps, charge held",
		"nor is it served in the next turn":       "saves, " + done + "keeps Done., user Hi., asks, swaps, charge held, swaps, charge 2",
		"even if it predates a summary":           "asks, saves, " + compact + done + "keeps Done., user Hi., asks, swaps, charge held",
		"and it does not look like a fresh start": "asks, saves, " + compact + done + "swaps, asks, swaps, charge held",
		"nor can its answer end a later turn": "saves, " + done + "keeps Done., user Hi., charge 2, result ok, asks, swaps, " +
			"answers No., keeps No., user Go on., asks, swaps, charge held",
		"an unknown outcome outlasts the turn": "turn 1, mail out, charge 1, turn 2, mail held, charge 1",
		"the client's turn id decides":         "turn 1, " + done + "keeps Done., user More., charge held, turn 2, charge 2",
		"a result may come with the next id":   "turn 1, charge 1, result ok, user Again., turn 2, charge 2",
		"an old id is no new turn":             "turn 1, asks, turn 2, " + paid + "turn 1, asks, turn 2, charge held",
		"nor can it repeat a later turn's":     "turn 1, asks, turn 2, " + paid + "turn 3, asks, turn 1, charge held",
		"a side request's id is none either":   "turn 1, " + paid + "turn 9, side, turn 1, charge held",
		"a subagent's answer ends nothing":     "subagent a, " + done + "keeps Done., user Again., charge held, root, charge held",
		"nor does its turn id":                 "turn 1, " + paid + "subagent a, turn 7, charge held",
		"the root's ends a subagent's effect":  "turn 1, asks, subagent a, " + paid + "root, turn 2, asks, subagent b, charge 2",
	} {
		t.Run(name, func(t *testing.T) {
			c := &client{t: t, id: run.Identity{ID: "root", Named: true}}
			for move := range strings.SplitSeq("user Pay., "+script, ", ") {
				c.play(move)
			}
		})
	}
}

func calls(specs ...string) (calls []llm.Call) {
	for _, spec := range specs {
		name, arguments, _ := strings.Cut(spec, " ")
		calls = append(calls, llm.Call{ID: "toolu_1", Name: name, Arguments: []byte(arguments)})
	}
	return calls
}

func TestAReplyIsReleasedWhole(t *testing.T) {
	var ledger Ledger
	step := Request{Rules: rules, Body: new(llm.Request)}
	got := ledger.Release(step, calls(`mail {"to":1}`, `read {}`, `mail {"to": 1.0}`, `read {}`), nil, "a", time.Time{})
	if len(got.Calls) != 3 || !slices.Equal(got.Names, []string{"mail"}) || got.Calls[1].ID != "toolu_1" ||
		got.Calls[0].ID == "toolu_1" {
		t.Errorf("one effect twice: %+v", got)
	}
	got = ledger.Release(step, calls(`mail {"to":2}`, `mail {"to":1}`), nil, "b", time.Time{})
	if got.Calls != nil || len(got.Withheld) != 1 || len(ledger.Effects) != 1 {
		t.Errorf("one of two is withheld: %+v", got)
	}
}

func identities(calls []llm.Call) []string {
	return Request{Rules: rules, Body: new(llm.Request)}.Identities(calls)
}

func TestIdentity(t *testing.T) {
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{`mail {"a":1,"b":{"c":"é","d":[1]}}`, `mail { "b": {"d":[1.0], "\u0063":"\u00e9"}, "a":10e-1 }`, true},
		{`mail {"a":1200,"b":-0.0}`, `mail {"a":1.20E+3,"b":0,"c":null}`, true},
		{`charge {"a":1,"key":"x"}`, `charge {"a":1}`, true},
		{`shell {"command":"kubectl apply","why":"a"}`, `shell {"command":"kubectl apply","why":"b"}`, true},
		{`shell {"command":["kubectl","apply","a"]}`, `shell {"command":["kubectl","apply","b"]}`, false},
		{`mail {"a":12345678901234567890}`, `mail {"a":12345678901234567891}`, false},
		{`mail {"a":1e999}`, `mail {"a":1e998}`, false},
		{`mail {"a":1}`, `mail {"a":-1}`, false},
		{`mail {"a":[1,2]}`, `mail {"a":[2,1]}`, false},
		{`mail {"a":{"key":1}}`, `charge {"a":{"key":1}}`, false},
	} {
		if got := identities(calls(test.a, test.b)); len(got) != 2 || (got[0] == got[1]) != test.same {
			t.Errorf("%s and %s: %v", test.a, test.b, got)
		}
	}
	if got := identities(calls(`shell {"command":"ls"}`, `shell {}`, `read {}`)); got != nil {
		t.Errorf("no effects, yet %v", got)
	}
	// Stores hold identities, so this value must never change.
	if got := identities(calls(`mail {"to":"ann","n":1.50}`))[0]; got != "7c406760a657432cb6f5e15622846d9e" {
		t.Errorf("got %s", got)
	}
}

func TestKeyFitsTheSchema(t *testing.T) {
	const uuid, digits = `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}`, `[0-9a-f]`
	for schema, want := range map[string]string{
		`{"properties":{"key":{"type":"string"}},"required":["key"],"additionalProperties":false}`: uuid,
		`{"properties":{"key":{"$ref":"#/$defs/k"}},"$defs":{"k":{"type":["string","null"]}}}`:     uuid,
		`{"type":"object"}`:                                                                        uuid,
		`{"properties":{"key":{"maxLength":32}}}`:                                                  digits + "{32}",
		`{"properties":{"key":{"maxLength":20}}}`:                                                  digits + "{16}",
		`{"properties":{"key":{"pattern":"^[a-zA-Z0-9]+$"}}}`:                                      digits + "{32}",
		`{"properties":{"key":{"anyOf":[{"type":"string","maxLength":20},{"type":"null"}]}}}`:      digits + "{16}",
		`{"properties":{"n":{}}}`:                                                                  "own",
		`{"properties":{"key":{"minLength":40}}}`:                                                  "own",
		`{"allOf":[{"properties":{"n":{}},"additionalProperties":false}]}`:                         "own",
		`{"$ref":"#/$defs/a","$defs":{"a":{"additionalProperties":false}}}`:                        "own",
		`{"$ref":"#/$defs/a","$defs":{"a":{"anyOf":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/a"}]}}}`: "own",
		`{"properties":{"key":{"type":"integer"}}}`:                                                "own",
		`{"properties":{"key":{"enum":["own"]}}}`:                                                  "own",
		`{"properties":{"n":{}},"additionalProperties":false}`:                                     "own",
		`{"properties":{},"additionalProperties":{"type":"null"}}`:                                 "own",
	} {
		req := &llm.Request{Tools: []llm.Tool{{Name: "charge", Schema: []byte(schema)}}}
		written := calls(`charge {"key":"own","n":1.50}`)
		release := new(Ledger).Release(Request{Rules: rules, Body: req}, written, nil, "seed", time.Time{})
		got := release.Calls[0].Arguments
		if !regexp.MustCompile(`"key":"`+want+`"`).Match(got) || !strings.Contains(string(got), `"n":1.50`) {
			t.Errorf("%s: got %s", schema, got)
		}
		if release.Keyless != (want == "own" || schema == `{"type":"object"}`) { // which lets the key in, and may not read it
			t.Errorf("%s: keyless is %v", schema, release.Keyless)
		}
	}
}

func TestAModelNeedNotWriteTheKey(t *testing.T) {
	const strict = `{"properties":{"key":{"type":"string"},"n":{"type":"integer"}},"required":["key","n"]}`
	tools := []llm.Tool{{Name: "charge", Schema: []byte(strict)}, {Name: "mail", Schema: []byte(strict)}}
	relaxed := Relax(rules, tools)
	for arguments, fits := range map[string]bool{`{"n":1}`: true, `{"n":1,"key":[]}`: true, `{"key":"k"}`: false} {
		if _, err := schema.Coerce(relaxed[0].Schema, []byte(arguments)); (err == nil) != fits {
			t.Errorf("%s: %v", arguments, err)
		}
	}
	if string(tools[0].Schema) != strict || string(relaxed[1].Schema) != strict {
		t.Error("the request's tool was changed, or one that has no key")
	}
}

func TestARandomIDIsKeptOnce(t *testing.T) {
	var ledger Ledger
	call := []llm.Call{{ID: "function-call-8312046790", Name: "charge", Arguments: []byte(`{}`)}}
	for _, kept := range []bool{true, false} {
		got := ledger.Release(Request{Rules: rules, Body: &llm.Request{Tools: tools}}, call, nil, "seed", time.Time{})
		if (got.Calls[0].ID == call[0].ID) != kept {
			t.Errorf("got %s", got.Calls[0].ID)
		}
	}
}
