// Package preset is the one table of what is particular to each provider.
package preset

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"tsugi/internal/quirk"
)

// A Preset is all that tsugi knows of a provider, so that its name and a key make a whole backend.
type Preset struct {
	Name   string
	Wire   string
	URL    string
	KeyEnv string // where its users usually keep the key
	Local  bool   // it runs on the user's machine, and costs nothing
	Cloud  bool   // it has no one URL or wire: see Site

	OtherKeyEnvs []string // where some keep it instead

	CacheTTL       time.Duration // how long an unused prefix stays cached; 0 if until it is evicted
	CacheMinTokens int
	Keeps          Keeps // empty if its cache holds many prompts
	Slots          int   // that it has unless told otherwise, if it does not say how many

	Quirks quirk.Set
}

// Keeps says where a server keeps the few prompts that it has cached.
type Keeps string

// The places.
const (
	InSlots          Keeps = "slots"        // each has its last prompt
	InSlotsAndMemory Keeps = "slots+memory" // and saves that before it takes one that begins differently
)

// All is the table. Its URLs are API roots, below which a wire has its paths.
var All = slices.Concat(providers, clouds)

// KeyEnvs returns every variable in which its users keep a key.
func (p Preset) KeyEnvs() []string {
	if p.KeyEnv == "" {
		return nil
	}
	return append([]string{p.KeyEnv}, p.OtherKeyEnvs...)
}

// Named returns the preset of that name.
func Named(name string) (Preset, bool) {
	return find(func(p Preset) bool { return p.Name == name })
}

// AtHost returns the provider that serves from a host. A local server cannot be told by its host, and a cloud's has a Site.
func AtHost(host string) (Preset, bool) {
	return find(func(p Preset) bool {
		root, err := url.Parse(p.URL)
		return err == nil && !p.Local && !p.Cloud && strings.EqualFold(root.Hostname(), host)
	})
}

func find(fits func(Preset) bool) (Preset, bool) {
	if i := slices.IndexFunc(All, fits); i >= 0 {
		return All[i], true
	}
	return Preset{}, false
}

// Names lists the presets.
func Names() []string {
	names := make([]string, len(All))
	for i := range All {
		names[i] = All[i].Name
	}
	return names
}
