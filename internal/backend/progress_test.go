package backend

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/script"
)

// Each row's frame comes every ten seconds for a minute, with a new number in place of #.
func TestOnlyWhatAddsToTheReplyIsProgress(t *testing.T) {
	chat := func(delta string) string { return `{"obfuscation":"x#","choices":[{"delta":{` + delta + `}}]}` }
	block := func(delta string) string {
		return `{"type":"content_block_delta","p":"x#","index":0,"delta":{"type":` + delta + `}}`
	}
	event := func(rest string) string {
		return `{"obfuscation":"x#","sequence_number":#,"type":"response.` + rest + `}`
	}
	for _, tc := range []struct {
		wire, frame string
		progress    bool
	}{
		{"chat", chat(`"content":""`), false},
		{"chat", chat(`"role":"assistant","reasoning_content":"","padding":"x#"`), false},
		{"chat", chat(`"tool_calls":[{"index":0,"id":"c#","function":{"arguments":""}}]`), false},
		{"chat", chat(`"reasoning_content":"a"`), true},
		{"chat", chat(`"reasoning_details":[{"type":"reasoning.encrypted","data":"x#"}]`), true},
		{"chat", chat(`"tool_calls":[{"index":0,"function":{"arguments":"a"}}]`), true},
		{"anthropic", block(`"text_delta","text":""`), false},
		{"anthropic", block(`"thinking_delta","thinking":""`), false},
		{"anthropic", block(`"input_json_delta","partial_json":""`), false},
		{"anthropic", `{"type":"content_block_start","index":#,"content_block":{"type":"text","text":""}}`, false},
		{"anthropic", `{"type":"heartbeat","id":"x#"}`, false},
		{"anthropic", block(`"input_json_delta","partial_json":"a"`), true},
		{"anthropic", block(`"signature_delta","signature":"a"`), true},
		{"responses", event(`output_text.delta","delta":""`), false},
		{"responses", event(`function_call_arguments.delta","delta":""`), false},
		{"responses", event(`in_progress","response":{"id":"x#"}`), false},
		{"responses", event(`output_item.done","item":{"type":"message","id":"m#"}`), false},
		{"responses", event(`function_call_arguments.delta","delta":"a"`), true},
		{"responses", event(`output_item.done","item":{"type":"reasoning","id":"r#"}`), true},
		{"responses", event(`output_item.done","item":{"type":"web_search_call","id":"s#"}`), true},
		{"ollama", `{"created_at":"x#","message":{"content":""}}`, false},
		{"ollama", `{"message":{"thinking":"a"}}`, true},
		{"ollama", `{"message":{"tool_calls":[{"function":{"name":"read","arguments":{"n":#}}}]}}`, true},
	} {
		var frames []string
		for n := range 6 {
			frames = append(frames, strings.ReplaceAll(tc.frame, "#", fmt.Sprint(n+1)))
		}
		want := 45 * time.Second
		if tc.progress {
			want = (60 + 15) * time.Second
		}
		for _, client := range []string{tc.wire, "another"} {
			synctest.Test(t, func(t *testing.T) {
				f := serveInMemory(t, paced(http.StatusOK, frames...), "timeouts: {first_token: 45s, idle: 15s}, wire: "+tc.wire)
				f.call.Request.Wire = client
				start := time.Now()
				if r := f.complete(); time.Since(start) != want {
					t.Errorf("%s, for a client of %s: after %v, got %+v", tc.frame, client, time.Since(start), r.fault)
				}
			})
		}
	}
}

func TestACallHasAsLongAsTheFirstToken(t *testing.T) {
	const usual, long = 2 * time.Minute, 10 * time.Minute
	prose := script.Say("I will write it.").Then(script.Hang, script.AfterText)
	call := script.Use("read", `{"path":`).Then(script.Hang, script.AfterCalls)
	for _, tc := range []struct {
		settings string
		reply    script.Reply
		noTools  bool
		want     time.Duration
	}{
		{"preset: ollama", prose, false, long},
		{"preset: ollama, wire: chat", prose, false, long},
		{"wire: ollama", prose, false, long},
		{"preset: gemini", prose, false, long},
		{"preset: ollama, timeouts: {first_token: 1h}", prose, false, time.Hour},
		{"preset: ollama, timeouts: {first_token: 1s}", prose, false, usual},
		{"preset: ollama, timeouts: {idle: 2m}", prose, false, usual},
		{"preset: ollama", prose, true, usual},
		{"preset: llama.cpp", prose, false, usual},
		{"wire: anthropic", prose, false, usual},
		{"wire: anthropic", call, false, long},
		{"wire: chat", call, false, long},
		{"wire: responses", call, false, long},
		{"wire: chat, timeouts: {idle: 1s}", call, false, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, start := serveInMemory(t, script.New(tc.reply), tc.settings), time.Now()
			if tc.noTools {
				f.call.Request.Tools = nil
			}
			if r := f.complete(); time.Since(start) != tc.want || r.kind() != llm.Cut {
				t.Errorf("%+v: after %v, got %+v", tc, time.Since(start), r.fault)
			}
		})
	}
}

func TestASlowClientIsNotTheBackendsSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, reads := serveInMemory(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for _, choice := range []string{`"delta":{"content":"a"}`, `"delta":{"content":"b"}`, `"finish_reason":"stop"`} {
				_, _ = io.WriteString(w, `data: {"choices":[{`+choice+"}]}\n\n")
				_ = http.NewResponseController(w).Flush()
				time.Sleep(time.Millisecond)
			}
		}), "timeouts: {first_token: 1s, idle: 1s}"), 0
		f.call.BeforeRead = func() {
			if reads++; reads == 2 {
				time.Sleep(20 * time.Second)
			}
		}
		if r := f.complete(); r.text != "ab" || r.fault != nil {
			t.Errorf("got %q and %+v", r.text, r.fault)
		}
	})
}

// Each row's frame comes every ten seconds for longer than blanks may, with a new number in place of #.
func TestBlanksAreProgressOnlySoManyTimesInARow(t *testing.T) {
	const thought = `{"type":"response.output_item.done","item":{"type":"reasoning","id":"r#"`
	for _, tc := range []struct{ wire, frame, fill string }{
		{"chat", `{"choices":[{"delta":{"content":" @"}}]}`, "a"},
		{"chat", `{"choices":[{"delta":{"reasoning_content":"\n@"}}]}`, "a"},
		{"chat", `{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\t@"}}]}}]}`, "a"},
		{"anthropic", `{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":" @"}}`, "a"},
		{"responses", `{"type":"response.function_call_arguments.delta","delta":" @"}`, "a"},
		{"responses", thought + `,"encrypted_content":"@"}}`, "a"},
		{"responses", thought + `,"summary":[@]}}`, `{"type":"summary_text","text":"a"}`},
		{"ollama", `{"message":{"content":"\n@"}}`, "a"},
	} {
		const all = 2 * mostBlanks
		for fill, lasts := range map[string]time.Duration{"": mostBlanks, tc.fill: all} {
			frames := make([]string, all)
			for n := range frames {
				frames[n] = strings.NewReplacer("#", fmt.Sprint(n), "@", map[int]string{mostBlanks: fill}[n]).Replace(tc.frame)
			}
			synctest.Test(t, func(t *testing.T) {
				f, start := serveInMemory(t, paced(http.StatusOK, frames...), "timeouts: {idle: 15s}, wire: "+tc.wire), time.Now()
				if r := f.complete(); time.Since(start) != (10*lasts+15)*time.Second {
					t.Errorf("%s with %q: after %v, got %+v", tc.frame, fill, time.Since(start), r.fault)
				}
			})
		}
	}
}

func TestUnseenReasoningHasAsLongAsTheFirstToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thought := paced(http.StatusOK, `{"type":"response.output_item.done","item":{"type":"reasoning"}}`)
		f, start := serveInMemory(t, thought, "wire: responses"), time.Now()
		if r := f.complete(); time.Since(start) != 10*time.Second+10*time.Minute {
			t.Errorf("after %v, got %+v", time.Since(start), r.fault)
		}
	})
}
