package repair

// The dialects, as tables. A dialect is markers around one of five shapes, and the shape is told by looking at it, so
// a new model family is a row here and a few cases in the corpus.

// A role is what a tag does in an envelope.
type role uint8

const (
	unknown   role = iota
	opener         // announces a call, so what follows it is a call or is broken
	wrapper        // may stand around a call but proves nothing
	closer         // ends an envelope without being spelt as a closing tag
	separator      // stands between a name and its arguments
	element        // one call, with the name in the tag; a wrapper if it has none
	parameter      // one argument, with the key in the tag
	argKey         // the key of the argValue that follows
	argValue
	toolResult // a tool's result
)

// roles is keyed by a tag's folded name: lower case, with no bars or namespace. [NAME] keeps its brackets.
var roles = map[string]role{
	// Hermes, Qwen, Granite, GLM, Seed-OSS, MiniMax, Hunyuan, Gemma 4, Apriel, Jamba, Nemotron, LongCat
	"tool_call": opener, "tool_calls": opener, "toolcall": opener, "tool-call": opener, "longcat_tool_call": opener,
	// Anthropic style, DSML, Olmo, GigaChat, FunctionGemma
	"function_call": opener, "function_calls": opener, "function-call": opener, "functioncall": opener, "calls": wrapper,
	"tool_use": opener, "tool_code": opener, "start_function_call": opener, "end_function_call": closer,
	// Llama
	"python_tag": opener, "python_start": opener, "python_end": closer,
	// Mistral, LM Studio
	"[tool_calls]": opener, "[tool_call]": opener, "[args]": separator,
	"[tool_request]": opener, "[end_tool_request]": closer,
	// Command R, InternLM, Apertus, Inkling
	"start_action": opener, "end_action": closer, "action_start": opener, "plugin": opener, "action_end": closer,
	"tools_prefix": opener, "tools_suffix": closer, "content_invoke_tool_json": opener, "end_message": closer,
	// DeepSeek, Kimi K2, Step, LFM2
	"tool_calls_begin": opener, "tool_calls_section_begin": opener, "tool_call_begin": opener, "tool_call_start": opener,
	"tool_calls_end": closer, "tool_calls_section_end": closer, "tool_call_end": closer,
	"tool_sep": separator, "tool_call_argument_begin": separator,
	// Harmony
	"start": wrapper, "channel": opener, "constrain": separator, "message": separator,
	// Improvised
	"tools": wrapper, "im_start": wrapper, "json": wrapper, "response": wrapper,

	"function": element, "invoke": element, "call": element, "tool": element,
	"parameter": parameter, "param": parameter, "argument": parameter, "arg": parameter,
	"arg_key": argKey, "arg_value": argValue,

	"tool_response": toolResult, "tool_responses": toolResult, "tool_result": toolResult, "tool_results": toolResult,
	"tool_output": toolResult, "tool_outputs_begin": toolResult, "tool_output_begin": toolResult, "[tool_results]": toolResult,
	"[tool_result]": toolResult, "function_results": toolResult, "function_result": toolResult, "function_response": toolResult,
	"start_function_response": toolResult, "start_tool_result": toolResult, "observation": toolResult,
}

// minimaxPrefix stands before each tag of MiniMax M3.
const minimaxPrefix = "]<]minimax[>["

const gemmaQuote = `<|"|>`

// everydayTags have a role in some dialect, and are too common in files to be taken for a call's markup in a value.
var everydayTags = set("plugin", "tool", "call", "arg", "message", "channel")

// cdataTag is MiniCPM5's, the one dialect that wraps values in CDATA. In any other, CDATA is part of the value.
const cdataTag = "param"

// The markers that are not tags, by role.
var (
	textOpeners = []string{
		"tool_call>",                // with its bracket lost
		"function call<|role_sep|>", // GigaChat
	}
	textWrappers = []string{
		"functools",              // Phi-4-mini, Firefunction
		"Action:", "**Action:**", // Command R, ReAct
		"<|start|>assistant", // Harmony
		"<?xml?>",            // Hermes 2
		"<|message_model|>",  // Inkling
	}
)

// harmonyOpeners announce a call of the tool whose name follows.
var harmonyOpeners = []string{
	"assistant to=", "commentary to=", "analysis to=", "assistantcommentary to=", "assistantanalysis to=",
}

// namePrefixes may stand directly before a tool's name, in Harmony, Gemma and Functionary.
var namePrefixes = append([]string{"to=", "call:", ">>>"}, harmonyOpeners...)

// namespaces are dropped from a name that is not declared as written.
var namespaces = []string{"functions.", "default_api.", "functions:", "default_api:"}

// callPrefixes, with a dot, colon or slash after them, are dropped too where a name is surely a call's.
var callPrefixes = set("functions", "function", "default_api", "tools", "tool")

// headerWords may stand between a name and its arguments.
var headerWords = []string{"json", "commentary", "analysis", "code"}

// The usual keys of a call that is written as an object. Any others are read by shape.
var (
	nameKeys     = set("name", "tool", "tool_name", "function", "function_name", "action", "recipient_name")
	argumentKeys = set("arguments", "parameters", "params", "args", "input", "tool_input", "action_input", "tool_args")
	wrapperKeys  = set("tool_calls", "tool_call", "function_call", "functionCall", "function", "tool_uses", "tool_use")
	metadataKeys = set("id", "tool_call_id", "call_id", "index", "type", "role", "thought", "thoughts", "reasoning",
		"content")
	// metadataValues is what "type" and "role" may say. Anything else is some other kind of record.
	metadataValues = set("function", "tool", "tool_use", "tool_call", "function_call", "assistant")
)

// typeNames, written where values belong, make a signature of what looks like a call.
var typeNames = set("string", "str", "String", "number", "integer", "int", "float", "boolean", "bool", "object", "dict",
	"array", "list", "any", "Any", "List", "Dict", "Optional")

// A fenceKind is what a code fence's label says of its content.
type fenceKind uint8

const (
	sourceFence fenceKind = iota // any other label: code, though some models make their calls in it
	plainFence
	markedFence
	inertFence
)

var fences = map[string]fenceKind{
	"": plainFence, "json": plainFence, "jsonc": plainFence, "json5": plainFence, "jsonl": plainFence, "xml": plainFence,

	"tool_code": markedFence, "tool_call": markedFence, "tool_calls": markedFence, "tool_use": markedFence,
	"tool": markedFence, "tools": markedFence, "function_call": markedFence,

	"text": inertFence, "txt": inertFence, "plaintext": inertFence, "log": inertFence, "console": inertFence,
	"diff": inertFence, "markdown": inertFence, "md": inertFence, "output": inertFence, "tool_output": inertFence,
	"tool_outputs": inertFence, "example": inertFence,
}

// A thought is a way to mark reasoning. Its closers share their first byte.
type thought struct {
	opener  string
	closers []string
}

var thoughts = []thought{
	{"<think>", []string{"</think>"}},
	{"<thinking>", []string{"</thinking>"}},
	{"<seed:think>", []string{"</seed:think>"}},
	{"<mm:think>", []string{"</mm:think>"}},
	{"[THINK]", []string{"[/THINK]"}},
	{"<|START_THINKING|>", []string{"<|END_THINKING|>"}},
	{"<|inner_prefix|>", []string{"<|inner_suffix|>"}},
	{"<|channel>thought", []string{"<channel|>"}},
	{"<|open|>think<|sep|>", []string{"<|close|>think<|sep|>"}},
	{"<|channel|>analysis<|message|>", []string{"<|end|>"}},
	{"<|start|>assistant<|channel|>analysis<|message|>", []string{"<|end|>"}},
	{"<|start|>assistant to=self<|message|>", []string{"<|eom|>", "<|end|>"}},
	{strippedHarmony, []string{"assistantfinal", "assistantcommentary", "assistantanalysis"}},
}

// strippedHarmony opens reasoning when a server has removed Harmony's special tokens. It is also a word.
const strippedHarmony = "analysis"

// loneClosers end reasoning whose opener was in the prompt.
var loneClosers = []string{"</think>", "</thinking>", "</seed:think>", "</mm:think>", "[/THINK]", "<|END_THINKING|>"}

// answerHeaders open the answer, and are dropped.
var answerHeaders = []string{
	"<|start|>assistant<|channel|>final<|message|>", "<|channel|>final<|message|>",
	"<|start|>assistant<|channel|>commentary<|message|>", "<|channel|>commentary<|message|>", "<|START_RESPONSE|>",
}

var stopTokens = []string{
	"<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|endoftext|>", "</s>", "<|end|>", "<|call|>",
	"<|return|>", "<|eot|>", "<|eom|>", "<end_of_turn>", "<turn|>", "<eos>", "<｜end▁of▁sentence｜>",
	"<|END_OF_TURN_TOKEN|>", "<|END_RESPONSE|>", "<seed:eos>", "[e~[",
}

// turnHeaders, like the tag of a result, show that a model has gone on to invent its call's result.
var turnHeaders = []string{
	"Observation:", "```tool_output", "<|im_start|>user", "<|im_start|>tool", "<|im_start|>system",
	"<|im_start|>assistant", "<|start_header_id|>", "<start_of_turn>", "<|user|>", "<|start|>functions.",
	"<|start|>assistant<|channel|>final",
}

func set(words ...string) map[string]bool {
	m := make(map[string]bool, len(words))
	for _, word := range words {
		m[word] = true
	}
	return m
}
