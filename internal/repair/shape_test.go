package repair

import (
	"errors"
	"testing"

	"tsugi/internal/llm"
)

// shapeConversation adds tools that take extras, require nothing, or have parameters named like an envelope's keys.
func shapeConversation(t *testing.T) Conversation {
	conv := Conversation{Tools: testTools(t), Disallowed: []string{"WebFetch", "TWIN"}}
	for name, schema := range map[string]string{
		"search":      `{"properties":{"text":{"type":"string"}},"required":["text"]}`,
		"delete_file": `{"properties":{"path":{"type":"string"}},"required":["path"]}`,
		"list_files":  `{"properties":{"path":{"type":"string"},"deep":{"type":"boolean"}}}`,
		"run_tests":   `{"type":"object","properties":{}}`,
		"find":        `{"properties":{"text":{"type":"string"},"type":{"type":"string"}},"required":["text"]}`,
		"get_row":     `{"properties":{"id":{"type":"string"}},"required":["id"]}`,
		"list_rows":   `{"properties":{"id":{"type":"string"}}}`,
		"patch":       `{"properties":{"input":{"type":"string"}},"required":["input"]}`,
		"proxy":       `{"properties":{"name":{"type":"string"},"arguments":{"type":"object"}},"required":["name"]}`,
		"Twin":        `{}`,
	} {
		conv.Tools = append(conv.Tools, llm.Tool{Name: name, Schema: []byte(schema)})
	}
	return conv
}

func TestObjectsAreReadByShape(t *testing.T) {
	const searchX = `search{"text":"x"}`
	for payload, want := range map[string]string{
		`{"type":"search","arguments":{"text":"x"}}`:                               searchX,
		`{"function":"search","args":{"text":"x"}}`:                                searchX,
		`{"tool_id":"search","with":{"text":"x"}}`:                                 searchX,
		`{"name":"search","text":"x"}`:                                             searchX,
		`{"id":"1","type":"function","name":"search","text":"x"}`:                  searchX,
		`{"type":"search","function":{"text":"x"}}`:                                searchX,
		`{"type":"search","function":{"name":"search","arguments":{"text":"x"}}}`:  searchX,
		`{"name":"search","arguments":{"type":"search","arguments":{"text":"x"}}}`: searchX,
		`{"name":"Search","arguments":{"text":"x"}}`:                               searchX,
		`{"type":"search","arguments":{"text":"delete_file"}}`:                     `search{"text":"delete_file"}`,
		`{"type":"delete_file","path":"a.log"}`:                                    `delete_file{"path":"a.log"}`,
		`{"type":"function","function":"run_tests"}`:                               `run_tests{}`,
		`{"type":"list_files","with":{"path":"a"}}`:                                `list_files{"path":"a"}`,
		`{"type":"find","arguments":{"text":"x"}}`:                                 `find{"text":"x"}`,
		`{"name":"get_row","id":"7"}`:                                              `get_row{"id":"7"}`,
		`{"name":"patch","input":"a b"}`:                                           `patch{"input":"a b"}`,
		`{"name":"proxy","arguments":{"name":"search","arguments":{"text":"x"}}}`:  `proxy{"name":"search","arguments":{"text":"x"}}`,
		`{"name":"search","arguments":{"text":"x","description":"Look for it"}}`:   `search{"text":"x","description":"Look for it"}`,
		`{"name":"Read","arguments":{"file_path":"a","offset":"","limit":4120.0}}`: `Read{"file_path":"a","limit":4120}`,
	} {
		for _, reply := range []string{payload, "<|tool_call|>[" + payload + "]", "<tool_call>" + payload + "</tool_call>"} {
			if got := written(expect(t, shapeConversation(t), reply, Calls).Calls); got != want {
				t.Errorf("%s: got %s, want %s", reply, got, want)
			}
		}
	}
}

func TestWrittenCallsAreMended(t *testing.T) {
	const glob = `Glob{"pattern":"*"}`
	for reply, want := range map[string]string{
		`<tool_calls>{"type":"Glob","pattern":"*"} {"path":"a","op":"delete_file"}`: glob + ` delete_file{"path":"a"}`,

		`<tool_call>{"pattern":"*","op":"Glob"}`:                                                                                      glob,
		`<tool_call>{"name":"default_api:glob","arguments":{"pattern":"*"}}`:                                                          glob,
		`<tool_call>default_api:Glob(pattern="*")`:                                                                                    glob,
		`<|python_start|>[glob(pattern="*")]<|python_end|>`:                                                                           glob,
		`[TOOL_CALLS]glob[ARGS]{"pattern":"*"}`:                                                                                       glob,
		`<tool_call>glob<arg_key>pattern</arg_key><arg_value>*</arg_value></tool_call>`:                                               glob,
		`<function=read><parameter=file_path>1</parameter><parameter=limit>2.0</parameter><parameter=offset> </parameter></function>`: `Read{"file_path":"1","limit":2}`,

		`<function=echo><parameter=message><![CDATA[a]]></parameter></function>`:           `echo{"message":"<![CDATA[a]]>"}`,
		`<invoke name="echo"><parameter name="message"><![CDATA[a]]></parameter></invoke>`: `echo{"message":"<![CDATA[a]]>"}`,
		`<function name="echo"><param name="message"><![CDATA[a]]></param></function>`:     `echo{"message":"a"}`,
		`<function name="echo"><param name="message"><![CDATA[ab</param></function>`:       `echo{"message":"<![CDATA[ab"}`,
	} {
		if got := written(expect(t, shapeConversation(t), reply, Calls).Calls); got != want {
			t.Errorf("%s: got %s, want %s", reply, got, want)
		}
	}
}

func TestUnreadObjectsKeepTheirName(t *testing.T) {
	for payload, name := range map[string]string{
		`{"type":"search","text":"delete_file"}`:                     "search",
		`{"type":"find","text":"x"}`:                                 "find",
		`{"type":"list_files","path":"a","with":{"deep":true}}`:      "list_files",
		`{"type":"list_files","a":{"path":"a"},"b":{"path":"b"}}`:    "list_files",
		`{"type":"list_files","folder":"a"}`:                         "list_files",
		`{"type":"run_tests","result":{"passed":3}}`:                 "run_tests",
		`{"function":{"name":"list_files"},"arguments":{"path":""}}`: "list_files",
		`{"name":"list_rows","id":"7"}`:                              "list_rows",
		`{"name":"get_row","id":"call_1"}`:                           "get_row",
		`{"type":"search","arguments":{}}`:                           "search",
		`{"op":"search","with":{"text":"a "b""}}`:                    "search",
		`{"type":"WebFetch","url":"a"}`:                              "WebFetch",
		`{"name":"twin","arguments":{}}`:                             "twin",
	} {
		got := expect(t, shapeConversation(t), "<tool_call>"+payload+"</tool_call>", Broken)
		if len(got.BrokenCalls) != 1 || got.BrokenCalls[0].Name != name {
			t.Errorf("%s holds %v, want a call of %s", payload, got.BrokenCalls, name)
		}
	}
}

func TestBareCallThatLacksAnArgumentIsBroken(t *testing.T) {
	expect(t, shapeConversation(t), `{"name":"Write","file_path":"a"}`, Broken)
	expect(t, shapeConversation(t), `{"type":"search","arguments":{}}`, Broken)
}

func TestRecordsAndCodeAreNotCalls(t *testing.T) {
	for _, reply := range []string{
		`{"type":"search","placeholder":"Find"}`, `{"type":"run_tests"}`, `{"step":"run_tests"}`, `{"shell":"Bash","version":5}`,
		`{"name":"Bash","description":"Runs a command."}`, `{"type":"function","name":"run_tests"}`,
		`{"name":"run_tests","input_schema":{"type":"object","properties":{}}}`, `{"tool":"run_tests","result":{"passed":3}}`,
		`{"name":"bash","args":["-c","ls"]}`, `{"name":"glob","pattern":"*"}`, `read(fd)`, `glob("*.py")`, `glob(pattern="*")`,
		`[{"type":"search","text":"a"},{"type":"banner","text":"b"}]`, `[{"name":"search","text":"a"},{"name":"logo","text":"b"}]`,
	} {
		expect(t, shapeConversation(t), reply, Text)
	}
	for _, reply := range []string{`{"event":"delete_file","path":"a"}`, `{"type":"delete_file","path":"a","by":"sam"}`} {
		expect(t, shapeConversation(t), reply, Unsure, Text)
	}
}

func TestNativeCallsAreMended(t *testing.T) {
	const same, listA = "=", `list_files{"path":"a"}`
	for _, c := range []struct {
		name, arguments, want string
		err                   error
	}{
		{"list_files", `{"type": "list_files", "arguments": {"path":"a"}}`, listA, nil},
		{"list_files", `{"function":"list_files","arguments":"{\"path\":\"a\"}"}`, listA, nil},
		{"list_files", `{"type":"function","function":{"name":"list_files","arguments":{"path":"a"}}}`, listA, nil},
		{"list_files", `{"type":"list_files","path":"a"}`, listA, nil},
		{"list_files", `{"tool_id":"list_files","with":{"path":"a"}}`, listA, nil},
		{"list_files", `{"arguments":{"path":"a"}}`, listA, nil},
		{"Read", `{"name":"Read","arguments":{"file_path":"a"}}`, `Read{"file_path":"a"}`, nil},
		{"search", `{"type":"search","text":"delete_file"}`, `search{"text":"delete_file"}`, nil},
		{"run_tests", `{"type":"function","function":"run_tests"}`, `run_tests{}`, nil},
		{"run_tests", `{"arguments":{}}`, `run_tests{}`, nil},
		{"ping", `{"name":"ping","arguments":{"a":1}}`, `ping{"a":1}`, nil},
		{"search", `{"type":"search","arguments":{}}`, `search{}`, ErrSchema},
		{"list_files", `{"type":"delete_file","arguments":{"path":"a"}}`, "", errEnvelope},
		{"list_files", `{"type":"delete_file","path":"a"}`, "", errEnvelope},
		{"list_files", `{"name":"unknown","arguments":{"path":"a"}}`, "", errEnvelope},
		{"list_files", `{"deep":true,"arguments":{"path":"a"}}`, "", errEnvelope},
		{"proxy", `{"name": "proxy", "arguments": {"name": "a"}}`, same, nil},
		{"find", `{"type": "find", "text": "x"}`, same, nil},
		{"search", `{"text": "x", "engine": "search", "args": ["-i"], "name": "first"}`, same, nil},
		{"ping", `{"name": "a", "arguments": {"b": 1}}`, same, nil},

		{"LIST_FILES", `{"path":"a"}`, listA, nil},
		{"functions.list_files", `{"path":"a"}`, listA, nil},
		{"default_api:List_files", `{"path":"a"}`, listA, nil},
		{"listfiles", `{}`, "", errUndeclared},
		{"cart.add", `{"a":1,"b":2}`, "", errUndeclared},
		{"webfetch", `{}`, "", errUndeclared},
		{"twin", `{}`, "", errUndeclared},
	} {
		if c.want == same {
			c.want = c.name + c.arguments
		}
		got, err := CheckCalls(shapeConversation(t), []llm.Call{call(c.name, c.arguments)})
		if written(got) != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s%s: got %s, %v; want %s, %v", c.name, c.arguments, written(got), err, c.want, c.err)
		}
	}
}
