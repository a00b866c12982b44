package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/backend"
	"tsugi/internal/config"
	"tsugi/internal/llm"
)

// The outcomes of a request. Only the first is a success.
const (
	Right   Outcome = "right"   // one structured call, of the right tool with the right arguments
	Wrong   Outcome = "wrong"   // valid structured calls, but not that
	Invalid Outcome = "invalid" // a structured call that misses its schema, or is of no declared tool
	NoCall  Outcome = "no_call" // text, or nothing
)

// Axes place a request among those of one model and path.
type Axes struct {
	Temperature string `json:"temperature"`
	Depth       int    `json:"depth"` // earlier turns in the conversation, each with a call and its result
	Prompt      string `json:"prompt"`
}

// A Trial is one request, and its reply.
type Trial struct {
	Subject
	Axes
	Path string `json:"path"`
	N    int    `json:"n"`

	Outcome Outcome    `json:"outcome"`
	Text    string     `json:"text,omitzero"`
	Calls   []function `json:"calls,omitzero"`
	Cut     bool       `json:"cut,omitzero"`
	Error   string     `json:"error,omitzero"`
}

// Live sends the same requests to models directly and through a tsugi.
type Live struct {
	Setup
	Prompts      []string
	Temperatures []string
	Depths       []int
	Requests     int // in a cell
}

// Check says what is wrong with the axes, and spells each temperature in one way.
func (l *Live) Check() (err error) {
	const deepest = 1000
	if l.Requests < 1 || l.MaxTokens < 1 {
		return fmt.Errorf("the requests in a cell (%d) and the tokens in a reply (%d) must be 1 or more",
			l.Requests, l.MaxTokens)
	}
	if len(l.Prompts)*len(l.Temperatures)*len(l.Depths) == 0 {
		return errors.New("there must be a prompt, a temperature and a depth")
	}
	for _, name := range l.Prompts {
		if !slices.Contains(LivePrompts(), name) {
			return fmt.Errorf("there is no prompt %q; the prompts are: %s", name, strings.Join(LivePrompts(), ", "))
		}
	}
	for _, depth := range l.Depths {
		if depth < 0 || depth > deepest {
			return fmt.Errorf("the depth %d is not from 0 to %d", depth, deepest)
		}
	}
	for i, given := range l.Temperatures {
		if l.Temperatures[i], err = spellTemperature(given); err != nil {
			return err
		}
	}
	return nil
}

// Cost says what measuring a paid model would take.
func (l *Live) Cost(model *config.Model) string {
	trials, input := l.plan(Subject{}), 0
	for _, trial := range trials {
		input += trial.request().tokens()
	}
	return model.Name + " is paid: " + l.cost(model, len(trials), input)
}

// plan keeps requests with one prefix together, for the model's cache.
func (l *Live) plan(subject Subject) (trials []Trial) {
	for _, depth := range distinct(l.Depths) {
		for _, temperature := range distinct(l.Temperatures) {
			for n := range l.Requests {
				for _, prompt := range distinct(l.Prompts) {
					for _, path := range []string{Direct, Through} {
						trials = append(trials, Trial{Subject: subject, Axes: Axes{temperature, depth, prompt}, Path: path, N: n})
					}
				}
			}
		}
	}
	return trials
}

// Run makes the requests that the journal does not have yet, one at a time. It stops when a server is down, since
// that says nothing of a model.
func (l *Live) Run(ctx context.Context, journal *Journal, progress Progress) error {
	pool := backend.New()
	defer pool.Close()
	for _, model := range l.Models {
		subject, err := l.label(ctx, model)
		if err != nil {
			return err
		}
		err = journal.fill(l.plan(subject), progress, func(t *Trial) error { return l.measure(ctx, pool, model, t) })
		if err != nil {
			return err
		}
	}
	return nil
}

// measure fills in a trial's reply and outcome.
func (l *Live) measure(ctx context.Context, pool *backend.Pool, model LiveModel, t *Trial) error {
	reply, err := l.connect(pool, model, t.Path).ask(ctx, t.request())
	if err != nil {
		return err
	}
	var calls []llm.Call
	for _, call := range reply.message.Calls {
		t.Calls = append(t.Calls, call.Function)
		calls = append(calls, llm.Call{Name: call.Function.Name, Arguments: []byte(call.Function.Arguments)})
	}
	t.Text, t.Cut, t.Error = reply.message.Content, reply.cut, reply.why
	t.Outcome = cmp.Or(reply.failure, promptOf(t.Prompt, t.N).judge(calls))
	return nil
}
