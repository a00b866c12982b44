package e2e

import (
	"os"
	"testing"

	"tsugi/internal/script"
)

// Each reply answers opencode's own request, and costs one call of the model unless it cannot be mended.
func TestRepliesThatReadInOneWayAreMended(t *testing.T) {
	t.Parallel()
	body, err := os.ReadFile("testdata/opencode-turn1.json")
	must(t, err)
	tagged := func(payload string) script.Reply { return script.Say("<tool_call>" + payload + "</tool_call>") }
	const ls, rescue = `{"command":"ls"}`, `{"command":"pwd"}`
	var first slot
	model, second := answering(t, "chat", first.answer), scripted(t, "chat", script.Use("bash", rescue))
	s := serve(t, chain(model, second))
	for _, tc := range []struct {
		name  string
		reply script.Reply
		want  string
	}{
		{"an unlisted argument", tagged(`{"name":"bash","arguments":{"command":"ls","description":"List files"}}`),
			`{"command":"ls","description":"List files"}`},
		{"the name under another key", script.Say(`<|tool_call|>[{"type":"bash","arguments":` + ls + `}]`), ls},
		{"arguments beside the name", tagged(`{"type":"bash","command":"ls"}`), ls},
		{"the envelope as arguments", script.Use("bash", `{"type":"bash","arguments":`+ls+`}`), ls},
		{"a prefix and another case", script.Use("functions.Bash", ls), ls},
		{"a decimal point", script.Use("bash", `{"command":"ls","timeout":4120.0}`), `{"command":"ls","timeout":4120}`},
		{"a blank", script.Use("bash", `{"command":"ls","timeout":""}`), ls},
		{"CDATA", tagged(`<function=bash><parameter=command><![CDATA[x]]></parameter></function>`), `{"command":"<![CDATA[x]]>"}`},
		{"leaked markup", script.Use("bash", `{"command":"ls</arg_value><arg_key>workdir</arg_key><arg_value>src"}`),
			`{"command":"ls","workdir":"src"}`},
		{"leaked markup with two readings", script.Use("bash", `{"command":"ls</parameter><parameter=command>rm a"}`), rescue},
	} {
		t.Run(tc.name, func(t *testing.T) {
			first.set(tc.reply)
			before := model.asked()
			r := clients["chat"].ask(t.Context(), s.url, &exchange{body: string(body)})
			r.makes(t, script.Call{Name: "bash", Arguments: tc.want})
			equal(t, "the arguments' bytes", r.calls[0].Arguments, tc.want)
			equal(t, "the calls of the model", model.asked()-before, 1)
		})
	}
}
