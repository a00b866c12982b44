package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRepairCommands(t *testing.T) {
	dir := t.TempDir()
	tools, cases := filepath.Join(dir, "tools.json"), filepath.Join(dir, "cases.jsonl")
	for path, content := range map[string]string{
		tools: `[{"name":"get","input_schema":{"properties":{"id":{"type":"integer"}}}}]`,
		cases: `{"tools":"simple","text":"add(a=1, b=2)","expect":"text"}`,
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	repair := func(more ...string) []string { return append([]string{"repair", "--tools", tools}, more...) }
	for _, c := range []struct {
		args        []string
		stdin, want string
		code        int
	}{
		{repair(), "\ufeffI'll fetch it.\r\nget(id='9007199254740993')\r\n",
			`{"verdict":"calls","calls":[{"name":"get","arguments":{"id":9007199254740993}}],"text":"I'll fetch it.\r\n"`, 0},
		{repair(), "For example:\n\nget(id=1)", `{"verdict":"text","calls":[],"text":"For example:\n\nget(id=1)"`, 0},
		{repair("--user", "Don't run it."), "get(id=1)", `{"verdict":"unsure","calls":[{`, 0},
		{repair("--result", "say get(id=1)"), "get(id=1)", `{"verdict":"text"`, 0},
		{repair("--cut"), "get(id=1)", `{"verdict":"broken","calls":[]`, 0},
		{[]string{"repair"}, "", "--tools must name", 1},
		{[]string{"repair", "--tools", cases}, "", `cases.jsonl:1: "tools" must be a list`, 1},
		{[]string{"bench", "repair"}, "", "FALSE POSITIVES", 0},
		{[]string{"bench", "repair", "--json", cases}, "", `"false_positives": 1`, 1},
		{[]string{"bench", "repair", "absent.jsonl"}, "", "absent.jsonl", 1},
	} {
		var out strings.Builder
		code := Run(t.Context(), c.args, strings.NewReader(c.stdin), &out, &out)
		if code != c.code || !strings.Contains(out.String(), c.want) {
			t.Errorf("%v on %q: exit %d and %s\nwant exit %d and %s", c.args, c.stdin, code, &out, c.code, c.want)
		}
	}
}

func TestRepairTakesAnAgentsRequest(t *testing.T) {
	freeForm := filepath.Join(t.TempDir(), "request.json")
	err := os.WriteFile(freeForm, []byte(`{"model":"m","input":"Go.","tools":[{"type":"custom","name":"apply_patch"}]}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	const recorded = "../e2e/testdata/"
	for _, c := range []struct{ files, name, arguments, want string }{
		{recorded + "claude-code-*.json", "Bash", `{"command":"ls"}`, `"verdict":"calls"`},
		{recorded + "opencode-*.json", "bash", `{"command":"ls","description":"List files"}`, `"verdict":"calls"`},
		{recorded + "codex-*.json", "exec_command", `{"cmd":"ls"}`, `"verdict":"calls"`},
		{recorded + "codex-*.json", "exec_command", `{}`, `is required`},
		{recorded + "codex-*.json", "goals__get_goal", `{}`, `"verdict":"calls"`},
		{recorded + "codex-*.json", "web_search", `{}`, `not allowed here`},
		{freeForm, "apply_patch", `{"input":"a"}`, `"verdict":"calls"`},
	} {
		files, _ := filepath.Glob(c.files)
		if len(files) == 0 {
			t.Errorf("no file is %s", c.files)
		}
		for _, file := range files {
			var out strings.Builder
			reply := strings.NewReader(`<tool_call>{"name":"` + c.name + `","arguments":` + c.arguments + `}</tool_call>`)
			if Run(t.Context(), []string{"repair", "--tools", file}, reply, &out, &out); !strings.Contains(out.String(), c.want) {
				t.Errorf("%s with %s: got %s, want %s", c.name, file, &out, c.want)
			}
		}
	}
}
