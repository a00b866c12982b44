package repair

import (
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

func TestSameValues(t *testing.T) {
	outlines := map[string]outline{}
	for _, tool := range testTools(t) {
		outlines[tool.Name] = outlineOf(tool.Schema)
	}
	const (
		quotes = `<tool_call>{"name": "Bash", "arguments": {"command": "echo "a b" > f", "timeout": 5}}</tool_call>`
		edit   = `{"file": "a.go", "old_string": "x", "new_string": "y"}`
	)
	for _, c := range []struct {
		source, tool, arguments string
		want                    bool
	}{
		{quotes, "Bash", `{"command":"echo \"a b\" > f","timeout":5}`, true},
		{quotes, "Bash", `{"timeout":5,"command":"echo \"a b\" > f"}`, true},
		{quotes, "Bash", `{"command":"echo ","timeout":5}`, false},
		{quotes, "Bash", `{"command":"echo \"a b","timeout":5}`, false},
		{quotes, "Bash", `{"command":"echo 'a b' > f","timeout":5}`, false},
		{quotes, "Bash", `{"command":"echo \"a b\" > f"}`, false},
		{quotes, "Bash", `{"command":"echo \"a b\" > f","timeout":50}`, false},
		{quotes, "Bash", `{"command":"echo \"a b\" > f","timeout":5,"description":"Bash"}`, false},
		{`Bash(command="rm -r "*"")`, "Bash", `{"command":"rm -r "}`, false},
		{`{"name": "Grep", "arguments": {"pattern": "\d+\.go"}}`, "Grep", `{"pattern":"\\d+\\.go"}`, true},
		{`{"name": "Grep", "arguments": {"pattern": "\d+\.go"}}`, "Grep", `{"pattern":"d+.go"}`, false},
		{`{"id": "call_1", "type": "function", "name": "Read" "arguments": {"file_path": "a"}}`, "Read", `{"file_path":"a"}`, true},
		{`Read("go.mod")`, "Read", `{"file_path":"go.mod"}`, true},
		{`Read("go.mod")`, "Read", `{"file_path":"go"}`, false},
		{"<function=Read>\n<parameter=file_path>\na.go\n<parameter=limit>\n5\n</parameter>", "Read", `{"file_path":"a.go","limit":5}`, true},
		{"Read\n<arg_key>path</arg_key><arg_value>a.go</arg_value>", "Read", `{"file_path":"a.go"}`, true},
		{edit, "Edit", `{"file_path":"a.go","old_string":"x","new_string":"y"}`, true},
		{edit, "Edit", `{"file_path":"a.go","old_string":"y","new_string":"x"}`, false},
		{edit, "Edit", `{"file_path":"a.go","old_string":"x","new_string":""}`, false},
		{`{"file_path": "a.go", "limit": "ten"}`, "Read", `{"file_path":"a.go","limit":10}`, false},
		{`{"path": "a", "dry_run": true}`, "delete", `{"path":"a"}`, false},
		{`Write(content="print("hello")")`, "Write", `{"content":"print(\"hello"}`, false},
		{`Write(content="print("hello")")`, "Write", `{"content":"print(\"hello\")"}`, true},
		{`Write(content="<a href="x">hi</a>")`, "Write", `{"content":"<a href=\"x\">hi"}`, false},
		{`Write(content="name = "bob"")`, "Write", `{"content":"bob"}`, false},
		{"<function=Write><parameter=content><b>hi</b></parameter>", "Write", `{"content":"<b>hi"}`, false},
		{`{"oldString": "x", "newString": "y"}`, "Edit", `{"old_string":"x","new_string":"y"}`, true},
		{`{"oldString": "x", "newString": "y"}`, "Edit", `{"old_string":"y","new_string":"x"}`, false},
		{`{"path": "a", "text": "b"}`, "Write", `{"file_path":"a","content":"b"}`, true},
		{`{"path": "a", "text": "b"}`, "Write", `{"file_path":"b","content":"a"}`, false},
		{`{"command": "ls", "cwd": "/srv"}`, "Bash", `{"command":"ls","description":"/srv"}`, false},
		{`{"content": "a", "type": "append"}`, "Write", `{"content":"a"}`, false},
		{`{"argv": "ls"}`, "shell", `{"argv":["ls"]}`, true},
		{`{"todos": [{"content": "a" "done": true}]}`, "todo", `{"todos":[{"content":"a","done":true}]}`, true},
		{`add(1, 2)`, "add", `{"a":1,"b":2}`, true},
		{`add(1, 2)`, "add", `{"b":1,"a":2}`, false},
		{`{"description": "List files"}`, "Bash", `{"command":"List files"}`, false},
		{`{"cmd": "a\nb"}`, "Bash", `{"command":"a\\nb"}`, false},
		{`{"cmd": "a \u0026\u0026 b[SIZE]\n\d"}`, "Bash", `{"command":"a && b[SIZE]\n\\d"}`, true},
		{`Read(file_path="C:\new\dir")`, "Read", `{"file_path":"C:\\new\\dir"}`, true},
		{`{"pattern": "a" "exclude_path": "b"}`, "Grep", `{"pattern":"a","path":"b"}`, false},
		{"Action: Bash\nAction Input: " + `{"command": "echo "a""}<|im_end|>`, "Bash", `{"command":"echo \"a\""}`, true},
		{`<|channel|>commentary to=functions.Bash <|constrain|>json<|message|>{"command": "echo "a""}`, "Bash", `{"command":"echo \"a\""}`, true},
		{`[{"arguments": {"command": "echo "a""}, "name": "Bash", "id": "x1y2z3a4b"}]`, "Bash", `{"command":"echo \"a\""}`, true},
		{`add(1, 2)`, "add", `{"a":2,"b":1}`, false},
		{`add(a=15, b=2`, "add", `{"a":1,"b":2}`, false},
		{`{"message": 5}`, "echo", `{"message":"5"}`, true},
		{`{"text": "done \ud83c\udf89"}`, "echo", `{"message":"done 🎉"}`, true},
		{`{"text": "done \ud83c\udf89"}`, "echo", `{"message":"done 🎊"}`, false},
		{`{"text": "a\n\"b\"", "path": ""}`, "note", `{"path":"","text":"a\n\"b\""}`, true},
	} {
		if got := sameValues(c.source, call(c.tool, c.arguments), outlines[c.tool]); got != c.want {
			t.Errorf("%s\nas %s: got %t", c.source, c.arguments, got)
		}
	}
}

func TestHeldAnswerIsNeverRawText(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	arguments := Correction(conv, "", []BrokenCall{{Name: "echo"}}, true)
	either := Correction(conv, "", nil, true)
	for _, c := range []struct {
		reprompt Reprompt
		answer   string
		want     Verdict
	}{
		{arguments, "```json\n{\"message\": \"a\"}\n```", Calls},
		{arguments, "<think>Hm.</think>\n{\"message\": \"a\nb\"}<|im_end|>", Calls},
		{arguments, `{"message": "a`, Broken},
		{arguments, `[]`, Broken},
		{Correction(conv, "", []BrokenCall{{Name: "echo"}}, false), `{"message": "a"}`, Calls},
		{Correction(conv, "", []BrokenCall{{Name: "echo"}}, false), `{"name": "ping", "arguments": {}}`, Calls},
		{either, `{"answer": "The file has a long`, Broken},
		{either, `{"text": "a"}`, Broken},
		{either, `{"answer": "a"}`, Text},
	} {
		reply, _ := c.reprompt.Reply(c.answer)
		if got := Read(conv, reply, false); got.Verdict != c.want {
			t.Errorf("%q: got %s from %q", c.answer, describe(got), reply)
		}
	}
}

func TestCallThatWaitsForAResultIsHeldToTheFirst(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	calls := []llm.Call{call("Read", `{"file_path":"a"}`), call("Write", `{"file_path":"b","content":"{Read_content}"}`)}
	for _, got := range []Result{Read(conv, Enveloped(calls...), false), GuardCalls(conv, calls)} {
		if reprompt := Correction(conv, got.Reason, got.BrokenCalls, true); reprompt.tool != "Read" || reprompt.Check(calls[:1]) != nil {
			t.Errorf("after %s, the correction is %q", describe(got), reprompt.Prompt)
		}
	}
}

func TestHeldSchemaIsOneThatAnyServerCompiles(t *testing.T) {
	conv := Conversation{Tools: []llm.Tool{{Name: "none"}, {Name: "find", Schema: []byte(`{"$schema": "x", "type": "object",
		"properties": {"pattern": {"type": "string", "pattern": "(?=a)", "maxLength": 100000}, "type": {"$ref": "#/$defs/t"},
		"modes": {"type": "array", "items": {"enum": ["a", "b"]}}}, "required": ["pattern"]}`)}}}
	const want = `{"type":"object","properties":{"pattern":{"type":"string"},"type":{},` +
		`"modes":{"type":"array","items":{"enum":["a","b"]}}},"required":["pattern"]}`
	if got := Correction(conv, "", []BrokenCall{{Name: "find"}}, true).Schema; string(got) != want {
		t.Errorf("got %s", got)
	}
	for _, conv.Forced = range []bool{false, true} {
		either := Correction(conv, "", nil, true).Schema
		_, err := rawjson.Parse(either)
		if err != nil || !strings.Contains(string(either), want) || strings.Contains(string(either), answerKey) == conv.Forced {
			t.Errorf("with a call demanded (%t), got %s, %v", conv.Forced, either, err)
		}
	}
}
