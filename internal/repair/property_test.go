package repair

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"tsugi/internal/llm"
	"tsugi/internal/schema"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// fragments are what replies are spliced from, and what values are salted with.
var fragments = []string{
	"\n", "\n\n", " ", "\r\n", "\t", `"`, "'", `\`, "`", "```", "```json\n", "```python\n", "\n```\n", "{", "}", "[", "]",
	"(", ")", "<", ">", ",", ": ", ". ", "。", "> ", "é", "日本", "🚀", "&amp;", "null", "007", "Read", "add", "echo(",
	"I'll run it now.", "For example:", "Hello", ls, `ping()`, `add(a=1, b=2)`, `{"name": `, "<tool_call>", "</tool_call>",
	"</function>", "<parameter=a>", `invoke name="Read">`, "<calls>",
	"<think>", "</think>", "<|im_end|>", "<tool_response>", "Observation:", "Action: ", "[TOOL_CALLS]", "[ARGS]", "<b>",
}

func spliced(from []string, most int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(from), 0, most), func(parts []string) string {
		return strings.Join(parts, "")
	})
}

func drawChunks(t *rapid.T, reply string) []string {
	var chunks []string
	for reply != "" {
		n := rapid.IntRange(1, min(len(reply), 40)).Draw(t, "size")
		chunks, reply = append(chunks, reply[:n]), reply[n:]
	}
	return chunks
}

// The verdict does not depend on where chunks split, and text that is not a call comes out byte for byte.
func TestAnyReplyInAnyChunks(t *testing.T) {
	conv, parts := Conversation{Tools: testTools(t)}, slices.Concat(fragments, fragments, fragments)
	for _, s := range samples(t) {
		parts = append(parts, s.Text)
	}
	rapid.Check(t, func(t *rapid.T) {
		checkStream(t, conv, rapid.Bool().Draw(t, "cut"), drawChunks(t, spliced(parts, 8).Draw(t, "reply"))...)
	})
}

// A rendering writes a call in one dialect. %[1]s is the name, %[2]s the arguments as JSON, and %[3]s the arguments
// each written by pair, from a key and a value.
type rendering struct {
	call, pair, comma string
	raw               bool // strings stand bare
}

var renderings = []rendering{
	{call: `{"name": "%[1]s", "arguments": %[2]s}`},
	{call: "```json\n{\"parameters\": %[2]s, \"tool\": \"%[1]s\"}\n```"},
	{call: "<tool_call>\n{\"name\": \"%[1]s\", \"arguments\": %[2]s}\n</tool_call>"},
	{call: `[TOOL_CALLS] [{"name": "%[1]s", "arguments": %[2]s}]`},
	{call: `<|tools_prefix|>[{"%[1]s": %[2]s}]<|tools_suffix|>`},
	{call: `[TOOL_CALLS]%[1]s[ARGS]%[2]s`},
	{call: `<function=%[1]s>%[2]s</function>`},
	{call: "<｜tool▁call▁begin｜>function<｜tool▁sep｜>%[1]s\n```json\n%[2]s\n```<｜tool▁call▁end｜>"},
	{call: `<|tool_call_begin|>functions.%[1]s:0<|tool_call_argument_begin|>%[2]s<|tool_call_end|>`},
	{call: `<|channel|>commentary to=functions.%[1]s <|constrain|>json<|message|>%[2]s<|call|>`},
	{call: "Action: %[1]s\nAction Input: %[2]s"},
	{call: `%[1]s(%[2]s)`},
	{call: `[%[1]s(%[3]s)]`, pair: "%s=%s", comma: ", "},
	{call: "```tool_code\nprint(default_api.%[1]s(%[3]s))\n```", pair: "%s: %s", comma: ",\n"},
	{call: `<|tool_call>call:%[1]s{%[3]s}<tool_call|>`, pair: "%s:%s", comma: ","},
	{call: "<tool_call>\n<function=%[1]s>\n%[3]s</function>\n</tool_call>", pair: "<parameter=%s>\n%s\n</parameter>\n", raw: true},
	{call: "<tool_call>%[1]s%[3]s</tool_call>", pair: "<arg_key>%s</arg_key><arg_value>%s</arg_value>", raw: true},
	{call: `<invoke name="%[1]s">%[3]s</invoke>`, pair: `<parameter name="%s">%s</parameter>`, raw: true},
	{call: `<｜DSML｜invoke name="%[1]s">%[3]s</｜DSML｜invoke>`, pair: `<｜DSML｜parameter name="%s">%s</｜DSML｜parameter>`, raw: true},
	{call: `<|open|>call tool="%[1]s" index="1"<|sep|>%[3]s<|close|>call<|sep|>`,
		pair: `<|open|>argument key="%s"<|sep|>%s<|close|>argument<|sep|>`, raw: true},
	{call: "<%[1]s>\n%[3]s</%[1]s>", pair: "<%[1]s>\n%[2]s\n</%[1]s>\n", raw: true},
}

type saved struct {
	Text  string   `json:"text"`
	Count int64    `json:"count"`
	Force bool     `json:"force"`
	Tags  []string `json:"tags"`
}

const savedSchema = `{"properties": {"text": {"type": "string"}, "count": {"type": "integer"},
	"force": {"type": "boolean"}, "tags": {"type": "array", "items": {"type": "string"}}}}`

func marshal(v any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // these types always encode
	return strings.TrimSpace(out.String())
}

func (r rendering) write(name string, a saved) string {
	text := a.Text
	if !r.raw {
		text = marshal(text)
	}
	pairs := []string{
		fmt.Sprintf(r.pair, "text", text), fmt.Sprintf(r.pair, "count", marshal(a.Count)),
		fmt.Sprintf(r.pair, "force", marshal(a.Force)), fmt.Sprintf(r.pair, "tags", marshal(a.Tags)),
	}
	return fmt.Sprintf(r.call, name, marshal(a), strings.Join(pairs, r.comma))
}

func TestRenderedCallReadsBackEqual(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rapid.SampledFrom(renderings).Draw(t, "rendering")
		name := rapid.SampledFrom([]string{"save", "Save", "mcp__a-b__save", "notes.save"}).Draw(t, "name")
		a := saved{
			Text: spliced(fragments, 8).Draw(t, "text") + ";", Count: rapid.Int64().Draw(t, "count"),
			Force: rapid.Bool().Draw(t, "force"), Tags: []string{"#" + spliced(fragments, 3).Draw(t, "tag")},
		}
		if r.raw && !strings.Contains(r.pair, "\n") {
			a.Text = "x" + a.Text // an unpadded dialect cannot tell a first line break from padding
		}
		reply := r.write(name, a)
		conv := Conversation{Tools: []llm.Tool{{Name: name, Schema: []byte(savedSchema)}}}
		_, got := stream(conv, false, drawChunks(t, reply)...)
		if got.Verdict != Calls || len(got.Calls) != 1 || got.Calls[0].Name != name ||
			!schema.Equal(got.Calls[0].Arguments, []byte(marshal(a))) {
			t.Fatalf("%s\nreads as %s", reply, describe(got))
		}
		// No part of a call is ever made: it is all there, or it is not a call.
		part := Read(conv, reply[:rapid.IntRange(0, len(reply)).Draw(t, "end")], false)
		if part.Verdict == Calls && !sameCall(part.Calls[0], got.Calls[0]) {
			t.Fatalf("a part of %s\nreads as %s", reply, describe(part))
		}
	})
}

// FuzzLiteral holds the literal reader to encoding/json on JSON, and to valid output on anything else.
func FuzzLiteral(f *testing.F) {
	for _, seed := range []string{ls, `{a: (1, 'b',), 'c': r"\d", d: """x"""}`, `{a:<|"|>b<|"|>}`, `["\ud83d\udc4b", -1e5]`} {
		f.Add(seed)
	}
	conv := Conversation{Tools: testTools(f)}
	f.Fuzz(func(t *testing.T, text string) {
		out, err := wholeLiteral(text)
		if err == nil && (!json.Valid(out) || json.Valid([]byte(text)) && utf8.ValidString(text) && !schema.Equal(out, []byte(text))) {
			t.Fatalf("%q reads as %s", text, out)
		}
		checkStream(t, conv, false, `{"name": "ping", "arguments": `, text, "}")
		checkStream(t, conv, false, "[ping(a=", text, ")]")
	})
}

func FuzzRaw(f *testing.F) {
	for _, seed := range []string{
		"<parameter=todos>\n[]\n</parameter>", `<parameter name="to"><![CDATA[a]]></parameter>`,
		"<arg_key>to</arg_key><arg_value>a</arg_value>",
		"<todos><item><content>a</content><status>pending</status><tags><item>b</item></tags></item></todos>",
	} {
		f.Add(seed)
	}
	conv := Conversation{Tools: testTools(f)}
	f.Fuzz(func(t *testing.T, body string) {
		checkStream(t, conv, false, "<function=TodoWrite>", body, "</function>")
		checkStream(t, conv, false, "<tool_call>assign", body, "</tool_call>")
		checkStream(t, conv, false, "<ping", body, "</ping>")
	})
}

func FuzzScanner(f *testing.F) {
	for i, s := range samples(f) {
		f.Add(s.Text, s.User, uint8(i))
	}
	tools := slices.Concat(testTools(f), toolsets(f)["snake"], toolsets(f)["mcp"])
	f.Fuzz(func(t *testing.T, reply, user string, size uint8) {
		conv := Conversation{Tools: tools, Disallowed: []string{"WebFetch"}, User: func() string { return user }}
		checkStream(t, conv, size > 200, inChunks(reply, int(size%16)+1)...)
	})
}
