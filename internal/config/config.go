// Package config turns the YAML file into checked values with their defaults. A Config never changes once it is in
// use: discovery and reloading make a new one.
package config

import (
	_ "embed" // for Schema
	"regexp"
	"time"

	"tsugi/internal/cost"
	"tsugi/internal/preset"
	"tsugi/internal/quirk"
	"tsugi/internal/region"
)

// Schema is the config's JSON Schema, for editors.
//
//go:embed schema.json
var Schema string

// Config is the whole file. A setting that is tagged `restricts` allows more when it is absent, so it must not be blank.
type Config struct {
	Listen    string              `yaml:"listen"`
	Hosts     []string            `yaml:"hosts"` // names beside loopback that a request's Host may have
	Store     string              `yaml:"store"`
	Retention Retention           `yaml:"retention"`
	Limits    Limits              `yaml:"limits"`
	Keys      []Key               `yaml:"keys" restricts:"yes"`
	Backends  map[string]*Backend `yaml:"backends"`
	Models    map[string]*Model   `yaml:"models"`
	Routes    []*Route            `yaml:"routes"`
	Policies  map[string]*Policy  `yaml:"policies"`
	Effects   []*Effect           `yaml:"effects"`

	Path string `yaml:"-"` // the file that it was read from, if there is one

	// Models and Routes are made anew from these whenever discovery has more to tell.
	statedModels map[string]*Model
	statedRoutes []*Route

	warnings     []string // those that only the file's text shows
	restrictions []string // the paths of those in the file

	written Secrets // those that the file states
}

// Retention bounds the store. The oldest runs go first.
type Retention struct {
	Age  time.Duration `yaml:"age"`
	Size Bytes         `yaml:"size"`
}

// Limits bounds the work of one request, and of all at once.
type Limits struct {
	Attempts int           `yaml:"attempts"`  // calls of models for one request
	Time     time.Duration `yaml:"time"`      // after which no further attempt starts
	InFlight Bytes         `yaml:"in_flight"` // request bodies held at once
	Repeats  int           `yaml:"repeats"`   // equal calls with equal results in a row, after which one more is a loop
}

// Bytes is a size, written as 512MB or 2GiB.
type Bytes int64

// A Key lets a caller in.
type Key struct {
	Name   string `yaml:"name"`
	Key    string `yaml:"key"`
	Policy string `yaml:"policy" restricts:"yes"`
	Budget Budget `yaml:"budget" restricts:"yes"`
	Admin  bool   `yaml:"admin"`
}

// A Backend is a server of models.
type Backend struct {
	Name        string      `yaml:"-"`
	Order       int         `yaml:"-"` // its place in the file
	Preset      string      `yaml:"preset"`
	Wire        string      `yaml:"wire"`
	URL         string      `yaml:"url" restricts:"yes"`
	Key         string      `yaml:"key"`
	Keys        []string    `yaml:"keys"` // used in turn as each runs out; once loaded it includes Key
	Region      string      `yaml:"region"`
	Concurrency int         `yaml:"concurrency"` // 0 for no limit, unless discovery finds one
	Timeouts    Timeouts    `yaml:"timeouts"`
	Price       *cost.Price `yaml:"price" restricts:"yes"` // for its models that state none

	Project string            `yaml:"project"` // on Vertex
	Headers map[string]string `yaml:"headers"` // sent with every request; their values are secrets
	CAFile  string            `yaml:"ca_file"` // certificates that are trusted beside the system's

	Query   string `yaml:"-"` // of the url, which follows every path; once loaded URL has none, since it may be secret
	Address string `yaml:"-"` // the url as it was written, query and all
	CA      string `yaml:"-"` // what CAFile holds

	Site     preset.Site     `yaml:"-"` // its cloud, by its preset or else by its host, and that host's region
	Endpoint preset.Endpoint `yaml:"-"` // set by For, on a cloud
	SignsIn  bool            `yaml:"-"` // it uses its cloud's default credentials

	MissingKey string `yaml:"-"` // the variable that should hold its key and does not; such a backend is never called

	Quirks quirk.Set `yaml:"-"`
	Paid   bool      `yaml:"-"` // its models cost money even where no price is stated
	Detect bool      `yaml:"-"` // nothing states its wire, so it has the default until discovery finds better

	claudeKeys []string // on Azure, in place of the Keys that the environment gave

	own bool // it is on the user's network, and is no provider's

	idleStated bool     // the file has timeouts.idle
	statedWire string   // on a cloud, the one for all its models
	whole      *Backend // set by For

	credentials, unshown []string // the values of its headers and its query
}

// Timeouts say how long a backend may be silent.
type Timeouts struct {
	FirstToken time.Duration `yaml:"first_token"`
	Idle       time.Duration `yaml:"idle"`
}

// How a model is offered tools.
const (
	ToolsNative = "native"
	ToolsPrompt = "prompt"
	ToolsNone   = "none"
)

// What happens to a reply that may or may not be a call.
const (
	UnsureAsk  = "ask"
	UnsureText = "text"
)

// A Model is one model on one backend. A zero Context, MaxOutput, Inputs, Tools or Reasoning is unknown: discovery
// fills in what the server tells, and otherwise the model is given the benefit of the doubt.
type Model struct {
	Name      string      `yaml:"-"`
	Order     int         `yaml:"-"` // its place in the chain when there are no routes
	Backend   string      `yaml:"backend"`
	ID        string      `yaml:"id"`
	Region    string      `yaml:"region" restricts:"yes"` // off the clouds its backend's, unless stated; see Place
	Context   int         `yaml:"context"`
	MaxOutput int         `yaml:"max_output"`
	Inputs    []string    `yaml:"inputs"`
	Outputs   []string    `yaml:"outputs"`
	Tools     string      `yaml:"tools"`
	Reasoning *bool       `yaml:"reasoning"` // whether it takes an effort setting
	Unsure    string      `yaml:"unsure"`
	DenyTools Globs       `yaml:"deny_tools" restricts:"yes"`
	Price     *cost.Price `yaml:"price" restricts:"yes"` // nil is free, unless Unpriced
	Cache     Cache       `yaml:"cache"`
	Wire      string      `yaml:"wire"` // on a cloud, where its id does not tell
	Params    Params      `yaml:"params"`

	Place region.Place `yaml:"-"` // where its prompts are processed, unless it is Hosted or Unplaced

	PriceSource PriceSource `yaml:"-"`
	Known       quirk.Set   `yaml:"-"` // the quirks that its backend's list or the catalogue states

	Discovered bool `yaml:"-"` // its backend lists it, and the user never chose it
	Hosted     bool `yaml:"-"` // its local backend passes it on to a paid service

	Unplaced string `yaml:"-"` // why it is not known whether it is Hosted, if that is so
}

// Cache describes a model's prompt cache.
type Cache struct {
	TTL       time.Duration `yaml:"ttl"` // 0 if a prefix stays until it is evicted
	MinTokens int           `yaml:"min_tokens"`

	ttlStated, minStated bool // so that a stated 0 is not taken for a gap that the preset fills
}

// The rankings.
const (
	RankOrder    = "order"
	RankCost     = "cost"
	RankLatency  = "latency"
	RankBalanced = "balanced"
)

// A Route is a chain of models for the requests that it matches.
type Route struct {
	Name        string   `yaml:"name"` // for logs and reports; its first pattern, unless stated
	Match       Globs    `yaml:"match" restricts:"yes"`
	Roles       []string `yaml:"roles" restricts:"yes"` // main, subagent or side; empty for all
	Keys        []string `yaml:"keys" restricts:"yes"`  // the names of its callers; nil for all
	Models      []string `yaml:"models" restricts:"yes"`
	Rank        string   `yaml:"rank"`
	MaxSwitches int      `yaml:"max_switches"`
	Repair      bool     `yaml:"repair"`
	OnStuck     []string `yaml:"on_stuck" restricts:"yes"` // the steps that are taken for a stuck run
	Effort      Effort   `yaml:"effort"`
	Trial       *Trial   `yaml:"trial"`

	RankStated bool `yaml:"-"` // the file has rank

	// Unchosen is set if the route leads with a paid model that only a backend's list or a pick names. Asking for it is
	// then the only choice of it that the user makes.
	Unchosen bool `yaml:"-"`
}

// What a route may do about a stuck run.
const (
	StuckNote     = "note"
	StuckEscalate = "escalate"
	StuckStop     = "stop"
)

// Effort holds names of levels, from none to max.
type Effort struct {
	Default string `yaml:"default"`
	Max     string `yaml:"max" restricts:"yes"`
}

// A Trial gives a new model a share of a route's new runs.
type Trial struct {
	Model string  `yaml:"model"`
	Share float64 `yaml:"share"` // from 0 to 1
}

// A Policy restricts requests. Where several apply, all hold.
type Policy struct {
	Callers      []string `yaml:"-"` // whose keys have it
	Name         string   `yaml:"-"`
	Regions      []string `yaml:"regions" restricts:"yes"` // nil for anywhere
	DenyTools    Globs    `yaml:"deny_tools" restricts:"yes"`
	Budget       Budget   `yaml:"budget" restricts:"yes"`
	StoreContent bool     `yaml:"store_content" restricts:"yes"` // true unless stated
}

// Budget is in USD; nil is no limit. Days and months are those of UTC.
type Budget struct {
	Run   *float64 `yaml:"run" restricts:"yes"`
	Day   *float64 `yaml:"day" restricts:"yes"`
	Month *float64 `yaml:"month" restricts:"yes"`
}

// What happens when a model insists on an effect that has already happened.
const (
	RepeatRefuse  = "refuse"
	RepeatConfirm = "confirm"
	RepeatNever   = "never"
)

// AllBuiltin names every rule that tsugi ships.
const AllBuiltin = "all"

// An Effect names calls that must not happen twice: by their tools, or by the names of shipped rules for the shell.
type Effect struct {
	Builtin     []string                  `yaml:"builtin" restricts:"yes"`
	Tools       Globs                     `yaml:"tools" restricts:"yes"`
	When        map[string]*regexp.Regexp `yaml:"when"` // by argument; all must match
	Identity    []string                  `yaml:"identity"`
	KeyArgument string                    `yaml:"key_argument"`
	Failed      *regexp.Regexp            `yaml:"failed"`
	Repeat      string                    `yaml:"repeat"`
}
