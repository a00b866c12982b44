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
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/backend"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire/chat"
)

// A client sends the requests of one run to one model by one path.
type client struct {
	setup     *Setup
	pool      *backend.Pool
	model     LiveModel
	path, run string
}

// connect names a new run, or conversations that open alike would count as one.
func (s *Setup) connect(pool *backend.Pool, model LiveModel, path string) client {
	return client{s, pool, model, path, "bench-" + rand.Text()}
}

// A reply is what an agent gets for a request.
type reply struct {
	message chatMessage
	cut     bool
	id      string // of tsugi's record

	failure Outcome // set if the model gave no message
	status  int     // the HTTP status of a failure, if it had one
	why     string
	suspect bool // a server that is going down fails in this way too
}

// ask returns an error if the model could not be asked. A request on which a server fails twice, while it answers
// another in between, counts against the model, or no run could get past it.
func (c client) ask(ctx context.Context, request chatRequest) (reply, error) {
	r, err := c.send(ctx, request)
	if !r.suspect && !serverFailed(err) {
		return r, err
	}
	if !c.answers(ctx) {
		return r, cmp.Or(err, fmt.Errorf("%s; a plain greeting fails too", r.why))
	}
	if err == nil {
		return r, nil
	}
	if r, err = c.send(ctx, request); serverFailed(err) {
		return reply{id: r.id, failure: Failed, status: llm.AsFault(err, llm.Down).Status, why: err.Error()}, nil
	}
	return r, err
}

func serverFailed(err error) bool {
	fault, ok := errors.AsType[*llm.Fault](err)
	return ok && fault.Status >= http.StatusInternalServerError
}

// answers reports whether the model can be reached at all. It goes round tsugi, which rests a model after a fault.
func (c client) answers(ctx context.Context) bool {
	if c.path == Through {
		c.path = Direct
	}
	r, err := c.send(ctx, chatRequest{
		Model: c.model.Name, Messages: []chatMessage{{Role: "user", Content: "Hello."}}, MaxTokens: 16, Seed: 1,
	})
	return err == nil && r.failure == ""
}

func (c client) send(ctx context.Context, request chatRequest) (reply, error) {
	root, key := c.setup.URL+"/v1", c.setup.Key
	if router, ok := c.setup.Routers[c.path]; ok { // it gets no key, and knows nothing of the config's names
		root, key, request.Model = router, "", c.model.ID
	}
	body, err := request.body()
	switch {
	case err != nil:
		return reply{}, err
	case c.path == Direct:
		return c.direct(ctx, body)
	case strings.HasSuffix(root, "/messages"): // some routers mend calls only on Anthropic's wire
		if c.model.Backend, err = config.NewBackend(c.path, root); err != nil {
			return reply{}, err
		}
		c.model.Backend.Keys = nil
		return c.direct(ctx, body)
	}
	return c.through(ctx, root, key, body)
}

// direct asks once on the backend's own wire, with structured tools, and takes the reply as it comes.
func (c client) direct(ctx context.Context, body []byte) (r reply, _ error) {
	value, err := rawjson.Parse(body)
	if err != nil {
		return r, err
	}
	request, err := chat.Codec{}.Decode(value)
	if err != nil {
		return r, err
	}
	native := *c.model.Model
	native.Tools = config.ToolsNative
	stream, fault := c.pool.OpenWithRetry(ctx, backend.Call{Backend: c.model.Backend, Model: &native, Request: request, Run: c.run})
	if fault != nil {
		return failed(fault)
	}
	defer stream.Close()
	if len(request.Tools) > 0 && stream.Prompt.Target.Quirks.Has(quirk.NoTools) {
		// The pool did without them, which no agent would.
		return reply{failure: Failed, status: http.StatusBadRequest, why: "the server refuses tools for this model"}, nil
	}
	var text []byte
	for event := range stream.Events {
		if event.Kind == llm.EventText {
			text = append(text, event.Text...)
		}
	}
	last, fault := stream.End()
	if fault != nil {
		return failed(fault)
	}
	r.message.Content, r.cut = string(text), last.End.Stop == llm.StopLength
	for _, call := range last.End.Calls {
		r.message.Calls = append(r.message.Calls,
			chatTool{ID: call.ID, Type: "function", Function: function{Name: call.Name, Arguments: string(call.Arguments)}})
	}
	return r, nil
}

// failed counts a fault against the model, or returns it if it is not the model's.
func failed(fault *llm.Fault) (reply, error) {
	if fault.Kind == llm.Down || fault.Kind == llm.KeyRejected || fault.Kind == llm.Canceled || fault.Status == http.StatusNotFound {
		return reply{}, fault
	}
	return reply{failure: Failed, status: fault.Status, why: fault.Message, suspect: fault.Kind == llm.Cut}, nil
}

// replyStatuses are those by which a router speaks of the request or the model's reply, and not of itself.
var replyStatuses = []int{http.StatusOK, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusBadGateway}

// through asks tsugi or another router, on the Chat wire.
func (c client) through(ctx context.Context, root, key string, body []byte) (reply, error) {
	var answer struct {
		Choices []struct {
			Message chatMessage `json:"message"`
			Finish  string      `json:"finish_reason"`
		} `json:"choices"`
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	status, header, err := askServer(ctx, root+"/chat/completions", key, c.run, body, &answer)
	r, why := reply{id: header.Get("X-Tsugi-Request")}, cmp.Or(answer.Error.Message, http.StatusText(status))
	switch by := header.Get("X-Tsugi-Model"); {
	case err != nil && status <= http.StatusOK: // an error's body may have any form
		return r, err
	case status == http.StatusUnauthorized && c.path == Through:
		return r, errors.New("this tsugi needs a key; put one in TSUGI_KEY")
	case !slices.Contains(replyStatuses, status):
		return r, &llm.Fault{Status: status, Message: fmt.Sprintf("HTTP %d: %s", status, why)}
	case len(answer.Choices) == 0:
		r.failure, r.status, r.why, r.suspect = Failed, status, why, status == http.StatusBadGateway
	case c.path == Through && by != c.model.Name:
		r.failure, r.why = OtherModel, by+" answered"
	default:
		r.message, r.cut = answer.Choices[0].Message, answer.Choices[0].Finish == "length"
	}
	return r, nil
}

// liveClient follows no redirect, which could take a key elsewhere.
var liveClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// askServer reads a JSON answer, by GET unless there is a body.
func askServer(ctx context.Context, url, key, run string, body []byte, into any) (status int, _ http.Header, _ error) {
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
		req.Header.Set("X-Tsugi-Run", run)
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
