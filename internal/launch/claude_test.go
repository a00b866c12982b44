package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const userSettings = "home/.claude/settings.json"

// inProject moves to a fresh folder that has some files, and a home in it.
func inProject(t *testing.T, files map[string]string) (folder string) {
	folder = t.TempDir()
	t.Chdir(folder)
	t.Setenv("HOME", filepath.Join(folder, "home"))
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	t.Setenv(claudeHeaders, "")
	for path, text := range files {
		write(t, path, text)
	}
	return folder
}

// claudeGets returns the one file of settings that Claude Code is given.
func claudeGets(t *testing.T, target Target, args ...string) (settings object) {
	t.Helper()
	setup, err := prepareClaude(target, t.TempDir(), args)
	if err != nil {
		t.Fatal(err)
	}
	if path := flagValue(setup.args, "--settings"); path != setup.args[1] {
		t.Fatalf("%s takes the place of tsugi's settings", path)
	}
	data, _ := os.ReadFile(setup.args[1])
	if err := json.Unmarshal(data, &settings); err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestTheUsersStatusLineWins(t *testing.T) {
	const own = `{"statusLine": {"type": "command", "command": "mine"}}`
	for _, c := range []struct {
		file, args string
		ours       bool
	}{
		{"unread.json", "", true},
		{userSettings, "", false},
		{".claude/settings.json", "", false},
		{".claude/settings.local.json", "", false},
		{"mine.json", "--settings mine.json", false},
		{userSettings, "--setting-sources project,local", true},
		{userSettings, "--setting-sources=", true},
	} {
		inProject(t, map[string]string{c.file: "\ufeff" + own + "\r\n"})
		line := string(claudeGets(t, Target{}, strings.Fields(c.args)...)["statusLine"])
		if strings.Contains(line, "status --line") != c.ours || strings.Contains(line, "mine") != (c.file == "mine.json") {
			t.Errorf("%+v: the line is %s", c, line)
		}
	}

	inProject(t, map[string]string{".claude/settings.local.json": own, "below/a": ""})
	if err := exec.Command("git", "init").Run(); err != nil {
		t.Fatal(err)
	}
	t.Chdir("below")
	if line := claudeGets(t, Target{})["statusLine"]; line != nil {
		t.Errorf("below a repository's root the line is %s", line)
	}
}

func TestTheUsersSettingsAndHeadersSurvive(t *testing.T) {
	folder := inProject(t, map[string]string{
		userSettings: `{"env": {"ANTHROPIC_CUSTOM_HEADERS": "x-tsugi-policy: jp\r\nX-Tsugi-Policy: cheap\nX-Team: a"}}`,
		"ci/mine.json": `{"env": {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: b", "ANTHROPIC_BASE_URL": "elsewhere", "MINE": "1"},
			"permissions": {"deny": ["Read(/keys/**)", "Read(//etc/**)", "Bash(/bin/rm:*)"]}}`,
	})
	t.Setenv(claudeHeaders, "X-Shell: 1\nX-Tsugi-Launch: outer\nX-Tsugi-Run: mine")
	const own = `X-Shell: 1\nX-Team: b\n%sX-Tsugi-Policy: jp, cheap\nX-Tsugi-Run: %s"`
	for want, target := range map[string]Target{
		fmt.Sprintf(own, "", "mine"):                  {URL: "here"},
		fmt.Sprintf(own, `X-Tsugi-Launch: L\n`, "r1"): {URL: "here", Run: "r1", Launch: "L"},
	} {
		got := encode(claudeGets(t, target, "--settings", "ci/mine.json"))
		for _, want := range []string{
			want, `"ANTHROPIC_BASE_URL":"here"`, `"MINE":"1"`, `["Read(/` + folder + `/ci/keys/**)","Read(//etc/**)","Bash(/bin/rm:*)"]`,
		} {
			if !strings.Contains(got, want) {
				t.Errorf("%s is not in %s", want, got)
			}
		}
	}
	for source, want := range map[string]string{"absent.json": "absent.json", "{oops": "expected a JSON object"} {
		if _, err := prepareClaude(Target{}, t.TempDir(), []string{"--settings", source}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: the error is %v", source, err)
		}
	}
}

func TestClaudeCodeIsToldEachWindowThatItCanTake(t *testing.T) {
	inProject(t, map[string]string{userSettings: `{"autoCompactWindow": 500000}`})
	target := Target{Model: anyModel, Window: 200_000}
	for _, window := range []int{0, 32768, 160_000, 200_000, 400_000, 2_000_000} {
		target.Choices = append(target.Choices, Choice{Pick: fmt.Sprint(window), Window: window})
	}
	picker, windows := target.claudePicker(readClaudeSettings(nil))
	var names []string
	for _, row := range picker.Options {
		names = append(names, row.Model)
	}
	const want = "[0 32768 160000 200000 400000[1m] 2000000[1m]] map[160000:{160000} 2000000:{500000} 400000:{400000}]"
	if got := fmt.Sprint(names, windows); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestClaudeCodesAliasesReachTheModelsOfThoseNames(t *testing.T) {
	inProject(t, nil)
	t.Setenv("ANTHROPIC_DEFAULT_SONNET_MODEL", "")
	for routed, want := range map[bool]string{false: "tsugi/sonnet", true: ""} {
		target := Target{RoutesClaude: routed, Choices: []Choice{{Name: "sonnet", Pick: "tsugi/sonnet"}, {Name: "haiku", Pick: "tsugi/haiku"}}}
		if env := target.claudeEnv(nil); env["ANTHROPIC_DEFAULT_SONNET_MODEL"] != want || env["ANTHROPIC_DEFAULT_HAIKU_MODEL"] != "" {
			t.Errorf("with routes for its ids: %t, it gets %v", routed, env)
		}
	}
}
