package doctor

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"tsugi/internal/backend"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/quirk"
)

// An exam is the probes of one model. They call it directly, so that no repair or rescue hides what it does.
type exam struct {
	ctx    context.Context
	pool   *backend.Pool
	cfg    *config.Config
	server Server
	model  config.Model // with the fixes so far, so that later probes see it as it will be

	short   answer // to the first probe
	long    answer // to the truncation probe
	written string // all its text so far
}

// probes run in this order, and build on each other.
var probes = []struct {
	check string
	run   func(*exam) Finding
}{
	{"reachable", (*exam).reachable},
	{"window", (*exam).window},
	{"tools", (*exam).tools},
	{"examples", (*exam).examples},
	{"truncation", (*exam).truncation},
	{"cache", (*exam).cache},
	{"reasoning", (*exam).reasoning},
}

// Probe calls a model several times, and yields each finding as it comes. It stops if the model cannot be reached.
func Probe(ctx context.Context, cfg *config.Config, found Found, model *config.Model) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		e := &exam{ctx: ctx, pool: backend.New(), cfg: cfg, server: found.Server(model.Backend), model: *model}
		defer e.pool.Close()
		for i, probe := range probes {
			f := probe.run(e).of(model.Name, probe.check)
			if ctx.Err() != nil || !yield(f) || i == 0 && f.Level == Fault {
				return
			}
		}
	}
}

// What the probes of one model send and ask for, at most. A word of the long prompt is counted as a token and a half.
const (
	mostCalls  = 6
	mostOutput = 1024
	mostInput  = 3*longWords + mostCalls*500
)

// Cost says what the probes of a paid model will cost.
func Cost(model *config.Model) string {
	tokens := fmt.Sprintf("up to %d input and %d output tokens", mostInput, mostCalls*mostOutput)
	price := model.Price
	if price == nil {
		return fmt.Sprintf("Probing %s costs %s, at a price that the config does not state.", model.Name, tokens)
	}
	usd := (mostInput*max(price.Input, price.CacheWrite) + mostCalls*mostOutput*price.Output) / 1e6
	return fmt.Sprintf("Probing %s costs about $%.3f at most: %s.", model.Name, usd, tokens)
}

// Patients returns the models of those names or ids. With none given it returns all, less the paid ones that were only
// discovered, of which a provider may list hundreds; the default model is always among them.
func Patients(cfg *config.Config, found Found, names []string) ([]*config.Model, error) {
	all := cfg.OrderedModels()
	if len(names) == 0 {
		return slices.DeleteFunc(all, func(m *config.Model) bool {
			return m.Discovered && found.Server(m.Backend).Find(m.ID).paid && slices.Index(found.Default, m.Name) != 0
		}), nil
	}
	var chosen []*config.Model
	for _, name := range names {
		i := slices.IndexFunc(all, func(m *config.Model) bool { return m.Name == name || Listing{Model: *m}.is(name) })
		if i < 0 {
			known := make([]string, len(all))
			for i, model := range all {
				known[i] = model.Name
			}
			return nil, fmt.Errorf("there is no model %q; the models are: %s", name, cmp.Or(some(known), "none"))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// An answer is a model's whole reply to one request.
type answer struct {
	llm.End
	request *llm.Request
	text    string
	wait    time.Duration // for its first token
	fault   *llm.Fault
}

func (e *exam) ask(request llm.Request) answer {
	limit := mostOutput
	if reasons := e.model.Reasoning; reasons != nil && !*reasons {
		limit = 128 // enough for every answer, and a slow model that rambles is stopped
	}
	request.Model, request.Stream, request.MaxTokens = e.model.Name, true, cmp.Or(request.MaxTokens, limit)
	request.Sampling.Temperature = []byte("0")
	a := answer{request: &request}
	stream, fault := e.pool.OpenWithRetry(e.ctx, backend.Call{
		Backend: e.server.Backend, Model: &e.model, Request: &request, Run: "doctor", CacheKey: "doctor",
	})
	if a.fault = fault; fault != nil {
		return a
	}
	defer stream.Close()
	var text strings.Builder
	for event := range stream.Events {
		if event.Kind == llm.EventText {
			text.WriteString(event.Text)
		}
	}
	end, fault := stream.End()
	a.End, a.text, a.wait, a.fault = *end.End, text.String(), stream.FirstToken, fault
	if stream.Prompt.Target.Quirks.Has(quirk.NoTools) {
		e.model.Tools = config.ToolsPrompt
	}
	e.written += a.text
	return a
}

func asking(text string, tools ...llm.Tool) llm.Request {
	return llm.Request{Messages: []llm.Message{llm.Say(llm.User, text)}, Tools: tools}
}

func (e *exam) setting(f Finding, key string, value any) Finding {
	return f.fixedBySetting("models", e.model.Name, key, value)
}
