package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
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
	proposalEffects = `
# A push, publish, deploy or migration is not run twice with nothing done in between.
effects:
  - builtin: all
`
	maxProposed = 8
)

// Propose writes a config for what discovery found, with the paid fallbacks after it. Other providers whose keys are in
// the environment appear only as comments.
func Propose(cfg *config.Config, found discover.Result, paid Paid) (string, error) {
	local := proposable(cfg, found)
	unlisted := slices.ContainsFunc(found.Servers, func(s discover.Server) bool { return s.Unlisted && s.Problem == "" })
	switch fallback := len(paid.Models) > 0; {
	case len(local) == 0 && unlisted && fallback:
		return "", errors.New("the server lists no models, so the paid one would get every request. Name one with --model ID")
	case len(local) == 0 && !unlisted && !fallback:
		return "", errors.New("there is no free model to write a config for. For a paid one, add --paid PROVIDER/MODEL, " +
			"or --model ID with --upstream")
	}
	models, err := paid.after(local)
	if err != nil {
		return "", err
	}
	text := proposalHead + proposeBackends(found, paid)
	if len(models) > 0 {
		text += proposalModels
	}
	for _, m := range models {
		text += proposeModel(m, cfg.Backends[m.Backend]) + proposePrice(m)
	}
	if len(paid.Models) > 0 && len(models) > 1 {
		text += proposeRoutes(models) + proposeLimits(models)
	}
	if slices.ContainsFunc(models, func(m config.Model) bool { return !m.Price.Free() }) {
		text += proposeBudget(models)
	}
	return text + proposalEffects, nil
}

// proposable returns the best of the models that were found, less those that cost money and were not asked for.
func proposable(cfg *config.Config, found discover.Result) (models []config.Model) {
	for _, m := range cfg.OrderedModels() {
		server := found.Server(m.Backend)
		unasked := m.Discovered && server.Find(m.ID).Paid
		if server.Problem == "" && m.ID != "" && !unasked && len(models) < maxProposed {
			models = append(models, *m)
		}
	}
	return models
}

func proposeBackends(found discover.Result, paid Paid) (text string) {
	for _, server := range found.Servers {
		if server.Problem == "" {
			text += proposeBackend(server.Backend)
		}
	}
	for _, provider := range preset.All {
		entries := map[string]string{}
		for _, id := range paid.ids(provider) {
			entries[paid.backend(provider, id)], _ = proposeProvider(provider, paid.Site, id) // Paid.model has checked the site
		}
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			text += "  " + name + ": " + entries[name] + "\n"
		}
		if len(entries) > 0 || signOf(provider) == "" {
			continue
		}
		if entry, err := proposeProvider(provider, Site{}, "any"); err == nil { // or else CloudHints says what it lacks
			text += "  # " + provider.Name + ": " + entry + "  # paid: to use it, uncomment it, and add a model and a budget\n"
		}
	}
	return text
}

// proposeProvider returns a provider's backend for a model, as YAML.
func proposeProvider(provider preset.Preset, site Site, id string) (string, error) {
	if !provider.Cloud {
		return fmt.Sprintf(`{preset: %s, key: "${%s}"}`, provider.Name, provider.KeyEnv), nil
	}
	site, _, err := site.on(provider, id)
	return site.entry(provider, id), err
}

// KeysInEnv returns the variables in the environment that hold a key of a provider that is no cloud.
func KeysInEnv() (variables []string) {
	for _, provider := range preset.All {
		if variable := signOf(provider); variable != "" && !provider.Cloud {
			variables = append(variables, variable)
		}
	}
	return variables
}

func proposeBackend(b *config.Backend) string {
	kind := "wire: " + b.Wire
	if known, ok := preset.Named(b.Preset); ok && known.Wire == b.Wire {
		kind = "preset: " + b.Preset
	}
	address := b.URL
	if b.Query != "" || strings.HasSuffix(b.Address, b.Spec().Backend.Path) {
		address = b.Address // its root alone would lead elsewhere
	}
	return fmt.Sprintf("  %s:\n    %s\n    url: %s\n", config.Quote(b.Name), kind, config.Quote(address))
}

// proposeModel needs no backend for a model whose window was not discovered.
func proposeModel(m config.Model, b *config.Backend) string {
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
	if m.Place.Unknown != "" {
		text += "    # Its region is not known: " + m.Place.Unknown + ".\n"
	}
	if m.Tools == config.ToolsPrompt {
		text += "    tools: prompt  # it has no tool support, so tsugi describes tools in the prompt\n"
	}
	return text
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
