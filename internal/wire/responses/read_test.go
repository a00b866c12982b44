package responses

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// read gives frames to a reader through one buffer, as a backend does, and returns the folded events.
func read(t testing.TB, prompt *wire.Prompt, frames ...string) (events []llm.Event, err error) {
	t.Helper()
	reader, buffer := newReader(prompt), make([]byte, 0, 1<<12)
	for _, frame := range frames {
		buffer = append(buffer[:0], frame...)
		v, err := rawjson.Parse(buffer)
		if err != nil {
			t.Fatalf("%v in %s", err, frame)
		}
		if events, err = reader.Read(events, v); err != nil {
			return nil, err
		}
	}
	end, err := reader.End()
	return llm.Fold(append(events, end)), err
}

func agentPrompt(t testing.TB) *wire.Prompt {
	return wire.Fit(request(t, `"input":"hi","tools":`+agentTools), fullTarget, nil)
}

// gist is what a client would act on.
func gist(events []llm.Event, err error) string {
	if err != nil {
		return "fault " + string(llm.AsFault(err, "").Kind)
	}
	var text [llm.EventOpaque]string
	for _, event := range events {
		if event.Kind < llm.EventOpaque {
			text[event.Kind] += event.Text
		}
	}
	end := events[len(events)-1].End
	got := strings.Join(text[:], "|") + "|" + []string{"end", "calls", "length", "sequence", "refusal"}[end.Stop]
	for _, call := range end.Calls {
		got += fmt.Sprintf(" %s:%s%s", call.ID, call.Name, call.Arguments)
	}
	return got
}

func ev(kind, members string) string { return `{"type":"response.` + kind + `",` + members + `}` }
func added(item string) string       { return ev("output_item.added", `"output_index":0,"item":`+item) }
func done(item string) string        { return ev("output_item.done", `"output_index":0,"item":`+item) }
func delta(text string) string       { return ev("output_text.delta", `"delta":"`+text+`"`) }

func argue(id, text string) string {
	return ev("function_call_arguments.delta", fmt.Sprintf(`"output_index":0,"item_id":%q,"delta":%q`, id, text))
}

func completed(items ...string) string {
	return ev("completed", `"response":{"status":"completed","output":[`+strings.Join(items, ",")+`]}`)
}

func message(id, text string) string {
	return fmt.Sprintf(`{"type":"message","id":%q,"content":[{"type":"output_text","text":%q}]}`, id, text)
}

func call(id, callID, arguments string) string {
	return fmt.Sprintf(`{"type":"function_call","id":%q,"call_id":%q,"name":"shell","arguments":%q}`, id, callID, arguments)
}

func TestReadUntidyStreams(t *testing.T) {
	const (
		x, y  = `{"p":"x"}`, `{"p":"y"}`
		one   = "|||calls a:shell" + x
		two   = one + " b:shell" + y
		cut   = `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`
		patch = `{"type":"custom_tool_call","id":"1","call_id":"a","name":"apply_patch","input":"half"}`
	)
	a, b := call("1", "a", x), call("2", "b", y)
	for name, c := range map[string]struct {
		frames []string
		want   string
	}{
		"whole body":      {[]string{`{"error":null,"output":[` + message("m", "Hi") + `,` + a + `]}`}, "Hi" + one},
		"last delta lost": {[]string{delta("He"), ev("output_text.done", `"text":"Hello"`), completed()}, "Hello|||end"},
		"final is longer": {[]string{delta("He"), completed(message("m", "Hel"), message("n", "lo"))}, "Hello|||end"},
		"final is trimmed": {
			[]string{delta(" Hi "), done(message("m", "Hi")), completed(message("n", "Hi"))}, " Hi |||end"},
		"done before deltas": {[]string{ev("output_text.done", `"text":"Hi"`), delta("Hi"), completed()}, "Hi|||end"},
		"same text twice":    {[]string{done(message("m", "Hi")), done(message("n", "Hi")), completed()}, "HiHi|||end"},
		"same delta twice":   {[]string{delta("a"), delta("a"), completed()}, "aa|||end"},
		"split character":    {[]string{delta(`a\ud83d`), delta(`\ude00\\ud83d`), completed()}, `a😀\ud83d|||end`},
		"refusal":            {[]string{ev("refusal.delta", `"delta":"No"`), completed()}, "No|||refusal"},
		"parts of a summary": {[]string{
			ev("reasoning_summary_text.delta", `"summary_index":0,"delta":"a"`),
			ev("reasoning_text.delta", `"content_index":0,"delta":"a"`),
			ev("reasoning_summary_text.done", `"summary_index":1,"text":"b"`),
			completed(`{"type":"reasoning","summary":[{"text":"a"},{"text":"b"}],"encrypted_content":"S"}`),
		}, "|a\n\nb|S|end"},

		"calls interleaved at index 0": {[]string{
			added(call("1", "a", "")), added(call("2", "b", "")), argue("1", `{"p":`), argue("2", y), argue("1", `"x"}`),
			completed(),
		}, two},
		"a new item id in each event": {[]string{
			added(call("1", "a", "")), argue("2", x), done(call("3", "a", x)), completed(call("4", "a", x)),
		}, one},
		"new ids in the final output": {[]string{done(call("8", "z", x)), completed(a)}, one},
		"one id for two calls": {[]string{
			added(call("", "a", "")), done(call("", "a", x)), added(call("", "a", "")), done(call("", "a", y)), completed(),
		}, one + " a:shell" + y},
		"no ids": {[]string{done(call("", "", x)), done(call("", "", x)), done(call("", "", y)), completed()},
			"|||calls :shell" + x + " :shell" + y},
		"call replayed":          {[]string{added(a), done(a), added(a), done(a), added(call("1", "a", "")), completed(a, a)}, one},
		"first only in final":    {[]string{done(b), completed(a, b)}, two},
		"second only in stream":  {[]string{done(a), done(b), completed(a)}, two},
		"done after final":       {[]string{completed(), done(a)}, one},
		"final forgets the text": {[]string{added(a), argue("1", x), completed(call("1", "a", "{}"))}, one},
		"arguments as an object": {[]string{completed(`{"type":"function_call","call_id":"a","name":"shell","arguments":` + x + `}`)}, one},
		"no arguments":           {[]string{completed(call("1", "a", ""))}, "|||calls a:shell{}"},
		"arguments not mended":   {[]string{done(call("1", "a", `{"p`)), cut}, `|||length a:shell{"p`},
		"cut before arguments":   {[]string{added(call("1", "a", "")), cut}, "fault broken"},
		"half a patch":           {[]string{done(patch), cut}, "fault broken"},

		"no final event": {[]string{delta("a"), done(a)}, "fault cut"},
		"filtered": {[]string{ev("completed", `"response":{"status":"incomplete",`+
			`"incomplete_details":{"reason":"content_filter"}}`)}, "|||refusal"},
		"error event": {[]string{`{"type":"error","code":"context_length_exceeded","message":"no"}`}, "fault too_long"},
		"bare error":  {[]string{`[{"error":{"code":429,"message":"slow"}}]`}, "fault spent"},
		"bad prompt":  {[]string{ev("failed", `"response":{"error":{"code":"invalid_prompt"}}`)}, "fault refused"},
		"the prompt's words are not the error's": {[]string{
			ev("failed", `"response":{"instructions":"Mind the rate limit.","error":{"message":"oops"}}`),
		}, "fault down"},
	} {
		if got := gist(read(t, agentPrompt(t), c.frames...)); got != c.want {
			t.Errorf("%s\n got %q\nwant %q", name, got, c.want)
		}
	}
}

// A backend may leave out any of the ways in which the wire says a thing, so long as one is left.
func TestReadAnySubsetOfEvents(t *testing.T) {
	prompt := agentPrompt(t)
	frames := frames(t, stream(&prompt.Request, agentReply))
	want := gist(agentReply, nil)
	if got := gist(read(t, prompt, frames...)); got != want {
		t.Fatalf("got %q\nwant %q", got, want)
	}
	kinds := []string{"created", "item.added", "part.", ".delta", "text.done", "arguments.done", "input.done", "item.done"}
	for omitted := range 1 << len(kinds) {
		for _, copies := range []int{1, 2} {
			var kept []string
			for _, frame := range frames {
				kind, bit := parse(t, frame).Get("type").Str(), 0
				for i, part := range kinds {
					if strings.Contains(kind, part) {
						bit = 1 << i
					}
				}
				if omitted&bit == 0 {
					kept = append(kept, slices.Repeat([]string{frame}, copies)...)
				}
			}
			if got := gist(read(t, prompt, kept...)); got != want {
				t.Fatalf("without %08b, in %d copies\n got %q\nwant %q", omitted, copies, got, want)
			}
			kept = append(kept[:len(kept)-copies], completed())
			if got := gist(read(t, prompt, kept...)); omitted>>(len(kinds)-1) == 0 && got != want {
				t.Fatalf("without %08b and the output, in %d copies\n got %q\nwant %q", omitted, copies, got, want)
			}
		}
	}
}

func TestReadUsage(t *testing.T) {
	for usage, want := range map[string]llm.Usage{
		`{"input_tokens":9,"output_tokens":2}`: {Input: 9, Output: 2},
		`{"input_tokens":9,"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":8},"output_tokens":2,` +
			`"output_tokens_details":{"reasoning_tokens":1}}`: {Input: 9, CacheWrite: 8, CacheKnown: true, Output: 2, Reasoning: 1},
	} {
		events, err := read(t, agentPrompt(t), `{"output":[],"usage":`+usage+`}`)
		if got := events[len(events)-1].End.Usage; err != nil || got != want {
			t.Errorf("%s: got %+v, %v", usage, got, err)
		}
	}
}

func TestUnknownPartsReachOnlyAnEqualWire(t *testing.T) {
	const search, shell = `{"type":"web_search_call","id":"ws"}`, `{"type":"teleport_call","id":"sh","call_id":"s"}`
	const cited = `{"type":"message","id":"m","content":[{"type":"output_text","text":"Hi","annotations":[{"n":1}]}],"phase":"p"}`
	sent := []string{done(search), done(cited), done(shell), ev("completed", `"response":{"service_tier":"flex","output":[`+
		search+`,`+cited+`,`+shell+`,{"type":"function_call","call_id":"a","name":"shell","async":true}]}`)}

	prompt := agentPrompt(t)
	events, _ := read(t, prompt, sent...)
	whole := string(newWriter(&prompt.Request, head).Whole(nil, events))
	for _, part := range []string{search, shell, `"annotations":[{"n":1}]`, `"phase":"p"`, `"service_tier":"flex"`, `"async":true`} {
		if strings.Count(whole, part) != 1 {
			t.Errorf("want %s once in %s", part, whole)
		}
	}
	if events, _ := read(t, prompt, done(shell)); len(events) != 1 {
		t.Errorf("an unknown call got out of a reply that was cut: %+v", events)
	}
	prompt.Wire = "chat"
	if events, _ := read(t, prompt, sent...); len(events) != 2 || events[1].End.Calls[0].Extra != nil {
		t.Errorf("another wire is given %+v", events)
	}
}

func BenchmarkDelta(b *testing.B) {
	prompt := agentPrompt(b)
	reader, writer := newReader(prompt), newWriter(&prompt.Request, head)
	frame := []byte(ev("output_text.delta", `"item_id":"msg_1","output_index":0,"content_index":0,"delta":" word"`))
	var (
		parser rawjson.Parser
		events []llm.Event
		out    []byte
	)
	b.ReportAllocs()
	for b.Loop() {
		v, _ := parser.Parse(frame)
		events, _ = reader.Read(events[:0], v)
		out = writer.Write(out[:0], events[0])
	}
}
