// Package bench holds what the benchmarks of real models share: the models, a client, and a journal of results.
// Each benchmark is a package below it.
package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/app"
	"tsugi/internal/config"
	"tsugi/internal/cost"
	"tsugi/internal/discover"
	"tsugi/internal/launch"
	"tsugi/internal/store"
)

// What a request goes via. Any other value is the name of a router.
const (
	Direct   = "direct"
	ViaTsugi = "tsugi"
)

// A target is a model to measure, with what its server lists of it.
type target struct {
	*config.Model
	Backend *config.Backend
	listing discover.Listing
}

// A Setup is the real models that a bench measures, and the ways to them.
type Setup struct {
	Source      app.Source // its port, if any, is that of a running tsugi to measure
	Names       []string   // of the models; none for the one that agents get
	Fallback    string     // a model to measure too, alone and behind each of the others; Start makes it its full name
	AgreedToPay bool
	MaxTokens   int
	Dir         string            // for the results
	Routers     map[string]string // other routers' API roots, by name

	// Start sets the rest.
	Store    *store.Store // the tsugi's, if it is the bench's own
	url, key string
	models   []target
}

// Start finds the models and, once their cost is agreed, a tsugi: the one on the source's port, or else a temporary
// one, so that the requests stay out of the user's reports.
func (s *Setup) Start(ctx context.Context, tsugi *app.App, estimate func(*config.Model) string) error {
	cfg, err := s.Source.Load()
	if err != nil {
		return err
	}
	cfg, found := s.Source.Discover(ctx, cfg)
	if err := s.selectModels(cfg, found); err != nil {
		return err
	}
	if costs := s.costs(estimate); len(costs) > 0 && !s.AgreedToPay {
		return errors.New(strings.Join(costs, "\n") + "\nNothing was sent. Add --yes to go on")
	}
	if s.Source.Port != 0 {
		if s.url, s.key = launch.URL(cfg.Listen), os.Getenv(launch.KeyVariable); launch.Running(ctx, s.url) == "" {
			return fmt.Errorf("no tsugi answers at %s; start one, or leave out --port", s.url)
		}
		return nil
	}
	s.key = rand.Text()
	err = tsugi.StartTemporary(ctx, s.isolate(*cfg))
	s.url, s.Store = tsugi.URL, tsugi.Store
	return err
}

func (s *Setup) selectModels(cfg *config.Config, found discover.Result) error {
	if s.Names == nil {
		s.Names = found.Default[:min(1, len(found.Default))]
	}
	if len(cfg.Models) == 0 {
		return errors.New(found.String())
	}
	if len(s.Names) == 0 {
		return errors.New("no route takes every model name, so name a model with --model")
	}
	names := s.Names
	if s.Fallback != "" {
		names = append(slices.Clip(names), s.Fallback)
	}
	models, err := found.Select(cfg, names)
	if err == nil && s.Fallback != "" {
		s.Fallback, models = models[len(models)-1].Name, Distinct(models)
		err = s.checkFallback(models)
	}
	if err != nil {
		return err
	}
	for _, m := range models {
		if b := cfg.Backends[m.Backend]; b.MissingKey != "" {
			return fmt.Errorf("%s cannot be called: %s", m.Name, b.LeftOut())
		}
		s.models = append(s.models, target{m, cfg.Backends[m.Backend], found.Listing(m)})
	}
	return nil
}

func (s *Setup) checkFallback(models []*config.Model) error {
	switch {
	case s.Source.Port != 0:
		return errors.New("a running tsugi has routes of its own, so leave out --port or --fallback")
	case len(models) == 1:
		return fmt.Errorf("%s cannot be its own fallback; name the model to put before it with --model", s.Fallback)
	}
	return nil
}

// Measured returns how many models are measured, the fallback included.
func (s *Setup) Measured() int { return len(s.models) }

// ViaFallback is the way through tsugi with the fallback behind the model.
func (s *Setup) ViaFallback() string { return ViaTsugi + "+" + s.Fallback }

// Through reports whether a way leads through tsugi.
func (s *Setup) Through(via string) bool {
	return via == ViaTsugi || s.Fallback != "" && via == s.ViaFallback()
}

// costs says in which ways a run may cost money.
func (s *Setup) costs(estimate func(*config.Model) string) (costs []string) {
	for _, model := range s.models {
		if model.Paid() {
			costs = append(costs, estimate(model.Model))
		}
	}
	if s.Source.Port != 0 { // its config need not be this one
		costs = append(costs, "a running tsugi may hand a request to any model on its routes, a paid one too")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Routers)) {
		costs = append(costs, "the router "+name+" may hand a request to any model that it knows, a paid one too")
	}
	return costs
}

// isolate makes each model a route by itself, so that none stands in for another, and one more with any fallback.
func (s *Setup) isolate(cfg config.Config) config.Config {
	cfg.Keys, cfg.Routes, cfg.Effects = []config.Key{{Name: "bench", Key: s.key}}, nil, nil
	for _, model := range s.models {
		cfg.Routes = append(cfg.Routes, config.NewRoute(model.Name, model.Name))
		if s.Fallback != "" && s.Fallback != model.Name {
			cfg.Routes = append(cfg.Routes, config.NewRoute(model.Name+"+"+s.Fallback, model.Name, s.Fallback))
		}
	}
	return cfg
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

// Estimate says what requests to a paid model would take, given the tokens in each one's prompt.
func (s *Setup) Estimate(model *config.Model, prompts []int) string {
	input, amount := 0, cost.Amount{Unknown: model.Unpriced()}
	for _, prompt := range prompts {
		input += prompt
		amount.USD += model.Price.Cold(prompt, s.MaxTokens)
	}
	return fmt.Sprintf("%d requests, about %d input and up to %d output tokens (cost: %s), and more where tsugi asks again",
		len(prompts), input, len(prompts)*s.MaxTokens, amount)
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
