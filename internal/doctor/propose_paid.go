package doctor

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"tsugi/internal/catalog"
	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/preset"
)

// Paid is what the user says of the paid fallbacks.
type Paid struct {
	Models []string               // each as PROVIDER/MODEL
	Prices map[string]*cost.Price // by the model's name
	Ask    func(model string) (*cost.Price, error)
	Site   Site // of those on a cloud
}

// after returns the models that were found, and then the paid ones. Each that may cost money has a price, since a
// budget would rule it out otherwise.
func (p Paid) after(found []config.Model) ([]config.Model, error) {
	if p.Site != (Site{}) && !slices.ContainsFunc(preset.All, func(cloud preset.Preset) bool { return cloud.Cloud && p.ids(cloud) != nil }) {
		return nil, errors.New("--region, --project and --endpoint go with --paid bedrock/MODEL, vertex/MODEL or azure/DEPLOYMENT")
	}
	models := found
	named := func(name string) bool {
		return slices.ContainsFunc(models, func(m config.Model) bool { return m.Name == name })
	}
	for i, choice := range p.Models {
		m, err := p.model(choice)
		if err != nil {
			return nil, err
		}
		if slices.Contains(p.Models[:i], choice) {
			continue
		}
		if named(m.Name) { // local servers have ids such as openai/gpt-oss-20b
			m.Name = "paid/" + m.Name
		}
		models = append(models, m)
	}
	if len(found) == 0 && len(models) > 0 {
		if first, ok := preset.Named(models[0].Backend); ok && !first.Cloud && os.Getenv(first.KeyEnv) == "" {
			return nil, fmt.Errorf("with no free model, --paid %s needs its key in %s", models[0].Name, first.KeyEnv)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Prices)) {
		if !named(name) {
			return nil, fmt.Errorf("--price names %s, but the models are %s", name, list(namesOf(models)))
		}
	}
	for i := range models {
		m := &models[i]
		price := p.Prices[m.Name]
		if price == nil && m.Unpriced() && len(p.Models) > 0 {
			var err error
			if price, err = p.Ask(m.Name); err != nil {
				return nil, err
			}
		}
		if price != nil {
			m.Price, m.PriceSource = price, config.PriceConfig
		}
	}
	return models, nil
}

// model names the model as the user did. No agent puts the provider before its own default name.
func (p Paid) model(choice string) (config.Model, error) {
	name, id, _ := strings.Cut(choice, "/")
	provider, ok := preset.Named(name)
	if !ok || provider.Local || id == "" || strings.ContainsAny(id, "* \t\r\n") {
		hosted := slices.DeleteFunc(preset.Names(), func(name string) bool { p, _ := preset.Named(name); return p.Local })
		return config.Model{}, fmt.Errorf("--paid takes PROVIDER/MODEL, such as anthropic/claude-sonnet-4-6; the providers are %s",
			strings.Join(hosted, ", "))
	}
	m := config.Model{Name: choice, Backend: p.backend(provider, id), ID: id, PriceSource: config.PriceNone}
	if provider.Cloud {
		_, there, err := p.Site.on(provider, id)
		if err != nil {
			return m, err
		}
		m.Price, m.PriceSource, m.Place = there.Price, there.PriceSource, there.Place
	} else if known, ok := catalog.Find(name, id); ok {
		m.Price, m.PriceSource = &known.Price, config.PriceCatalog
	}
	return m, nil
}

// ids returns those of the models that are a provider's.
func (p Paid) ids(provider preset.Preset) (ids []string) {
	for _, choice := range p.Models {
		if id, ok := strings.CutPrefix(choice, provider.Name+"/"); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// backend returns the name of a model's backend. That is its provider's, unless it needs another key than the rest.
func (p Paid) backend(provider preset.Preset, id string) string {
	if onFoundry(provider, id) && slices.ContainsFunc(p.ids(provider), func(other string) bool { return !onFoundry(provider, other) }) {
		return provider.Name + "-claude"
	}
	return provider.Name
}

// proposePrice writes only a price that the user gave. Any other would stay behind when the provider's changes.
func proposePrice(m config.Model) string {
	switch p := m.Price; {
	case p == nil:
		return ""
	case m.PriceSource == config.PriceConfig:
		return fmt.Sprintf("    price: {input: %.9g, cache_read: %.9g, cache_write: %.9g, output: %.9g}  # USD for a million tokens\n",
			p.Input, p.CacheRead, p.CacheWrite, p.Output)
	default:
		return fmt.Sprintf("    # Priced by %s, now at %s.\n", m.PriceSource, describePrice(p))
	}
}

// proposeRoutes matches names only. With no routes a model also answers to its id, which may be an agent's default.
func proposeRoutes(models []config.Model) string {
	var text strings.Builder
	text.WriteString(`
# A paid model comes first only when you ask for it by its name here. A subagent cannot, and
# an agent's own default name, such as claude-sonnet-4-6, takes the last route.
routes:
`)
	names := namesOf(models)
	for i, m := range models[1:] {
		match := slices.Compact([]string{m.Name, strings.TrimSuffix(m.Name, ":latest")}) // as Ollama's users write it
		fmt.Fprintf(&text, "  - match: [%s]\n", list(match))
		if m.Paid() {
			text.WriteString("    roles: [main, side]\n")
		}
		fmt.Fprintf(&text, "    models: [%s]\n", list(slices.Concat([]string{m.Name}, names[:i+1], names[i+2:])))
	}
	text.WriteString("  - match: [\"*\"]  # all the models, in their order\n")
	return text.String()
}

// proposeLimits leaves room for every model to fail. Each may take a call, a correction under a schema and one in
// words, and a request has one reminder.
func proposeLimits(models []config.Model) string {
	return fmt.Sprintf(`
# Enough for the last model to be reached, however often and however slowly the others fail.
limits: {attempts: %d, time: 24h}
`, max(config.Default().Limits.Attempts, 3*len(models)+1))
}

// proposeBudget is modest, but lets one large request of an agent through to the dearest model.
func proposeBudget(models []config.Model) string {
	const prompt, reply = 50_000, 64_000
	run := 5.0
	for _, m := range models {
		run = max(run, math.Ceil(m.Price.Cold(prompt, reply)))
	}
	return fmt.Sprintf(`
# USD for a run with its subagents, a UTC day and a month. Once one is spent, only free models answer.
policies:
  default:
    budget: {run: %.0f, day: %.0f, month: %.0f}
`, run, 2*run, 10*run)
}

// Spending says what a config that init wrote may spend, and on what.
func Spending(cfg *config.Config) (lines []string) {
	for _, m := range cfg.OrderedModels() {
		switch {
		case m.Price.Free():
		case m.Order == 0:
			lines = append(lines, fmt.Sprintf("With no free model before it, every request goes to %s: %s.", m.Name, describePrice(m.Price)))
		default:
			lines = append(lines, fmt.Sprintf("%s answers when the models before it fail, or when you name it: %s.", m.Name, describePrice(m.Price)))
		}
		if m.Place.Name != "" {
			lines = append(lines, fmt.Sprintf("The prompts of %s are processed %s.", m.Name, inPlace(m.Place.Name)))
		}
	}
	if b := cfg.Policies[config.DefaultPolicy].Budget; b != (config.Budget{}) {
		lines = append(lines, fmt.Sprintf("The budget is $%g a run, $%g a day and $%g a month. Change it under `policies`.", *b.Run, *b.Day, *b.Month))
	}
	return lines
}

func namesOf(models []config.Model) (names []string) {
	for _, m := range models {
		names = append(names, m.Name)
	}
	return names
}

// list returns the items of a YAML list.
func list(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = config.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
