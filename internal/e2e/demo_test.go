package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	cmd := command(t.Context(), t, home, "demo")
	cmd.Env = append(cmd.Env, "TMPDIR="+home)
	out, err := cmd.CombinedOutput()
	must(t, err)

	scenes := strings.Split(string(out), "   before  ")
	if len(scenes) != 6 {
		t.Fatalf("want five scenes, got:\n%s", out)
	}
	holds(t, "the opening", scenes[0], "The backend is scripted")
	holds(t, "JSON", scenes[1], "<tool_call>", `tool call: Bash {"command":"go build ./..."`, "path    repaired")
	holds(t, "XML", scenes[2], `"timeout":120000`, "path    repaired")
	holds(t, "Python", scenes[3], "tool call: add", "tool call: echo", "path    repaired")
	holds(t, "the example", scenes[4], "path    text")
	lacks(t, "the example", scenes[4], "tool call:")
	holds(t, "the rescue", scenes[5], "broken", "build/cache", "path    rescued, from the model spare")

	left, err := os.ReadDir(home)
	must(t, err)
	equal(t, "the number of files left", len(left), 0)
}
