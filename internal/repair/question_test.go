package repair

import (
	"strings"
	"testing"

	"tsugi/internal/llm"
)

func TestConfirms(t *testing.T) {
	conv := Conversation{Tools: testTools(t), User: func() string { return "Pretty-print add(a=1, b=2)" }}
	asked := []llm.Call{call("add", `{"a":1,"b":2}`)}
	for _, c := range []struct {
		answer string
		native []llm.Call
		want   bool
	}{
		{"add(b=2, a=1)", nil, true},
		{"<think>Yes.</think>\n```python\nadd(a=1, b=2)\n```<|im_end|>", nil, true},
		{"\n", []llm.Call{call("add", `{"b":"2","a":1}`)}, true},
		{"Yes.\nadd(a=1, b=2)", nil, true},
		{"Yes, I meant to run it:\n\n<tool_call>add(a=1, b=2)</tool_call>", nil, true},
		{"Yes. add(a=1, b=2)", nil, true},
		{"Sure! Here's the call:\nadd(a=1, b=2)", nil, true},
		{"Yes, I'll run it now.", asked, true},
		{"はい。", asked, true},
		{"Yes, it was only an example.", asked, false},
		{"Yes.\nadd(a=1, b=3)", nil, false},
		{"Do I run it?", asked, false},
		{"run", nil, false},
		{"NO", nil, false},
		{"Yes", nil, false},
		{"", nil, false},
		{"NO", asked, false},
		{"NO\nadd(a=1, b=2)", nil, false},
		{"add(a=1, b=3)", nil, false},
		{"add(a=1, b=2)\nping()", nil, false},
		{"", []llm.Call{call("add", `{"a":1}`)}, false},
	} {
		if got := Question(Result{Calls: asked}, false).Confirms(conv, c.answer, c.native, asked); got != c.want {
			t.Errorf("%q with %s: got %v", c.answer, written(c.native), got)
		}
	}
}

func TestHeldQuestionTakesOnlyRun(t *testing.T) {
	asked := []llm.Call{call("ping", `{}`)}
	for answer, want := range map[string]bool{
		`"run"`: true, "Run.\n": true, "<think>show?</think>run": true, "Yes.\nping()": true,
		`"show"`: false, "": false, "Do not run": false, "run or show": false, "run\nadd(a=1, b=2)": false,
	} {
		if got := Question(Result{Calls: asked}, true).Confirms(Conversation{Tools: testTools(t)}, answer, nil, asked); got != want {
			t.Errorf("%q: got %t", answer, got)
		}
	}
}

func TestQuestionLeansToShowWhereWordsSpeakAgainstTheCall(t *testing.T) {
	for tail, doubted := range map[string]bool{"Hiyo ndiyo.": false, "That was my last try.": true, "(Quoted as posted.)": true} {
		got := expect(t, Conversation{Tools: testTools(t)}, taggedLs+"\n"+tail, Unsure)
		words := Question(got, true).Prompt
		if showIsLast := strings.Index(words, `("show")`) > strings.Index(words, `("run")`); showIsLast != doubted {
			t.Errorf("after %q, the question is %q", tail, words)
		}
	}
}

func TestQuestionNamesToolsAndNoArguments(t *testing.T) {
	q := Question(Result{Calls: []llm.Call{call("echo", `{"message":"secret"}`), call("add", `{}`), call("add", `{}`)}}, false).Prompt
	if !strings.Contains(q, "echo and add ") || strings.Contains(q, "secret") || strings.Contains(q, "%!") {
		t.Error(q)
	}
}
