package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"tsugi/internal/badreply"
)

// requestCase serves what tsugi runs case prints: the line, or for a reader the explanation too.
func (s *Server) requestCase(w http.ResponseWriter, r *http.Request, who caller) {
	record, err := s.Store.Request(r.Context(), who.Viewer, r.PathValue("id"))
	if err != nil {
		writeStored(w, r, nil, err)
		return
	}
	query := r.URL.Query()
	attempt, err := strconv.Atoi(cmp.Or(query.Get("attempt"), "0"))
	if err != nil {
		reject(w, r, http.StatusBadRequest, "attempt: must be a whole number, 1 or more")
		return
	}
	options := badreply.Options{Expect: query.Get("expect"), Calls: query.Get("calls"), Attempt: attempt}
	made, err := badreply.Case(record, s.Config().Secrets().Values, options)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch view := query.Get("view"); {
	case errors.Is(err, badreply.ErrNotKept):
		reject(w, r, http.StatusNotFound, err.Error())
	case err != nil:
		reject(w, r, http.StatusBadRequest, err.Error())
	case view == "":
		writeWhole(w, http.StatusOK, made.Line)
	case view == "text":
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "%s\nThe case:\n%s", made.Explain(), made.Line)
	default:
		reject(w, r, http.StatusBadRequest, "view: must be text, or be left out")
	}
}
