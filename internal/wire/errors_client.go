package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"tsugi/internal/lazy"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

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

// overflowWords are those with which the wires open the error of a prompt that is too long. The group has the window.
var overflowWords = lazy.Regexp(`(?i)prompt is too long(?:: \d+ tokens > (\d+) maximum)?|This model's maximum context length is ` +
	`(?:(\d+) tokens\. However, (?:your messages resulted in|you requested) \d+ tokens|exceeded)\.?`)

// OverflowDetail returns a fault's message for the brackets after those words, without saying them again where a backend did.
func OverflowDetail(fault *llm.Fault) string {
	return overflowWords().ReplaceAllStringFunc(fault.Message.Reveal(), func(words string) string {
		groups := overflowWords().FindStringSubmatch(words)
		if window := groups[1] + groups[2]; window != "" && window != strconv.Itoa(fault.Window) {
			return "it does not fit a window of " + window
		}
		return "it does not fit"
	})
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
		detail := OverflowDetail(fault)
		message = "This model's maximum context length is exceeded. (" + detail + ")"
		if fault.Window > 0 {
			message = fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted "+
				"in %d tokens. (%s)", fault.Window, fault.Tokens, detail)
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
