package server

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"tsugi/internal/run"
	"tsugi/internal/store"
)

const defaultRuns = 100

func (s *Server) runs(w http.ResponseWriter, r *http.Request, who caller) {
	limit := defaultRuns
	if given := r.URL.Query().Get("limit"); given != "" {
		var err error
		if limit, err = strconv.Atoi(given); err != nil || limit < 1 {
			reject(w, r, http.StatusBadRequest, "limit: must be a whole number, 1 or more")
			return
		}
	}
	runs, err := s.Store.Runs(r.Context(), who.Narrowed(r.URL.Query()), limit)
	writeStored(w, r, struct {
		Runs []store.Summary `json:"runs"`
	}{runs}, err)
}

func (s *Server) run(w http.ResponseWriter, r *http.Request, who caller) {
	run, err := s.Store.Run(r.Context(), who.Narrowed(r.URL.Query()), run.Printable(r.PathValue("id")))
	writeStored(w, r, run, err)
}

// actOnRun takes the action from the end of the path, as a run's id may hold slashes.
func (s *Server) actOnRun(w http.ResponseWriter, r *http.Request, who caller) {
	if id, ok := strings.CutSuffix(r.PathValue("id"), "/outcome"); ok {
		s.outcome(w, r, who, run.Printable(id))
	} else if id, ok := strings.CutSuffix(r.PathValue("id"), "/stop"); ok {
		s.stop(w, r, who, run.Printable(id))
	} else {
		noRoute(w, r)
	}
}

func (s *Server) request(w http.ResponseWriter, r *http.Request, who caller) {
	request, err := s.Store.Request(r.Context(), who.Viewer, r.PathValue("id"))
	writeStored(w, r, request, err)
}

func writeStored(w http.ResponseWriter, r *http.Request, value any, err error) {
	switch {
	case errors.Is(err, store.ErrNotFound):
		reject(w, r, http.StatusNotFound, "nothing that you may see has this id")
	case errors.Is(err, store.ErrAmbiguous):
		reject(w, r, http.StatusConflict, err.Error()+"; choose one with ?caller=NAME")
	case err != nil:
		reject(w, r, http.StatusServiceUnavailable, err.Error())
	default:
		writeJSON(w, value)
	}
}
