package launch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tsugi/internal/lazy"
)

// claudeSettings are the user's own, the weakest first. Managed ones are not among them: they outrank tsugi's anyway.
type claudeSettings []claudeLayer

// A claudeLayer is what tsugi must know of one source of settings.
type claudeLayer struct {
	Env struct {
		Headers string `json:"ANTHROPIC_CUSTOM_HEADERS"`
	} `json:"env"`
	Permissions struct {
		DefaultMode string `json:"defaultMode"`
	} `json:"permissions"`
	StatusLine    *struct{} `json:"statusLine"`
	CompactWindow int       `json:"autoCompactWindow"`

	ofProject bool
}

func claudeUserSettings() string {
	return filepath.Join(agentFolder("CLAUDE_CONFIG_DIR", ".claude"), "settings.json")
}

// readClaudeSettings reads those that Claude Code will, when it is started here with some arguments.
func readClaudeSettings(args []string) claudeSettings {
	layers := make(claudeSettings, 1)
	layers[0].Env.Headers = os.Getenv(claudeHeaders)
	add := func(source string, ofProject bool) {
		layer := claudeLayer{ofProject: ofProject}
		data, _ := readSettings(source)
		_ = json.Unmarshal(data, &layer) // Claude Code reports what is wrong with them
		layers = append(layers, layer)
	}
	sources, rest := cutFlag(args, "--setting-sources")
	reads := func(source string) bool { return len(rest) == len(args) || strings.Contains(sources, source) }
	if reads("user") {
		add(claudeUserSettings(), false)
	}
	if reads("project") {
		add(".claude/settings.json", true)
	}
	if reads("local") {
		add(".claude/settings.local.json", true)
		add(filepath.Join(repositoryRoot(), ".claude/settings.local.json"), true)
	}
	add(flagValue(args, "--settings"), false)
	return layers
}

// repositoryRoot returns the main checkout of the repository that holds the working folder, or "".
func repositoryRoot() string {
	out, _ := exec.Command("git", "rev-parse", "--path-format=absolute", "--git-common-dir").Output() // empty outside one
	if path := strings.TrimSpace(string(out)); filepath.Base(path) == ".git" {
		return filepath.Dir(path)
	}
	return ""
}

func inline(source string) bool { return strings.HasPrefix(strings.TrimSpace(source), "{") }

// readSettings takes JSON, or a file's name.
func readSettings(source string) ([]byte, error) {
	if inline(source) {
		return []byte(source), nil
	}
	data, err := os.ReadFile(source)
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces bad bytes
	return data, err
}

// anchoredRule fits the start of a rule whose path is relative to its settings file.
var anchoredRule = lazy.Regexp(`"(Read|Edit|Write)\(/[^/]`)

// givenClaudeSettings returns those of the user's --settings, if any, fit to stand in a file in another folder.
func givenClaudeSettings(source string) (object, error) {
	settings := object{}
	if source == "" {
		return settings, nil
	}
	data, err := readSettings(source)
	if err != nil {
		return nil, fmt.Errorf("--settings: %w", err)
	}
	if json.Unmarshal(data, &settings) != nil || settings == nil {
		return nil, errors.New("--settings: expected a JSON object, or the name of a file that holds one")
	}
	if rules := settings["permissions"]; rules != nil && !inline(source) {
		folder, err := filepath.Abs(filepath.Dir(source))
		if err != nil {
			return nil, err
		}
		quoted := encode("(/" + strings.TrimSuffix(filepath.ToSlash(folder), "/"))
		settings["permissions"] = anchoredRule().ReplaceAllFunc(rules, func(rule []byte) []byte {
			return []byte(strings.Replace(string(rule), "(", quoted[1:len(quoted)-1], 1))
		})
	}
	return settings, nil
}

func (s claudeSettings) hasStatusLine() bool {
	return slices.ContainsFunc(s, func(layer claudeLayer) bool { return layer.StatusLine != nil })
}

// headers returns every custom header, each from the strongest source that has it.
func (s claudeSettings) headers() map[string]string {
	all := map[string]string{}
	for _, layer := range s {
		own := http.Header{}
		for line := range strings.Lines(layer.Env.Headers) {
			if name, value, ok := strings.Cut(line, ":"); ok {
				own.Add(strings.TrimSpace(name), strings.TrimSpace(value))
			}
		}
		for name, values := range own {
			all[name] = strings.Join(values, ", ")
		}
	}
	return all
}

func (s claudeSettings) compactWindow() (window int) {
	for _, layer := range s {
		window = cmp.Or(layer.CompactWindow, window)
	}
	return window
}

func (s claudeSettings) defaultMode() (mode string) {
	for _, layer := range s {
		if stated := layer.Permissions.DefaultMode; stated != autoMode || !layer.ofProject { // a project may choose any other
			mode = cmp.Or(stated, mode)
		}
	}
	return mode
}
