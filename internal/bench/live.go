package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/backend"
	"tsugi/internal/config"
)

// The two paths of a request.
const (
	Direct  = "direct"
	Through = "tsugi"
)

// DefaultTemperature leaves the temperature to the model's server.
const DefaultTemperature = "default"

// An Outcome is how one request went.
type Outcome string

// The outcomes. Only the first is a success.
const (
	Right      Outcome = "right"       // one structured call, of the right tool with the right arguments
	Wrong      Outcome = "wrong"       // valid structured calls, but not that
	Invalid    Outcome = "invalid"     // a structured call that misses its schema, or is of no declared tool
	NoCall     Outcome = "no_call"     // text, or nothing
	Failed     Outcome = "error"       // the request was refused, or failed
	OtherModel Outcome = "other_model" // tsugi gave the request to another model
)

// A Subject is a model and what it was measured with. Versions are those that the servers report.
type Subject struct {
	Model        string `json:"model"`
	ID           string `json:"id"`
	Digest       string `json:"digest"`
	Quantisation string `json:"quantisation"`
	Tools        string `json:"tools"` // how tsugi offers them
	Server       string `json:"server"`
	Tsugi        string `json:"tsugi"`
	MaxTokens    int    `json:"max_tokens"`
}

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

// A LiveModel is a model to measure, with what its server lists of it.
type LiveModel struct {
	*config.Model
	Backend              *config.Backend
	Digest, Quantisation string
}

// Live sends the same requests to models directly and through a tsugi.
type Live struct {
	URL, Key     string // the tsugi's
	Models       []LiveModel
	Prompts      []string
	Temperatures []string
	Depths       []int
	Requests     int // in a cell
	MaxTokens    int
}

// Check says what is wrong with the axes, and spells each temperature in one way.
func (l *Live) Check() error {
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
		if l.Temperatures[i] = strings.TrimSpace(given); l.Temperatures[i] == DefaultTemperature {
			continue
		}
		value, err := strconv.ParseFloat(l.Temperatures[i], 64)
		if err != nil || math.IsNaN(value) || value < 0 || value > 2 {
			return fmt.Errorf("the temperature %q is neither a number from 0 to 2 nor %q", given, DefaultTemperature)
		}
		l.Temperatures[i] = strconv.FormatFloat(value, 'f', -1, 64)
	}
	return nil
}

// Cost says what measuring a paid model would take.
func (l *Live) Cost(model *config.Model) string {
	const bytesInToken = 3 // on the dear side
	trials, input := l.plan(Subject{}), 0
	for _, trial := range trials {
		body, _ := trial.body() // Check has passed
		input += len(body) / bytesInToken
	}
	output := len(trials) * l.MaxTokens
	text := fmt.Sprintf("%s is paid: %d requests, about %d input and up to %d output tokens",
		model.Name, len(trials), input, output)
	if price := model.Price; price != nil {
		text += fmt.Sprintf(" ($%.2f)", (float64(input)*price.Input+float64(output)*price.Output)/1e6)
	}
	return text + ", and more where tsugi asks again"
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

func distinct[T comparable](all []T) (once []T) {
	for _, item := range all {
		if !slices.Contains(once, item) {
			once = append(once, item)
		}
	}
	return once
}

// Run makes the requests that the journal does not have yet, one at a time. It stops when a server is down, since
// that says nothing of a model.
func (l *Live) Run(ctx context.Context, journal *Journal, progress func(model string, done, total int)) error {
	pool := backend.New()
	defer pool.Close()
	for _, model := range l.Models {
		subject, err := l.label(ctx, model)
		if err != nil {
			return err
		}
		trials := l.plan(subject)
		total := len(trials)
		if trials, err = journal.lacking(trials); err != nil {
			return err
		}
		for i, trial := range trials {
			progress(model.Name, total-len(trials)+i, total)
			if err := l.measure(ctx, pool, model, &trial); err != nil {
				return fmt.Errorf("%s, %s: %w", model.Name, trial.Path, err)
			}
			if err := journal.add(trial); err != nil {
				return err
			}
		}
	}
	return nil
}
