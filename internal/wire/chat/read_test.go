package chat

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

func readerFor(clientWire string) wire.Reader {
	tools := []llm.Tool{{Name: "read"}, {Name: "read_file"}, {Name: "list"}, {Name: "gogo"}}
	return newReader(&wire.Prompt{Request: llm.Request{Wire: clientWire, Tools: tools, Stop: []string{"END"}}})
}

// read returns a reply's folded events. It overwrites each frame after its use, as a server's buffer is.
func read(tb testing.TB, clientWire string, frames ...string) (events []llm.Event, err error) {
	tb.Helper()
	reader := readerFor(clientWire)
	for _, frame := range frames {
		v := parse(tb, frame)
		if events, err = reader.Read(events, v); err != nil {
			return nil, err
		}
		clear(v.Raw())
	}
	end, err := reader.End()
	return llm.Fold(append(events, end)), err
}

func delta(members string) string { return `{"choices":[{"index":0,"delta":{` + members + `}}]}` }

func finish(reason string) string {
	return `{"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}`
}

// piece returns a chunk with a fragment written as "index|id|name|arguments", less the parts that are empty.
func piece(spec string) string {
	parts := strings.SplitN(spec, "|", 4)
	w := new(rawjson.Writer).Key("tool_calls").Array().Object().Member("index", []byte(parts[0]))
	for i, name := range []string{"id", "name", "arguments"} {
		if name == "name" {
			w.Key("function").Object()
		}
		if parts[i+1] != "" {
			w.Key(name).Str(parts[i+1])
		}
	}
	return delta(string(w.EndObject().EndObject().EndArray().B))
}

func callsOf(events []llm.Event) string {
	var calls []string
	for _, call := range events[len(events)-1].End.Calls {
		calls = append(calls, call.ID+":"+call.Name+string(call.Arguments))
	}
	return strings.Join(calls, " ")
}

func TestReadCalls(t *testing.T) {
	const (
		one = `a:read{"p":1}`
		two = `a:read{"p":1} b:read{"p":2}`
	)
	for _, test := range []struct{ name, pieces, want string }{
		{"tidy", `0|a|read| 0|||{"p" 0|||:1} 1|b|read| 1|||{"p":2}`, two},
		{"all at index 0", `0|a|read|{"p":1} 0|b|read|{"p":2}`, two},
		{"all at index 0, in pieces", `0|a|read| 0|||{"p":1} 0|b|read| 0|||{"p" 0|||:2}`, two},
		{"all at index 0, interleaved", `0|a|read|{"p" 0|b|read|{"p" 0|a||:1} 0|b||:2}`, two},
		{"no index", `|a|read|{"p" |||:1} |b|read|{"p" |||:2}`, two},
		{"index 0 omitted", `|a|read| 1|b|read| |||{"p":1} 1|||{"p":2}`, two},
		{"index only later", `|a|read| 0|||{"p":1}`, one},
		{"index only at first", `3|a|read| |||{"p":1}`, one},
		{"index counts chunks", `0|a|read| 1|a||{"p" 2|a||:1}`, one},
		{"interleaved", `0|a|read| 1|b|read| 1|||{"p" 0|||{"p" 1|||:2} 0|||:1}`, two},
		{"no id", `0||read|{"p":1} 1||read|{"p":1}`, `:read{"p":1} :read{"p":1}`},
		{"no id, no index", `||read|{"p":1} ||read| |||{"p":2} ||list|`, `:read{"p":1} :read{"p":2} :list{}`},
		{"no id, first without arguments", `0||list| 0||read|{"p":1}`, `:list{} :read{"p":1}`},
		{"no id, first with {}", `0||read|{} 0||read|{"p":1}`, `:read{} :read{"p":1}`},
		{"one id for all", `0|a|read|{"p":1} 1|a|read|{"p":2}`, `a:read{"p":1} a:read{"p":2}`},
		{"one id and index for all", `0|a|read|{"p":1} 0|a|read|{"p":2}`, `a:read{"p":1} a:read{"p":2}`},
		{"late id", `0||read|{"p" 0|a||:1}`, one},
		{"a new id in each chunk", `0|a|read| 0|b||{"p" 0|c|read|:1} 0|d||`, one},
		{"all repeated in each chunk", `0|a|read| 0|a|read|{"p": 0|a|read|{"q":1} 0|a|read|} 0|a|read|`, `a:read{"p":{"q":1}}`},
		{"name echoed at the end", `0||read|{"p":1} 0||read|`, `:read{"p":1}`},
		{"name in pieces", `0|a|re| 0||ad| 0||_file|{}`, `a:read_file{}`},
		{"name in equal pieces", `0|a|go| 0||go|`, `a:gogo{}`},
		{"name grows", `0|a|re| 0|a|read| 0|a|read_file|{}`, `a:read_file{}`},
		{"undeclared name in pieces", `0|a|wr| 0||ite|{} 0||write|`, `a:write{}`},
		{"name last", `0|a||{"p":1} 0||read|`, one},
		{"id, then name", `0|a|read|{"p":1} 0|b|| 0||read|{"p":2}`, two},
		{"resent whole", `0|a|read|{"p" 0|||:1} 0|a|read|{"p":1}`, one},
		{"resent respelt", "0|a|read|{\"p\":1} 0|||{\"p\":\t1}", one},
		{"resent in pieces", `0|a|read|{"p":1} 0|a|read| 0|||{"p" 0|||:1}`, one},
		{"all resent", `0|a|read|{"p":1} 0|b|read|{"p":2} 0|a|read|{"p":1} 0|b|read|{"p":2}`, two},
		{"cumulative", `0|a|read|{" 0|||{"p": 0|||{"p":1}`, one},
		{"nested, not cumulative", `0|a|read|{"p": 0|||{"p":1} 0|||,"q": 0|||{}}`, `a:read{"p":{"p":1},"q":{}}`},
		{"braces in a string", `0|a|read|{"p":"\"} 0|||{ 0|||"}`, `a:read{"p":"\"}{"}`},
		{"placeholder first", `0|a|read|{} 0|||{"p" 0|||:1}`, one},
		{"placeholder last", `0|a|read|{"p":1} 0|||{}`, one},
		{"null", `0|a|list|null`, `a:list{}`},
		{"a second object gets no name", `0|a|read|{"p":1} 0|||{"p":2}`, `a:read{"p":1} :{"p":2}`},
		{"unclosed stays so", `0|a|read|{"p":"x 0|b|read|{"p":2}`, `a:read{"p":"x b:read{"p":2}`},
	} {
		var frames []string
		for spec := range strings.SplitSeq(test.pieces, " ") {
			frames = append(frames, piece(spec))
		}
		events, err := read(t, "", append(frames, finish("stop"))...)
		if got := callsOf(events); err != nil || got != test.want || events[0].End.Stop != llm.StopCalls {
			t.Errorf("%s: got %s, stop %d, %v\nwant %s", test.name, got, events[0].End.Stop, err, test.want)
		}
	}
}

func TestCallsSurviveAnySplitting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	objects := []string{`{"p":{"p":{"p":1}}}`, `{"p":[{"p":[]},{}],"q":{}}`, `{"p":"{\"p\":\"}{"}`, `{ "p": "\\" }`}
	for range 3000 {
		var frames, want []string
		indexes, ids, repeat := random.IntN(3), random.IntN(3), random.IntN(2) == 0
		for n, choice := range random.Perm(len(objects))[:1+random.IntN(3)] {
			index, id := []string{fmt.Sprint(n), "0", ""}[indexes], []string{fmt.Sprint("c", n), "c", ""}[ids]
			want = append(want, "read"+objects[choice])
			head := id + "|read"
			for rest := objects[choice]; rest != ""; {
				size := random.IntN(len(rest) + 1)
				frames, rest = append(frames, piece(index+"|"+head+"|"+rest[:size])), rest[size:]
				if !repeat {
					head = "|"
				}
			}
		}
		events, _ := read(t, "", append(frames, finish("tool_calls"))...)
		var got []string
		for _, call := range events[0].End.Calls {
			got = append(got, call.Name+string(call.Arguments))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %s, want %s, from\n%s", got, want, strings.Join(frames, "\n"))
		}
	}
}

func TestReadReply(t *testing.T) {
	const call = `{"id":"a","function":{"name":"read","arguments":{"p":1}}}`
	whole := func(members string) string { return `{"choices":[{"message":{` + members + `}}]}` }
	hi, stop := delta(`"content":"hi"`), finish("stop")
	for name, test := range map[string]struct {
		frames               []string
		text, thought, calls string
		stop                 llm.Stop
	}{
		"text":              {frames: []string{delta(`"role":"assistant","content":null`), hi, finish(""), hi, stop}, text: "hihi"},
		"text after finish": {frames: []string{stop, hi}, text: "hi"},
		"empty error":       {frames: []string{`{"error":null}`, `{"error":{}}`, `{"error":false}`, `7`, hi, stop}, text: "hi"},
		"split surrogates":  {frames: []string{delta(`"content":"a\ud83d"`), delta(`"content":"\ude00"`), stop}, text: "a😀"},
		"split UTF-8":       {frames: []string{delta("\"content\":\"\\n\xe6\""), delta("\"content\":\"\xac\xa1\""), stop}, text: "\n次"},
		"not a surrogate":   {frames: []string{delta(`"content":"\\ud83d"`), stop}, text: `\ud83d`},
		"reasoning": {
			frames: []string{
				delta(`"reasoning_content":"a","reasoning":"a"`), delta(`"reasoning_content":"","reasoning":"b"`),
				delta(`"reasoning":"c","reasoning_details":[{"text":"c"}]`), delta(`"reasoning_details":[{"text":"d"}]`), stop,
			},
			thought: "abcd",
		},
		"parts": {
			frames: []string{delta(`"content":[{"type":"thinking","thinking":[{"text":"r"}]},{"type":"text","text":"a"}]`), stop},
			text:   "a", thought: "r",
		},
		"refusal":        {frames: []string{delta(`"refusal":"no"`), stop}, text: "no", stop: llm.StopRefusal},
		"filter":         {frames: []string{finish("content_filter")}, stop: llm.StopRefusal},
		"length stays":   {frames: []string{finish("MAX_TOKENS"), stop}, stop: llm.StopLength},
		"stop sequence":  {frames: []string{`{"choices":[{"finish_reason":"stop","stop_reason":"END"}]}`}, stop: llm.StopSequence},
		"no calls came":  {frames: []string{hi, finish("tool_calls")}, text: "hi"},
		"cut call":       {frames: []string{piece(`0|a|read|{"p`), finish("length")}, calls: `a:read{"p`, stop: llm.StopLength},
		"cut after name": {frames: []string{piece(`0|a|list|`), finish("length")}, calls: `a:list`, stop: llm.StopLength},
		"object":         {frames: []string{delta(`"tool_calls":[` + call + `]`), stop}, calls: `a:read{"p":1}`, stop: llm.StopCalls},
		"legacy call": {
			frames: []string{delta(`"function_call":{"name":"read"}`), delta(`"function_call":{"arguments":"{}"}`), stop},
			calls:  `:read{}`, stop: llm.StopCalls,
		},
		"custom call": {
			frames: []string{
				delta(`"tool_calls":[{"id":"a","custom":{"name":"patch","input":"{}"}}]`),
				delta(`"tool_calls":[{"custom":{"input":"{\n"}}]`), stop,
			},
			calls: `a:patch{"input":"{}{\n"}`, stop: llm.StopCalls,
		},
		"whole body": {
			frames: []string{whole(`"content":"hi","reasoning":"r","tool_calls":[` + call + `,` + call + `]`)},
			text:   "hi", thought: "r", calls: `a:read{"p":1} a:read{"p":1}`, stop: llm.StopCalls,
		},
		"stream summed up": {
			frames: []string{hi, piece(`0|a|read|{"p":1}`), whole(`"content":"hi","tool_calls":[` + call + `]`)},
			text:   "hi", calls: `a:read{"p":1}`, stop: llm.StopCalls,
		},
	} {
		events, err := read(t, "", test.frames...)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		text, thought := string(textOf(events, llm.EventText)), string(textOf(events, llm.EventReasoning))
		calls, stop := callsOf(events), events[len(events)-1].End.Stop
		if text != test.text || thought != test.thought || calls != test.calls || stop != test.stop {
			t.Errorf("%s: got text %q, reasoning %q, calls %s, stop %d", name, text, thought, calls, stop)
		}
	}
}

func TestReadSignature(t *testing.T) {
	for _, issuer := range []string{"google", "vertex"} {
		late := delta(`"tool_calls":[{"extra_content":{"` + issuer + `":{"thought_signature":"S"}}}]`)
		events, _ := read(t, "", piece(`0|a|read|{}`), late, finish("stop"))
		if calls := events[0].End.Calls; len(calls) != 1 || calls[0].Signature != "S" || calls[0].Extra != nil {
			t.Errorf("%s: got %+v", issuer, calls)
		}
	}
}

func TestReadUsage(t *testing.T) {
	const counts = `"prompt_tokens":100,"completion_tokens":7`
	plain := llm.Usage{Input: 100, Output: 7}
	cached := llm.Usage{Input: 100, Output: 7, CacheRead: 90, CacheKnown: true}
	for frame, want := range map[string]llm.Usage{
		`{"choices":[],"usage":{` + counts + `}}`:                                      plain,
		`{"choices":null,"usage":{` + counts + `,"prompt_tokens_details":null}}`:       plain,
		`{"choices":[{"usage":{` + counts + `,"cached_tokens":90}}]}`:                  cached,
		`{"x_groq":{"usage":{` + counts + `}}}`:                                        plain,
		`{"usage":{"prompt_tokens":100,"completion_tokens":2,"total_tokens":107}}`:     plain,
		`{"usage":{` + counts + `,"prompt_cache_hit_tokens":90}}`:                      cached,
		`{"usage":{"input_tokens":10,"output_tokens":7,"cache_read_input_tokens":90}}`: cached,
		`{"usage":{` + counts + `},"timings":{"cache_n":90}}`:                          cached,
		`{"timings":{"cache_n":90,"prompt_n":10,"predicted_n":7}}`:                     cached,
		`{"usage":{"prompt_tokens_details":{"cached_tokens":0}}}`:                      {CacheKnown: true},
		`{"usage":{` + counts + `,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30},
			"completion_tokens_details":{"reasoning_tokens":5}}}`: {
			Input: 100, Output: 7, CacheRead: 60, CacheWrite: 30, CacheKnown: true, Reasoning: 5,
		},
	} {
		const zeros = `{"usage":{"prompt_tokens":0,"completion_tokens":0}}`
		for _, frames := range [][]string{{finish("stop"), frame}, {frame, frame, zeros}} { // the second is cut
			if events, _ := read(t, "", frames...); events[0].End.Usage != want {
				t.Errorf("%s\n got %+v\nwant %+v", frames, events[0].End.Usage, want)
			}
		}
	}
}

func TestReadFaults(t *testing.T) {
	for frame, want := range map[string]llm.FaultKind{
		`{"error":{"message":"busy","code":503}}`:                           llm.Down,
		`{"error":"error parsing tool call: raw='x'"}`:                      llm.Broken,
		`[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}}]`:            llm.KeyRejected,
		`{"object":"error","message":"maximum context length is 4 tokens"}`: llm.TooLong,
		`{"message":"overloaded"}`:                                          llm.Down,
		`{"choices":[{"error":{"code":429},"finish_reason":"stop"}]}`:       llm.KeyRejected,
		`{"object":"chat.completion.chunk","choices":[{"message":{}}]}`:     llm.Cut,

		finish("error"):                        llm.Cut,
		finish("abort"):                        llm.Cut,
		finish(""):                             llm.Cut,
		finish("MALFORMED_FUNCTION_CALL"):      llm.Broken,
		finish("insufficient_system_resource"): llm.Down,
		piece(`0|a|read|{}`):                   llm.Cut,
	} {
		_, err := read(t, "", delta(`"content":"hi"`), frame)
		if fault := llm.AsFault(err, ""); fault == nil || fault.Kind != want {
			t.Errorf("%s: got %+v, want %s", frame, fault, want)
		}
	}
}

// Whatever a backend sends, a client of the same wire is given JSON.
func FuzzRead(f *testing.F) {
	f.Add(strings.Join([]string{piece(`0|a|re|{"p"`), piece(`0||ad|:1}`), piece(`0|||{}`), finish("stop")}, "\n"))
	f.Add(strings.Join(framesWithExtras, "\n"))
	f.Add(delta(`"content":[{"text":"\ud83d"}],"reasoning":"r"`) + "\n" + `[{"error":{"code":429}}]`)
	req := request(f, hello)
	f.Fuzz(func(t *testing.T, stream string) {
		frames := slices.DeleteFunc(strings.Split(stream, "\n"), func(frame string) bool {
			_, err := rawjson.Parse([]byte(frame))
			return err != nil
		})
		events, err := read(t, "chat", frames...)
		if err != nil {
			return
		}
		writer := newWriter(req, wire.Head{})
		for _, body := range append(chunks(t, writer, events), string(writer.Whole(nil, events))) {
			if !json.Valid([]byte(body)) {
				t.Fatalf("invalid JSON: %s", body)
			}
		}
	})
}

func BenchmarkDelta(b *testing.B) {
	frame := []byte(`{"id":"c","object":"chat.completion.chunk","created":1,"model":"m","system_fingerprint":"f",` +
		`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}]}`)
	reader, writer := readerFor("chat"), newWriter(request(b, hello), wire.Head{})
	var parser rawjson.Parser
	var events []llm.Event
	var out []byte
	b.ReportAllocs()
	for b.Loop() {
		v, _ := parser.Parse(frame)
		events, _ = reader.Read(events[:0], v)
		out = writer.Write(out[:0], events[0])
	}
}
