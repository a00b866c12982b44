package chat

import (
	"slices"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/wire"
)

const (
	opening    = `{"model":"id","stream":true,"stream_options":{"include_usage":true},`
	pastCall   = `{"id":"c","type":"function","function":{"name":"read","arguments":"{\"p\":1}"}}`
	pastResult = `{"role":"tool","tool_call_id":"c","content":"ok"}`
	history    = `"messages":[{"role":"system","content":"s"},{"role":"user","content":"hi"},` +
		`{"role":"assistant","content":null,"tool_calls":[` + pastCall + `]},` + pastResult + `]`
	mediaParts = `{"type":"text","text":"see"},{"type":"image_url","image_url":{"url":"data:image/png;base64,QQ=="}},` +
		`{"type":"input_audio","input_audio":{"data":"QQ==","format":"mp3"}},` +
		`{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,QQ=="}}`
)

func encode(tb testing.TB, req *llm.Request, target wire.Target) (body string, leftOut []string) {
	tb.Helper()
	target.Wire, target.Model = Spec, "id"
	prompt := wire.Fit(req, target, nil)
	body = string(encodeRequest(nil, prompt))
	parse(tb, body)
	return body, prompt.LeftOut
}

// foreign returns a request that a Chat backend must be told from the canonical form alone.
func foreign(tb testing.TB, members string) *llm.Request {
	req := request(tb, members)
	req.Wire = "other"
	return req
}

func TestEncodeGivesBackWhatWasDecoded(t *testing.T) {
	const tools = `"tools":[` + readTool + `],`
	for _, test := range []struct {
		members  string
		sameWire bool // only a backend of the client's wire can be given it
	}{
		{members: history},
		{members: `"messages":[{"role":"user","content":[` + mediaParts + `]}]`},
		{members: `"max_tokens":9,"temperature":1.0,"top_k":4,"stop":["x"],"reasoning_effort":"low",` + hello},
		{members: `"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":{},"strict":true}},` + hello},
		{members: `"response_format":{"type":"json_object"},` + hello},
		{members: `"tool_choice":"none","parallel_tool_calls":false,` + tools + hello},
		{members: `"tool_choice":{"type":"function","function":{"name":"read"}},` + tools + hello},
		{`"max_completion_tokens":9,"prompt_cache_key":"k","thinking":{"x":1},"new\"":[1, 2],` + hello, true},
		{`"tool_choice":"auto","parallel_tool_calls":true,"tools":[{"type":"web_search"}],` + hello, true},
		{`"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[` + rawTool + `]}},` +
			`"tools":[` + rawTool + `],` + hello, true},
		{`"messages":[{"role":"developer", "name":"n", "content":[{"type":"new","x":"\u00e9"}]}]`, true},
	} {
		requests := []*llm.Request{request(t, test.members)}
		if !test.sameWire {
			requests = append(requests, foreign(t, test.members))
		}
		for _, req := range requests {
			if got, leftOut := encode(t, req, wire.Target{}); got != opening+test.members+"}" || leftOut != nil {
				t.Errorf("from %s, left out %q\n got %s\nwant %s", req.Wire, leftOut, got, opening+test.members+"}")
			}
		}
	}
}

func TestEncodeForTarget(t *testing.T) {
	thinking := strings.Replace(history, `"content":null`, `"content":null,"reasoning_content":"r"`, 1)
	effort := func(level string) *llm.Request { return request(t, hello+`,"reasoning_effort":"`+level+`"`) }
	user := func(parts string) string { return `"messages":[{"role":"user","content":[` + parts + `]}]` }
	failed := foreign(t, history)
	failed.Messages[3].Blocks[0].IsError = true
	for name, test := range map[string]struct {
		req          *llm.Request
		quirks       quirk.Set
		want, absent string
		leftOut      string
	}{
		"refused field": {
			req: request(t, hello+`,"store":true`), quirks: quirk.NoField.Of("store"),
			absent: "store", leftOut: "store",
		},
		"refused stream options": {
			req: request(t, hello), quirks: quirk.NoField.Of("stream_options"), absent: "include_usage",
		},
		"usage is always asked for": {
			req:  request(t, hello+`,"stream":false,"stream_options":{"include_usage":false,"x":1}`),
			want: `"stream":true,"stream_options":{"include_usage":true,"x":1}`, absent: "false",
		},
		"limit": {
			req: request(t, hello+`,"max_tokens":99`), quirks: quirk.Set{quirk.MaxCompletionTokens, "max_output=5"},
			want: `"max_completion_tokens":5`, absent: "max_tokens",
		},
		"effort object": {
			req: effort("low"), quirks: quirk.Set{quirk.EffortObject},
			want: `"reasoning":{"effort":"low"}`, absent: "reasoning_effort",
		},
		"effort on": {
			req: effort("medium"), quirks: quirk.Set{quirk.EffortSwitch},
			want: `"thinking":{"type":"enabled"},"reasoning_effort":"high"`,
		},
		"effort off": {
			req: effort("none"), quirks: quirk.Set{quirk.EffortSwitch},
			want: `"thinking":{"type":"disabled"}`, absent: "reasoning_effort",
		},
		"effort absent": {
			req: effort("low"), quirks: quirk.Set{quirk.NoEffortField}, absent: "low", leftOut: "reasoning_effort",
		},
		"effort lacking":      {req: effort("low"), quirks: quirk.Set{quirk.NoEffort}, absent: "low"},
		"target's cache key":  {req: foreign(t, hello), quirks: quirk.Set{quirk.CacheKey}, want: `"prompt_cache_key":"run"`},
		"cache key not taken": {req: foreign(t, hello+`,"prompt_cache_key":"k"`), absent: "cache", leftOut: "prompt_cache_key"},
		"mark on a result": {
			req: foreign(t, history), quirks: quirk.Set{quirk.CacheMarks},
			want: `"c","content":[{"type":"text","text":"ok","cache_control":{"type":"ephemeral"}}]`,
		},
		"mark on the client's own part": {
			req: request(t, user(`{"type":"text","text":"a","x":1}`)), quirks: quirk.Set{quirk.CacheMarks},
			want: `[{"type":"text","text":"a","x":1,"cache_control":{"type":"ephemeral"}}]`,
		},
		"text is one string": {
			req:  foreign(t, user(`{"type":"text","text":"a"},{"type":"text","text":"b","cache_control":{}}`)),
			want: `"content":"a\n\nb"`,
		},
		"reasoning replayed":  {req: foreign(t, thinking), quirks: quirk.Set{quirk.NeedsReasoning}, want: `"reasoning_content":"r"`},
		"reasoning supplied":  {req: request(t, history), quirks: quirk.Set{quirk.NeedsReasoning}, want: `"reasoning_content":" "`},
		"reasoning not taken": {req: request(t, thinking), want: pastCall, absent: "reasoning"},
		"signature": {
			req: foreign(t, history), quirks: quirk.Set{quirk.SignedCalls},
			want: `"extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}}`,
		},
		"failed result": {req: failed, want: `"content":"Error: ok"`},
		"image in a result": {
			req:  foreign(t, strings.Replace(history, `"ok"`, `[{"type":"image_url","image_url":{"url":"u"}}]`, 1)),
			want: `"},{"role":"user","content":[{"type":"image_url","image_url":{"url":"u"}}]}]`,
		},
		"PDF by URL": {
			req:  foreign(t, user(`{"type":"file","file":{"file_data":"https://a.test/a.pdf"}}`)),
			want: `"content":"[Left out: pdf given by URL.]"`, leftOut: "pdf given by URL",
		},
		"developer refused": {
			req: request(t, strings.Replace(history, "system", "developer", 1)), quirks: quirk.Set{quirk.NoLateSystem},
			want: `{"role":"system","content":"s"}`,
		},
		"free-form tool as a function": {
			req:  foreign(t, hello+`,"tools":[`+rawTool+`]`),
			want: `"parameters":` + string(wire.FreeformSchema),
		},
		"cut arguments": {
			req: request(t, strings.Replace(history, `1}"`, `"`, 1)), want: `"arguments":"{\"unparsed_arguments\":`,
		},
		"speaker's name": {
			req: foreign(t, `"messages":[{"role":"user","name":"n","content":"a"}]`), absent: "name", leftOut: "messages.name",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, leftOut := encode(t, test.req, wire.Target{Quirks: test.quirks, CacheKey: "run"})
			if !strings.Contains(got, test.want) || test.absent != "" && strings.Contains(got, test.absent) {
				t.Errorf("got %s\nwant it with %s and without %s", got, test.want, test.absent)
			}
			if test.leftOut != "" && !slices.Contains(leftOut, test.leftOut) {
				t.Errorf("left out %q, want %q", leftOut, test.leftOut)
			}
		})
	}
}

func TestATurnBeginsWithTheOneBefore(t *testing.T) {
	const tools = `"tools":[` + readTool + `],`
	before, _ := encode(t, foreign(t, tools+`"messages":[{"role":"system","content":"s"},
		{"role":"user","content":[{"type":"text","text":"hi","cache_control":{}}]}]`), wire.Target{})
	after, _ := encode(t, foreign(t, history+`,`+tools+`"stream":true`), wire.Target{})
	if !strings.HasPrefix(after, strings.TrimSuffix(before, "]}")) {
		t.Errorf("%s\ndoes not begin with\n%s", after, before)
	}
}

func BenchmarkRequest(b *testing.B) {
	result := strings.Replace(pastResult, "ok", strings.Repeat(`a line of a \"file\"\n`, 200), 1)
	turn := `,{"role":"assistant","content":"Reading.","tool_calls":[` + pastCall + `]},` + result
	body := `{"model":"m","messages":[{"role":"user","content":"hi"}` + strings.Repeat(turn, 450) + `]}`
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	var encoded []byte
	for b.Loop() {
		req, err := decodeRequest(parse(b, body))
		if err != nil {
			b.Fatal(err)
		}
		encoded = encodeRequest(encoded[:0], wire.Fit(req, wire.Target{Wire: Spec}, nil))
	}
}
