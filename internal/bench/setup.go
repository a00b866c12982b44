// Package bench holds what the benchmarks of real models share: the models, a client, and a journal of results.
// Each benchmark is a package below it.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/config"
	"tsugi/internal/discover"
	"tsugi/internal/httpjson"
	"tsugi/internal/preset"
	"tsugi/internal/store"
)

// What a request goes via. Any other value is the name of a router.
const (
	Direct   = "direct"
	ViaTsugi = "tsugi"
)

// DefaultTemperature leaves the temperature to the model's server.
const DefaultTemperature = "default"

// A Model is a model to measure, with what its server lists of it.
type Model struct {
	*config.Model
	Backend              *config.Backend
	Digest, Quantisation string
}

// A Setup is the real models that a bench measures, and the ways to them.
type Setup struct {
	Models    []Model
	MaxTokens int
	Dir       string            // for the results
	URL, Key  string            // the tsugi's
	Store     *store.Store      // the tsugi's, if it is the bench's own
	Routers   map[string]string // other routers' API roots, by name
}

// SelectModels sets the models to measure. With no names it takes the one that agents get.
func (s *Setup) SelectModels(cfg *config.Config, found discover.Result, names []string) error {
	if names == nil {
		names = found.Default[:min(1, len(found.Default))]
	}
	if len(cfg.Models) == 0 {
		return errors.New(found.String())
	}
	if len(names) == 0 {
		return errors.New("no route takes every model name, so name a model with --model")
	}
	models, err := found.Select(cfg, names)
	for _, model := range models {
		listing := found.Listing(model)
		s.Models = append(s.Models, Model{model, cfg.Backends[model.Backend], listing.Digest, listing.Quantisation})
	}
	return err
}

// Costs says in which ways a run may cost money. It is asked before the bench starts a tsugi of its own.
func (s *Setup) Costs(cfg *config.Config, cost func(*config.Model) string) (costs []string) {
	for _, model := range s.Models {
		if cfg.Paid(model.Model) {
			costs = append(costs, cost(model.Model))
		}
	}
	if s.URL != "" { // its config need not be this one
		costs = append(costs, "a running tsugi may hand a request to any model on its routes, a paid one too")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Routers)) {
		costs = append(costs, "the router "+name+" may hand a request to any model that it knows, a paid one too")
	}
	return costs
}

// WriteFile writes a file in the folder of results.
func (s *Setup) WriteFile(name string, data []byte) error {
	return os.WriteFile(filepath.Join(s.Dir, name), data, 0o644)
}

// WriteJSON writes a value to a file in the folder of results.
func (s *Setup) WriteJSON(name string, value any) error {
	data, err := json.Marshal(value, jsontext.WithIndent("  "), json.Deterministic(true))
	return errors.Join(err, s.WriteFile(name, append(data, '\n')))
}

// A Subject is a model and what it was measured with. Versions are those that the servers report.
type Subject struct {
	Model        string `json:"model"`
	ID           string `json:"id"`
	Digest       string `json:"digest"`
	Quantisation string `json:"quantisation"`
	Tools        string `json:"tools"` // how tsugi offers them
	Server       string `json:"server"`
	Tsugi        string `json:"tsugi"` // empty if it had no part
	MaxTokens    int    `json:"max_tokens"`
	Settings     string `json:"settings,omitzero"` // the others that results depend on
}

func (s Subject) String() string {
	settings := fmt.Sprintf("tools %s, up to %d tokens", s.Tools, s.MaxTokens)
	if s.Settings != "" {
		settings += ", " + s.Settings
	}
	text := fmt.Sprintf("%s (%s, digest %.12s, %s) on %s", s.ID,
		cmp.Or(s.Quantisation, "quantisation unknown"), cmp.Or(s.Digest, "unknown"), settings, s.Server)
	if s.Tsugi != "" {
		text += " through tsugi " + s.Tsugi
	}
	return text
}

// versionRoutes are where local servers tell their version. Providers do not.
var versionRoutes = map[string]string{preset.Ollama: "/api/version", preset.LlamaCpp: "/props", preset.VLLM: "/version"}

// subject asks the servers for their versions: the tsugi that is measured need not be this program.
func (s *Setup) subject(ctx context.Context, model Model) (Subject, error) {
	b := model.Backend
	subject := Subject{
		Model: model.Name, ID: model.ID, Digest: model.Digest, Quantisation: model.Quantisation,
		Tools: cmp.Or(model.Tools, config.ToolsNative), Server: cmp.Or(b.Preset, b.Wire), MaxTokens: s.MaxTokens,
	}
	if route := versionRoutes[b.Preset]; route != "" {
		version := versionAt(ctx, strings.TrimSuffix(b.URL, "/v1")+route, cmp.Or(b.Keys...))
		subject.Server = strings.TrimSpace(subject.Server + " " + version)
	}
	if subject.Tsugi = versionAt(ctx, s.URL+"/healthz", ""); subject.Tsugi == "" {
		return subject, errors.New("no tsugi answers at " + s.URL)
	}
	return subject, nil
}

// versionAt returns "" if the server does not say.
func versionAt(ctx context.Context, url, key string) string {
	var says struct {
		Version string `json:"version"`
		Build   string `json:"build_info"`
	}
	_, _ = httpjson.Request{URL: url, Key: key, Timeout: 10 * time.Second}.Do(ctx, &says)
	return cmp.Or(says.Version, says.Build)
}

// ParseTemperature checks a temperature, and spells it in one way.
func ParseTemperature(given string) (string, error) {
	text := strings.TrimSpace(given)
	if text == DefaultTemperature {
		return text, nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || value < 0 || value > 2 {
		return "", fmt.Errorf("the temperature %q is neither a number from 0 to 2 nor %q", given, DefaultTemperature)
	}
	return strconv.FormatFloat(value, 'f', -1, 64), nil
}

// bytesInToken is on the dear side.
const bytesInToken = 3

// Estimate says what some requests to a paid model would take.
func (s *Setup) Estimate(model *config.Model, requests, input int) string {
	output := requests * s.MaxTokens
	text := fmt.Sprintf("%d requests, about %d input and up to %d output tokens", requests, input, output)
	if price := model.Price; price != nil {
		text += fmt.Sprintf(" ($%.2f)", (float64(input)*price.Input+float64(output)*price.Output)/1e6)
	}
	return text + ", and more where tsugi asks again"
}

// Distinct returns the items in order, once each.
func Distinct[T comparable](all []T) (once []T) {
	for _, item := range all {
		if !slices.Contains(once, item) {
			once = append(once, item)
		}
	}
	return once
}
