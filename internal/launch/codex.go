package launch

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/term"
)

func prepareCodex(t Target, folder string, args []string) (setup, error) {
	settings, window := codexProvider(t.URL), t.Window
	if t.Model != "" {
		settings = append(settings, "model="+encode(t.Model))
	}
	headers := t.withHeaders(nil) // Codex adds the user's own
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		settings = append(settings, "model_providers.tsugi.http_headers."+name+"="+encode(headers[name]))
	}
	hasPicker := term.IsTerminal(int(os.Stdout.Fd())) && !slices.Contains(args, "exec")
	if hasPicker && len(t.Choices) > 0 {
		t.Model = cmp.Or(flagValue(args, "--model"), flagValue(args, "-m"), t.Model) // it needs an entry, for its window
		if path, largest, err := t.writeCodexCatalog(folder); err != nil {
			fmt.Fprintf(os.Stderr, "Codex's /model will not list tsugi's models, so choose one with --model: %v.\n", err)
		} else {
			settings, window = append(settings, "model_catalog_json="+encode(path)), largest // the catalog caps it for each model
		}
	}
	if window > 0 {
		settings = append(settings, "model_context_window="+strconv.Itoa(window))
	}

	file := "config.toml"
	if profile := cmp.Or(flagValue(args, "--profile"), flagValue(args, "-p")); profile != "" {
		file = profile + "." + file
	}
	saved := savedModel{filepath.Join(agentFolder("CODEX_HOME", ".codex"), file), tomlFormat, []string{"model", "model_reasoning_effort"}, nil}
	return setup{args: append(codexFlags(settings), args...), env: t.variables(), saves: []savedModel{saved}}, nil
}

// codexProvider returns the settings with which Codex calls one server, and no other. TOML's strings are JSON's.
func codexProvider(url string) []string {
	return []string{
		"model_provider=tsugi",
		fmt.Sprintf(`model_providers.tsugi={name="tsugi",base_url=%s,env_key=%q,wire_api="responses"}`, encode(url+"/v1"), KeyVariable),
		"analytics.enabled=false",
		"features.plugins=false",
	}
}

func codexFlags(settings []string) (args []string) {
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	return args
}
