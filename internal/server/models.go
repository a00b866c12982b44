package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"tsugi/internal/config"
)

// anyModel is the name that stands for the route which takes whatever no other does.
const anyModel = "tsugi"

// A listedModel has the fields of both Anthropic's list and OpenAI's, and what the launchers need for a picker.
type listedModel struct {
	ID          string `json:"id"` // gets this model first
	Type        string `json:"type"`
	Object      string `json:"object"`
	DisplayName string `json:"display_name"`
	Description string `json:"description"`
	CreatedAt   string `json:"created_at"`
	Created     int    `json:"created"`
	OwnedBy     string `json:"owned_by"`
	Window      int    `json:"max_input_tokens,omitzero"`
	MaxOutput   int    `json:"max_tokens,omitzero"`

	Paid     bool   `json:"paid"`
	Pick     string `json:"pick,omitzero"`     // the name for an agent's picker, if it can serve an agent
	Rerouted bool   `json:"rerouted,omitzero"` // the config has a route for its name, on which it may not be first
}

// models lists those that can answer the caller, each under a name to which it does.
func (s *Server) models(w http.ResponseWriter, _ *http.Request, who caller) {
	_ = s.Ready() // with no models, the list is empty
	cfg := s.Config()
	policies := cfg.PoliciesOf(who.Caller, false)
	var list []listedModel
	for _, model := range cfg.OrderedModels() {
		if entry, ok := listModel(cfg, who.Caller, policies, model); ok {
			list = append(list, entry)
		}
	}
	if route := cfg.RouteFor(who.Caller, anyModel); route != nil && cfg.Models[anyModel] == nil {
		if models := allowed(cfg, policies, route.Answering()); models != nil {
			entry := listed(anyModel, models[0], describeRoute(route, models))
			entry.Pick = anyModel
			list = append(list, entry)
		}
	}
	writeJSON(w, struct {
		Object  string        `json:"object"`
		Data    []listedModel `json:"data"`
		HasMore bool          `json:"has_more"`
	}{Object: "list", Data: list})
}

func listModel(cfg *config.Config, caller string, policies []*config.Policy, model *config.Model) (entry listedModel, ok bool) {
	own, picked := cfg.RouteFor(caller, model.Name), cfg.Picked(caller, config.PickPrefix+model.Name)
	leads := own != nil && own.Leads(model.Name)
	if !leads && picked == nil || allowed(cfg, policies, []string{model.Name}) == nil {
		return entry, false
	}
	entry = listed(model.Name, model, describeModel(model))
	if !leads {
		entry.ID, entry.Rerouted = picked.Name, cfg.Names(caller, model.Name)
	}
	if picked != nil && model.Tools != config.ToolsNone {
		entry.Pick = picked.Name
		if fallbacks := allowed(cfg, policies, picked.Models[1:]); fallbacks != nil {
			entry.Description += "; if it fails, " + nameModels(fallbacks, ", then ")
		}
	}
	return entry, true
}

func listed(name string, model *config.Model, description string) listedModel {
	return listedModel{
		ID: name, Type: "model", Object: "model", DisplayName: name, Description: description, CreatedAt: "1970-01-01T00:00:00Z",
		OwnedBy: model.Backend, Window: model.Context, MaxOutput: model.MaxOutput, Paid: model.Paid(),
	}
}

// allowed returns those of some models that neither a missing key nor a policy keeps from every request.
func allowed(cfg *config.Config, policies []*config.Policy, names []string) (models []*config.Model) {
	for _, name := range names {
		model := cfg.Models[name]
		rulesOut := func(p *config.Policy) bool {
			return p.RulesOut(model, cfg.Backends[model.Backend].For(model)) != "" || model.Unpriced() && p.Budget != (config.Budget{})
		}
		if cfg.Usable(model) && !slices.ContainsFunc(policies, rulesOut) {
			models = append(models, model)
		}
	}
	return models
}

func describeModel(m *config.Model) string {
	text := "Free"
	if m.Unpriced() {
		text = "May be paid, price unknown"
	} else if price := m.Price.At(0); m.Paid() {
		text = fmt.Sprintf("Paid, $%s/$%s a million tokens", humanize.Ftoa(price.Input), humanize.Ftoa(price.Output))
	}
	if m.Context > 0 {
		text += ", window " + humanize.Comma(int64(m.Context))
	}
	return text
}

func describeRoute(route *config.Route, models []*config.Model) string {
	if route.Rank != config.RankOrder || route.Trial != nil {
		return "As the config routes: " + nameModels(models, " or ")
	}
	return "As the config routes: " + nameModels(models, ", then ")
}

// nameModels names the first few, and never hides that one is paid.
func nameModels(models []*config.Model, joint string) string {
	const few = 3
	var names []string
	for _, model := range models[:min(few, len(models))] {
		if model.Paid() {
			names = append(names, model.Name+" (paid)")
		} else {
			names = append(names, model.Name)
		}
	}
	if rest := models[len(names):]; slices.ContainsFunc(rest, (*config.Model).Paid) {
		names = append(names, fmt.Sprintf("%d more (some paid)", len(rest)))
	} else if len(rest) > 0 {
		names = append(names, fmt.Sprintf("%d more", len(rest)))
	}
	return strings.Join(names, joint)
}
