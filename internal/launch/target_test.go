package launch

import (
	"fmt"
	"strings"
	"testing"
)

var listed = []Choice{
	{ID: "qwen", Name: "qwen", Pick: "tsugi/qwen", Window: 32768},
	{ID: "tsugi/sonnet", Name: "sonnet", Pick: "tsugi/sonnet", Window: 200000, Paid: true},
	{ID: "tsugi/mixed", Name: "mixed", Pick: "tsugi/mixed", Window: 8, Rerouted: true},
	{ID: "toolless", Name: "toolless", Window: 9},
	{ID: "\x1b[2J", Name: "\x1b[2J", Pick: "tsugi/\x1b[2J"},
	{ID: "tsugi", Name: "tsugi", Pick: "tsugi", Window: 32768},
}

func TestToNameAModelIsToPickIt(t *testing.T) {
	for name, want := range map[string]string{
		"": "tsugi 32768", "sonnet": "tsugi/sonnet 200000", "tsugi/sonnet": "tsugi/sonnet 200000", "mixed": "mixed 8",
		"toolless": "toolless 9", "claude-sonnet-4-6": "claude-sonnet-4-6 32768",
	} {
		var target Target
		target.choose(listed, name)
		got := fmt.Sprint(target.Model, " ", target.Window)
		for _, c := range target.Choices {
			got += " " + c.Name
		}
		if want += " tsugi qwen sonnet mixed"; got != want {
			t.Errorf("%q gives %s, want %s", name, got, want)
		}
	}
}

func TestOpencodesModelsAndHeaders(t *testing.T) {
	t.Setenv(opencodeVariable, `{"provider": {"tsugi": {"options": {"headers": {"X-Tsugi-Policy": "jp", "X-Tsugi-Launch": "outer"}}}}}`)
	target := Target{Run: "r1"}
	target.choose(append(listed, Choice{Name: "{file:~/key}", Pick: "tsugi/{file:~/key}"}), "sonnet")
	setup, err := prepareOpencode(target, "", nil)
	got := setup.env[opencodeVariable]
	for _, want := range []string{
		`"model":"tsugi/sonnet"`, `"sonnet":{"id":"tsugi/sonnet","name":"sonnet (paid)"`, `"headers":{"X-Tsugi-Policy":"jp","X-Tsugi-Run":"r1"}`,
		`"reserved":25000`, `"context":200000,"input":200000`, fmt.Sprint(`"context":32768,"input":`, 32768-4096+25000),
	} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("%s is not in %s (%v)", want, got, err)
		}
	}
	if strings.Contains(got, "{file:") {
		t.Errorf("a model's name would have a file read: %s", got)
	}
}
