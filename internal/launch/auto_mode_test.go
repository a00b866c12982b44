package launch

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWhenClaudeCodeStartsInAutoMode(t *testing.T) {
	const user, project = "home/.claude/settings.json", ".claude/settings.json"
	for _, c := range []struct {
		args           string
		modes          map[string]string // by the file that states each
		terminal, auto bool
	}{
		{args: "-p go --permission-mode auto", auto: true},
		{args: "--permission-mode=auto -p go", auto: true},
		{args: "--permission-mode auto --permission-mode plan"},
		{args: "-p auto"},
		{args: "-p -- --permission-mode=auto"},
		{args: "--permission-mode"},
		{args: `--settings {"permissions":{"defaultMode":"auto"}}`, auto: true},
		{args: "--settings=mine.json", modes: map[string]string{"mine.json": "auto"}, auto: true},
		{args: "-p go", modes: map[string]string{user: "auto"}, auto: true},
		{args: "--permission-mode acceptEdits", modes: map[string]string{user: "auto"}},
		{args: "--dangerously-skip-permissions", modes: map[string]string{user: "auto"}},
		{args: "-p go", modes: map[string]string{project: "auto"}},
		{args: "-p go", modes: map[string]string{project: "acceptEdits", user: "auto"}},
		{terminal: true, auto: true},
		{terminal: true, args: "-p go"},
		{terminal: true, modes: map[string]string{user: "default"}},
	} {
		folder := t.TempDir()
		t.Chdir(folder)
		t.Setenv("HOME", filepath.Join(folder, "home"))
		t.Setenv("CLAUDE_CONFIG_DIR", "")
		for path, mode := range c.modes {
			write(t, path, `{"permissions":{"defaultMode":"`+mode+`"}}`)
		}
		if mode := permissionMode(strings.Fields(c.args), c.terminal); (mode == autoMode) != c.auto {
			t.Errorf("%+v: the mode is %q", c, mode)
		}
	}
}
