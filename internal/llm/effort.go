package llm

import (
	"slices"

	"tsugi/internal/quirk"
)

// Effort is how hard a model should think, on one scale for all wires.
type Effort uint8

// The levels, in rising order.
const (
	EffortUnset Effort = iota
	EffortNone
	EffortMinimal
	EffortLow
	EffortMedium
	EffortHigh
	EffortXHigh
	EffortMax
)

var (
	effortNames   = []string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}
	effortBudgets = []int{0, 0, 1024, 4096, 10240, 24576, 32768, 65536}
)

// ParseEffort returns the level of that name, or EffortUnset.
func ParseEffort(name string) Effort { return Effort(max(0, slices.Index(effortNames, name))) }

func (e Effort) String() string { return effortNames[e] }

// Budget is the level as a number of thinking tokens.
func (e Effort) Budget() int { return effortBudgets[e] }

// EffortOf returns the lowest level that allows a budget of thinking tokens.
func EffortOf(budget int) Effort {
	level := EffortMinimal
	for level < EffortMax && level.Budget() < budget {
		level++
	}
	return level
}

// ThinkingTypes are the ways to ask a model on Anthropic's wire to think, and not to.
var ThinkingTypes = []string{ThinkingBudgeted, ThinkingAdaptive, ThinkingDisabled, ThinkingBetweenTools}

// The types of thinking.
const (
	ThinkingBudgeted     = "enabled"
	ThinkingAdaptive     = "adaptive"
	ThinkingDisabled     = "disabled"
	ThinkingBetweenTools = "between_tools"
)

// OnlyLevels returns the quirks of a model that takes these levels, and no other.
func OnlyLevels(taken ...Effort) (quirks quirk.Set) {
	for level := EffortNone; level <= EffortMax; level++ {
		if !slices.Contains(taken, level) {
			quirks = append(quirks, quirk.NoLevel.Of(level.String())...)
		}
	}
	return quirks
}

// Nearest returns the closest level that a model's quirks allow, and of two the cheaper. Thought is never turned into
// none: with no level that thinks, the result is EffortUnset, and the model does as it would unasked.
func (e Effort) Nearest(quirks quirk.Set) Effort {
	if e == EffortUnset {
		return e
	}
	for away := range EffortMax {
		for _, level := range [...]Effort{e - min(e, away), e + away} {
			if (level == e || level > EffortNone && level <= EffortMax) && !quirks.HasValue(quirk.NoLevel, level.String()) {
				return level
			}
		}
	}
	return EffortUnset
}
