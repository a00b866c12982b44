package server

import (
	"net/http"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/run"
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

func (s *Server) models(w http.ResponseWriter, _ *http.Request, _ caller) {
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
		add(model.Name, model)
	}
	for _, route := range cfg.Routes {
		forMain := len(route.Roles) == 0 || slices.Contains(route.Roles, run.Main)
		if forMain && route.Match.Match(anyModel) && len(route.Models) > 0 && cfg.Models[anyModel] == nil {
			add(anyModel, cfg.Models[route.Models[0]])
			break
		}
	}
	writeJSON(w, struct {
		Object  string        `json:"object"`
		Data    []listedModel `json:"data"`
		HasMore bool          `json:"has_more"`
	}{Object: "list", Data: list})
}
