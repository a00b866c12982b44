package anthropic

import (
	"cmp"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

const minBudget = 1024

// An effortPlan is how a request asks a model to think. Each part may be unsaid.
type effortPlan struct {
	thinking string // one of llm.ThinkingTypes
	budget   int
	level    string
}

func (e effortPlan) thinks() bool {
	return e.thinking != "" && e.thinking != llm.ThinkingDisabled && e.thinking != llm.ThinkingBetweenTools
}

func statedEffort(body rawjson.Value) effortPlan {
	thinking := body.Get("thinking")
	return effortPlan{thinking.Get("type").Str(), thinking.Get("budget_tokens").Int(), body.Get("output_config").Get("effort").Str()}
}

// planEffort keeps as much of what is wanted as the model takes.
func planEffort(p *wire.Prompt, maxTokens int) effortPlan {
	e := wantedEffort(p).takenBy(p.Target.Quirks)
	budgeted := e.thinking == llm.ThinkingBudgeted
	if budgeted && e.budget >= maxTokens {
		e.budget = maxTokens / 2
	}
	// Thinking by budget cannot start in the middle of a tool loop that began without it, as one from another model.
	impossible := budgeted && (e.budget < minBudget || resumesUnsigned(p.Messages))
	if impossible || e.thinks() && p.Choice.Mode == llm.ChoiceRequired && (budgeted && e != statedEffort(p.Source) || !p.Verbatim) {
		p.LeaveOut("effort")
		return effortPlan{}
	}
	return e
}

func wantedEffort(p *wire.Prompt) effortPlan {
	switch {
	case p.Verbatim && !p.EffortChanged:
		return statedEffort(p.Source)
	case p.Effort == llm.EffortUnset:
		return effortPlan{}
	case p.Effort == llm.EffortNone:
		return effortPlan{thinking: llm.ThinkingDisabled}
	case p.ThinkingBudget == 0:
		return effortPlan{thinking: llm.ThinkingAdaptive, level: p.Effort.String()}
	case p.EffortChanged:
		return effortPlan{thinking: llm.ThinkingBudgeted, budget: p.Effort.Budget()}
	}
	return effortPlan{thinking: llm.ThinkingBudgeted, budget: p.ThinkingBudget}
}

// twins are the types of thinking that stand in for each other.
var twins = map[string]string{
	llm.ThinkingBudgeted: llm.ThinkingAdaptive, llm.ThinkingAdaptive: llm.ThinkingBudgeted,
	llm.ThinkingDisabled: llm.ThinkingBetweenTools, llm.ThinkingBetweenTools: llm.ThinkingDisabled,
}

// takenBy returns the nearest plan that a model's quirks allow.
func (e effortPlan) takenBy(quirks quirk.Set) effortPlan {
	level := llm.ParseEffort(e.level)
	switch twin := twins[e.thinking]; {
	case !quirks.HasValue(quirk.NoThinking, e.thinking):
	case quirks.HasValue(quirk.NoThinking, twin) && e.thinks():
		e.thinking, e.budget = "", 0
	case quirks.HasValue(quirk.NoThinking, twin): // it always thinks
		e, level = effortPlan{}, llm.EffortLow
	case twin == llm.ThinkingBudgeted:
		return effortPlan{thinking: twin, budget: cmp.Or(level, llm.EffortHigh).Budget()}
	case twin == llm.ThinkingAdaptive:
		e, level = effortPlan{thinking: twin}, cmp.Or(level, llm.EffortOf(e.budget))
	default:
		e.thinking = twin
	}
	if level != llm.EffortUnset { // one that tsugi does not know stays as it is
		e.level = max(level, llm.EffortLow).Nearest(quirks.With(quirk.NoLevel.Of(llm.EffortMinimal.String()))).String()
	}
	return e
}

// resumesUnsigned reports whether the history ends in a tool loop whose first reply holds no reasoning.
func resumesUnsigned(messages []llm.Message) (unsigned bool) {
	for _, message := range slices.Backward(messages) {
		if message.Role != llm.Assistant {
			if message.Role == llm.User && !message.Has(llm.BlockResult) {
				break
			}
		} else if unsigned = !message.Has(llm.BlockReasoning); !unsigned {
			break
		}
	}
	return unsigned
}

func encodeEffort(w *rawjson.Writer, p *wire.Prompt, effort effortPlan, otherOutputConfig []byte) {
	if effort.thinking != "" {
		if w.Key("thinking").Object().Key("type").Str(effort.thinking); effort.budget > 0 {
			w.Key("budget_tokens").Int(effort.budget)
		}
		if effort.thinks() && statedEffort(p.Source).thinks() {
			w.Members(p.Source.Get("thinking"), "type", "budget_tokens")
		}
		w.EndObject()
	}
	if effort.level == "" && len(otherOutputConfig) == 0 {
		return
	}
	w.Key("output_config").Object().Raw(otherOutputConfig)
	if effort.level != "" {
		w.Key("effort").Str(effort.level)
	}
	w.EndObject()
}
