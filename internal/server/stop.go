package server

import (
	"net/http"

	"tsugi/internal/store"
)

func (s *Server) stop(w http.ResponseWriter, r *http.Request, who caller, id string) {
	stop, err := s.Store.Stop(r.Context(), who.Narrowed(r.URL.Query()), id, who.Through("the API"))
	writeStored(w, r, struct {
		Stopped *store.Stop `json:"stopped"`
	}{stop}, err)
}
