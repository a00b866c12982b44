package config

import (
	"slices"
	"strings"
)

// PickPrefix and a model's name pick that model: it answers first, whatever the routes would make of the name alone.
// No agent sends such a name unasked, as it does send claude-sonnet-4-6, and none takes it for an alias of its own.
const PickPrefix = "tsugi/"

const mainRole = "main"

// RouteFor returns the route of a caller's main requests for a name, or nil.
func (c *Config) RouteFor(caller, name string) *Route { return c.Route(caller, mainRole, name) }

// Route returns the route of a caller's requests of a role for a name, or nil.
func (c *Config) Route(caller, role, name string) *Route {
	picked := c.Picked(caller, name)
	if picked == nil {
		return c.firstRoute(caller, role, name)
	}
	name = picked.Models[0]
	if own := c.firstRoute(caller, role, name); own != nil && own != c.firstRoute(caller, mainRole, name) {
		return own // the config gives this role a route of its own
	}
	return picked
}

func (c *Config) firstRoute(caller, role, name string) *Route {
	for _, route := range c.Routes {
		if route.Match.Match(name) && route.Takes(caller, role) {
			return route
		}
	}
	return nil
}

// Picked returns the route for a name that picks a model, or nil. It is one of the caller's routes with that model
// put first, so a pick reaches no model that the caller could not reach before.
func (c *Config) Picked(caller, name string) *Route {
	model, picks := strings.CutPrefix(name, PickPrefix)
	if !picks || c.Models[model] == nil || c.Models[model].ID == "" { // one with no id would be sent this name
		return nil
	}
	base := c.routeWith(caller, model)
	if base == nil || c.Names(caller, name) {
		return nil
	}
	route := *base
	route.Name, route.Match, route.Roles, route.Models, route.Trial = name, Globs{name}, nil, []string{model}, nil
	route.Rank, route.RankStated = RankOrder, true
	route.Unchosen = base.Unchosen || c.Models[model].Paid()
	at := slices.Index(base.Models, model)
	for i, other := range base.Models {
		if i > at || i < at && !c.Models[other].Paid() { // to pick a later model is to pass over the paid ones before it
			route.Models = append(route.Models, other)
		}
	}
	return &route
}

// Names reports whether the caller's route for a name is there for such names, and not just for any.
func (c *Config) Names(caller, name string) bool {
	route := c.firstRoute(caller, mainRole, name)
	return route != nil && slices.ContainsFunc(route.Match, func(pattern string) bool {
		incidental := pattern == "*" || strings.HasPrefix(pattern, "*") && strings.HasPrefix(name, PickPrefix) // *sonnet* is not about picks
		return !incidental && matchGlob(pattern, name)
	})
}

// StatesRouteFor reports whether the file has a route, other than a catch-all, that may match a name with some start.
func (c *Config) StatesRouteFor(start string) bool {
	return slices.ContainsFunc(c.statedRoutes, func(route *Route) bool {
		return slices.ContainsFunc(route.Match, func(pattern string) bool {
			fixed, _, open := strings.Cut(pattern, "*")
			return pattern != "*" && (strings.HasPrefix(fixed, start) || open && strings.HasPrefix(start, fixed))
		})
	})
}

// routeWith returns a route of the caller's that has a model: the one for its name, or else the first that an earlier
// route does not hide.
func (c *Config) routeWith(caller, model string) *Route {
	if own := c.firstRoute(caller, mainRole, model); own != nil && slices.Contains(own.Answering(), model) {
		return own
	}
	for _, route := range c.Routes {
		reaches := func(pattern string) bool { return c.firstRoute(caller, mainRole, pattern) == route }
		if slices.Contains(route.Answering(), model) && slices.ContainsFunc(route.Match, reaches) {
			return route
		}
	}
	return nil
}

// Answering returns the route's models, and any that it has on trial.
func (r *Route) Answering() []string {
	if r.Trial == nil || slices.Contains(r.Models, r.Trial.Model) {
		return r.Models
	}
	return append(slices.Clip(r.Models), r.Trial.Model)
}

// Leads reports whether every new run on the route tries a model first.
func (r *Route) Leads(model string) bool {
	all := r.Answering()
	return len(all) > 0 && all[0] == model && (len(all) == 1 || r.Rank == RankOrder && r.Trial == nil)
}
