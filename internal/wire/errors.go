package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
)

// errorPatterns sort errors by their words, because backends give the same trouble different statuses: a missing chat
// template is a 500 from one and a 400 from another. The first row that matches wins.
var errorPatterns = []struct {
	words *regexp.Regexp
	kind  llm.FaultKind
	quirk quirk.Quirk // what to assume in a retry, if there is a way to do without what was refused
}{
	// First, since these quote the model's output, which may hold any words.
	{words(`error parsing tool call|failed to parse (tool|input|the tool)|tool_use_failed|malformed_function_call`,
		`output_parse_failed|tool call validation failed|xml syntax error`), llm.Broken, ""},
	{words(`insufficient_quota|credit.balance|insufficient balance|billing_error|payment_required|usage limits?\b`,
		`rate.?limit|resource_exhausted|api key not valid|invalid.api.key|authentication_error`), llm.KeyRejected, ""},
	{words(`prompt is too long|maximum context length|context.length.exceeded|exceed_context_size|exceed context limit`,
		`exceeds? the (available |model's )?(context|maximum number of tokens)|longer than the (context|maximum model)`,
		`context the overflows|context overflows|context.window.exceeded|context size has been exceeded`,
		`reduce the length of the messages|too large for model|maximum prompt length|input is too long`), llm.TooLong, ""},
	{words(`does not support tools|tools param requires|tool choice requires|support tool use`,
		`(tools?|function).? ?(calling|use)?.? (is|are) not (supported|enabled)`), llm.Refused, quirk.NoTools},
	{words(`reasoning_content.{0,40}(is missing|must be passed back|is required)|missing .?reasoning_content`),
		llm.Refused, quirk.NeedsReasoning},
	{words(`missing (a |its )?thought.signature`), llm.Refused, quirk.SignedCalls},
	{words(`invalid .?signature|invalid_encrypted_content|encrypted content .* could not be`,
		`(invalid|corrupted) thought.signature|thought.signature is not valid|first block must be .?thinking`,
		`thinking.{0,60} cannot be modified|without its required following item`), llm.Refused, quirk.NoSignatures},
	{words(`does not support (thinking|reasoning|the effort)|(thinking|effort).{0,40} (is )?not (supported|enabled)`,
		`reasoning.effort|think value|thinking.type|reasoning is mandatory|encrypted content is not supported`,
		unknown(`output_config|\bthinking\W`)), llm.Refused, quirk.NoEffort},
	{words(`(temperature|top_p|top_k).{0,40}(deprecated|not support|cannot both)`,
		`unsupported (parameter|value): .(temperature|top_p|top_k)`), llm.Refused, quirk.NoSampling},
	{words(`system message must be at the beginning|(unexpected|unsupported) (message )?role:? .?(system|developer)`,
		`unknown variant .developer|role .system. must (precede|follow)|system messages are not allowed`,
		`role .?system.? is not supported|role: input should be .user. or .assistant`), llm.Refused, quirk.NoLateSystem},
	{words(`roles must alternate|unexpected role .user. after|must alternate`), llm.Refused, quirk.AlternatingRoles},
	{words(`call id.{0,120}length of 9`), llm.Refused, quirk.ShortIDs},
	{words(`use .?max_completion_tokens`), llm.Refused, quirk.MaxCompletionTokens},
	{words(`function_?declarations.{0,20}parameters`, unknown(`exclusiveM(in|ax)imum|\$schema|propertyNames|\Wconst\W`)),
		llm.Refused, quirk.NoRareKeywords},
	{words(unknown(`stream_options`)), llm.Refused, quirk.NoField + "=stream_options"},
	{words(unknown(`context_management|input_examples|defer_loading|eager_input_streaming|cache_control\.\w+|`+
		`client_metadata|prompt_cache_key|reasoning_details|top_k`), `tools?.{0,40}must be .{0,2}function`,
		`unknown variant .(custom|namespace|web_search)`), llm.Refused, quirk.NoExtras},
	{words(unknown(`cache_control`)), llm.Refused, quirk.NoCacheMarks},
	{words(`max_(completion_|output_)?tokens.{0,40}(too large|maximum|less than|at most|<=|range)`,
		`max_(completion_|output_)?tokens.{0,40}(exceeds|cannot be greater)|range of max_tokens`), llm.Refused, quirk.MaxOutput},
	{words(`does not support|not supported|unsupported|unrecognized request argument|extra inputs are not permitted`,
		`model.{0,80}(not found|does not exist)|model_not_found|not a valid model|invalid model`,
		`failed to load model|insufficient system resources|no models? loaded|grammar|schema conversion`,
		`not a multimodal model|unknown (name|parameter|field)|invalid schema for|array too long`,
		`must be explicitly set to false|json.schema|required for format`), llm.Refused, ""},
}

var (
	number = regexp.MustCompile(`[\w-]*\d[\w-]*`) // with what clings to it, as in a model's name

	// moderated is the 403 that is about the prompt, and not about the key.
	moderated = words(`requires moderation|flagged_input|input was flagged`)
	// ofAccount and ofModel tell whether a rejected key is of no use to any model. Gateways give a key some models only,
	// and a balance may still cover a cheaper one.
	ofAccount = words(`insufficient_quota|credit.balance|insufficient balance|billing_error|api key not valid`,
		`invalid.api.key|authentication_error`)
	ofModel = words(`\bmodels?\b|model_|max_tokens`)
	// missing is the 404 that any request for the model would get.
	missing = words(`model.{0,80}(not found|does not exist)|model_not_found|"model: `)
	// echo begins the copy of the request in a validator's error, which may hold any words.
	echo = regexp.MustCompile(`['"]input\\?['"]: ?[\[{]`)
)

// unknown returns the pattern of a complaint that one of the fields is not known.
func unknown(fields string) string {
	const complaint = `(extra inputs|unrecognized|unknown (name|parameter|field|keyword)|unsupported|not (supported|allowed))`
	return `(` + fields + `).{0,30}` + complaint + `|` + complaint + `.{0,30}(` + fields + `)`
}

func words(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.Join(alternatives, "|"))
}

// sizes find the prompt's size and the window in an overflow error.
var sizes = []*regexp.Regexp{
	words(`(?P<tokens>\d+) tokens > (?P<window>\d+)`),
	words(`context limit: (?P<tokens>\d+) \+ \d+ > (?P<window>\d+)`),
	words(`"n_prompt_tokens\\?": ?(?P<tokens>\d+), ?\\?"n_ctx\\?": ?(?P<window>\d+)`),
	words(`\((?P<tokens>\d+)(?: tokens)?\) exceeds[a-z ]+\((?P<window>\d+)`),
	words(`context length is (?P<window>\d+).*?about (?P<tokens>\d+) tokens.*?(?P<output>\d+) in the output`),
	words(`context length is (?:only )?(?P<window>\d+)(?:.*?(?P<tokens>\d+) (?:input tokens|in the messages|of text input))?`),
}

// ReadError turns a backend's error into a fault. The status is 0 for an error inside a stream.
func ReadError(status int, body []byte) *llm.Fault {
	message, code := errorMessage(body)
	fault := &llm.Fault{Kind: kindOfStatus(cmp.Or(status, code)), Message: private.Quote(message), Status: cmp.Or(status, code)}
	if status != 0 {
		fault.Message = private.Quote(strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", status, message), ": "))
	}
	body = body[:min(len(body), 16<<10)] // the cause comes first, and the patterns are slow on a quoted prompt
	if fault.Status == http.StatusForbidden && moderated.Match(body) {
		fault.Kind = llm.Refused
	}
	if fault.Kind == llm.KeyRejected || fault.Status == http.StatusForbidden {
		fault.Reach = reach(fault, body)
		return fault
	}
	if at := echo.FindIndex(body); at != nil {
		body = body[:at[0]]
	}
	for _, row := range errorPatterns {
		if row.words.Match(body) {
			if fault.Kind = row.kind; row.quirk == quirk.MaxOutput {
				fault.Quirks = statedCap(message)
			} else if row.quirk != "" {
				fault.Quirks = quirk.Set{row.quirk}
			}
			break
		}
	}
	if fault.Kind == llm.TooLong {
		fault.Tokens, fault.Window = overflowSizes(body)
		// vLLM stops counting where the prompt meets the room kept for the reply, so the prompt alone may well fit.
		most := fault.Window / 4
		if bytes.Contains(body, []byte("contains at least")) && most >= leastOutput && fault.Window-fault.Tokens > most {
			fault.Quirks = outputCap(most)
		}
	}
	fault.Reach = reach(fault, body)
	return fault
}

// reach says what an error is known to concern. Access, rate limits and outages may all be by model.
func reach(fault *llm.Fault, body []byte) llm.Reach {
	switch status := fault.Status; {
	case status == http.StatusNotFound && missing.Match(body):
		return llm.TheModel
	case fault.Kind != llm.KeyRejected, ofModel.Match(body):
	case status == http.StatusUnauthorized, status == http.StatusPaymentRequired, ofAccount.Match(body):
		return llm.TheBackend
	}
	return llm.ThisCall
}

// leastOutput is the lowest number that is taken for a cap on output.
const leastOutput = 1024

// statedCap finds the cap in a complaint about the output limit. It is the least of the numbers that could be one.
func statedCap(message string) (quirks quirk.Set) {
	least := math.MaxInt
	for _, word := range number.FindAllString(message, 16) {
		if n, err := strconv.Atoi(word); err == nil && n >= leastOutput && n < least {
			least, quirks = n, outputCap(n)
		}
	}
	return quirks
}

// outputCap rounds down to a power of two, so a backend that names a new number each time costs few retries.
func outputCap(limit int) quirk.Set {
	return quirk.MaxOutput.Of(strconv.Itoa(1 << (bits.Len(uint(limit)) - 1)))
}

func kindOfStatus(status int) llm.FaultKind {
	switch status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return llm.Invalid
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusTooManyRequests:
		return llm.KeyRejected
	case http.StatusRequestEntityTooLarge:
		return llm.TooLong
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return llm.Refused
	}
	return llm.Down
}

// errorMessage finds the words in any provider's error, and the status if the body holds one.
func errorMessage(body []byte) (message string, status int) {
	v, err := rawjson.Parse(body)
	if err != nil {
		return strings.ToValidUTF8(strings.Join(strings.Fields(string(body)), " "), ""), 0
	}
	if v.Kind() == rawjson.KindArray {
		v = v.First()
	}
	for _, wrapper := range []string{"response", "error"} {
		if inner := v.Get(wrapper); inner.Exists() {
			v = inner
		}
	}
	if code := v.Get("code").Int(); code >= http.StatusBadRequest {
		status = code
	}
	message = cmp.Or(v.Str(), v.Get("message").Str(), v.Get("detail").Str(), string(v.Raw()))
	if raw := v.Get("metadata").Get("raw").Str(); raw != "" { // OpenRouter's own words are "Provider returned error"
		inner, _ := errorMessage([]byte(raw))
		message += ": " + inner
	}
	return message, status
}

func overflowSizes(body []byte) (tokens, window int) {
	for _, pattern := range sizes {
		if match := pattern.FindSubmatch(body); match != nil {
			size := func(name string) (n int) {
				if i := pattern.SubexpIndex(name); i >= 0 {
					n, _ = strconv.Atoi(string(match[i])) // 0 if it is not stated
				}
				return n
			}
			return size("tokens") - size("output"), size("window")
		}
	}
	return 0, 0
}

// Status is the HTTP status that a client gets for a fault.
func Status(fault *llm.Fault) int {
	switch fault.Kind {
	case llm.Invalid:
		return cmp.Or(fault.Status, http.StatusBadRequest)
	case llm.TooLong:
		return http.StatusBadRequest
	case llm.NotAllowed:
		return cmp.Or(fault.Status, http.StatusForbidden)
	case llm.OverBudget:
		return http.StatusPaymentRequired
	case llm.KeyRejected:
		// A backend's 401 is not passed on: the agent would blame its own key, and ask the user to log in.
		if fault.Status == http.StatusTooManyRequests || fault.Status == http.StatusPaymentRequired {
			return fault.Status
		}
	case llm.Down:
		return http.StatusServiceUnavailable
	case llm.Canceled:
		return 499 // only the log sees it, where a 5xx would raise alarms
	default:
	}
	return http.StatusBadGateway
}

// EncodeOpenAIError appends the body of an HTTP error on the Chat and Responses wires.
func EncodeOpenAIError(dst []byte, fault *llm.Fault) []byte {
	w := rawjson.Writer{B: dst}
	return OpenAIError(w.Object().Key("error"), fault).EndObject().B
}

// OpenAIError writes a fault as the error object that the Chat and Responses wires share.
func OpenAIError(w *rawjson.Writer, fault *llm.Fault) *rawjson.Writer {
	kind, code, message := "server_error", "server_error", fault.Message.Reveal()
	switch status := Status(fault); {
	case fault.Kind == llm.TooLong:
		kind, code = "invalid_request_error", "context_length_exceeded"
		message = "This model's maximum context length is exceeded. (" + message + ")"
		if fault.Window > 0 {
			message = fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted "+
				"in %d tokens. (%s)", fault.Window, fault.Tokens, fault.Message.Reveal())
		}
	case status == http.StatusTooManyRequests:
		kind, code = "rate_limit_error", "rate_limit_exceeded"
	case status == http.StatusPaymentRequired:
		kind, code = "insufficient_quota", "insufficient_quota"
	case status == http.StatusUnauthorized:
		kind, code = "authentication_error", "invalid_api_key"
	case status < http.StatusInternalServerError:
		kind, code = "invalid_request_error", "invalid_prompt" // the code on which agents stop resending
	}
	w.Object().Key("message").Str(message).Key("type").Str(kind).Key("code").Str(code).Key("param")
	if fault.Field == "" {
		return w.Null().EndObject()
	}
	return w.Str(fault.Field).EndObject()
}
