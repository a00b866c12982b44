package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tsugi/internal/backend"
	"tsugi/internal/config"
	"tsugi/internal/httpjson"
	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire/chat"
)

// A Client sends the requests of one run to one model: directly, or via a router.
type Client struct {
	setup    *Setup
	pool     *backend.Pool
	model    target
	via, run string
}

// A Reply is what an agent gets for a request.
type Reply struct {
	Message Message
	Cut     bool
	ID      string // of tsugi's record

	Failure Outcome // set if the model gave no message
	Status  int     // the HTTP status of a failure, if it had one
	Why     string
	suspect bool // a server that is going down fails in this way too
}

// Chat returns an error if the model could not be asked. A request on which a server fails twice, while it answers
// another in between, counts against the model, or no run could get past it.
func (c Client) Chat(ctx context.Context, request Request) (Reply, error) {
	r, err := c.send(ctx, request)
	if !r.suspect && !serverFailed(err) {
		return r, err
	}
	if !c.reachable(ctx) {
		return r, cmp.Or(err, fmt.Errorf("%s; a plain greeting fails too", r.Why))
	}
	if err == nil {
		return r, nil
	}
	if r, err = c.send(ctx, request); serverFailed(err) {
		return Reply{ID: r.ID, Failure: Failed, Status: llm.AsFault(err, llm.Down).Status, Why: err.Error()}, nil
	}
	return r, err
}

func serverFailed(err error) bool {
	fault, ok := errors.AsType[*llm.Fault](err)
	return ok && fault.Status >= http.StatusInternalServerError
}

// reachable reports whether the model can be reached at all. It goes round tsugi, which rests a model after a fault.
func (c Client) reachable(ctx context.Context) bool {
	if c.setup.Through(c.via) {
		c.via = Direct
	}
	r, err := c.send(ctx, Request{
		Model: c.model.Name, Messages: []Message{{Role: "user", Content: "Hello."}}, MaxTokens: 16, Seed: 1,
	})
	return err == nil && r.Failure == ""
}

func (c Client) send(ctx context.Context, request Request) (Reply, error) {
	root, key := c.setup.url+"/v1", c.setup.key
	if router, ok := c.setup.Routers[c.via]; ok { // it gets no key, and knows nothing of the config's names
		root, key, request.Model = router, "", c.model.ID
	} else if c.via == c.setup.ViaFallback() {
		request.Model += "+" + c.setup.Fallback
	}
	body, err := request.body()
	switch {
	case err != nil:
		return Reply{}, err
	case c.via == Direct:
		return c.callBackend(ctx, body)
	case strings.HasSuffix(root, "/messages"): // some routers mend calls only on Anthropic's wire
		if c.model.Backend, err = config.NewBackend(c.via, root); err != nil {
			return Reply{}, err
		}
		c.model.Backend.Keys = nil
		return c.callBackend(ctx, body)
	}
	return c.callRouter(ctx, root, key, body)
}

// callBackend asks once on the backend's own wire, with structured tools, and takes the reply as it comes.
func (c Client) callBackend(ctx context.Context, body []byte) (r Reply, _ error) {
	value, err := rawjson.Parse(body)
	if err != nil {
		return r, err
	}
	request, err := chat.Spec.Client.Decode(value)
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
		return Reply{Failure: Failed, Status: http.StatusBadRequest, Why: "the server refuses tools for this model"}, nil
	}
	text, end, fault := stream.ReadAll()
	if fault != nil {
		return failed(fault)
	}
	r.Message.Content, r.Cut = text, end.Stop == llm.StopLength
	for _, call := range end.Calls {
		r.Message.Calls = append(r.Message.Calls,
			Tool{ID: call.ID, Type: "function", Function: Function{Name: call.Name, Arguments: string(call.Arguments)}})
	}
	return r, nil
}

// failed counts a fault against the model, or returns it if it is not the model's.
func failed(fault *llm.Fault) (Reply, error) {
	if fault.Kind == llm.Down || fault.Kind == llm.KeyRejected || fault.Kind == llm.Canceled || fault.Status == http.StatusNotFound {
		return Reply{}, fault.Reveal()
	}
	return Reply{Failure: Failed, Status: fault.Status, Why: fault.Message.Reveal(), suspect: fault.Kind == llm.Cut}, nil
}

// replyStatuses are those by which a router speaks of the request or the model's reply, and not of itself.
var replyStatuses = []int{http.StatusOK, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusBadGateway}

// callRouter asks tsugi or another router, on the Chat wire.
func (c Client) callRouter(ctx context.Context, root, key string, body []byte) (Reply, error) {
	var answer struct {
		Choices []struct {
			Message Message `json:"message"`
			Finish  string  `json:"finish_reason"`
		} `json:"choices"`
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	resp, err := httpjson.Request{
		URL: root + "/chat/completions", Key: key, Header: http.Header{"X-Tsugi-Run": {c.run}}, Body: body,
	}.Do(ctx, &answer)
	status := resp.Status
	if status > http.StatusOK {
		_ = json.Unmarshal(resp.Body, &answer) // an error's body may have any form
	}
	r, why := Reply{ID: resp.Header.Get("X-Tsugi-Request")}, cmp.Or(answer.Error.Message, http.StatusText(status))
	switch by := resp.Header.Get("X-Tsugi-Model"); {
	case status == 0:
		return r, err
	case status == http.StatusOK && err != nil:
		return r, fmt.Errorf("HTTP %d from %s/chat/completions: %w", status, root, err)
	case status == http.StatusUnauthorized && c.via == ViaTsugi:
		return r, errors.New("this tsugi needs a key; put one in TSUGI_KEY")
	case !slices.Contains(replyStatuses, status):
		fault := llm.Faultf(llm.Down, "HTTP %d: %s", status, why)
		fault.Status = status
		return r, fault.Reveal()
	case len(answer.Choices) == 0:
		r.Failure, r.Status, r.Why, r.suspect = Failed, status, why, status == http.StatusBadGateway
	case c.setup.Through(c.via) && by == "":
		r.Failure, r.Why = Stopped, answer.Choices[0].Message.Content
	case c.via == ViaTsugi && by != c.model.Name:
		r.Failure, r.Why = OtherModel, by+" answered"
	default:
		r.Message, r.Cut = answer.Choices[0].Message, answer.Choices[0].Finish == "length"
	}
	return r, nil
}
