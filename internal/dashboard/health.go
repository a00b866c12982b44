package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"tsugi/internal/config"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

const (
	// freshFor is how long a model's last call speaks for how it is now.
	freshFor = time.Hour
	// failingAfter is how many bad calls in a row outweigh any good ones before them.
	failingAfter = 3
	// shownUnused is how many models of a backend are listed, if they are neither routed to nor in use.
	shownUnused = 3
)

// A tone is the class that colours a thing. A word always says the same.
type tone string

const (
	good    tone = "good"
	warning tone = "warning"
	bad     tone = "bad"
	neutral tone = "neutral"
)

// A model is one row of the health card. It leaves out its backend's URL, which may hold a key.
type model struct {
	store.Health              // of all replicas
	Here         route.Health // of this one
	Region       string       // where its prompts are processed
	Unpriced     bool
	LeftOut      string // why it cannot be called

	Bad, Repaired int // of Calls
	Last          time.Time
	State         string
	Tone          tone

	// Of the latest fault:
	What    string
	When    time.Time
	Request *store.Request // if the viewer may see it
	Words   string
}

// judge names the model's state by its own calls alone. What its siblings did shows only as a rest of their backend.
func (m *model) judge(now time.Time) {
	inARow := 0
	for _, call := range m.Calls {
		if inARow++; call.Bad {
			m.Bad++
		} else {
			inARow = 0
		}
		if m.Last = time.UnixMicro(call.Ended); call.Repaired {
			m.Repaired++
		}
	}
	calls, fresh := len(m.Calls), now.Sub(m.Last) < freshFor
	failing := inARow >= failingAfter || inARow > 0 && 2*m.Bad >= calls
	switch {
	case m.LeftOut != "":
		m.State, m.Tone = "left out", warning
	case failing && fresh:
		m.State, m.Tone = "failing", bad
	case m.Here.Resting:
		m.State, m.Tone = "resting", warning
	case calls == 0:
		m.State, m.Tone = "not called yet", neutral
	case failing:
		m.State, m.Tone = "failing when last called", warning
	case !fresh:
		m.State, m.Tone = "idle", neutral
	case inARow > 0 || 5*m.Bad >= calls:
		m.State, m.Tone = "unsteady", warning
	default:
		m.State, m.Tone = "healthy", good
	}
}

// Rest says why this process puts the model last for now.
func (m *model) Rest() string {
	who := "it"
	if m.Here.RestShared {
		who = "its backend " + m.Here.Backend
	}
	return who + " " + faultWords(m.Here.RestKind, 0)
}

type health struct {
	Models []*model
	Unused int      // models that backends list, and that are not shown
	Silent []string // backends that list none
}

func (d *Dashboard) health(ctx context.Context, cfg *config.Config, f frame) (h health, _ error) {
	stored, err := d.Store.Health(ctx)
	if err != nil {
		return h, err
	}
	place := map[string]int{} // in the routes, from 1
	for _, r := range cfg.Routes {
		names := r.Answering()
		for _, name := range names {
			if m := cfg.Models[name]; m != nil && place[name] == 0 && (len(names) > 1 || !m.Discovered) {
				place[name] = len(place) + 1
			}
		}
	}
	listed := map[string]int{}
	for _, here := range d.Health() {
		configured := cfg.Models[here.Model]
		if configured == nil { // a reload has just removed it
			continue
		}
		known := stored[here.Model]
		if !known.IsOf(configured.Target()) {
			known = store.Health{}
		}
		if listed[here.Backend]++; place[here.Model] == 0 && known.Calls == nil && listed[here.Backend] > shownUnused {
			h.Unused++
			continue
		}
		m := newModel(configured, cfg.Backends[configured.Backend], here, known)
		m.judge(f.Now)
		if err := d.readFault(ctx, m, f.Viewer); err != nil {
			return h, err
		}
		h.Models = append(h.Models, m)
	}
	rank := func(m *model) int { return cmp.Or(place[m.Here.Model], len(place)+1) }
	slices.SortStableFunc(h.Models, func(a, b *model) int { return rank(a) - rank(b) })
	for _, b := range cfg.OrderedBackends() {
		if listed[b.Name] == 0 {
			h.Silent = append(h.Silent, b.Name)
		}
	}
	return h, nil
}

func newModel(configured *config.Model, on *config.Backend, here route.Health, stored store.Health) *model {
	m := &model{Health: stored, Here: here, Region: configured.Where(on), Unpriced: configured.Unpriced()}
	if m.Region == "" && configured.Place.Unknown != "" {
		m.Region = "region unknown"
	}
	if on.MissingKey != "" {
		m.LeftOut = on.LeftOut()
	}
	return m
}

func (d *Dashboard) readFault(ctx context.Context, m *model, viewer store.Viewer) (err error) {
	if m.Fault == nil {
		return nil
	}
	m.What, m.When = faultWords(m.Fault.Kind, m.Fault.Status), time.UnixMicro(m.Fault.Ended)
	if m.Request, err = d.Store.RequestOf(ctx, viewer, m.Fault); m.Request != nil {
		for _, attempt := range m.Request.Decision.Attempts {
			if attempt.Model == m.Here.Model && attempt.Blamed() {
				m.Words = faultQuote(attempt.Fault)
			}
		}
	}
	return err
}

// A headline is the answer to "is it healthy".
type headline struct {
	Tone tone
	Text string
}

// Headline names the models in the worst state that any is in.
func (h health) Headline() headline {
	for _, state := range []string{"failing", "resting", "unsteady", "left out", "failing when last called", "healthy", "idle"} {
		var names []string
		var worst tone
		for _, m := range h.Models {
			if m.State == state {
				names, worst = append(names, m.Here.Model), m.Tone
			}
		}
		who, verb := english.WordSeries(names, "and"), english.PluralWord(len(names), "is", "are")
		switch {
		case state == "healthy" && h.Silent != nil && h.Models != nil:
			return headline{warning, "No model was found on " + english.WordSeries(h.Silent, "or")}
		case names == nil:
			continue
		case state == "idle":
			return headline{neutral, "No model has been called in the last hour"}
		case state == "failing when last called":
			verb = english.PluralWord(len(names), "was", "were")
		}
		if len(names) > 1 && len(names) == len(h.Models)+h.Unused {
			who = "All models"
		} else if len(names) > 3 {
			who = plural(len(names), "model")
		}
		return headline{worst, strings.Join([]string{who, verb, state}, " ")}
	}
	if h.Models == nil {
		return headline{bad, "No model was found"}
	}
	return headline{neutral, fmt.Sprintf("%s, not called yet", plural(len(h.Models)+h.Unused, "model"))}
}
