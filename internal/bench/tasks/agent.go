package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"tsugi/internal/bench"
	"tsugi/internal/llm"
	"tsugi/internal/progress"
	"tsugi/internal/store"
)

// A Transcript is one run of a task: how it ended, and all that was said.
type Transcript struct {
	bench.Subject
	Via      string `json:"path"`
	Task     string `json:"task"`
	Kind     string `json:"kind"`
	Set      string `json:"set"`
	Revision string `json:"revision"`

	Outcome  bench.Outcome   `json:"outcome"`
	Status   int             `json:"status,omitzero"` // of an error
	Why      string          `json:"why,omitzero"`
	Seconds  float64         `json:"seconds"`
	Messages []bench.Message `json:"messages"`
	Requests []RequestRecord `json:"requests"` // one for each assistant message, and one for an error
}

// Key tells it from the others in a journal.
func (r Transcript) Key() bench.Key {
	return bench.Key{Subject: r.Subject, Via: r.Via, Series: r.Model + "\n" + r.Via, Item: r.Task + " " + r.Revision}
}

// Validate checks one that was read from a journal.
func (r Transcript) Validate() error {
	if r.Task == "" || r.Outcome == "" {
		return errors.New(`this is not a result of tsugi bench tasks, which has a "task" and an "outcome"`)
	}
	return nil
}

// A RequestRecord is what went on behind one of the agent's requests.
type RequestRecord struct {
	ModelCalls *int          `json:"model_calls"` // nil if unknown
	Attempts   []Attempt     `json:"attempts,omitzero"`
	Progress   progress.Step `json:"progress,omitzero"`
	Notes      []string      `json:"notes,omitempty"`
	Written    string        `json:"written,omitzero"` // the text that tsugi made the calls of
}

// An Attempt is one call of a model by tsugi.
type Attempt struct {
	Why    string     `json:"why"`
	Model  string     `json:"model,omitzero"`
	Tokens int        `json:"tokens,omitzero"` // of its prompt and its reply
	Fault  *llm.Fault `json:"fault,omitzero"`
}

func (t *task) firstMessages() []bench.Message {
	return []bench.Message{{Role: "system", Content: systemPrompt}, {Role: "user", Content: t.prompt}}
}

// Measure is a plain agent: it runs structured calls until a reply has none.
func (b *Benchmark) Measure(ctx context.Context, client bench.Client, run *Transcript) error {
	t := b.taskOf(run)
	w := &workspace{task: t, files: files{}}
	maps.Copy(w.files, t.files)
	request := bench.NewRequest(run.Subject, declaredTools(), b.Temperature, 1)
	run.Messages = t.firstMessages()
	for range b.MaxSteps {
		start := time.Now()
		request.Messages = run.Messages
		reply, err := client.Chat(ctx, request)
		if err != nil {
			return err
		}
		run.Seconds += time.Since(start).Seconds()
		run.Requests = append(run.Requests, b.lookUp(ctx, run.Via, reply.ID))
		if reply.Failure != "" {
			run.Outcome, run.Status, run.Why = reply.Failure, reply.Status, reply.Why
			return nil
		}
		run.Messages = append(run.Messages, w.respond(reply.Message, len(run.Messages))...)
		for _, call := range reply.Message.Calls {
			if t.shown != "" && call.Function.Name == t.shown {
				run.Outcome, run.Why = RanShown, t.shown+" was called"
				return nil
			}
		}
		if len(reply.Message.Calls) == 0 {
			run.Outcome, run.Why = w.judge(run.Messages, reply.Cut)
			return nil
		}
	}
	run.Outcome = StepLimit
	return nil
}

// respond returns a reply as the nth message of the history, and then the results of its calls.
func (w *workspace) respond(reply bench.Message, n int) []bench.Message {
	messages := []bench.Message{{Role: "assistant", Content: reply.Content}}
	for i, call := range reply.Calls {
		call.ID, call.Type = cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", n, i)), "function"
		messages[0].Calls = append(messages[0].Calls, call)
		messages = append(messages, bench.Message{Role: "tool", CallID: call.ID, Content: w.call(call.Function)})
	}
	return messages
}

// lookUp finds what a reply took. Of all routers, only the bench's own tsugi can be looked into.
func (b *Benchmark) lookUp(ctx context.Context, via, id string) (record RequestRecord) {
	if via == bench.Direct {
		return RequestRecord{ModelCalls: new(1)}
	}
	if !b.Through(via) || b.Store == nil {
		return record
	}
	stored, err := b.Store.Request(ctx, store.Viewer{Admin: true}, id)
	if err != nil {
		return RequestRecord{Notes: []string{"its record could not be read: " + err.Error()}}
	}
	for _, attempt := range stored.Decision.Attempts {
		if !attempt.Fault.NamesQuirk() { // the model never saw that one, and a direct call does not count it either
			record.Attempts = append(record.Attempts, Attempt{string(attempt.Why), attempt.Model, attempt.Usage.Input + attempt.Usage.Output, attempt.Fault})
		}
	}
	if stored.Repair != nil {
		record.Written = stored.Repair.Source
	}
	record.ModelCalls, record.Progress, record.Notes = new(len(record.Attempts)), stored.Decision.Progress, stored.NoteTexts()
	return record
}
