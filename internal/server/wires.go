package server

import (
	"net/http"

	"tsugi/internal/config"
	"tsugi/internal/run"
)

// modelWires gives the wire of each model that may answer an agent which asks for a name, or for any if none is given.
// A launcher warns by it of what only the agent's own wire carries.
func (s *Server) modelWires(w http.ResponseWriter, r *http.Request, who caller) {
	_ = s.Ready() // with no models, the list is empty
	cfg, asked, byModel := s.Config(), r.URL.Query().Get("model"), map[string]string{}
	for _, role := range []string{run.Main, run.Subagent} {
		routes := cfg.Routes
		if asked != "" {
			routes = []*config.Route{cfg.Route(who.Caller, role, asked)}
		}
		for _, route := range routes {
			if route == nil || !route.Takes(who.Caller, role) {
				continue
			}
			for _, name := range route.Answering() {
				if model := cfg.Models[name]; model != nil && cfg.Usable(model) {
					byModel[name] = cfg.Backends[model.Backend].For(model).Wire
				}
			}
		}
	}
	writeJSON(w, struct {
		Wires map[string]string `json:"wires"`
	}{byModel})
}
