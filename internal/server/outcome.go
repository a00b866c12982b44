package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/store"
)

// outcome takes a caller's word on whether a run's task was done.
func (s *Server) outcome(w http.ResponseWriter, r *http.Request, who caller, id string) {
	outcome, err := readOutcome(http.MaxBytesReader(w, r.Body, 1<<10))
	if err != nil {
		reject(w, r, http.StatusBadRequest, err.Error()+`; send {"ok": true} or {"ok": false}`)
		return
	}
	run, err := s.Store.SetOutcome(r.Context(), who.Narrowed(r.URL.Query()), id, outcome)
	writeStored(w, r, &run, err)
}

// readOutcome takes any content type, since `curl -d` calls JSON a form.
func readOutcome(r io.Reader) (store.Outcome, error) {
	var body struct {
		OK jsontext.Value `json:"ok"`
	}
	err := json.UnmarshalRead(r, &body, json.RejectUnknownMembers(true))
	_, tooLong := errors.AsType[*http.MaxBytesError](err)
	switch semantic, _ := errors.AsType[*json.SemanticError](err); {
	case tooLong:
		err = errors.New("the body is too long")
	case errors.Is(err, json.ErrUnknownName):
		err = fmt.Errorf("the body has the unknown member %.40q", semantic.JSONPointer.LastToken())
	case errors.Is(err, jsontext.ErrDuplicateName):
		err = errors.New("ok: is given twice")
	case err != nil:
		err = errors.New("the body is not one JSON object")
	case body.OK == nil:
		err = errors.New("ok: is missing")
	case body.OK.Kind() != 't' && body.OK.Kind() != 'f':
		err = errors.New("ok: must be true or false, with no quotes")
	}
	return store.Outcome{OK: body.OK.Kind() == 't'}, err
}
