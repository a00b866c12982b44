package responses

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// agentTools has one tool of each kind that Codex declares.
const agentTools = `[{"type":"function","name":"shell","strict":false,"parameters":{"type":"object"}},` +
	`{"type":"custom","name":"apply_patch","description":"Edit.",` +
	`"format":{"type":"grammar","syntax":"lark","definition":"start: hunk+"}},` +
	`{"type":"namespace","name":"mcp__pay","description":"Payments.","tools":[` +
	`{"type":"function","name":"charge","description":"Charge."},{"type":"function","name":"refund"}]},` +
	`{"type":"tool_search","execution":"client","parameters":{"type":"object"}},{"type":"web_search"}]`

func parse(t testing.TB, text string) rawjson.Value {
	t.Helper()
	v, err := rawjson.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

// request decodes a body with those members beside the model.
func request(t testing.TB, members string) *llm.Request {
	t.Helper()
	req, err := decodeRequest(parse(t, `{"model":"m",`+members+`}`))
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func sketch(blocks []llm.Block) string {
	var parts []string
	for _, b := range blocks {
		fields := []string{b.Kind.String(), b.ID, b.Name, b.Text.Decode(), string(b.Signature), string(b.Arguments)}
		if b.Media != nil {
			fields = append(fields, b.Media.Type, b.Media.Name, string(b.Media.Data), string(b.Media.URL))
		}
		fields = append(fields, sketch(b.Content))
		parts = append(parts, "<"+strings.Join(slices.DeleteFunc(fields, func(s string) bool { return s == "" }), " ")+">")
	}
	return strings.Join(parts, "")
}

func TestDecodeItems(t *testing.T) {
	user := func(part string) string { return `{"role":"user","content":[` + part + `]}` }
	for _, c := range []struct {
		item, want string
		respelt    bool
	}{
		{item: `{"role":"developer","content":"Be brief."}`, want: "system <text Be brief.>"},
		{item: `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"a"},` +
			`{"type":"refusal","refusal":"b"}]}`, want: "assistant <text a><text b>"},
		{item: user(`{"type":"input_image","image_url":"data:image/png;base64,AA"}`), want: "user <image image/png AA>"},
		{item: user(`{"type":"input_image","file_id":"f"}`), want: "user <opaque input_image>"},
		{item: user(`{"type":"input_audio","input_audio":{"format":"mp3","data":"AA"}}`), want: "user <audio audio/mpeg AA>"},
		{item: user(`{"type":"input_audio","audio_url":"data:audio/wav;base64,AA"}`), want: "user <audio audio/wav AA>"},
		{item: user(`{"type":"input_file","filename":"a.pdf","file_data":"JVBERi0"}`),
			want: "user <pdf application/pdf a.pdf JVBERi0>"},
		{item: user(`{"type":"input_file","file_data":"data:text/csv;base64,AA"}`), want: "user <opaque input_file>"},
		{item: `{"type":"reasoning","id":"rs","summary":[{"text":"a"},{"text":"b"}],"content":null,"encrypted_content":"S"}`,
			want: "assistant <reasoning rs a\n\nb S>"},
		{item: `{"type":"function_call","call_id":"c","namespace":"mcp__pay","name":"charge","arguments":"{\"n\": 1}"}`,
			want: `assistant <call c mcp__pay__charge {"n": 1}>`},
		{item: `{"type":"function_call","call_id":"c","name":"shell","arguments":"{\"a"}`,
			want: `assistant <call c shell {"unparsed_arguments":"{\"a"}>`, respelt: true},
		{item: `{"type":"function_call","call_id":"c","name":"shell","arguments":{}}`,
			want: `assistant <call c shell {}>`, respelt: true},
		{item: `{"type":"custom_tool_call","call_id":"c","name":"apply_patch","input":"a\n\"b\""}`,
			want: `assistant <call c apply_patch {"input":"a\n\"b\""}>`},
		{item: `{"type":"tool_search_call","call_id":"c","execution":"client","arguments":{"query":"q"}}`,
			want: `assistant <call c tool_search {"query":"q"}>`},
		{item: `{"type":"tool_search_call","execution":"server","arguments":{}}`, want: "assistant <opaque tool_search_call>"},
		{item: `{"type":"custom_tool_call_output","call_id":"c","output":[{"type":"input_text","text":"ok"},` +
			`{"type":"input_image","image_url":"http://example.com/a"}]}`,
			want: "user <result c <text ok><image http://example.com/a>>"},
		{item: `{"type":"agent_message","author":"/root","content":[{"type":"input_text","text":"go"}]}`,
			want: "user <opaque agent_message Message from /root:\ngo>"},
		{item: `{"type":"compaction","content":7}`, want: "user <opaque compaction>"},
	} {
		message := request(t, `"tools":`+agentTools+`,"input":[`+c.item+`]`).Messages[0]
		if got := message.Role.String() + " " + sketch(message.Blocks); got != c.want {
			t.Errorf("%s\n got %q\nwant %q", c.item, got, c.want)
		}
		if message.Blocks[0].Mended != c.respelt {
			t.Errorf("%s: mended: %v", c.item, !c.respelt)
		}
	}
}

func TestDecodeTools(t *testing.T) {
	const found = `{"type":"tool_search_output","call_id":"c","execution":"client","tools":[` +
		`{"type":"namespace","name":"mcp__db__","tools":[{"type":"function","name":"query","defer_loading":true}]}]}`
	req := request(t, `"tools":`+agentTools+`,"input":[{"type":"additional_tools","tools":[`+
		`{"type":"namespace","name":"functions","tools":[{"type":"custom","name":"exec"}]},`+
		`{"type":"function","name":"mcp__pay__charge"}]},`+found+`,`+found+`]`)
	var got []string
	for _, tool := range req.Tools {
		got = append(got, fmt.Sprint(tool.Name, " ", tool.Form, " ", tool.Deferred))
	}
	want := []string{
		"shell 0 false", "apply_patch 1 false", "mcp__pay__charge 0 false", "mcp__pay__refund 0 false",
		"tool_search 2 false", "web_search 3 false", "exec 1 false", "mcp__pay__charge_7 0 false", "mcp__db__query 0 false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	for name, words := range map[string]string{"apply_patch": "lark grammar:\nstart: hunk+", "mcp__pay__charge": "Payments."} {
		if text := req.Tool(name).Description.Decode(); !strings.Contains(text, words) {
			t.Errorf("%s is described as %q", name, text)
		}
	}
	if got := sketch(req.Messages[1].Blocks); !strings.Contains(got, "mcp__db__query") {
		t.Errorf("the search's result is %s", got)
	}
}

func TestDecodeSettings(t *testing.T) {
	req := request(t, `"input":"hi","instructions":"Be brief.","stream":true,"max_output_tokens":50,"temperature":0.50,`+
		`"reasoning":{"effort":"high","summary":"auto"},"previous_response_id":"resp_7","prompt_cache_key":"k",`+
		`"client_metadata":{"thread_id":"t"},"include":["reasoning.encrypted_content"],"parallel_tool_calls":false,`+
		`"text":{"verbosity":"low","format":{"type":"json_schema","name":"n","schema":{},"strict":true}},`+
		`"tools":`+agentTools+`,"tool_choice":{"type":"allowed_tools","mode":"required","tools":[`+
		`{"type":"custom","name":"apply_patch"},{"type":"function","namespace":"mcp__pay","name":"refund"}]}`)
	req.Source, req.Tools = rawjson.Value{}, nil
	want := &llm.Request{
		Wire: "responses", Model: "m", Stream: true, System: []llm.Block{llm.TextBlock("Be brief.")},
		Messages: []llm.Message{llm.Say(llm.User, "hi")}, MaxTokens: 50, Sampling: llm.Sampling{Temperature: []byte("0.50")},
		Choice: llm.Choice{Mode: llm.ChoiceRequired, Only: []string{"apply_patch", "mcp__pay__refund"}, Serial: true},
		Format: &llm.Format{Name: "n", Schema: []byte("{}"), Strict: true}, Effort: llm.EffortHigh,
		CacheKey: "k", Session: "t", Previous: "7", Keep: true,
		Unread: []string{"client_metadata", "text.verbosity", "reasoning.summary"},
	}
	if !reflect.DeepEqual(req, want) {
		t.Errorf("got %+v\nwant %+v", req, want)
	}
	if request(t, `"input":"hi","store":false`).Keep {
		t.Error("a reply is kept although store is false")
	}
}

func TestDecodeNamesTheFieldAtFault(t *testing.T) {
	for members, field := range map[string]string{
		`"input":"a","model":null`:               "model",
		`"stream":true`:                          "input",
		`"input":[]`:                             "input",
		`"input":7`:                              "input",
		`"input":[7]`:                            "input.0",
		`"input":[null]`:                         "input.0.role",
		`"input":[{"role":"tool"}]`:              "input.0.role",
		`"input":[{"role":"user","content":{}}]`: "input.0.content",
		`"input":[{"role":"user","content":[{"type":"input_text"}]}]`: "input.0.content.0.text",
		`"input":[{"type":"function_call","name":"a"}]`:               "input.0.call_id",
		`"input":[{"type":"item_reference","id":"a"}]`:                "input.0.type",
		`"input":"a","background":true`:                               "background",
		`"input":"a","conversation":"c"`:                              "conversation",
		`"input":"a","max_output_tokens":0`:                           "max_output_tokens",
		`"input":"a","tools":[{"type":"function"}]`:                   "tools.0.name",
		`"input":"a","tools":[null]`:                                  "tools.0",
		`"input":"a","tool_choice":"any"`:                             "tool_choice",
		`"input":"a","tool_choice":{"type":"function","name":"x"}`:    "tool_choice",
		`"input":"a","text":{"format":{"type":"json_schema"}}`:        "text.format.schema",
	} {
		_, err := decodeRequest(parse(t, `{"model":"m",`+members+`}`))
		if fault := llm.AsFault(err, llm.Down); fault == nil || fault.Kind != llm.Invalid || fault.Field != field {
			t.Errorf("%s: got %#v, want a fault in %s", members, fault, field)
		}
	}
}
