package chat

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

const (
	hello    = `"messages":[{"role":"user","content":"hi"}]`
	readTool = `{"type":"function","function":{"name":"read","parameters":{"type":"object"}}}`
	rawTool  = `{"type":"custom","custom":{"name":"patch"}}`
)

func parse(tb testing.TB, text string) rawjson.Value {
	tb.Helper()
	v, err := rawjson.Parse([]byte(text))
	if err != nil {
		tb.Fatalf("%v in %s", err, text)
	}
	return v
}

// request decodes a body that has a model and these members.
func request(tb testing.TB, members string) *llm.Request {
	tb.Helper()
	req, err := decodeRequest(parse(tb, `{"model":"m",`+members+`}`))
	if err != nil {
		tb.Fatal(err)
	}
	return req
}

func describe(blocks []llm.Block) string {
	var parts []string
	for _, b := range blocks {
		fields := []string{b.Kind.String(), b.ID, b.Name, string(b.Text), string(b.Arguments), string(b.Signature)}
		if b.Media != nil {
			fields = append(fields, b.Media.Type, b.Media.Name, string(b.Media.Data), string(b.Media.URL))
		}
		if b.Mark {
			fields = append(fields, "marked")
		}
		fields = append(fields, describe(b.Content))
		parts = append(parts, "("+strings.Join(strings.Fields(strings.Join(fields, " ")), " ")+")")
	}
	return strings.Join(parts, "")
}

func TestDecodeMessage(t *testing.T) {
	user := func(part string) string { return `{"role":"user","content":[` + part + `]}` }
	calls := func(call string) string { return `{"role":"assistant","content":null,"tool_calls":[` + call + `]}` }
	for _, test := range []struct {
		message, want string
		respelt       bool
	}{
		{message: `{"role":"developer","content":"a\nb"}`, want: `system(text a\nb)`},
		{message: user(`{"type":"text","text":"a","cache_control":{}}`), want: "user(text a marked)"},
		{message: `{"role":"user","content":"a","cache_control":{}}`, want: "user(text a marked)"},
		{message: `{"role":"tool","tool_call_id":"c","content":"ok"}`, want: "user(result c (text ok))"},
		{message: `{"role":"tool","tool_call_id":"c","content":null}`, want: "user(result c)"},
		{message: `{"role":"assistant","content":"a","reasoning_content":"r"}`, want: "assistant(reasoning r)(text a)"},
		{message: `{"role":"assistant","content":null,"refusal":"no"}`, want: "assistant(text no)"},
		{
			message: user(`{"type":"image_url","image_url":{"url":"data:image/png;base64,QQ=="}}`),
			want:    "user(image image/png QQ==)",
		},
		{message: user(`{"type":"image_url","image_url":"https://a.test/i"}`), want: "user(image https://a.test/i)"},
		{
			message: user(`{"type":"input_audio","input_audio":{"data":"QQ==","format":"mp3"}}`),
			want:    "user(audio audio/mpeg QQ==)",
		},
		{
			message: user(`{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,QQ=="}}`),
			want:    "user(pdf application/pdf a.pdf QQ==)",
		},
		{message: user(`{"type":"file","file":{"file_data":"QQ=="}}`), want: "user(pdf application/pdf QQ==)"},
		{message: user(`{"type":"file","file":{"file_data":"data:text/csv;base64,QQ=="}}`), want: "user(opaque file)"},
		{message: user(`{"type":"file","file":{"file_id":"f"}}`), want: "user(opaque file)"},
		{message: user(`{"type":"video_url"}`), want: "user(opaque video_url)"},
		{
			message: calls(`{"id":"c","function":{"name":"f","arguments":"{\"b\":1,\"a\":2}"},
				"extra_content":{"google":{"thought_signature":"S"}}}`),
			want: `assistant(call c f {"b":1,"a":2} S)`,
		},
		{
			message: calls(`{"id":"c","type":"custom","custom":{"name":"f","input":"x\ny"}}`),
			want:    `assistant(call c f {"input":"x\ny"})`,
		},
		{calls(`{"id":"c","function":{"name":"f","arguments":""}}`), `assistant(call c f {})`, true},
		{calls(`{"id":"c","function":{"name":"f","arguments":{"a":1}}}`), `assistant(call c f {"a":1})`, true},
		{calls(`{"id":"c","function":{"name":"f","arguments":"{a"}}`), `assistant(call c f {"unparsed_arguments":"{a"})`, true},
	} {
		message := request(t, `"messages":[`+test.message+`]`).Messages[0]
		got := message.Role.String() + describe(message.Blocks)
		mended := message.Has(llm.BlockCall) && message.Blocks[len(message.Blocks)-1].Mended
		if got != test.want || mended != test.respelt {
			t.Errorf("%s\n got %s, mended: %t\nwant %s", test.message, got, mended, test.want)
		}
	}
}

func TestDecodeSettings(t *testing.T) {
	const tools = `"tools":[` + readTool + `,` + rawTool + `],`
	allowed := func(list string) string {
		return tools + `"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[` + list + `]}}`
	}
	for members, want := range map[string]llm.Request{
		`"stream":true,"n":1,"max_tokens":5,"max_completion_tokens":7`: {Stream: true, MaxTokens: 7},
		`"stop":null,"tools":null,"tool_choice":null,"user":null`:      {},

		`"stop":"x","temperature":0.50`:            {Stop: []string{"x"}, Sampling: llm.Sampling{Temperature: []byte("0.50")}},
		`"stop":["x","y"],"prompt_cache_key":"k"`:  {Stop: []string{"x", "y"}, CacheKey: "k"},
		`"reasoning_effort":"high"`:                {Effort: llm.EffortHigh},
		`"reasoning":{"effort":"none"}`:            {Effort: llm.EffortNone},
		`"reasoning_effort":"default","store":1`:   {Unread: []string{"store", "reasoning_effort"}},
		`"response_format":{"type":"text"}`:        {},
		`"response_format":{"type":"json_object"}`: {Format: &llm.Format{}},
		`"response_format":{"type":"json_schema","json_schema":{"name":"n","strict":true,"schema":{}}}`: {
			Format: &llm.Format{Name: "n", Strict: true, Schema: []byte("{}")},
		},

		tools + `"tool_choice":"required","parallel_tool_calls":false`: {Choice: llm.Choice{Mode: llm.ChoiceRequired, Serial: true}},
		tools + `"tool_choice":` + rawTool:                             {Choice: llm.Choice{Mode: llm.ChoiceRequired, Only: []string{"patch"}}},
		allowed(readTool):                                              {Choice: llm.Choice{Only: []string{"read"}}},
		allowed(""):                                                    {Choice: llm.Choice{Mode: llm.ChoiceNone}},
	} {
		got := request(t, hello+","+members)
		want.Wire, want.Model, want.Source, want.Messages, want.Tools = "chat", "m", got.Source, got.Messages, got.Tools
		if !reflect.DeepEqual(*got, want) {
			t.Errorf("%s\n got %+v\nwant %+v", members, *got, want)
		}
	}
}

func TestDecodeNamesTheField(t *testing.T) {
	with := func(members string) string { return `{"model":"m",` + hello + `,` + members + `}` }
	message := func(members string) string { return `{"model":"m","messages":[{` + members + `}]}` }
	for _, test := range [][2]string{
		{`[]`, ""},
		{`null`, "model"},
		{`{` + hello + `}`, "model"},
		{`{"model":"m"}`, "messages"},
		{`{"model":"m","messages":[]}`, "messages"},
		{`{"model":"m","messages":"hi"}`, "messages"},
		{`{"model":"m","messages":[7]}`, "messages.0"},
		{message(`"content":"a"`), "messages.0.role"},
		{message(`"role":"robot","content":"a"`), "messages.0.role"},
		{message(`"role":"function","content":"a"`), "messages.0.role"},
		{message(`"role":"user"`), "messages.0.content"},
		{message(`"role":"user","content":1`), "messages.0.content"},
		{message(`"role":"user","content":[{"type":"text"}]`), "messages.0.content.0.text"},
		{message(`"role":"user","content":[{"type":"image_url","image_url":{}}]`), "messages.0.content.0.image_url.url"},
		{message(`"role":"tool","content":"a"`), "messages.0.tool_call_id"},
		{message(`"role":"assistant","tool_calls":[{"function":{}}]`), "messages.0.tool_calls.0.function.name"},
		{message(`"role":"assistant","tool_calls":[{"type":"x"}]`), "messages.0.tool_calls.0.type"},
		{message(`"role":"assistant","function_call":{}`), "messages.0.function_call"},
		{with(`"n":2`), "n"},
		{with(`"functions":[{"name":"f"}]`), "functions"},
		{with(`"modalities":["text","audio"]`), "modalities.1"},
		{with(`"max_tokens":0`), "max_tokens"},
		{with(`"stream":"yes"`), "stream"},
		{with(`"stream_options":true`), "stream_options"},
		{with(`"temperature":"hot"`), "temperature"},
		{with(`"stop":[1]`), "stop.0"},
		{with(`"response_format":{"type":"xml"}`), "response_format.type"},
		{with(`"tools":[{"type":"function"}]`), "tools.0.function"},
		{with(`"tools":[{"function":{"name":""}}]`), "tools.0.function.name"},
		{with(`"tools":[` + readTool + `,` + readTool + `]`), "tools.1.function.name"},
		{with(`"tool_choice":"always"`), "tool_choice"},
		{with(`"tool_choice":"required"`), "tool_choice"},
		{with(`"tools":[` + readTool + `],"tool_choice":` + rawTool), "tool_choice"},
	} {
		_, err := decodeRequest(parse(t, test[0]))
		if fault := llm.AsFault(err, llm.Down); fault == nil || fault.Kind != llm.Invalid || fault.Field != test[1] {
			t.Errorf("%s: got %+v, want a fault in %q", test[0], fault, test[1])
		}
	}
}

// Whatever is decoded must encode to a request that can itself be decoded.
func FuzzDecode(f *testing.F) {
	f.Add(fmt.Sprintf(`{"model":"m",%s,"tools":[%s,%s],"tool_choice":%[3]s,"stop":"x"}`, hello, readTool, rawTool))
	f.Add(`{"model":"m",` + history + `,"reasoning_effort":"low","response_format":{"type":"json_object"}}`)
	f.Add(`{"model":"m","messages":[{"role":"user","content":[` + mediaParts + `]}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		v, err := rawjson.Parse([]byte(body))
		if err != nil {
			return
		}
		req, err := decodeRequest(v)
		if err != nil {
			if llm.AsFault(err, llm.Down).Kind != llm.Invalid {
				t.Fatalf("got %#v, want an Invalid fault", err)
			}
			return
		}
		parse(t, string(encodeRequest(nil, wire.Fit(req, wire.Target{Wire: Spec}, nil))))
		req.Wire = "other"
		encoded := string(encodeRequest(nil, wire.Fit(req, wire.Target{Wire: Spec}, nil)))
		if _, err := decodeRequest(parse(t, encoded)); err != nil {
			t.Fatalf("%v in %s", err, encoded)
		}
	})
}
