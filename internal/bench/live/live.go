// Package live scores real models on single tool calls, directly and through tsugi: tsugi bench live.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tsugi/internal/bench"
	"tsugi/internal/config"
	"tsugi/internal/llm"
)

// The outcomes of a request. Only the first is a success.
const (
	Right   bench.Outcome = "right"   // one structured call, of the right tool with the right arguments
	Wrong   bench.Outcome = "wrong"   // valid structured calls, but not that
	Invalid bench.Outcome = "invalid" // a structured call that misses its schema, or is of no declared tool
	NoCall  bench.Outcome = "no_call" // text, or nothing
)

// Axes place a request among those of one model.
type Axes struct {
	Temperature string `json:"temperature"`
	Depth       int    `json:"depth"` // earlier turns in the conversation, each with a call and its result
	Prompt      string `json:"prompt"`
}

// A Sample is one request, and its reply.
type Sample struct {
	bench.Subject
	Axes
	Via string `json:"path"`
	N   int    `json:"n"`

	Outcome bench.Outcome    `json:"outcome"`
	Text    string           `json:"text,omitzero"`
	Calls   []bench.Function `json:"calls,omitzero"`
	Cut     bool             `json:"cut,omitzero"`
	Error   string           `json:"error,omitzero"`
}

// Key tells it from the others in a journal.
func (s Sample) Key() bench.Key {
	return bench.Key{Subject: s.Subject, Via: s.Via, Series: s.Model, Item: fmt.Sprint(s.Axes, s.N)}
}

// Validate checks one that was read from a journal.
func (s Sample) Validate() error {
	if !slices.Contains(Prompts(), s.Prompt) || s.N < 0 {
		return fmt.Errorf(`this is not a trial of tsugi bench live, which has an "n" from 0 and a "prompt" among %s`, strings.Join(Prompts(), ", "))
	}
	return nil
}

// A Benchmark sends the same requests to models directly and through a tsugi.
type Benchmark struct {
	bench.Setup
	Prompts      []string
	Temperatures []string
	Depths       []int
	Requests     int // in a cell
}

// Check says what is wrong with the axes, and spells each temperature in one way.
func (b *Benchmark) Check() (err error) {
	const deepest = 1000
	if b.Requests < 1 || b.MaxTokens < 1 {
		return fmt.Errorf("the requests in a cell (%d) and the tokens in a reply (%d) must be 1 or more",
			b.Requests, b.MaxTokens)
	}
	if len(b.Prompts)*len(b.Temperatures)*len(b.Depths) == 0 {
		return errors.New("there must be a prompt, a temperature and a depth")
	}
	for _, name := range b.Prompts {
		if !slices.Contains(Prompts(), name) {
			return fmt.Errorf("there is no prompt %q; the prompts are: %s", name, strings.Join(Prompts(), ", "))
		}
	}
	for _, depth := range b.Depths {
		if depth < 0 || depth > deepest {
			return fmt.Errorf("the depth %d is not from 0 to %d", depth, deepest)
		}
	}
	for i, given := range b.Temperatures {
		if b.Temperatures[i], err = bench.ParseTemperature(given); err != nil {
			return err
		}
	}
	return nil
}

// Cost says what measuring a paid model would take.
func (b *Benchmark) Cost(model *config.Model) string {
	var prompts []int
	for _, sample := range b.Plan(bench.Subject{}) {
		prompts = append(prompts, sample.request().Tokens())
	}
	return model.Name + " is paid: " + b.Estimate(model, prompts)
}

// Plan keeps requests with one prefix together, for the model's cache.
func (b *Benchmark) Plan(subject bench.Subject) (samples []Sample) {
	for _, depth := range bench.Distinct(b.Depths) {
		for _, temperature := range bench.Distinct(b.Temperatures) {
			for n := range b.Requests {
				for _, prompt := range bench.Distinct(b.Prompts) {
					for _, via := range []string{bench.Direct, bench.ViaTsugi} {
						samples = append(samples, Sample{Subject: subject, Axes: Axes{temperature, depth, prompt}, Via: via, N: n})
					}
				}
			}
		}
	}
	return samples
}

// Measure fills in a sample's reply and outcome.
func (b *Benchmark) Measure(ctx context.Context, client bench.Client, s *Sample) error {
	reply, err := client.Chat(ctx, s.request())
	if err != nil {
		return err
	}
	var calls []llm.Call
	for _, call := range reply.Message.Calls {
		s.Calls = append(s.Calls, call.Function)
		calls = append(calls, llm.Call{Name: call.Function.Name, Arguments: []byte(call.Function.Arguments)})
	}
	s.Text, s.Cut, s.Error = reply.Message.Content, reply.Cut, reply.Why
	s.Outcome = cmp.Or(reply.Failure, promptOf(s.Prompt, s.N).judge(calls))
	return nil
}
