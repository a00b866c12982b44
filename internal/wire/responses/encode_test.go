package responses

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

var (
	fullTarget  = wire.Target{Wire: Spec, Model: "id"}
	plainTarget = wire.Target{Wire: Spec, Model: "id", Quirks: quirk.Set{quirk.FunctionsOnly}}
)

func encode(t testing.TB, req *llm.Request, target wire.Target) (rawjson.Value, []string) {
	t.Helper()
	prompt := wire.Fit(req, target, nil)
	return parse(t, string(encodeRequest(nil, prompt))), prompt.LeftOut
}

// expect compares members of a body with their JSON. An empty one must be absent.
func expect(t *testing.T, body rawjson.Value, want map[string]string) {
	t.Helper()
	for name, json := range want {
		if got := string(body.Get(name).Raw()); got != json {
			t.Errorf("%s\n got %s\nwant %s", name, got, json)
		}
	}
}

const agentHistory = `[{"type":"additional_tools","id":"at","tools":[{"type":"function","name":"wait"}]},` +
	`{"role":"user","content":"hi","new":1},{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"S"},` +
	`{"type":"web_search_call","id":"ws"},{"type":"custom_tool_call","call_id":"a","name":"apply_patch","input":"P"},` +
	`{"type":"function_call","call_id":"b","namespace":"mcp__pay","name":"charge","arguments":"{ }"},` +
	`{"type":"custom_tool_call_output","call_id":"a","output":"ok"},` +
	`{"type":"function_call_output","call_id":"b","output":[{"type":"input_image","image_url":"u"}]}]`

func TestEqualWiresPassEverything(t *testing.T) {
	same := map[string]string{
		"input": agentHistory, "tools": agentTools, "instructions": `"a\u0062"`, "future": `{"a": 1}`,
		"tool_choice": `{"type":"web_search","new":1}`, "reasoning": `{"effort":"ultra","context":"all_turns"}`,
		"text":    `{"verbosity":"low","format":{"type":"json_schema","description":"d","schema":{}}}`,
		"include": `["other","reasoning.encrypted_content"]`, "parallel_tool_calls": "true", "prompt_cache_key": `"k"`,
	}
	members := `"store":true,"previous_response_id":"resp_1"`
	for name, json := range same {
		members += `,"` + name + `":` + json
	}
	body, leftOut := encode(t, request(t, members), fullTarget)
	expect(t, body, same)
	expect(t, body, map[string]string{"model": `"id"`, "stream": "true", "store": "false", "previous_response_id": ""})
	if leftOut != nil {
		t.Errorf("left out %q", leftOut)
	}
}

func TestRemovedToolsVanishWhereverTheyStand(t *testing.T) {
	req := request(t, `"tools":`+agentTools+`,"tool_choice":{"type":"allowed_tools","mode":"auto","tools":[`+
		`{"type":"function","name":"shell"},{"type":"function","namespace":"mcp__pay","name":"refund"}]},"input":[`+
		`{"type":"additional_tools","tools":[{"type":"namespace","name":"n","tools":[{"type":"custom","name":"x"}]}]},`+
		`{"type":"tool_search_call","call_id":"c","arguments":{}},`+
		`{"type":"tool_search_output","call_id":"c","tools":[{"type":"function","name":"y"}]}]`)
	req.Tools = slices.DeleteFunc(req.Tools, func(tool llm.Tool) bool { return tool.Name != "mcp__pay__refund" })
	body, _ := encode(t, req, fullTarget)
	expect(t, body, map[string]string{
		"tools": `[{"type":"namespace","name":"mcp__pay","description":"Payments.",` +
			`"tools":[{"type":"function","name":"refund"}]}]`,
		"tool_choice": `{"type":"allowed_tools","mode":"auto",` +
			`"tools":[{"type":"function","name":"refund","namespace":"mcp__pay"}]}`,
		"input": `[{"type":"tool_search_call","call_id":"c","arguments":{}},` +
			`{"type":"tool_search_output","call_id":"c","tools":[]}]`,
	})
}

func TestCallsWithoutSourceKeepTheirForm(t *testing.T) {
	req := request(t, `"tools":`+agentTools+`,"input":"hi"`).With(
		llm.Message{Role: llm.Assistant, Blocks: []llm.Block{
			{Kind: llm.BlockCall, ID: "a", Name: "apply_patch", Arguments: []byte(`{"input":"P\n"}`)},
			{Kind: llm.BlockCall, ID: "b", Name: "mcp__pay__charge", Arguments: []byte(`{}`)},
		}},
		llm.Message{Blocks: []llm.Block{{Kind: llm.BlockResult, ID: "a"}, {Kind: llm.BlockResult, ID: "b"}}})
	body, _ := encode(t, req, fullTarget)
	expect(t, body, map[string]string{"input": `[` +
		`{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]},` +
		`{"type":"custom_tool_call","call_id":"a","name":"apply_patch","input":"P\n"},` +
		`{"type":"function_call","call_id":"b","name":"charge","namespace":"mcp__pay","arguments":"{}"},` +
		`{"type":"custom_tool_call_output","call_id":"a","output":""},` +
		`{"type":"function_call_output","call_id":"b","output":""}]`})
}

func TestBackendOfFunctionsOnly(t *testing.T) {
	body, leftOut := encode(t, request(t, `"future":1,"tools":`+agentTools+`,"input":`+agentHistory), plainTarget)
	expect(t, body, map[string]string{"future": "", "input": `[` +
		`{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]},` +
		`{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"S"},` +
		`{"type":"function_call","call_id":"a","name":"apply_patch","arguments":"{\"input\":\"P\"}"},` +
		`{"type":"function_call","call_id":"b","name":"mcp__pay__charge","arguments":"{ }"},` +
		`{"type":"function_call_output","call_id":"a","output":"ok"},` +
		`{"type":"function_call_output","call_id":"b","output":""},` +
		`{"type":"message","role":"user","content":[{"type":"input_image","image_url":"u","detail":"auto"}]}]`})
	for tool := range body.Get("tools").Items() {
		if !tool.Get("type").Is("function") || !tool.Get("parameters").Exists() || !isFalse(tool.Get("strict")) {
			t.Errorf("offered %s", tool.Raw())
		}
	}
	if n := body.Get("tools").Len(); n != 6 || !slices.Contains(leftOut, "tool web_search") {
		t.Errorf("offered %d tools, and left out %q", n, leftOut)
	}
}

func TestRequestOfAnotherWire(t *testing.T) {
	media := func(kind llm.BlockKind, mediaType string) llm.Block {
		return llm.Block{Kind: kind, Media: &llm.Media{Type: mediaType, Data: rawjson.String("AA")}}
	}
	req := &llm.Request{
		Wire: "chat", System: []llm.Block{llm.TextBlock("a"), llm.TextBlock("b")}, MaxTokens: 1, Stop: []string{"x"},
		Sampling: llm.Sampling{Temperature: []byte("0"), TopP: []byte("1"), Seed: []byte("1")}, Effort: llm.EffortLow,
		Format: &llm.Format{Schema: []byte("{}")}, Tools: []llm.Tool{{Name: "look"}},
		Choice: llm.Choice{Mode: llm.ChoiceRequired, Only: []string{"look"}, Serial: true},
		Messages: []llm.Message{
			{Blocks: []llm.Block{media(llm.BlockAudio, "audio/mpeg"), media(llm.BlockPDF, "application/pdf")}},
			{Role: llm.Assistant, Blocks: []llm.Block{
				llm.TextBlock("On it."), {Kind: llm.BlockCall, ID: "c", Name: "look", Arguments: []byte("{}")},
			}},
			{Blocks: []llm.Block{{Kind: llm.BlockResult, ID: "c", Content: []llm.Block{media(llm.BlockImage, "image/png")}}}},
		},
	}
	target := fullTarget
	target.CacheKey, target.Quirks = "run", target.Quirks.With(quirk.NoField.Of("top_p"))
	body, leftOut := encode(t, req, target)
	expect(t, body, map[string]string{
		"instructions": `"a\n\nb"`, "max_output_tokens": "16", "temperature": "0", "top_p": "", "prompt_cache_key": `"run"`,
		"reasoning": `{"effort":"low"}`, "include": `["reasoning.encrypted_content"]`, "parallel_tool_calls": "false",
		"text":        `{"format":{"type":"json_schema","name":"reply","schema":{},"strict":false}}`,
		"tool_choice": `{"type":"function","name":"look"}`,
		"input": `[{"type":"message","role":"user","content":[` +
			`{"type":"input_audio","input_audio":{"data":"AA","format":"mp3"}},` +
			`{"type":"input_file","filename":"document.pdf","file_data":"data:application/pdf;base64,AA"}]},` +
			`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"On it.","annotations":[]}]},` +
			`{"type":"function_call","call_id":"c","name":"look","arguments":"{}"},` +
			`{"type":"function_call_output","call_id":"c","output":[` +
			`{"type":"input_image","image_url":"data:image/png;base64,AA","detail":"auto"}]}]`,
	})
	if want := []string{"top_p", "seed", "stop"}; !slices.Equal(leftOut, want) {
		t.Errorf("left out %q, want %q", leftOut, want)
	}
}

func TestEffortIsTheRoutesOrNone(t *testing.T) {
	req := request(t, `"input":"hi","reasoning":{"effort":"low","summary":"auto"},"include":["reasoning.encrypted_content"]`)
	req.Effort, req.EffortChanged = llm.EffortHigh, true
	body, _ := encode(t, req, fullTarget)
	expect(t, body, map[string]string{"reasoning": `{"effort":"high","summary":"auto"}`})

	target := fullTarget
	target.Quirks = target.Quirks.With(quirk.Set{quirk.NoEffort})
	body, _ = encode(t, req, target)
	expect(t, body, map[string]string{"reasoning": "", "include": ""})
}

func capturedTurn(t testing.TB, name string) *llm.Request {
	t.Helper()
	body, err := os.ReadFile("../../../../shared/requests/" + name)
	if err != nil {
		t.Skip(err)
	}
	req, err := decodeRequest(parse(t, string(body)))
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func TestEachTurnBeginsWithTheLast(t *testing.T) {
	first, second := capturedTurn(t, "codex-turn1.json"), capturedTurn(t, "codex-turn2.json")
	for _, target := range []wire.Target{fullTarget, plainTarget} {
		before, _ := encode(t, first, target)
		after, _ := encode(t, second, target)
		expect(t, after, map[string]string{
			"tools": string(before.Get("tools").Raw()), "instructions": string(before.Get("instructions").Raw()),
		})
		if !bytes.HasPrefix(after.Get("input").Raw(), bytes.TrimSuffix(before.Get("input").Raw(), []byte("]"))) {
			t.Errorf("with %+v, the second input does not begin with the first", target.Quirks)
		}
	}
	body, _ := encode(t, second, fullTarget)
	for name, value := range second.Source.Members() {
		if !name.Is("model") {
			expect(t, body, map[string]string{name.Decode(): string(value.Raw())})
		}
	}
}

func TestAToolOutlivesTheResultThatDeclaredIt(t *testing.T) {
	const orphan = `{"type":"tool_search_output","call_id":"c","tools":[{"type":"function","name":"found"}]}`
	body, _ := encode(t, request(t, `"input":[`+orphan+`]`), fullTarget)
	expect(t, body, map[string]string{
		"tools": `[{"type":"function","name":"found","parameters":{"type":"object","properties":{}},"strict":false}]`,
	})
}

func BenchmarkRequest(b *testing.B) {
	const call = `,{"type":"function_call","call_id":"ID","name":"shell","arguments":"{\"cmd\":\"cat a.go\"}"}`
	turn := call + `,{"type":"function_call_output","call_id":"ID","output":"` + strings.Repeat(`\treturn a + b\n`, 270) + `"}`
	body := []byte(`{"model":"m","tools":` + agentTools + `,"input":[{"role":"user","content":"hi"}`)
	for i := 0; len(body) < 2<<20; i++ {
		body = append(body, strings.ReplaceAll(turn, "ID", string([]byte{'a' + byte(i%26), 'a' + byte(i/26)}))...)
	}
	body = append(body, "]}"...)
	out := make([]byte, 0, 2*len(body))
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		v, _ := rawjson.Parse(body)
		req, err := decodeRequest(v)
		if err != nil {
			b.Fatal(err)
		}
		encodeRequest(out, wire.Fit(req, fullTarget, nil))
	}
}
