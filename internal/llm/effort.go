package llm

import "slices"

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
