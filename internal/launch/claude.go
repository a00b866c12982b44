package launch

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const claudeHeaders = "ANTHROPIC_CUSTOM_HEADERS"

// prepareClaude uses a settings file, since plain variables lose to the env block of the user's own, and settings on
// the command line would show the key to every user of the machine. Claude Code reads only the last --settings, so any
// of the user's go into that file too.
func prepareClaude(t Target, folder string, args []string) (setup, error) {
	given, rest := cutFlag(args, "--settings")
	settings, err := givenClaudeSettings(given)
	if err != nil {
		return setup{}, err
	}
	own := readClaudeSettings(args)
	env := t.claudeEnv(own)
	settings.merge("env", env)
	if len(t.Choices) > 0 {
		picker, windows := t.claudePicker(own)
		settings.set("modelPicker", picker)
		settings.merge("modelSettings", windows)
	}
	if line, ok := claudeStatusLine(); ok && !own.hasStatusLine() {
		settings.set("statusLine", line)
	}
	path := filepath.Join(folder, "settings.json")
	return setup{
		args:  append([]string{"--settings", path}, rest...),
		env:   env,
		saves: []savedModel{{claudeUserSettings(), jsonFormat, []string{"model"}, t.Choices}},
	}, os.WriteFile(path, []byte(encode(settings)), 0o600)
}

func (t Target) claudeEnv(own claudeSettings) map[string]string {
	env := t.variables()
	maps.Copy(env, map[string]string{
		"ANTHROPIC_BASE_URL":   t.URL,
		"ANTHROPIC_AUTH_TOKEN": t.Key,
		"ANTHROPIC_API_KEY":    "",

		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"CLAUDE_CODE_GATEWAY_HINT_HEADERS":         "1",       // names turns, subagents and side requests
		"CLAUDE_CODE_ATTRIBUTION_HEADER":           "0",       // that line differs between runs, and leads the prompt
		"ENABLE_TOOL_SEARCH":                       "false",   // a tool that is declared late empties the cache
		"CLAUDE_STREAM_IDLE_TIMEOUT_MS":            "3600000", // so that keep-alives hold it past ten minutes
	})
	// Each of these would take its prompts to a provider, past tsugi and its policies.
	for provider := range strings.FieldsSeq("BEDROCK MANTLE ANTHROPIC_AWS VERTEX ANTHROPIC_GOOGLE_CLOUD FOUNDRY GATEWAY") {
		env["CLAUDE_CODE_USE_"+provider] = ""
	}
	if t.Model != "" {
		env["ANTHROPIC_MODEL"] = t.Model
		env["ANTHROPIC_DEFAULT_MODEL"] = t.Model // the picker's first row would name one of Anthropic's
	}
	// Claude Code turns these two names into ids of its own. It uses haiku unasked, so that stays as it is.
	for _, c := range t.Choices {
		variable := "ANTHROPIC_DEFAULT_" + strings.ToUpper(c.Name) + "_MODEL"
		if (c.Name == "sonnet" || c.Name == "opus") && !t.RoutesClaude && os.Getenv(variable) == "" {
			env[variable] = c.Pick
		}
	}
	if t.Window > 0 {
		env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = strconv.Itoa(claudeWindow(t.Window))
		env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = strconv.Itoa(outputLimit)
	}
	headers := t.withHeaders(own.headers())
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lines = append(lines, name+": "+headers[name])
	}
	env[claudeHeaders], env[RunVariable] = strings.Join(lines, "\n"), headers[runHeader]
	return env
}

// claudeWindow is the window to tell Claude Code, which has no setting for the reserve. It keeps 20000 tokens for a
// reply, and compacts 13000 before those. In a small window even that margin is too much beside its own first request:
// it would compact at every turn, and give up. There the margin is cut to a sixteenth of the window.
func claudeWindow(window int) int {
	const kept, margin, roomy = 20000, 13000, 65536
	told := window + kept - min(reserve(window), kept)
	if window < roomy {
		told += margin - window/16
	}
	return told
}

type modelPicker struct {
	Replace bool        `json:"replaceBuiltInOptions"`
	Options []pickerRow `json:"options"`
}

type pickerRow struct {
	Model       string `json:"model"`
	Label       string `json:"label"`
	Description string `json:"description"`
}

type modelSettings struct {
	Window int `json:"autoCompactWindow"`
}

// claudePicker returns the picker, and the windows of its models. Claude Code has one window for all the models that it
// does not know. A model of its own can only have a smaller one, down to a limit, or a million tokens by a mark on its
// name. So a larger one takes the mark, which is not sent, and is then made smaller.
func (t Target) claudePicker(own claudeSettings) (modelPicker, map[string]modelSettings) {
	const least, most, mark = 100_000, 1_000_000, "[1m]"
	picker, windows := modelPicker{Replace: t.Model != ""}, map[string]modelSettings{}
	for _, choice := range t.Choices {
		row := pickerRow{choice.Pick, choice.Name, choice.Description}
		if window := claudeWindow(choice.Window); choice.Window != t.Window && window >= least {
			windows[choice.Pick] = modelSettings{min(window, most, cmp.Or(own.compactWindow(), most))}
			if choice.Window > t.Window {
				row.Model += mark
			}
		}
		picker.Options = append(picker.Options, row)
	}
	return picker, windows
}

type statusLine struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Seconds int    `json:"refreshInterval"` // without it the line stands still during a call
}

// claudeStatusLine names this very program, which may not be on the PATH.
func claudeStatusLine() (_ statusLine, ok bool) {
	path, err := os.Executable()
	if err == nil {
		path, err = syntax.Quote(filepath.ToSlash(path), syntax.LangPOSIX)
	}
	return statusLine{"command", path + " status --line", 2}, err == nil
}
