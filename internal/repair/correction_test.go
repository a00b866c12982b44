package repair

import (
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

func TestSameValues(t *testing.T) {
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
		{`{"message": 5}`, "echo", `{"message":"5"}`, true},
		{`{"text": "a\n\"b\"", "path": ""}`, "note", `{"path":"","text":"a\n\"b\""}`, true},
	} {
		if got := sameValues(c.source, call(c.tool, c.arguments)); got != c.want {
			t.Errorf("%s\nas %s: got %t", c.source, c.arguments, got)
		}
	}
}

func TestHeldSchemaIsOneThatAnyServerCompiles(t *testing.T) {
	scene := Scene{Tools: []llm.Tool{{Name: "none"}, {Name: "find", Schema: []byte(`{"$schema": "x", "type": "object",
		"properties": {"pattern": {"type": "string", "pattern": "(?=a)", "maxLength": 100000}, "type": {"$ref": "#/$defs/t"},
		"modes": {"type": "array", "items": {"enum": ["a", "b"]}}}, "required": ["pattern"]}`)}}}
	const want = `{"type":"object","properties":{"pattern":{"type":"string"},"type":{},` +
		`"modes":{"type":"array","items":{"enum":["a","b"]}}},"required":["pattern"]}`
	if got := Correction(scene, "", []Faulty{{Name: "find"}}, true).Schema; string(got) != want {
		t.Errorf("got %s", got)
	}
	for _, scene.Forced = range []bool{false, true} {
		either := Correction(scene, "", nil, true).Schema
		_, err := rawjson.Parse(either)
		if err != nil || !strings.Contains(string(either), want) || strings.Contains(string(either), answerKey) == scene.Forced {
			t.Errorf("with a call demanded (%t), got %s, %v", scene.Forced, either, err)
		}
	}
}
