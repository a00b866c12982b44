package ollama

import (
	"bytes"
	"cmp"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// A reader is lenient: a member of the wrong type reads as absent.
type reader struct {
	end  llm.End
	seen map[[3]string]bool // the id, name and arguments of each call that has an id
	done bool

	window int

	tally wire.Tally
}

func newReader(prompt *wire.Prompt) wire.Reader {
	return &reader{seen: map[[3]string]bool{}, window: cmp.Or(prompt.Target.Context, defaultContext)}
}

func (r *reader) Read(dst []llm.Event, frame rawjson.Value) ([]llm.Event, error) {
	if failure := frame.Get("error"); failure.Exists() && !failure.Is("") {
		return dst, wire.ReadError(0, frame.Raw())
	}
	message := frame.Get("message")
	dst = llm.AppendText(dst, llm.EventReasoning, message.Get("thinking").Str())
	dst = llm.AppendText(dst, llm.EventText, message.Get("content").Str())
	for call := range message.Get("tool_calls").Items() {
		r.call(call)
	}
	if frame.Get("done").Bool() {
		r.finish(frame)
	}
	return dst, nil
}

// call takes a call, which on this wire comes whole. Its index says nothing: older versions give every call 0.
func (r *reader) call(v rawjson.Value) {
	function := v.Get("function")
	call := llm.Call{ID: v.Get("id").Str(), Name: function.Get("name").Str()}
	if arguments := function.Get("arguments"); arguments.Kind() == rawjson.KindString {
		call.Arguments = arguments.Text().Bytes()
	} else {
		call.Arguments = bytes.Clone(arguments.Raw())
	}
	if key := [3]string{call.ID, call.Name, string(call.Arguments)}; !r.seen[key] {
		r.seen[key] = call.ID != ""
		r.end.Calls = append(r.end.Calls, call)
		r.end.Bill.CallTokens += llm.Tokens(call.Name) + llm.Tokens(call.Arguments)
		r.tally.Written += len(call.Name) + len(call.Arguments)
		r.tally.Other += wire.PartSize + len(call.ID)
	}
}

func (r *reader) Tally() wire.Tally { return r.tally }

func (r *reader) finish(frame rawjson.Value) {
	r.done = true
	switch reason := frame.Get("done_reason"); {
	case reason.Is("length"):
		r.end.Stop = llm.StopLength
	case reason.Is("content_filter"):
		r.end.Stop = llm.StopRefusal
	}
	r.tally.Reading = time.Duration(max(0, frame.Get("prompt_eval_duration").Int()))
	usage := &r.end.Usage
	usage.Input = max(usage.Input, frame.Get("prompt_eval_count").Int())
	usage.Output = max(usage.Output, frame.Get("eval_count").Int())
	// Ollama has one reason for both limits. A reply that takes most of the window is not the prompt's fault.
	r.end.WindowFull = r.end.Stop == llm.StopLength && usage.Input+usage.Output >= r.window-1 && usage.Input > usage.Output
	if cached := frame.Get("prompt_eval_cached_count"); cached.Exists() { // only newer versions say
		usage.CacheRead, usage.CacheKnown = max(0, cached.Int()), true
	}
}

func (r *reader) End() (llm.Event, error) {
	if !r.done {
		return llm.Event{Kind: llm.EventEnd, End: &llm.End{Bill: r.end.Bill}}, llm.Faultf(llm.Cut, "the reply ended before it was done")
	}
	if len(r.end.Calls) > 0 && r.end.Stop != llm.StopLength && r.end.Stop != llm.StopRefusal {
		r.end.Stop = llm.StopCalls
		for i, call := range r.end.Calls {
			if text := bytes.TrimSpace(call.Arguments); len(text) == 0 || string(text) == "null" {
				r.end.Calls[i].Arguments = []byte("{}")
			}
		}
	}
	return llm.Event{Kind: llm.EventEnd, End: &r.end}, nil
}
