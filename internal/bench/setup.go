// Package bench holds what the benchmarks of real models share: the models, a client, and a journal of results.
// Each benchmark is a package below it.
package bench

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/config"
	"tsugi/internal/discover"
	"tsugi/internal/store"
)

// What a request goes via. Any other value is the name of a router.
const (
	Direct   = "direct"
	ViaTsugi = "tsugi"
)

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

// Isolate returns a config in which each of the models is a route by itself, behind a key of its own.
func (s *Setup) Isolate(shared *config.Config) config.Config {
	cfg := *shared
	cfg.Keys, cfg.Routes, cfg.Effects = []config.Key{{Name: "bench", Key: rand.Text()}}, nil, nil
	for _, model := range s.Models {
		cfg.Routes = append(cfg.Routes, &config.Route{
			Name: model.Name, Match: config.Globs{model.Name}, Models: []string{model.Name}, Rank: config.RankOrder, Repair: true,
		})
	}
	return cfg
}
