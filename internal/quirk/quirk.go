// Package quirk names the ways in which a backend departs from its wire. A preset states a quirk, a model's config
// implies it, or a refusal teaches it; wire.Fit and the encoders act on it, wherever it came from.
package quirk

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Quirk is a name, or name=value. Users see it and the store keeps it, so a name never changes.
type Quirk string

// Quirks of the history.
const (
	AlternatingRoles Quirk = "alternating_roles" // refuses user after user, and user after a tool result
	LateSystem       Quirk = "late_system"       // takes system messages after the first user message, from any client
	NoLateSystem     Quirk = "no_late_system"    // takes none, even from a client of its own wire
	NeedsReasoning   Quirk = "needs_reasoning"   // wants reasoning_content back on assistant messages
	ReasoningAs      Quirk = "reasoning_as"      // =name: takes its reasoning back, which on the Chat wire is that member
	SignedCalls      Quirk = "signed_calls"      // wants a thought signature on every past call
	NoSignatures     Quirk = "no_signatures"     // refuses the signed reasoning in this one history
	ShortIDs         Quirk = "short_ids"         // wants call ids of exactly nine letters or digits
)

// Quirks of tools.
const (
	NoTools        Quirk = "no_tools"         // takes no structured tools, so they are described in the prompt
	FunctionsOnly  Quirk = "functions_only"   // takes no free-form, namespaced or hosted tools, even on its own wire
	NoHostedTools  Quirk = "no_hosted_tools"  // runs no web search, web fetch or code for its models
	NoNamedChoice  Quirk = "no_named_choice"  // can be made to call a tool, but not told which
	NoForcedChoice Quirk = "no_forced_choice" // cannot be made to call a tool
	NoRareKeywords Quirk = "no_rare_keywords" // refuses the keywords of JSON Schema that Gemini does
	NoLargeBounds  Quirk = "no_large_bounds"  // cannot make a grammar of a schema that has bounds of 2,000 or more
	FlatSchemas    Quirk = "flat_schemas"     // reads only the plainest keywords of a tool's schema, and no references
	SimpleGrammar  Quirk = "simple_grammar"   // =tools, =formats: makes no grammar of long lists, or of any but simple patterns
	PlainRoots     Quirk = "plain_roots"      // refuses a schema whose root is not plainly an object
	Constrains     Quirk = "constrains"       // can constrain a reply to a JSON schema beside tools, with the same prompt
	WholeCalls     Quirk = "whole_calls"      // may send nothing of a call until the model has written all of it
)

// Quirks of a request's fields.
const (
	Reference           Quirk = "reference"             // it defines its wire, so an unknown field is the client's mistake
	NoField             Quirk = "no_field"              // =name: refuses that top-level field
	NoExtras            Quirk = "no_extras"             // refuses what agents send for one vendor's sake
	NoSampling          Quirk = "no_sampling"           // refuses temperature and its kin
	MaxOutput           Quirk = "max_output"            // =tokens: refuses a higher output limit
	NoZeroOutput        Quirk = "no_zero_output"        // takes no output limit of 0, with which a client warms the cache
	MaxCompletionTokens Quirk = "max_completion_tokens" // wants that name for max_tokens
	NoEffort            Quirk = "no_effort"             // refuses to be told how hard to think, in any form
	NoLevel             Quirk = "no_level"              // =name: refuses that level of effort
	NoThinking          Quirk = "no_thinking"           // =type: refuses that type of thinking
	NoEffortField       Quirk = "no_effort_field"       // is not sent reasoning_effort, only a client's own members
	EffortObject        Quirk = "effort_object"         // takes an effort as reasoning: {effort}
	EffortSwitch        Quirk = "effort_switch"         // takes it as thinking: {type}, with reasoning_effort
	NoJSONSchema        Quirk = "no_json_schema"        // refuses a schema as a reply's format
	NoJSONObject        Quirk = "no_json_object"        // refuses "any JSON object" as a reply's format
	CacheMarks          Quirk = "cache_marks"           // caches only where cache_control marks say
	NoCacheMarks        Quirk = "no_cache_marks"        // refuses cache_control
	CacheKey            Quirk = "cache_key"             // takes prompt_cache_key
)

// Once marks the quirks beside it as true of one request, so that they are not remembered for the model.
const Once Quirk = "once"

// Of returns the quirk once with each value.
func (q Quirk) Of(values ...string) (s Set) {
	for _, value := range values {
		s = append(s, q+"="+Quirk(value))
	}
	return s
}

func (q Quirk) split() (name Quirk, value string) {
	before, value, _ := strings.Cut(string(q), "=")
	return Quirk(before), value
}

// A Set is the quirks of one backend or model. It is shared, so no method changes it.
type Set []Quirk

// IsZero reports whether the set is empty.
func (s Set) IsZero() bool { return len(s) == 0 }

func (s Set) String() string {
	names := make([]string, len(s))
	for i, q := range s {
		names[i] = string(q)
	}
	return strings.Join(names, ", ")
}

// Has reports whether the set holds a quirk.
func (s Set) Has(q Quirk) bool { return slices.Contains(s, q) }

// With returns the quirks of both sets.
func (s Set) With(more Set) Set { return append(slices.Clip(s), s.Missing(more)...) }

// HasValue reports whether the set holds a quirk with a value, such as NoLevel with a level.
func (s Set) HasValue(name Quirk, value string) bool {
	return slices.ContainsFunc(s, func(q Quirk) bool { n, v := q.split(); return n == name && v == value })
}

// Value returns that of the first quirk of a name, if there is one.
func (s Set) Value(name Quirk) string {
	for _, q := range s {
		if n, value := q.split(); n == name {
			return value
		}
	}
	return ""
}

// Or returns the set, or the other if it is empty.
func (s Set) Or(other Set) Set {
	if s.IsZero() {
		return other
	}
	return s
}

// Without returns the set less the quirks of a name.
func (s Set) Without(name Quirk) Set {
	return slices.DeleteFunc(slices.Clone(s), func(q Quirk) bool { n, _ := q.split(); return n == name })
}

// Missing returns those of the quirks that would add something to the set.
func (s Set) Missing(quirks Set) (missing Set) {
	for _, q := range quirks {
		limit, current := Set{q}.MaxOutput(), s.MaxOutput()
		switch {
		case s.Has(q):
		case current > 0 && limit >= current:
		case s.Has(Reference) && (q == NoExtras || q == NoCacheMarks):
		default:
			missing = append(missing, q)
		}
	}
	return missing
}

// MaxOutput returns the lowest cap on output in the set, or 0 if there is none.
func (s Set) MaxOutput() (least int) {
	for _, q := range s {
		if name, value := q.split(); name == MaxOutput {
			if n, _ := strconv.Atoi(value); least == 0 || n < least {
				least = n
			}
		}
	}
	return least
}

// RefusedFields returns the top-level fields to leave out of a request.
func (s Set) RefusedFields() (fields []string) {
	for _, q := range s {
		switch name, value := q.split(); name {
		case NoField:
			fields = append(fields, value)
		case NoSampling:
			fields = append(fields, "temperature", "top_p", "top_k")
		case NoExtras:
			fields = append(fields, "top_k", "prompt_cache_key")
		}
	}
	return fields
}

// Lifetime is how long a refusal is remembered. After it, a model that was upgraded gets its features back, and any
// other costs one more refused call.
const Lifetime = time.Hour

// Learnt is a quirk that a refusal taught.
type Learnt struct {
	Name    Quirk     `json:"name"`
	Expires time.Time `json:"expires,omitzero"` // zero if it is true of one history, and so is not kept for the model
}

func (l Learnt) String() string {
	if l.Expires.IsZero() {
		return string(l.Name) + " (for this history)"
	}
	return string(l.Name) + " (until " + l.Expires.Local().Format(time.DateTime) + ")"
}

// Current returns the learnt quirks that have not expired, each once.
func Current(learnt []Learnt, now time.Time) (s Set) {
	for _, l := range learnt {
		if now.Before(l.Expires) && !s.Has(l.Name) {
			s = append(s, l.Name)
		}
	}
	return s
}
