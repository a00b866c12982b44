package wire

import (
	"cmp"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/preset"
)

// withLearnt returns the target with the quirks that its refusals have shown. So a provider behind a gateway, or one
// with no preset, costs one refused request for each.
func (t Target) withLearnt() Target {
	quirks := &t.Quirks
	if quirks.Reference {
		t.Lacks &^= llm.FeatureExtras | llm.FeatureMarks
	}
	refuse := func(fields ...string) { quirks.RefusedFields = slices.Concat(quirks.RefusedFields, fields) }
	for rest := t.Lacks; rest != 0; rest &= rest - 1 {
		switch rest & -rest {
		case llm.FeatureSampling:
			refuse("temperature", "top_p", "top_k")
		case llm.FeatureExtras:
			refuse("top_k", "prompt_cache_key")
		case llm.FeatureStreamOptions:
			refuse("stream_options")
		case llm.FeatureLooseRoles:
			quirks.AlternatingRoles = true
		case llm.FeatureBareCalls:
			quirks.ReplayReasoning = true
		case llm.FeatureUnsignedCalls:
			quirks.ForeignSignature = preset.GeminiStandIn
		case llm.FeatureAnyID:
			quirks.IDs = preset.IDsNine
		case llm.FeatureKeywords:
			quirks.RefusedSchemas = preset.RareKeywords
		case llm.FeatureMaxTokens:
			quirks.MaxTokensField = "max_completion_tokens"
		default:
		}
	}
	if most := t.Lacks.OutputCap(); most > 0 {
		t.MaxTokens = min(most, cmp.Or(t.MaxTokens, most))
	}
	return t
}
