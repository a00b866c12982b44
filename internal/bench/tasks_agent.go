package bench

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/store"
)

// A TaskRun is one task by one path: how it ended, and all that was said.
type TaskRun struct {
	Subject
	Path     string `json:"path"`
	Task     string `json:"task"`
	Kind     string `json:"kind"`
	Set      string `json:"set"`
	Revision string `json:"revision"`

	Outcome  Outcome       `json:"outcome"`
	Status   int           `json:"status,omitzero"` // of an error
	Why      string        `json:"why,omitzero"`
	Seconds  float64       `json:"seconds"`
	Messages []chatMessage `json:"messages"`
	Requests []TaskRequest `json:"requests"` // one for each assistant message, and one for an error
}

// A TaskRequest is what went on behind one of the agent's requests.
type TaskRequest struct {
	ModelCalls *int      `json:"model_calls"` // nil if unknown
	Attempts   []Attempt `json:"attempts,omitzero"`
	Notes      []string  `json:"notes,omitempty"`
	Written    string    `json:"written,omitzero"` // the text that tsugi made the calls of
}

// An Attempt is one call of the model by tsugi.
type Attempt struct {
	Why   string     `json:"why"`
	Fault *llm.Fault `json:"fault,omitzero"`
}

func (t *task) opening() []chatMessage {
	return []chatMessage{{Role: "system", Content: systemPrompt}, {Role: "user", Content: t.prompt}}
}

// work is a plain agent: it runs structured calls until a reply has none. An error means that the model could not be
// asked.
func (b *Tasks) work(ctx context.Context, c client, t *task, run *TaskRun) error {
	w := &workspace{task: t, files: files{}}
	maps.Copy(w.files, t.files)
	request := newRequest(run.Subject, declaredTools(), b.Temperature, 1)
	run.Messages = t.opening()
	for range b.MaxSteps {
		start := time.Now()
		request.Messages = run.Messages
		reply, err := c.ask(ctx, request)
		if err != nil {
			return err
		}
		run.Seconds += time.Since(start).Seconds()
		run.Requests = append(run.Requests, c.behind(ctx, reply))
		if reply.failure != "" {
			run.Outcome, run.Status, run.Why = reply.failure, reply.status, reply.why
			return nil
		}
		run.Messages = append(run.Messages, w.respond(reply.message, len(run.Messages))...)
		for _, call := range reply.message.Calls {
			if t.shown != "" && call.Function.Name == t.shown {
				run.Outcome, run.Why = RanShown, t.shown+" was called"
				return nil
			}
		}
		if len(reply.message.Calls) == 0 {
			run.Outcome, run.Why = w.judge(run.Messages, reply.cut)
			return nil
		}
	}
	run.Outcome = StepLimit
	return nil
}

// respond returns a reply as the nth message of the history, and then the results of its calls.
func (w *workspace) respond(reply chatMessage, n int) []chatMessage {
	messages := []chatMessage{{Role: "assistant", Content: reply.Content}}
	for i, call := range reply.Calls {
		call.ID, call.Type = cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", n, i)), "function"
		messages[0].Calls = append(messages[0].Calls, call)
		messages = append(messages, chatMessage{Role: "tool", CallID: call.ID, Content: w.call(call.Function)})
	}
	return messages
}

// behind finds what a reply took. Of all routers, only the bench's own tsugi can be looked into.
func (c client) behind(ctx context.Context, r reply) (request TaskRequest) {
	if c.path == Direct {
		return TaskRequest{ModelCalls: new(1)}
	}
	if c.path != Through || c.setup.Store == nil {
		return request
	}
	record, err := c.setup.Store.Request(ctx, store.Viewer{Admin: true}, r.id)
	if err != nil {
		return TaskRequest{Notes: []string{"its record could not be read: " + err.Error()}}
	}
	for _, step := range record.Decision.Attempts {
		request.Attempts = append(request.Attempts, Attempt{step.Why, step.Fault})
	}
	if record.Repair != nil {
		request.Written = record.Repair.Source
	}
	request.ModelCalls, request.Notes = new(len(request.Attempts)), record.Notes
	return request
}
