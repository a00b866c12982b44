package bench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/backend"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/preset"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire/chat"
)

// measure fills in a trial's reply and outcome. An error means that the model could not be asked. A request on which a
// server fails twice, while it answers another in between, counts against the model, or no run could get past it.
func (l *Live) measure(ctx context.Context, pool *backend.Pool, model LiveModel, t *Trial) error {
	err := l.send(ctx, pool, model, t)
	if !serverFailed(err) {
		return err
	}
	greeting := &llm.Request{Messages: []llm.Message{llm.Say(llm.User, "Hello.")}, MaxTokens: 16}
	if _, fault := pool.Complete(ctx, backend.Call{Backend: model.Backend, Model: model.Model, Request: greeting}); fault != nil {
		return err
	}
	t.Outcome = ""
	if err = l.send(ctx, pool, model, t); serverFailed(err) {
		t.Outcome, t.Error = Failed, err.Error()
		return nil
	}
	return err
}

func serverFailed(err error) bool {
	fault, ok := errors.AsType[*llm.Fault](err)
	return ok && fault.Status >= http.StatusInternalServerError
}

func (l *Live) send(ctx context.Context, pool *backend.Pool, model LiveModel, t *Trial) error {
	body, err := t.body()
	if err != nil {
		return err
	}
	if t.Path == Direct {
		err = t.direct(ctx, pool, model, body)
	} else {
		err = t.through(ctx, l.URL, l.Key, body)
	}
	calls := make([]llm.Call, len(t.Calls))
	for i, call := range t.Calls {
		calls[i] = llm.Call{Name: call.Name, Arguments: []byte(call.Arguments)}
	}
	t.Outcome = cmp.Or(t.Outcome, promptOf(t.Prompt, t.N).judge(calls))
	return err
}

// direct asks once on the backend's own wire, with structured tools, and takes the reply as it comes.
func (t *Trial) direct(ctx context.Context, pool *backend.Pool, model LiveModel, body []byte) error {
	value, err := rawjson.Parse(body)
	if err != nil {
		return err
	}
	request, err := chat.Codec{}.Decode(value)
	if err != nil {
		return err
	}
	native := *model.Model
	native.Tools = config.ToolsNative
	stream, fault := pool.Open(ctx, backend.Call{Backend: model.Backend, Model: &native, Request: request, Run: "bench"})
	if fault != nil {
		return t.fail(fault)
	}
	defer stream.Close()
	if stream.Prompt.Target.Lacks&llm.FeatureTools != 0 { // the pool did without them, which no agent would
		return t.fail(llm.Faultf(llm.Refused, "the server refuses tools for this model"))
	}
	var text strings.Builder
	for event := range stream.Events {
		if event.Kind == llm.EventText {
			text.WriteString(event.Text)
		}
	}
	last, fault := stream.End()
	if fault != nil {
		return t.fail(fault)
	}
	t.Text, t.Cut = text.String(), last.End.Stop == llm.StopLength
	for _, call := range last.End.Calls {
		t.Calls = append(t.Calls, function{Name: call.Name, Arguments: string(call.Arguments)})
	}
	return nil
}

// fail counts a fault against the model, or returns it if it is not the model's.
func (t *Trial) fail(fault *llm.Fault) error {
	if fault.Kind == llm.Down || fault.Kind == llm.Spent || fault.Kind == llm.Left || fault.Status == http.StatusNotFound {
		return fault
	}
	t.Outcome, t.Error = Failed, fault.Message
	return nil
}

func (t *Trial) through(ctx context.Context, url, key string, body []byte) error {
	var reply struct {
		Choices []struct {
			Message chatMessage `json:"message"`
			Finish  string      `json:"finish_reason"`
		} `json:"choices"`
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	status, header, err := askServer(ctx, url+"/v1/chat/completions", key, body, &reply)
	switch by := header.Get("X-Tsugi-Model"); {
	case err != nil:
		return err
	case status == http.StatusUnauthorized:
		return errors.New("this tsugi needs a key; put one in TSUGI_KEY")
	case status != http.StatusOK && status != http.StatusBadRequest && status != http.StatusBadGateway:
		return &llm.Fault{Status: status, Message: fmt.Sprintf("HTTP %d: %s", status, reply.Error.Message)}
	case len(reply.Choices) == 0:
		t.Outcome, t.Error = Failed, reply.Error.Message
	case by != t.Model:
		t.Outcome, t.Error = OtherModel, by+" answered"
	default:
		choice := reply.Choices[0]
		t.Text, t.Cut = choice.Message.Content, choice.Finish == "length"
		for _, call := range choice.Message.Calls {
			t.Calls = append(t.Calls, call.Function)
		}
	}
	return nil
}

// versionRoutes are where local servers tell their version. Providers do not.
var versionRoutes = map[string]string{preset.Ollama: "/api/version", preset.LlamaCpp: "/props", preset.VLLM: "/version"}

// label asks the servers for their versions: the tsugi that is measured need not be this program.
func (l *Live) label(ctx context.Context, model LiveModel) (Subject, error) {
	b := model.Backend
	subject := Subject{
		Model: model.Name, ID: model.ID, Digest: model.Digest, Quantisation: model.Quantisation,
		Tools: cmp.Or(model.Tools, config.ToolsNative), Server: cmp.Or(b.Preset, b.Wire), MaxTokens: l.MaxTokens,
	}
	if route := versionRoutes[b.Preset]; route != "" {
		version := versionAt(ctx, strings.TrimSuffix(b.URL, "/v1")+route, cmp.Or(b.Keys...))
		subject.Server = strings.TrimSpace(subject.Server + " " + version)
	}
	if subject.Tsugi = versionAt(ctx, l.URL+"/healthz", ""); subject.Tsugi == "" {
		return subject, errors.New("no tsugi answers at " + l.URL)
	}
	return subject, nil
}

// versionAt returns "" if the server does not say.
func versionAt(ctx context.Context, url, key string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var says struct {
		Version string `json:"version"`
		Build   string `json:"build_info"`
	}
	_, _, _ = askServer(ctx, url, key, nil, &says)
	return cmp.Or(says.Version, says.Build)
}

// liveClient follows no redirect, which could take a key elsewhere.
var liveClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// askServer reads a JSON answer, by GET unless there is a body.
func askServer(ctx context.Context, url, key string, body []byte, into any) (status int, _ http.Header, _ error) {
	const maxAnswer = 64 << 20
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("X-Tsugi-Run", "bench-"+rand.Text()) // or requests with one history would count as one run
	}
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	resp, err := liveClient.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	if err = json.UnmarshalRead(io.LimitReader(resp.Body, maxAnswer), into, jsontext.AllowInvalidUTF8(true)); err != nil {
		err = fmt.Errorf("HTTP %d from %s: %w", resp.StatusCode, url, err)
	}
	return resp.StatusCode, resp.Header, err
}
