package server

import (
	"net/http"
	"slices"

	"tsugi/internal/config"
)

// anyModel is the name that stands for the route which takes whatever no other does.
const anyModel = "tsugi"

// A listedModel has the fields of both Anthropic's list and OpenAI's.
type listedModel struct {
	ID          string `json:"id"`
	Type        string `json:"type"`
	Object      string `json:"object"`
	DisplayName string `json:"display_name"`
	CreatedAt   string `json:"created_at"`
	Created     int    `json:"created"`
	OwnedBy     string `json:"owned_by"`
	Window      int    `json:"max_input_tokens,omitzero"`
	MaxOutput   int    `json:"max_tokens,omitzero"`
}

func (s *Server) models(w http.ResponseWriter, _ *http.Request, who caller) {
	_ = s.Ready() // with no models, the list is empty
	cfg := s.Config()
	var list []listedModel
	add := func(name string, model *config.Model) {
		list = append(list, listedModel{
			ID: name, Type: "model", Object: "model", DisplayName: name, CreatedAt: "1970-01-01T00:00:00Z",
			OwnedBy: model.Backend, Window: model.Context, MaxOutput: model.MaxOutput,
		})
	}
	for _, model := range cfg.OrderedModels() {
		if cfg.Usable(model) && cfg.Offers(who.Caller, model) {
			add(model.Name, model)
		}
	}
	if route := cfg.RouteFor(who.Caller, anyModel); route != nil && cfg.Models[anyModel] == nil {
		if i := slices.IndexFunc(route.Models, func(name string) bool { return cfg.Usable(cfg.Models[name]) }); i >= 0 {
			add(anyModel, cfg.Models[route.Models[i]])
		}
	}
	writeJSON(w, struct {
		Object  string        `json:"object"`
		Data    []listedModel `json:"data"`
		HasMore bool          `json:"has_more"`
	}{Object: "list", Data: list})
}
