package config

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tsugi/internal/lazy"
)

// The fewest characters in a caller's key.
const (
	shortestKey       = 4
	shortestPublicKey = 16 // where other machines can guess at it
)

// reference fits what was meant to read the environment, and would be a key that anyone who sees the file knows.
var reference = lazy.Regexp(`^(\$[{(].*|\$[A-Z_][A-Z\d_]*|%[A-Z_][A-Z\d_]*%|\{\{.*\}\})$`)

func (f *file) checkCallers(c *Config) {
	host, _, _ := net.SplitHostPort(c.Listen) // checked elsewhere
	for i := range c.Keys {
		path, key, earlier := index("keys", i), &c.Keys[i], c.Keys[:i]
		key.Key = f.secret(path+".key", key.Key)
		f.require(key.Name != "", path+".name", "a key needs a name, under which its runs are kept")
		f.require(!slices.ContainsFunc(earlier, func(k Key) bool { return k.Name == key.Name }), path+".name",
			"an earlier key has the same name")
		f.oneOf(path+".policy", "policy", key.Policy, names(c.Policies))
		if policy := c.Policies[key.Policy]; policy != nil {
			policy.Callers = append(policy.Callers, key.Name)
		}
		if own := key.OwnPolicy(); own != nil {
			f.require(c.Policies[own.Name] == nil, path+".budget", "a policy has the name under which this budget is kept")
		}
		if !f.keysOptional {
			f.checkCallerKey(path+".key", key.Key, earlier, Loopback(host))
		}
	}
	weak := len(c.Keys) == 0 || slices.ContainsFunc(c.Keys, func(k Key) bool { return shorter(k.Key, shortestPublicKey) })
	if weak && slices.ContainsFunc(c.Hosts, func(name string) bool { return !Loopback(name) }) {
		f.warn("hosts", "if a proxy lets other machines in under these names, they need `keys` of %d characters or more",
			shortestPublicKey)
	}
}

func (f *file) checkCallerKey(path, key string, earlier []Key, loopback bool) {
	switch unset := f.places[path].unset; {
	case unset != "":
		f.fail(path, "%s", notSet(unset))
	case key == "":
		f.fail(path, "must not be empty")
	case reference().MatchString(key):
		f.fail(path, `this reads no variable, and would itself be the key; write "${NAME}"`)
	case !loopback && shorter(key, shortestPublicKey):
		f.fail(path, "other machines could guess it; beyond loopback a key needs at least %d characters", shortestPublicKey)
	case shorter(key, shortestKey):
		f.fail(path, "a key needs at least %d characters", shortestKey)
	case slices.ContainsFunc(earlier, func(k Key) bool { return k.Key == key }):
		f.fail(path, "an earlier key has the same value")
	}
}

func shorter(key string, length int) bool { return utf8.RuneCountInString(key) < length }

// checkBackendKeys finds a variable that should hold one of a backend's keys, and does not.
func (f *file) checkBackendKeys(path string, b *Backend) {
	b.Key, b.MissingKey = f.secret(path+".key", b.Key), f.places[path+".key"].unset
	for i, key := range b.Keys {
		at := index(path+".keys", i)
		b.Keys[i], b.MissingKey = f.secret(at, key), cmp.Or(b.MissingKey, f.places[at].unset)
	}
	if b.MissingKey != "" && b.Key+cmp.Or(b.Keys...) != "" {
		f.warn(path+".keys", "%s, so its other keys are used", notSet(b.MissingKey))
	}
}

// checkSomethingServes refuses a config whose every model is left out.
func (f *file) checkSomethingServes(c *Config) {
	hasKey := func(b *Backend) bool { return b.MissingKey == "" }
	if c.Serves() || len(c.Models) == 0 && slices.ContainsFunc(c.OrderedBackends(), hasKey) {
		return
	}
	for name, b := range c.Backends {
		f.require(hasKey(b), f.reading("backends."+name, b.MissingKey), b.LeftOut())
	}
}

// reading returns the path of a backend's setting that lacks a variable. Unless one names it, that is the preset's key.
func (f *file) reading(backend, variable string) string {
	for _, path := range names(f.places) {
		if strings.HasPrefix(path, backend+".") && f.places[path].unset == variable {
			return path
		}
	}
	return backend + ".key"
}

// secret returns a key without the space that copying leaves around it.
func (f *file) secret(path, key string) string {
	key = strings.TrimSpace(key)
	f.require(!strings.ContainsFunc(key, unicode.IsControl), path, "holds a line break or another control character")
	return key
}

// checkRouteKeys checks the callers that a route is narrowed to, and that earlier routes leave it something to do.
func (f *file) checkRouteKeys(path string, r *Route, earlier []*Route, keys []Key) {
	var callers []string
	for _, key := range keys {
		callers = append(callers, key.Name)
	}
	switch {
	case r.Keys == nil:
	case len(r.Keys) == 0:
		f.fail(path+".keys", "name at least one key, or remove this to let every caller take the route")
	case callers == nil:
		f.fail(path+".keys", "the config has no `keys`, so tsugi cannot tell callers apart; add them, or remove this")
	default:
		for i, name := range r.Keys {
			if j := slices.IndexFunc(keys, func(k Key) bool { return k.Key == name }); j >= 0 && !slices.Contains(callers, name) {
				f.fail(index(path+".keys", i), "this is a key's secret; write its name, %q", keys[j].Name)
			} else if strings.TrimSpace(name) != "" { // a blank has been refused
				f.oneOf(index(path+".keys", i), "key name", name, callers)
			}
		}
	}
	for i, other := range earlier {
		switch {
		case r.Keys != nil && other.covers(r):
			f.warn(path, "routes[%d] takes all its requests; put this route before that one", i)
		case r.Trial != nil && other.Trial != nil && r.Name == other.Name && r.Trial.Model == other.Trial.Model:
			f.warn(path, "routes[%d] has the same name and trial model, so the report shows them as one; give this route a `name`", i)
		}
	}
}

// covers reports whether a route takes every request that another would.
func (r *Route) covers(other *Route) bool {
	within := func(some, all []string) bool {
		return len(all) == 0 || len(some) > 0 && !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
	}
	unmatched := func(pattern string) bool { return !r.Match.Match(pattern) }
	return within(other.Keys, r.Keys) && within(other.Roles, r.Roles) && !slices.ContainsFunc(other.Match, unmatched)
}
