package server

import (
	"net/http"

	"tsugi/internal/run"
	"tsugi/internal/status"
)

func (s *Server) status(w http.ResponseWriter, r *http.Request, who caller) {
	query := r.URL.Query()
	now, err := status.Read(r.Context(), s.Store, s.Config(), who.Narrowed(query), run.Printable(query.Get("run")))
	writeStored(w, r, now, err)
}

func (s *Server) summary(w http.ResponseWriter, r *http.Request, who caller) {
	writeJSON(w, s.Launches.Summary(who.Caller, r.URL.Query().Get("launch")))
}
