package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/discover"
	"tsugi/internal/preset"
)

// schemaFile is the name of the JSON Schema that a proposed config expects beside it.
const schemaFile = "tsugi.schema.json"

const (
	proposalHead = "# yaml-language-server: $schema=" + schemaFile + `
# tsugi reloads this file when it changes. Check it with: tsugi doctor

backends:
`
	proposalModels = `
# A request that names a model gets it first, and any other gets them in this order.
# When one fails, the next answers.
models:
`
	maxProposed = 8
)

// Propose writes a config for what discovery found. It adds the paid models that are asked for, each as PROVIDER/MODEL,
// after the free ones; other providers whose keys are in the environment appear only as comments.
func Propose(cfg *config.Config, found discover.Result, paid []string) (string, error) {
	var backends, models strings.Builder
	written := 0
	for _, server := range found.Servers {
		if server.Problem == "" {
			backends.WriteString(proposeBackend(server.Backend))
		}
	}
	for _, model := range cfg.OrderedModels() {
		server := found.Server(model.Backend)
		unasked := model.Discovered && server.Find(model.ID).Paid
		if server.Problem == "" && model.ID != "" && !unasked && written < maxProposed {
			models.WriteString(proposeModel(model, server.Backend))
			written++
		}
	}
	asked, err := proposePaid(&models, paid)
	switch {
	case err != nil:
		return "", err
	case models.Len() == 0 && !slices.ContainsFunc(found.Servers, func(s discover.Server) bool { return s.Unlisted }):
		return "", errors.New("there is no free model to write a config for. For a paid one, add --paid PROVIDER/MODEL, " +
			"or --model ID with --upstream")
	}
	for _, provider := range preset.All {
		entry := fmt.Sprintf(`%s: {preset: %[1]s, key: "${%s}"}`, provider.Name, provider.KeyEnv)
		if slices.Contains(asked, provider.Name) {
			fmt.Fprintf(&backends, "  %s\n", entry)
		} else if os.Getenv(provider.KeyEnv) != "" {
			fmt.Fprintf(&backends, "  # %s  # paid: to use it, uncomment it and add a model below\n", entry)
		}
	}
	if models.Len() == 0 {
		return proposalHead + backends.String(), nil
	}
	return proposalHead + backends.String() + proposalModels + models.String(), nil
}

// KeysInEnv returns the variables in the environment that hold a provider's key.
func KeysInEnv() (variables []string) {
	for _, provider := range preset.All {
		if os.Getenv(provider.KeyEnv) != "" {
			variables = append(variables, provider.KeyEnv)
		}
	}
	return variables
}

func proposeBackend(b *config.Backend) string {
	kind := "wire: " + b.Wire
	if known, ok := preset.Named(b.Preset); ok && known.Wire == b.Wire {
		kind = "preset: " + b.Preset
	}
	return fmt.Sprintf("  %s:\n    %s\n    url: %s\n", config.Quote(b.Name), kind, config.Quote(b.URL))
}

func proposeModel(m *config.Model, b *config.Backend) string {
	text := fmt.Sprintf("  %s:\n    backend: %s\n", config.Quote(m.Name), config.Quote(m.Backend))
	if m.ID != m.Name {
		text += fmt.Sprintf("    id: %s\n", config.Quote(m.ID))
	}
	switch {
	case m.Context > 0 && b.Spec().Backend.SetsWindow:
		text += fmt.Sprintf("    context: %d  # Ollama is told to keep this window; lower it if memory is short\n", m.Context)
	case m.Context > 0:
		text += fmt.Sprintf("    context: %d  # as the server has it now\n", m.Context)
	}
	if m.Tools == config.ToolsPrompt {
		text += "    tools: prompt  # it has no tool support, so tsugi describes tools in the prompt\n"
	}
	return text
}

// proposePaid writes the paid models, and returns their providers.
func proposePaid(models *strings.Builder, paid []string) (providers []string, err error) {
	for i, choice := range paid {
		name, id, _ := strings.Cut(choice, "/")
		provider, _ := preset.Named(name)
		switch {
		case provider.KeyEnv == "" || id == "":
			hosted := slices.DeleteFunc(preset.Names(), func(name string) bool { p, _ := preset.Named(name); return p.Local })
			return nil, fmt.Errorf("--paid takes PROVIDER/MODEL, such as anthropic/claude-sonnet-4-6; the providers are %s",
				strings.Join(hosted, ", "))
		case os.Getenv(provider.KeyEnv) == "":
			return nil, fmt.Errorf("--paid %s needs its key in %s", choice, provider.KeyEnv)
		case slices.Contains(paid[:i], choice):
			continue
		}
		fmt.Fprintf(models, "  %s:\n    backend: %s\n    id: %s\n", config.Quote(choice), name, config.Quote(id))
		models.WriteString("    # price: {input: 3, cache_read: 0.3, output: 15}  " +
			"# put its own here, in USD a million tokens, for costs and budgets\n")
		providers = append(providers, name)
	}
	return providers, nil
}

// WriteProposal writes a proposed config, and its schema unless one is there.
func WriteProposal(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := create(path, text); err != nil {
		return err
	}
	if err := create(filepath.Join(filepath.Dir(path), schemaFile), config.Schema); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// create writes a file that must not exist yet. Only its owner may read it, as keys may be added to it.
func create(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
