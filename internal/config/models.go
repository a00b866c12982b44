package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"tsugi/internal/catalog"
	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/preset"
)

// pricedCacheTTL is the shortest lifetime that providers give a cached prefix.
const pricedCacheTTL = 5 * time.Minute

// WithBackends returns a copy of the config with other backends.
func (c *Config) WithBackends(backends map[string]*Backend) *Config {
	next := *c
	next.Backends = backends
	return &next
}

// StatedModels returns the models as the file has them, with no gap filled by a default or the catalogue.
func (c *Config) StatedModels() map[string]*Model { return c.statedModels }

// WithModels returns a copy of the config with other models, each of which has its name, id and backend. It gives
// copies of them their defaults, and makes the routes that the file left to it.
func (c *Config) WithModels(models map[string]*Model) *Config {
	next := *c
	next.Models = make(map[string]*Model, len(models))
	for name, model := range models {
		next.Models[name] = model.withDefaults(c.Backends[model.Backend])
	}
	next.Routes = next.routes()
	return &next
}

// withDefaults returns a copy of the model with the defaults that its backend and the catalogue give it.
func (m Model) withDefaults(b *Backend) *Model {
	if m.Place, _ = m.placeOn(b); !b.placesModels() {
		m.Region = m.Place.Name
	}
	m.Unsure = cmp.Or(m.Unsure, UnsureAsk)
	var catalogued *cost.Price
	row, found := m.catalogued(b)
	if found {
		m.Context, m.MaxOutput, catalogued = cmp.Or(m.Context, row.Context), cmp.Or(m.MaxOutput, row.MaxOutput), &row.Price
	}
	m.setPrice(b, catalogued)

	known, ok := preset.Named(b.Preset)
	var traits catalog.Traits
	if !known.Local { // there a maker's id is an alias, given to please an agent
		traits = catalog.TraitsOf(m.ID)
	}
	m.Known = m.Known.Or(row.Quirks).Or(traits.Quirks)
	if maker, made := preset.Named(traits.Maker); made && known.Cloud {
		known.CacheTTL = maker.CacheTTL
	} else if !ok && !m.Price.Free() {
		known.CacheTTL = pricedCacheTTL
	}
	if !m.Cache.ttlStated {
		m.Cache.TTL = known.CacheTTL
	}
	if !m.Cache.minStated {
		m.Cache.MinTokens = cmp.Or(row.CacheMinTokens, traits.CacheMinTokens, known.CacheMinTokens)
	}
	return &m
}

// OrderedBackends returns the backends as the file orders them.
func (c *Config) OrderedBackends() []*Backend {
	return slices.SortedFunc(maps.Values(c.Backends), func(a, b *Backend) int {
		return cmp.Or(a.Order-b.Order, strings.Compare(a.Name, b.Name))
	})
}

// OrderedModels returns the models by their Order.
func (c *Config) OrderedModels() []*Model {
	return slices.SortedFunc(maps.Values(c.Models), func(a, b *Model) int {
		return cmp.Or(a.Order-b.Order, strings.Compare(a.Name, b.Name))
	})
}

// Paid reports whether calling the model may cost money.
func (m *Model) Paid() bool { return m.Unpriced() || !m.Price.Free() }

// Cost returns what a call costs at the model's price.
func (m *Model) Cost(usage llm.Usage) cost.Amount {
	return cost.Amount{USD: m.Price.Of(usage), Unknown: m.Unpriced() && usage.Input+usage.Output > 0}
}

// routes returns the file's routes, with the chain where one names no models. A file with none gets a route for each
// model's name, then for each one's id, then one for any other name.
func (c *Config) routes() (routes []*Route) {
	chain := c.chain()
	for _, stated := range c.statedRoutes {
		route := *stated
		if route.Models == nil {
			route.Models = chain
		}
		routes = append(routes, &route)
	}
	if routes != nil {
		return routes
	}

	taken := map[string]bool{"": true}
	add := func(pattern string, models []string) {
		if !taken[pattern] && len(models) > 0 {
			route := NewRoute(pattern, models...)
			route.Unchosen = pattern != "*" && c.unchosen(models[0], chain)
			routes, taken[pattern] = append(routes, route), true
		}
	}
	from := func(first string) []string {
		rest := slices.DeleteFunc(slices.Clone(chain), func(name string) bool { return name == first || c.unchosen(name, chain) })
		return slices.Insert(rest, 0, first)
	}
	models := c.OrderedModels()
	for _, model := range models {
		add(model.Name, from(model.Name))
	}
	for _, model := range models {
		add(model.ID, from(model.Name))
		add(strings.TrimSuffix(model.ID, ":latest"), from(model.Name)) // as Ollama's users write it
	}
	add("*", chain)
	return routes
}

// chain returns the models that may answer a request which did not name them. Beside a backend that is less likely to
// charge, even one that is down or left out, a model that the user never chose answers only to its name. A paid
// one of those is never a fallback.
func (c *Config) chain() []string {
	least := charges
	for _, b := range c.Backends {
		least = min(least, b.charging())
	}
	var chain []string
	for _, m := range c.OrderedModels() {
		cheapest := least == charges || !m.Hosted && c.Backends[m.Backend].charging() == least
		if !m.Discovered || cheapest && (chain == nil || !m.Paid()) {
			chain = append(chain, m.Name)
		}
	}
	return chain
}

// unchosen reports whether only a backend's list speaks for a model, and that is not enough to call it unasked.
func (c *Config) unchosen(name string, chain []string) bool {
	return c.Models[name].Discovered && c.Models[name].Paid() || !slices.Contains(chain, name)
}

// How likely a backend is to charge.
const (
	free      = iota
	mayCharge // the user's own, with a key or a price: a server of models, or a proxy to a provider
	charges
)

func (b *Backend) charging() int {
	switch {
	case !b.Paid:
		return free
	case b.own:
		return mayCharge
	}
	return charges
}

func (c *Config) modelNames(fits func(*Model) bool) (names []string) {
	for _, m := range c.OrderedModels() {
		if fits(m) {
			names = append(names, m.Name)
		}
	}
	return names
}

// Serves reports whether any model is usable.
func (c *Config) Serves() bool {
	for _, m := range c.Models {
		if c.Usable(m) {
			return true
		}
	}
	return false
}

// Usable reports whether a model's backend is not left out.
func (c *Config) Usable(m *Model) bool {
	b := c.Backends[m.Backend]
	return b == nil || b.MissingKey == ""
}

// Takes reports whether the route is for a caller's requests of a role.
func (r *Route) Takes(caller, role string) bool {
	return r.admits(caller) && (len(r.Roles) == 0 || slices.Contains(r.Roles, role))
}

func (r *Route) admits(caller string) bool { return r.Keys == nil || slices.Contains(r.Keys, caller) }

// Target names what the model is, whatever the config calls it.
func (m *Model) Target() string { return m.Backend + "/" + m.ID }
