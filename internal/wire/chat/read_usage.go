package chat

import (
	"cmp"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A tally keeps the highest of each count, since servers report usage in any chunk: running, repeated, or as zeros.
type tally struct {
	usage llm.Usage
	sum   int
	timed llm.Usage // from llama.cpp's timings, for what its usage leaves out
	extra []byte
}

func (t *tally) read(frame rawjson.Value) {
	for _, holder := range [...]rawjson.Value{frame, frame.Get("choices").First(), frame.Get("x_groq")} {
		if usage := holder.Get("usage"); usage.Exists() {
			t.count(usage)
		}
	}
	if timings := frame.Get("timings"); timings.Exists() {
		var fresh int
		raise(&fresh, timings.Get("prompt_n"))
		raise(&t.timed.Output, timings.Get("predicted_n"))
		t.timed.CacheKnown = raise(&t.timed.CacheRead, timings.Get("cache_n"))
		t.timed.Input = fresh + t.timed.CacheRead
	}
}

func (t *tally) count(v rawjson.Value) {
	u, input, output := &t.usage, v.Get("prompt_tokens_details"), v.Get("completion_tokens_details")
	raise(&t.sum, v.Get("total_tokens"))
	raise(&u.Input, v.Get("prompt_tokens"), v.Get("input_tokens"))
	raise(&u.Output, v.Get("completion_tokens"), v.Get("output_tokens"))
	raise(&u.Reasoning, output.Get("reasoning_tokens"), v.Get("reasoning_tokens"))
	read := raise(&u.CacheRead, input.Get("cached_tokens"), v.Get("prompt_cache_hit_tokens"), v.Get("cached_tokens"),
		v.Get("num_cached_tokens"), v.Get("cache_read_input_tokens"))
	written := raise(&u.CacheWrite, input.Get("cache_write_tokens"), v.Get("cache_creation_input_tokens"))
	u.CacheKnown = u.CacheKnown || read || written
	t.extra = appendUnknown(nil, v, usageMembers)
}

// raise lifts a count to the highest of its spellings, and reports whether there was any.
func raise(count *int, spellings ...rawjson.Value) (stated bool) {
	for _, v := range spellings {
		if v.Kind() == rawjson.KindNumber {
			*count, stated = max(*count, v.Int()), true
		}
	}
	return stated
}

func (t *tally) total() llm.Usage {
	u := t.usage
	if !u.CacheKnown {
		u.CacheRead, u.CacheKnown = t.timed.CacheRead, t.timed.CacheKnown
	}
	u.Input, u.Output = cmp.Or(u.Input, t.timed.Input), cmp.Or(u.Output, t.timed.Output)
	if cached := u.CacheRead + u.CacheWrite; cached > u.Input {
		u.Input += cached // a gateway that counts as Anthropic does
	}
	if u.Input > 0 {
		u.Output = max(u.Output, t.sum-u.Input) // Gemini and xAI count reasoning in the total only
	}
	return u
}
