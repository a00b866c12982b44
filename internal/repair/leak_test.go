package repair

import (
	"errors"
	"testing"

	"tsugi/internal/llm"
)

func TestLeakedMarkup(t *testing.T) {
	const same, refused = "=", ""
	const todo, hello = `{"pattern":"TODO","path":"src"}`, `{"file_path":"a","content":"hello"}`
	write := func(content string) string { return `{"file_path":"a","content":"` + content + `"}` }
	for _, c := range []struct{ name, arguments, seen, want string }{
		{"Grep", `{"pattern":"TODO</arg_value><arg_key>path</arg_key><arg_value>src"}`, "", todo},
		{"Grep", `{"pattern":"TODO\n</parameter>\n<parameter=path>\nsrc\n</parameter>\n</function>"}`, "", todo},
		{"Grep", `{"pattern":"TODO</parameter>\n<parameter name=\"path\">src"}`, "", todo},
		{"Grep", `{"pattern":"TODO</｜DSML｜parameter><｜DSML｜parameter name=\"path\" string=\"true\">src"}`, "", todo},
		{"Grep", `{"pattern":"TODO</pattern><path>src</path>"}`, "", todo},
		{"Grep", `{"pattern":"TODO</arg_value><arg_key>path</arg_key><arg_value>src"}`, "GLM writes <arg_value>", todo},
		{"Read", `{"file_path":"a</parameter><parameter=limit>5"}`, "", `{"file_path":"a","limit":5}`},
		{"Write", `{"file_path":"a</parameter><parameter=content>hello"}`, "", hello},
		{"Write", `{"file_path":"a</parameter>","content":"hello</parameter>"}`, "", refused},
		{"Write", write(`hello</parameter>`), "Add a parameter.", refused},
		{"Write", write(`hello\u003c/parameter\u003e`), "", refused},
		{"Write", write(`hello</parameter></invoke>\n`), "", refused},
		{"Write", write(`hello</tool_call>`), "", refused},
		{"Write", write(`hello<|tool_call_end|>`), "", refused},

		{"Grep", `{"pattern":"TODO</arg_value><arg_key>path</arg_key><arg_value>src","path":"lib"}`, "", refused},
		{"Grep", `{"pattern":"TODO</arg_value><arg_key>folder</arg_key><arg_value>src"}`, "", refused},
		{"Grep", `{"pattern":"TODO<arg_key>path</arg_key><arg_value>src"}`, "", refused},
		{"Grep", `{"pattern":"TODO\n<parameter=path>\nsrc"}`, "", refused},
		{"Grep", `{"pattern":"<arg_value>TODO"}`, "", refused},
		{"Grep", `{"pattern":"<|\"|>TODO<|\"|>"}`, "", refused},
		{"Read", `{"file_path":"a</parameter><parameter=limit>ten"}`, "", refused},
		{"Write", write(`hello\n</parameter>`), "", refused},
		{"Write", write(`hello</parameter></function>\nDone.`), "", refused},
		{"Write", write(`<parameter>1</parameter></parameter>`), "", refused},
		{"Write", `{"file_path":"a.xml","content":"1</parameter>"}`, "", refused},
		{"TodoWrite", `{"todos":[{"content":"a</parameter>","status":"pending"}]}`, "", refused},

		{"Grep", `{"pattern":"</parameter>"}`, "", same},
		{"Grep", `{"pattern":"<parameter=path>"}`, "", same},
		{"Grep", `{"pattern":"</arg_value><arg_key>"}`, "", same},
		{"Grep", `{"pattern":"^\\s*</parameter>"}`, "", same},
		{"Grep", `{"pattern":"</arg_value>|</parameter>"}`, "", same},
		{"Grep", `{"pattern":"5</parameter>"}`, "Find 5</parameter> for me.", same},
		{"Bash", `{"command":"grep -r '</parameter></function>' ."}`, "", same},
		{"Write", write(`Values end with </parameter>`), "", same},
		{"Write", write(`<a>\n<parameter name=\"content\">1</parameter>\n</a>`), "", same},
		{"Write", write(`<tool_call>\n<function=Write>\n<parameter=content>\na\n</parameter>\n</function>\n</tool_call>`), "", same},
		{"Write", write(`<tool_call>Write<arg_key>content</arg_key><arg_value>a</arg_value></tool_call>`), "", same},
		{"Write", write(`<content type=\"html\">a</content>`), "", same},
		{"Write", write(`<parameter xsi:type=\"a\">1</parameter>`), "", same},
		{"Write", write(`<version>1</version>\n</plugin>`), "", same},
		{"Edit", `{"file_path":"a","old_string":"1</parameter>","new_string":"2</parameter>"}`, "", same},
		{"Edit", `{"file_path":"a","old_string":"1","new_string":"1</parameter>"}`, "", same},
		{"Edit", `{"file_path":"a","old_string":"1","new_string":"2</parameter>\n<parameter=b>3"}`, "<parameter=a>1", same},
	} {
		if c.want == same {
			c.want = c.arguments
		}
		conv := Conversation{Tools: testTools(t), Results: func() []string { return []string{c.seen} }}
		got, err := CheckCalls(conv, []llm.Call{call(c.name, c.arguments)})
		if c.want == refused {
			if got != nil || !errors.Is(err, errMarkup) || errors.Is(err, ErrSchema) {
				t.Errorf("%s: got %s, %v", c.arguments, written(got), err)
			}
		} else if written(got) != c.name+c.want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", c.arguments, written(got), err, c.want)
		}
	}
}

func TestLeakedMarkupInAWrittenCall(t *testing.T) {
	for pattern, want := range map[string]string{
		`a</arg_value><arg_key>path</arg_key><arg_value>b`: `Grep{"pattern":"a","path":"b"}`,
		`a</parameter>`:                     "",
		`a</tool_call>`:                     `Grep{"pattern":"a</tool_call>"}`,
		`a</parameter><parameter=pattern>b`: "",
	} {
		reply := `<tool_call>{"name":"Grep","arguments":{"pattern":"` + pattern + `"}}</tool_call>`
		if got := written(expect(t, Conversation{Tools: testTools(t)}, reply, Calls, Broken).Calls); got != want {
			t.Errorf("%s: got %s, want %s", pattern, got, want)
		}
	}
}
