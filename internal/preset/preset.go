// Package preset is the one table of what is particular to each provider.
package preset

import "time"

// A Preset is all that tsugi knows of a provider, so that its name and a key make a whole backend.
type Preset struct {
	Name   string
	Wire   string
	URL    string
	KeyEnv string // where its users usually keep the key
	Local  bool   // it runs on the user's machine, and costs nothing

	CacheTTL       time.Duration // how long an unused prefix stays cached; 0 if until it is evicted
	CacheMinTokens int

	Quirks Quirks
}

// Quirks are the ways in which a backend departs from its wire. The zero value is a backend with none.
type Quirks struct {
	// History.
	IDs              IDForm
	AlternatingRoles bool   // refuses user after user, and user after a tool result
	LateSystem       bool   // takes system messages after the first user message; others get them as user text
	ReplayReasoning  bool   // wants reasoning_content back on assistant messages
	ForeignSignature string // its documented stand-in for the signature of a call that another model made

	// Tools.
	FunctionsOnly  bool     // takes no free-form, namespaced or hosted tools, even from a client of its own wire
	RefusedSchemas []string // schema keywords to strip, at every depth
	PlainRoots     bool     // refuses a schema whose root is not plainly an object; always so on the Anthropic wire

	// Fields.
	Reference      bool     // it defines its wire, so a field that it does not know is the client's mistake
	RefusedFields  []string // top-level request fields to leave out
	MaxTokensField string   // on the Chat wire, if not max_tokens
	MaxOutput      int      // the highest output limit that it takes, for a model that states none
	Effort         EffortForm
	CacheMarks     bool // caches only where cache_control marks say; always so on the Anthropic wire
	HoldsFormat    bool // holds a reply to a JSON schema with tools in the prompt, and leaves the prompt as it was
	CacheKey       bool // takes prompt_cache_key; always so on the Responses wire
}

// IDForm is the shape that a backend demands of tool call ids.
type IDForm uint8

// The forms.
const (
	IDsPlain IDForm = iota // letters, digits, _ and -, up to 40 of them
	IDsNine                // exactly nine letters or digits
)

// EffortForm is how a backend on the Chat wire is told how hard to think.
type EffortForm uint8

// The forms.
const (
	EffortField  EffortForm = iota // reasoning_effort
	EffortObject                   // reasoning: {effort}
	EffortSwitch                   // thinking: {type}, with reasoning_effort
	EffortAbsent                   // not at all
)
