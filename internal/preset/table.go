package preset

import (
	"time"

	"tsugi/internal/quirk"
)

// The names of the presets.
const (
	Anthropic  = "anthropic"
	OpenAI     = "openai"
	Gemini     = "gemini"
	DeepSeek   = "deepseek"
	Mistral    = "mistral"
	Groq       = "groq"
	OpenRouter = "openrouter"
	Ollama     = "ollama"
	LlamaCpp   = "llama.cpp"
	VLLM       = "vllm"
	LMStudio   = "lmstudio"
)

// agentFields are sent by agents for one vendor's sake. A provider that checks for unknown fields refuses them.
var agentFields = quirk.NoField.Of("store", "metadata", "client_metadata", "safety_identifier", "verbosity", "top_k")

var localQuirks = quirk.Set{quirk.FunctionsOnly, quirk.Constrains, quirk.NoZeroOutput}

// A local model's template shows it its earlier reasoning. Without that, the prompt parts from the cache at each reply.
const (
	asReasoning        = quirk.ReasoningAs + "=reasoning"
	asReasoningContent = quirk.ReasoningAs + "=reasoning_content"
)

// simpleFormats cannot be learnt: given a format that it cannot compile, llama.cpp goes on with none, and Ollama may crash.
const simpleFormats = quirk.SimpleGrammar + "=formats"

// wholeCalls is for a provider that holds calls back, if only for some of its models.
var wholeCalls = quirk.Set{quirk.WholeCalls}

var providers = []Preset{
	{
		Name: Anthropic, Wire: "anthropic", URL: "https://api.anthropic.com/v1", KeyEnv: "ANTHROPIC_API_KEY",
		CacheTTL: 5 * time.Minute, CacheMinTokens: 1024,
		Quirks: quirk.Set{quirk.Reference, quirk.CacheMarks},
	},
	{
		Name: OpenAI, Wire: "responses", URL: "https://api.openai.com/v1", KeyEnv: "OPENAI_API_KEY",
		CacheTTL: 30 * time.Minute, CacheMinTokens: 1024,
		Quirks: quirk.Set{quirk.Reference, quirk.LateSystem, quirk.PlainRoots, quirk.MaxCompletionTokens, quirk.CacheKey}.
			With(quirk.NoField.Of("top_k")),
	},
	{
		Name: Gemini, Wire: "chat", URL: "https://generativelanguage.googleapis.com/v1beta/openai",
		KeyEnv: "GEMINI_API_KEY", CacheTTL: 3 * time.Minute, CacheMinTokens: 4096,
		Quirks: quirk.Set{quirk.SignedCalls, quirk.FunctionsOnly, quirk.NoRareKeywords}.With(quirk.MaxOutput.Of("65536")).
			With(wholeCalls).With(agentFields).With(quirk.NoField.Of("seed", "frequency_penalty", "logit_bias", "prompt_cache_key")),
	},
	{
		Name: DeepSeek, Wire: "chat", URL: "https://api.deepseek.com/v1", KeyEnv: "DEEPSEEK_API_KEY",
		CacheTTL: 2 * time.Hour,
		Quirks:   quirk.Set{quirk.NeedsReasoning, quirk.FunctionsOnly, quirk.EffortSwitch},
	},
	{
		Name: Mistral, Wire: "chat", URL: "https://api.mistral.ai/v1", KeyEnv: "MISTRAL_API_KEY",
		CacheTTL: 5 * time.Minute,
		// Only some of its models take an effort, and those only some levels.
		Quirks: quirk.Set{quirk.ShortIDs, quirk.AlternatingRoles, quirk.FunctionsOnly, quirk.CacheKey, quirk.NoEffortField}.
			With(wholeCalls).With(agentFields).With(quirk.NoField.Of("stream_options", "user", "seed", "logit_bias")),
	},
	{
		Name: Groq, Wire: "chat", URL: "https://api.groq.com/openai/v1", KeyEnv: "GROQ_API_KEY",
		CacheTTL: 2 * time.Hour,
		Quirks: quirk.Set{quirk.FunctionsOnly, quirk.MaxCompletionTokens}.
			With(wholeCalls).With(agentFields).With(quirk.NoField.Of("logprobs", "top_logprobs", "logit_bias", "prompt_cache_key")),
	},
	{
		Name: OpenRouter, Wire: "chat", URL: "https://openrouter.ai/api/v1", KeyEnv: "OPENROUTER_API_KEY",
		CacheTTL: 5 * time.Minute, CacheMinTokens: 1024,
		Quirks: quirk.Set{quirk.FunctionsOnly, quirk.EffortObject, quirk.CacheMarks, quirk.CacheKey}.With(wholeCalls).
			With(quirk.NoField.Of("models")), // its own fallbacks, which no policy or budget would bind
	},
	{
		Name: Ollama, Wire: "ollama", URL: "http://127.0.0.1:11434", Local: true,
		CacheTTL: 5 * time.Minute, // then the model is unloaded
		Keeps:    InSlots, Slots: 1,
		Quirks: localQuirks.With(quirk.Set{quirk.WholeCalls, quirk.NoNamedChoice, quirk.NoForcedChoice, asReasoning}).
			With(quirk.Set{quirk.FlatSchemas, simpleFormats}),
	},
	{
		Name: LlamaCpp, Wire: "chat", URL: "http://127.0.0.1:8080/v1", Local: true, Keeps: InSlotsAndMemory,
		Quirks: localQuirks.With(quirk.Set{quirk.NoNamedChoice, asReasoningContent, simpleFormats}), // it reads a name as auto
	},
	{
		Name: VLLM, Wire: "chat", URL: "http://127.0.0.1:8000/v1", Local: true,
		Quirks: localQuirks.With(quirk.Set{quirk.WholeCalls, asReasoning}),
	},
	{
		Name: LMStudio, Wire: "chat", URL: "http://127.0.0.1:1234/v1", Local: true,
		CacheTTL: time.Hour, // then a model that was loaded on demand is unloaded
		Quirks:   localQuirks.With(quirk.Set{quirk.WholeCalls, quirk.NoNamedChoice, quirk.NoJSONObject, asReasoningContent}),
	},
}
