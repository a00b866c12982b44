package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // the write fails if this does
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAPickIsTakenOutOfTheUsersSettings(t *testing.T) {
	claude := savedModel{format: jsonFormat, keys: []string{"model"}, choices: []Choice{{Name: "qwen"}}}
	codex := savedModel{format: tomlFormat, keys: []string{"model", "model_reasoning_effort"}}
	const untouched = ""
	for _, c := range []struct {
		savedModel
		before, saved, want string
	}{
		{claude, "", "{\n  \"model\": \"tsugi/a[1m]\"\n}\n", "{}\n"},
		{claude, `{"a": 1}`, "{\n  \"a\": 2,\n  \"model\": \"tsugi\"\n}", "{\n  \"a\": 2\n}"},
		{claude, `{"a": 1}`, "{\n  \"model\": \"tsugi\",\n  \"a\": 1\n}", "{\n  \"a\": 1\n}"},
		{claude, "\ufeff{\"model\": \"opus\"}", `{"a": {"model": "x"}, "model": "tsugi/a"}`, `{"a": {"model": "x"}, "model": "opus"}`},
		{claude, `{"model": "opus"}`, `{"model": "qwen"}`, `{"model": "opus"}`},
		{claude, `{"model": "opus"}`, "{}\n", "{\n  \"model\": \"opus\"\n}\n"},
		{claude, `{"model": "opus", "a": 1}`, "{\n  \"a\": 1\n}", "{\n  \"model\": \"opus\",\n  \"a\": 1\n}"},
		{claude, `{"a": 1, "model": "opus"}`, `{"a": 1, "mod`, untouched},
		{claude, `{"model": "opus"}`, `{"model": "haiku"}`, untouched},
		{claude, `{"model": "opus"}`, `{"model": "tsugihara"}`, untouched},
		{claude, `{}`, `{"a": {"model": "tsugi/a"}}`, untouched},
		{claude, `{}`, `{"a": [, "model": "tsugi/a"`, untouched},
		{claude, `{"model": "tsugi"}`, `{"model": "tsugi/a"}`, untouched},
		{codex, "", "model = \"tsugi/a\"\nmodel_reasoning_effort = \"low\"\n\n[tui]\n", "\n[tui]\n"},
		{codex, "\ufeffmodel = 'gpt' # mine\r\nmodel_reasoning_effort = \"high\"\r\n", "model = \"tsugi\" # mine\r\nmodel_reasoning_effort = \"low\"\r\n",
			"model = 'gpt' # mine\r\nmodel_reasoning_effort = \"high\"\r\n"},
		{codex, "[x]\nmodel = \"gpt\"\n", "model = \"tsugi/a\"\n[x]\nmodel = \"gpt\"\n", "[x]\nmodel = \"gpt\"\n"},
		{codex, "", "# model = \"tsugi\"\n[x]\nmodel = \"tsugi\"\n", untouched},
	} {
		file := filepath.Join(t.TempDir(), "kept-elsewhere")
		write(t, file, c.before)
		if c.path = file + ".link"; os.Symlink(file, c.path) != nil {
			c.path = file
		}
		var said strings.Builder
		stop := c.guard(&said)
		write(t, file, c.saved)
		stop()
		if c.want == untouched {
			c.want = c.saved
		}
		if got, _ := os.ReadFile(file); string(got) != c.want || said.Len() > 0 {
			t.Errorf("%q became %q, want %q. %s", c.saved, got, c.want, &said)
		}
	}
}
