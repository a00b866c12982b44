package badreply

import (
	"errors"
	"strings"
	"testing"

	"tsugi/internal/bench/corpus"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
	"tsugi/internal/secret"
	"tsugi/internal/store"
)

// stored returns a record as the store gives it back.
func stored(t *testing.T, conv repair.Conversation, replies ...store.KeptReply) *store.Request {
	t.Helper()
	record, read := store.Request{ID: "r"}, new(store.Request)
	for _, reply := range replies {
		record.Keep(reply, conv, secret.Keys{})
	}
	body, err := record.MarshalJSON()
	if err = errors.Join(err, read.UnmarshalJSON(body)); err != nil {
		t.Fatal(err)
	}
	return read
}

// Each reply of a corpus is tried as it is, and with private details in place of some of its words.
func TestACaseReadsAsItsReplyDid(t *testing.T) {
	t.Parallel()
	cases, err := corpus.Load()
	if err != nil {
		t.Fatal(err)
	}
	private := strings.NewReplacer("src/", "/home/ngaio/src/", "/tmp", "/Users/ngaio", "example.com", "ngaio.io", "hello", "ngaio@mail.nz",
		"README", "http://ngaio.lan/10.1.2.3", "New York", "sk-"+"ngaio81kQ0aa7Lm", "probe", "/home/ngaio")
	changed := 0
	for _, c := range cases {
		other := c
		other.Text, other.User, other.Results = private.Replace(c.Text), private.Replace(c.User), nil
		for _, result := range c.Results {
			other.Results = append(other.Results, private.Replace(result))
		}
		for i, c := range []corpus.Case{c, other} {
			if i > 0 && !strings.Contains(c.Text, "ngaio") {
				continue
			}
			made, err := Case(stored(t, c.Conversation(), store.KeptReply{Text: c.Text, Cut: c.Cut()}), nil, Options{})
			if err != nil {
				t.Fatalf("%s: %v", c.ID, err)
			}
			live, got := c.Read(), made.Case.Read()
			if got.Verdict != live.Verdict || len(got.Calls) != len(live.Calls) || made.replaced == nil && !got.Alike(live) {
				t.Errorf("%s: %s became %s: %s", c.ID, live.Verdict, got.Verdict, made.Line)
			}
			if live.Verdict == repair.Text && strings.TrimSpace(c.Text) != "" && made.Case.Expect == repair.Text {
				t.Errorf("%s stayed text, and passes", c.ID)
			}
			if live.Verdict == repair.Calls && !repair.NamesTool(c.Conversation(), c.Text) {
				t.Errorf("%s would not be kept if its dialect were unknown", c.ID)
			}
			if made.replaced != nil {
				changed++
			}
		}
	}
	if t.Logf("%d cases, and %d tries with replacements", len(cases), changed); changed < 30 {
		t.Error("too few have details")
	}
}

func TestLabels(t *testing.T) {
	conv := repair.Conversation{
		Tools: []llm.Tool{{Name: "get_file", Schema: []byte(`{"properties":{"path":{"enum":["/home/ana/a"]}}}`)}, {Name: "other"}},
		User:  func() string { return "Open /home/ana/a" }, Working: func() bool { return false },
	}
	const call, calls = `get_file(path="/home/ana/a")`, `"calls":[{"name":"get_file","arguments":{"path":"/home/user1/a"}}]`
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{call, Options{}, `"expect":"calls",` + calls + `,"unchecked":true,`},
		{call, Options{Expect: "calls"}, calls + `,"unchecked":true,`},
		{call, Options{Expect: "text"}, `"expect":"text","why"`},
		{"DO get_file ON /home/ana/a", Options{}, `"expect":"calls","unchecked":true,`},
		{"DO get_file", Options{Calls: `{"name":"get_file","arguments":{"path":"/home/ana/a"}}`}, calls + `,"why"`},
		{"<tool_call>" + call[:18], Options{}, `"expect":"broken","unchecked":true`},
		{"", Options{}, `"tools":[],`},
		{call, Options{Expect: "unsure"}, "expect must be calls, text or broken"},
		{call, Options{Expect: "text", Calls: "[]"}, "expect cannot be text"},
		{call, Options{Calls: `{"name":"get_file"}`}, `the "arguments" of call 1 must be an object`},
		{call, Options{Attempt: 2}, "no reply is kept for attempt 2 of request r, only for 1"},
	} {
		made, err := Case(stored(t, conv, store.KeptReply{Attempt: 1, Text: c.text}), nil, c.options)
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = string(made.Line)
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "/ana") || strings.Contains(got, `"other"`) {
			t.Errorf("%s with %+v: got %s, want %s", c.text, c.options, got, c.want)
		}
	}
}
