package repair

import (
	"errors"
	"testing"

	"tsugi/internal/llm"
)

func call(name, arguments string) llm.Call { return llm.Call{Name: name, Arguments: []byte(arguments)} }

func TestCheckCalls(t *testing.T) {
	conv := Conversation{Tools: testTools(t), Disallowed: []string{"WebFetch"}}
	missing := call("echo", `{}`)
	for _, c := range []struct {
		native []llm.Call
		want   string
		err    error
	}{
		{[]llm.Call{call("echo", `{ "message" : "..." }`)}, `echo{ "message" : "..." }`, nil},
		{[]llm.Call{call("add", `{"b":"2","a":1.50}`)}, `add{"b":2,"a":1.50}`, nil},
		{[]llm.Call{call("echo", `"{\"message\":\"a\"}"`)}, `echo{"message":"a"}`, nil},
		{[]llm.Call{call("ping", ``), call("ping", `{"any":[1]}`)}, `ping{} ping{"any":[1]}`, nil},
		{[]llm.Call{missing, call("add", `{"a":"1","b":2}`)}, `echo{} add{"a":1,"b":2}`, ErrSchema},
		{[]llm.Call{missing, call("echo", `{"message":"a`)}, "", errNotOneObject},
		{[]llm.Call{call("echo", `{"message":"a"}{"message":"b"}`)}, "", errNotOneObject},
		{[]llm.Call{call("echo", `{"message":"a","message":"b"}`)}, "", errNotOneObject},
		{[]llm.Call{call("ping", `[]`)}, "", errNotOneObject},
		{[]llm.Call{missing, call("echoes", `{}`)}, "", errUndeclared},
		{[]llm.Call{call("WebFetch", `{}`)}, "", errUndeclared},
	} {
		before := written(c.native)
		got, err := CheckCalls(conv, c.native)
		if written(got) != c.want || !errors.Is(err, c.err) || written(c.native) != before {
			t.Errorf("%s: got %s, %v; want %s, %v", before, written(got), err, c.want, c.err)
		}
	}
	got, _ := CheckCalls(conv, []llm.Call{{ID: "id", Name: "ping", Signature: "sig"}})
	if got[0].ID != "id" || got[0].Signature != "sig" {
		t.Errorf("fields were lost: %+v", got[0])
	}
}
