package wire

import (
	"cmp"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
)

func TestReadError(t *testing.T) {
	for _, tc := range []struct {
		status         int
		body           string
		kind           llm.FaultKind
		quirk          quirk.Quirk
		tokens, window int
	}{
		{status: 529, body: `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, kind: llm.Down},
		{status: 502, body: "<html>\nBad gateway</html>", kind: llm.Down},
		{status: 0, body: `{"error":{"message":"busy","code":503}}`, kind: llm.Down},
		{status: 0, body: `{"error":{"type":"rate_limit_error","message":"slow down"}}`, kind: llm.KeyRejected},
		{status: 429, body: `[{"error":{"code":429,"message":"quota","status":"RESOURCE_EXHAUSTED"}}]`, kind: llm.KeyRejected},
		{status: 400, body: `{"error":{"message":"Your credit balance is too low"}}`, kind: llm.KeyRejected},
		{status: 401, body: `{"error":{"message":"this key is not supported"}}`, kind: llm.KeyRejected},
		{status: 400, body: `{"error":{"message":"messages.1: bad"}}`, kind: llm.Refused},
		{status: 404, body: `{"error":"model 'x' not found"}`, kind: llm.Refused},
		{status: 500, body: `{"error":"error parsing tool call: raw='rate limit, prompt is too long'"}`, kind: llm.Broken},
		{status: 400, body: `{"error":"gemma does not support tools"}`, kind: llm.Refused, quirk: quirk.NoTools},
		{status: 500, body: `{"error":{"message":"tools param requires --jinja flag"}}`, kind: llm.Refused, quirk: quirk.NoTools},
		{status: 400, body: `{"error":"\"q\" does not support thinking"}`, kind: llm.Refused, quirk: quirk.NoEffort},
		{status: 400, body: "{\"error\":\"Invalid `signature` in `thinking` block\"}", kind: llm.Refused, quirk: quirk.NoSignatures},
		{status: 400, body: "{\"error\":\"`temperature` is deprecated for this model\"}", kind: llm.Refused, quirk: quirk.NoSampling},
		{status: 500, body: `{"error":"System message must be at the beginning."}`, kind: llm.Refused, quirk: quirk.NoLateSystem},
		{status: 400, body: `{"error":"role 'system' must precede an 'assistant' message"}`, kind: llm.Refused, quirk: quirk.NoLateSystem},
		{status: 400, body: `{"error":"Corrupted thought signature."}`, kind: llm.Refused, quirk: quirk.NoSignatures},
		{status: 400, body: `{"error":"Reasoning is mandatory for this endpoint"}`, kind: llm.Refused, quirk: "no_thinking=enabled"},
		{status: 403, body: `{"error":{"message":"m requires moderation. Your input was flagged"}}`, kind: llm.Refused},
		{status: 400, body: `{"error":"Field required, 'input': [rate limit]"}`, kind: llm.Refused},
		{status: 400, body: `{"error":"max_tokens is too large for gpt-4-1106"}`, kind: llm.Refused},
		{status: 400, body: `{"error":"max_tokens: 128000 > 64000, which is the maximum"}`, kind: llm.Refused, quirk: "max_output=32768"},
		{
			status: 400, kind: llm.TooLong, tokens: 900, window: 1000,
			body: `{"error":"maximum context length is 1000 tokens. However, you requested about 1400 tokens ` +
				`(300 of text input, 600 of tool input, 500 in the output)."}`,
		},
		{status: 400, body: `{"error":"prompt is too long: 210 tokens > 200 maximum"}`, kind: llm.TooLong, tokens: 210, window: 200},
		{status: 400, body: `{"error":"This model's maximum context length is 32768 tokens"}`, kind: llm.TooLong, window: 32768},
		{
			status: 400, kind: llm.TooLong, tokens: 900, window: 1000,
			body: `{"error":"maximum context length is 1000 tokens. You requested 1400 (900 in the messages, 500 in the completion)"}`,
		},
		{
			status: 400, kind: llm.TooLong, tokens: 9, window: 8,
			body: `{"error":{"type":"exceed_context_size_error","message":"no","n_prompt_tokens":9,"n_ctx":8}}`,
		},
	} {
		got := ReadError(tc.status, []byte(tc.body))
		if got.Kind != tc.kind || cmp.Or(append(got.Suspects, nil)[0]...) != tc.quirk || got.Tokens != tc.tokens || got.Window != tc.window {
			t.Errorf("%s: got %+v", tc.body, *got)
		}
		if strings.ContainsAny(got.Message.Reveal(), "{\n") {
			t.Errorf("%s: the message is not the backend's words alone: %q", tc.body, got.Message.Reveal())
		}
	}
}

func TestAnOverflowIsSaidOnce(t *testing.T) {
	fault := llm.Faultf(llm.TooLong, "a: prompt is too long: 210 tokens > 200 maximum; "+
		"b: This model's maximum context length is 100 tokens. However, you requested 210 tokens (200 in the messages)")
	fault.Window = 200
	if got := OverflowDetail(fault); got != "a: it does not fit; b: it does not fit a window of 100 (200 in the messages)" {
		t.Error(got)
	}
}
