package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// DefaultPolicy is the name of the policy that applies to every request.
const DefaultPolicy = "default"

// Default returns the config of an empty file: every default, and no backends.
func Default() *Config {
	return &Config{
		Listen:    "127.0.0.1:8088",
		Store:     DefaultStore(),
		Retention: Retention{Age: 30 * day, Size: 1 << 30},
		Limits:    Limits{Attempts: 8, Time: 30 * time.Minute, InFlight: 512 << 20, Repeats: 3},
		Backends:  map[string]*Backend{},
		Models:    map[string]*Model{},
		Policies:  map[string]*Policy{DefaultPolicy: {Name: DefaultPolicy, StoreContent: true}},
	}
}

// A defaulter is an entry of a list or map whose defaults are not all zero.
type defaulter interface{ setDefaults() }

func (b *Backend) setDefaults() {
	b.Timeouts = Timeouts{FirstToken: 10 * time.Minute, Idle: 2 * time.Minute}
}
func (r *Route) setDefaults() {
	r.Match, r.Rank, r.MaxSwitches, r.Repair, r.OnStuck = Globs{"*"}, RankOrder, 3, true, stuckSteps
}
func (p *Policy) setDefaults() { p.StoreContent = true }
func (e *Effect) setDefaults() { e.Repeat = RepeatRefuse }

// NewRoute returns a route for one pattern, with the default settings.
func NewRoute(pattern string, models ...string) *Route {
	route := &Route{Name: pattern, Models: models}
	route.setDefaults()
	route.Match = Globs{pattern}
	return route
}

// DefaultPath returns where the config is when no flag says. It is empty for a user with no home, and never in the
// working folder, which may be a stranger's repository.
func DefaultPath() string {
	folder := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(folder) {
		folder, _ = os.UserConfigDir() // empty if there is none
	}
	if !filepath.IsAbs(folder) {
		return ""
	}
	return filepath.Join(folder, "tsugi", "tsugi.yaml")
}

// DefaultStore returns the SQLite file in the user's state folder.
func DefaultStore() string {
	folder := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(home(), ".local", "state")
	}
	return filepath.Join(folder, "tsugi", "tsugi.db")
}

func home() string {
	folder, _ := os.UserHomeDir() // a service may have none
	return cmp.Or(folder, os.TempDir())
}

// Load reads a config file.
func Load(path string) (*Config, error) { return newFile(path).load() }

// Inspect is Load for a command that neither serves nor calls a backend, and may run in a shell that has none of the
// server's keys. A key whose variable is not set stays as it is written.
func Inspect(path string) (*Config, error) {
	f := newFile(path)
	f.keysOptional = true
	return f.load()
}

func (f *file) load() (*Config, error) {
	data, err := os.ReadFile(f.name)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no config at %s; `tsugi init` writes one, and takes --config too", f.name)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	cfg, err := f.config(data)
	if err == nil {
		cfg.Path = f.name
	}
	return cfg, err
}

// Parse reads the config in a file of that name. The error lists every mistake with its line, and shows no key.
func Parse(name string, data []byte) (*Config, error) { return newFile(name).config(data) }

func (f *file) config(data []byte) (*Config, error) {
	cfg := Default()
	f.read(data, cfg)
	if f.mistakes == nil {
		f.check(cfg)
		f.checkSomethingServes(cfg)
	}
	if err := f.err(); err != nil {
		return nil, err
	}
	if !f.has("limits.attempts") { // or the last of a long chain, often the paid fallback, would never be reached
		cfg.Limits.Attempts = max(cfg.Limits.Attempts, len(cfg.Models))
	}
	f.noteSecrets(cfg)
	cfg.Store = resolvePath(cfg.Store, filepath.Dir(f.name))
	cfg.warnings, cfg.restrictions = inLineOrder(f.name, f.warnings), f.restrictions
	cfg.statedModels, cfg.statedRoutes = cfg.Models, cfg.Routes
	return cfg.WithModels(cfg.Models), nil
}

// resolvePath reads a path in the config as relative to the config's folder, and not to the working one. A URL stays.
func resolvePath(path, folder string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home(), rest)
	}
	if strings.Contains(path, "://") || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}
