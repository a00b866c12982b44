// Package preset is the one table of what is particular to each provider.
package preset

import (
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

	CacheTTL       time.Duration // how long an unused prefix stays cached; 0 if until it is evicted
	CacheMinTokens int

	Quirks quirk.Set
}
