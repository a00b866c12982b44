package relay

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/preset"
	"tsugi/internal/private"
	"tsugi/internal/rawjson"
	"tsugi/internal/script"
	"tsugi/internal/store"
	"tsugi/internal/wire"
	"tsugi/internal/wire/chat"
)

// A rig is a relay with a real store, and two scripted models, A and then B.
type rig struct {
	*testing.T
	relay    *Relay
	store    *store.Store
	config   *config.Config
	a, b     *script.Backend
	requests int
}

// newRig takes each model's replies, and more lines of config. A is paid.
func newRig(t *testing.T, a, b []script.Reply, more string) *rig {
	t.Helper()
	return newRigOf(t, script.New(a...), script.New(append(b, script.Fail(http.StatusInternalServerError, "down"))...), more)
}

func newRigOf(t *testing.T, a, b *script.Backend, more string) *rig {
	t.Helper()
	r := &rig{T: t, a: a, b: b}
	serve := func(handler http.Handler) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	var err error
	r.config, err = config.Parse("test.yaml", fmt.Appendf(nil, `
backends: {a: {wire: chat, url: %q}, b: {wire: chat, url: %q}}
models: {A: {backend: a, price: {input: 1, output: 1}}, B: {backend: b}}
routes: [{models: [A, B]}]
effects: [{tools: [deploy]}]
%s`, serve(r.a), serve(r.b), more))
	if err != nil {
		t.Fatal(err)
	}
	if r.store, err = store.Open(t.Context(), filepath.Join(t.TempDir(), "db"), config.Retention{}, slog.Default()); err != nil {
		t.Fatal(err)
	}
	r.relay = New(r.config, r.store)
	t.Cleanup(func() { r.relay.Close(); r.store.Close() })
	return r
}

func (r *rig) request(key string) *Request {
	r.Helper()
	parsed, _ := rawjson.Parse([]byte(`{"model":"m","stream":true,"messages":[{"role":"user","content":"Tēnā koe."}],"tools":[
		{"type":"function","function":{"name":"deploy"}},
		{"type":"function","function":{"name":"read","parameters":
			{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}}}]}`))
	body, err := chat.Spec.Client.Decode(parsed)
	if err != nil {
		r.Fatal(err)
	}
	r.requests++
	req := &Request{
		ID: fmt.Sprint("request", r.requests), Time: time.Now(), Body: body, IdempotencyKey: key,
		Policies: []*config.Policy{r.config.Policies[config.DefaultPolicy]},
	}
	if fault := r.relay.Prepare(r.Context(), req, "caller", http.Header{"X-Tsugi-Run": {"run"}}.Get); fault != nil {
		r.Fatal(fault)
	}
	return req
}

func (r *rig) serve(key string) (*recorder, store.Request) {
	sink := new(recorder)
	record, _ := r.relay.Serve(r.Context(), r.request(key), sink)
	return sink, record
}

// A recorder is a sink that writes down its text, and after a | the calls of its end.
type recorder struct {
	strings.Builder
	onSend func()
	gone   error
}

func (*recorder) SetModel(string, wire.Head) {}
func (s *recorder) Flush() error             { return s.gone }

func (s *recorder) Send(events ...llm.Event) {
	for _, event := range events {
		switch event.Kind {
		case llm.EventText:
			s.WriteString(event.Text)
		case llm.EventEnd:
			s.WriteString("|")
			for _, call := range event.End.Calls {
				s.WriteString(call.Name + string(call.Arguments))
			}
		}
	}
	if s.onSend != nil {
		s.onSend()
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func attemptsOf(record store.Request) string {
	var attempts []string
	for _, attempt := range record.Decision.Attempts {
		attempts = append(attempts, attempt.Model+" "+string(attempt.Kind))
	}
	return strings.Join(attempts, ", ")
}

type replies = []script.Reply

const (
	readCall   = `read{"path":"a"}`
	tagged     = `<tool_call>{"name": "read", "arguments": {"path": "a"}}</tool_call>`
	unsureText = "Anei:\n```json\n{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}\n```\nKa pai."
	announced  = "Let me read the file:"
)

var (
	read   = script.Use("read", `{"path":"a"}`)
	deploy = script.Use("deploy", `{}`)
)

// Each kind of attempt: what the model is told, what the client gets, and what the record says.
func TestAttempts(t *testing.T) {
	for _, c := range []struct {
		name                 string
		a, b                 replies
		attempts, told       string // told is in the last request
		client, path, noting string
	}{
		{name: "native", a: replies{read}, attempts: "A first", client: "|" + readCall, path: PathNative},
		{name: "text", a: replies{script.Say("Hello.")}, attempts: "A first", client: "Hello.|", path: PathText},
		{name: "repaired", a: replies{script.Say(tagged)}, attempts: "A first", client: "|" + readCall, path: PathRepaired},
		{name: "fallback", a: replies{{}}, b: replies{read},
			attempts: "A first, B fallback", client: "|" + readCall, path: PathRescued},
		{name: "continuation",
			a: replies{script.Say("The answer").Then(script.Cut, script.AfterText)}, b: replies{script.Say("The answer is 42.")},
			attempts: "A first, B fallback", told: "<shown>\nThe answer\n</shown>", client: "The answer is 42.|", path: PathRescued},
		{name: "a call before a cut never goes out", a: replies{deploy.Then(script.Cut, script.AfterCalls)},
			attempts: "A first, B fallback, A retry", path: PathFailed},
		{name: "quirk", a: replies{script.Fail(http.StatusBadRequest, "this model does not support tools"), script.Say(tagged)},
			attempts: "A first, A first", told: "You can call these tools", client: "|" + readCall, path: PathRepaired},
		{name: "a quirk that is named in mid-reply is a fault like any other",
			a: replies{{Text: "So", Error: "does not support tools", Fault: script.ErrorEvent, After: script.AfterText}},
			b: replies{script.Say(" be it.")}, attempts: "A first, B fallback", client: "So be it.|", path: PathRescued},
		{name: "correction", a: replies{script.Use("read", `{}`), read},
			attempts: "A first, A correction", told: "could not be used", client: "|" + readCall, path: PathRescued},
		{name: "last resort", a: replies{script.Use("read", `{}`)},
			attempts: "A first, A correction, B fallback, A correction", client: "|read{}", path: PathNative,
			noting: "no model did better, so this reply goes out as it was"},
		{name: "question, yes", a: replies{script.Say(unsureText), read},
			attempts: "A first, A question", told: "Nothing has been run", client: "Anei:\n\nKa pai.|" + readCall, path: PathRepaired,
			noting: "unsure"},
		{name: "question, no", a: replies{script.Say(unsureText), script.Say("NO")},
			attempts: "A first, A question", client: unsureText + "|", path: PathText, noting: "unsure; stayed text"},
		{name: "reminder, a call", a: replies{script.Say(announced), {Text: "Sorry.", Calls: read.Calls}},
			attempts: "A first, A reminder", told: "ended without a tool call", client: announced + "|" + readCall, path: PathNative,
			noting: "reminder"},
		{name: "reminder, none", a: replies{script.Say(announced), script.Say("DONE")},
			attempts: "A first, A reminder", client: announced + "|", path: PathText, noting: "reminder"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.a, c.b, "")
			sink, record := r.serve("")
			want(t, "the attempts", attemptsOf(record), c.attempts)
			want(t, "what the client got", sink.String(), c.client)
			want(t, "the path", record.Path, c.path)
			var kinds []string
			for _, note := range record.Notes {
				kinds = append(kinds, string(note.Kind))
			}
			want(t, "the notes", strings.Join(kinds, "; "), c.noting)

			requests := map[string]*script.Backend{"A": r.a, "B": r.b}[record.Decision.Attempts[len(record.Decision.Attempts)-1].Model].Requests()
			want(t, "that the model was told "+c.told, requests[len(requests)-1].Mentions(c.told), true)
			want(t, "the calls that are on record", len(record.Decision.Attempts), len(r.a.Requests())+len(r.b.Requests()))
		})
	}
}

func TestAnEffectGoesOutOnce(t *testing.T) {
	r := newRig(t, replies{deploy, deploy, read, deploy}, nil, "")
	sink, record := r.serve("")
	want(t, "the first reply", sink.String(), "|deploy{}")
	want(t, "its effects", strings.Join(record.Effects, " "), "deploy")

	sink, record = r.serve("")
	want(t, "the attempts after a repeat", attemptsOf(record), "A first, A follow_up")
	want(t, "that the model was told", r.a.Requests()[2].Mentions("was sent before"), true)
	want(t, "the reply", sink.String(), "|"+readCall)

	sink, record = r.serve("")
	want(t, "the attempts of a model that insists", attemptsOf(record), "A first, A follow_up")
	want(t, "the refusal", strings.HasPrefix(sink.String(), "tsugi did not repeat") && strings.HasSuffix(sink.String(), "|"), true)
}

func TestEveryAttemptIsPaidFor(t *testing.T) {
	usage := script.Usage{Input: 1000, Output: 1000}
	r := newRig(t, replies{{Text: announced, Usage: usage}, {Text: "DONE", Usage: usage}}, replies{script.Say("Free.")},
		"policies: {default: {budget: {run: 0.005}}}")
	_, record := r.serve("")
	want(t, "the cost", record.Decision.Cost.USD, 0.004)
	want(t, "the tokens", record.Decision.Usage().Output, 2000)
	_, record = r.serve("")
	want(t, "the attempts with the budget spent", attemptsOf(record), "B first")
}

func TestARepeatedRequestGetsItsReplyAgain(t *testing.T) {
	for _, c := range []struct {
		name, key string
		reply     script.Reply
		gone      error
		calls     int
	}{
		{"under a key", "k", read, nil, 1},
		{"after its client was lost", "", read, context.Canceled, 1},
		{"but not otherwise", "", read, nil, 2},
		{"nor with an effect that has no key", "", deploy, context.Canceled, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, replies{c.reply}, nil, "")
			first := &recorder{gone: c.gone}
			_, fault := r.relay.Serve(t.Context(), r.request(c.key), first)
			want(t, "the first fault", fault, nil)
			second, _ := r.serve(c.key)
			want(t, "the calls of the model", len(r.a.Requests()), c.calls)
			want(t, "that the replies are the same", second.String() == first.String(), c.calls < 3)
		})
	}
}

func TestAClientThatLeavesEndsTheRequest(t *testing.T) {
	r := newRig(t, replies{script.Say("So far").Then(script.Hang, script.AfterText)}, replies{read}, "")
	ctx, cancel := context.WithCancel(t.Context())
	record, fault := r.relay.Serve(ctx, r.request(""), &recorder{onSend: cancel})
	want(t, "the fault", fault.Kind, llm.Canceled)
	want(t, "the attempts", attemptsOf(record), "A first")
}

func TestARetryGetsTheCallThatItsClientDidNotWaitFor(t *testing.T) {
	for _, text := range []string{announced, unsureText} {
		ctx, cancel := context.WithCancel(t.Context())
		r := newRigOf(t, script.Func(func(req script.Request) script.Reply {
			if req.N == 1 { // the reminder, or the question
				cancel()
				return script.Reply{Fault: script.Hang}
			}
			return replies{script.Say(text), read}[req.N%2]
		}), script.New(read), "")
		_, fault := r.relay.Serve(ctx, r.request("key"), new(recorder))
		want(t, "that the first request failed", fault != nil, true)
		sink, _ := r.serve("key")
		want(t, "that the retry has the call", strings.HasSuffix(sink.String(), "|"+readCall), true)
	}
}

func TestAPrivateRecordQuotesNothing(t *testing.T) {
	r := newRig(t, replies{script.Use("read", `{}`)}, replies{script.Fail(http.StatusInternalServerError, "the secret plan")},
		"policies: {default: {store_content: false}}")
	_, logged := r.serve("")
	want(t, "that the log has the reason", strings.Contains(logged.Notes[0].Detail.Reveal(), "secret"), true)
	stored, err := r.store.Request(t.Context(), store.Viewer{Admin: true}, logged.ID)
	if err != nil {
		t.Fatal(err)
	}
	want(t, "the stored note", stored.Notes[0], store.Note{Kind: NoteLastResort, Detail: private.Plain(private.Withheld)})
	text, _ := stored.MarshalJSON()
	want(t, "that the store has the reason", strings.Contains(string(text), "secret"), false)
}

func TestHealthCountsThoseWhoWaitInAnAssumedSlot(t *testing.T) {
	gate := make(chan struct{})
	r := newRig(t, []script.Reply{{Text: "Hello.", Gate: gate}}, nil, "")
	r.config.Backends["a"].Preset = preset.Ollama
	var both sync.WaitGroup
	for _, id := range []string{"run", "subagent"} {
		req := r.request("")
		req.Run.ID = id
		both.Go(func() { _, _ = r.relay.Serve(t.Context(), req, new(recorder)) })
	}
	for deadline := time.Now().Add(time.Minute); r.relay.Health()[0].Queued != 1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("got %+v", r.relay.Health()[0])
			break
		}
	}
	close(gate)
	both.Wait()
	if got := r.relay.Health()[0]; got.Queued != 0 || got.InFlight != 0 {
		t.Errorf("in the end, got %+v", got)
	}
}
