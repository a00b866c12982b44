// Package server is tsugi's HTTP face: routes, keys, limits, and the late opening of a response.
package server

import (
	"net/http"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/config"
	"tsugi/internal/relay"
	"tsugi/internal/status"
	"tsugi/internal/store"
	"tsugi/internal/telemetry"
	"tsugi/internal/wire/wires"
)

// A Server joins the parts that serving needs. All its fields must be set.
type Server struct {
	Relay     *relay.Relay
	Store     *store.Store
	Telemetry *telemetry.Reporter
	Launches  *status.Launches
	Version   string

	// Config returns the config in force.
	Config func() *config.Config
	// Ready is called before models are needed. It may look for them, and says what to do when there are none.
	Ready func() error
	// Dashboard serves the pages for a browser.
	Dashboard func(http.ResponseWriter, *http.Request, store.Viewer)
	// SignInPage answers a browser that has no key, or has just given a wrong one, with a form that leads on to an address.
	SignInPage func(w http.ResponseWriter, next string, wrongKey bool)

	bodyBytes atomic.Int64 // of the request bodies in flight
	reading   atomic.Int32 // bodies that are still coming
	bodies    bodyCache
	refusals  refusalLog
	inFlight  atomic.Int32 // requests for a reply
}

// InFlight returns how many replies this server is working on.
func (s *Server) InFlight() int { return int(s.inFlight.Load()) }

// A handler serves a request that has been let in.
type handler func(http.ResponseWriter, *http.Request, caller)

// Handler returns the handler of all routes.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, h handler) { mux.Handle(pattern, s.authenticate(h)) }
	for _, spec := range wires.All {
		if client := spec.Client; client != nil {
			handle("POST "+client.Route, s.generate(spec))
			if client.CountRoute != "" {
				handle("POST "+client.CountRoute, s.countTokens(client))
			}
		}
	}
	handle("GET /v1/models", s.models)
	handle("GET /tsugi/v1/status", s.status)
	handle("GET /tsugi/v1/summary", s.summary)
	handle("GET /tsugi/v1/runs", s.runs)
	handle("GET /tsugi/v1/runs/{id...}", s.run)
	handle("POST /tsugi/v1/runs/{id...}", s.actOnRun)
	handle("GET /tsugi/v1/requests/{id}", s.request)
	handle("GET /tsugi/v1/requests/{id}/case", s.requestCase)
	handle("GET /tsugi/v1/secret-variables", s.secretVariables)
	handle("GET /tsugi/v1/wires", s.modelWires)
	handle("GET /metrics", s.metrics)
	handle("GET /{$}", s.dashboard)
	handle("GET /dashboard/", s.dashboard)
	handle("POST /dashboard/stop", s.dashboard)
	mux.HandleFunc("POST /dashboard/sign-in", s.signIn)
	mux.HandleFunc("POST /dashboard/sign-out", signOut)
	mux.HandleFunc("GET /healthz", s.health)
	mux.HandleFunc("POST /v1/responses/compact", noCompaction)
	mux.HandleFunc("/", noRoute)
	return withDeadlines(s.checkOrigin(mux))
}

func noRoute(w http.ResponseWriter, r *http.Request) {
	reject(w, r, http.StatusNotFound, "tsugi has no route for "+r.Method+" "+r.URL.Path)
}

// noCompaction answers a Codex that takes tsugi for OpenAI. What that route returns, only OpenAI's models can read.
func noCompaction(w http.ResponseWriter, r *http.Request) {
	reject(w, r, http.StatusNotFound, "tsugi does not compact conversations. Codex does so itself unless its provider is OpenAI or "+
		"Azure: start it with `tsugi codex`, or declare a provider named tsugi under model_providers in its config.toml")
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request, _ caller) {
	s.Telemetry.Metrics.ServeHTTP(w, r)
}

func (s *Server) dashboard(w http.ResponseWriter, r *http.Request, who caller) {
	s.Dashboard(w, r, who.Viewer)
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, struct {
		Status  string `json:"status"`
		Version string `json:"version"`
	}{"ok", s.Version})
}

func writeJSON(w http.ResponseWriter, value any) {
	body, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // these are tsugi's own types
	writeWhole(w, http.StatusOK, body)
}

func reject(w http.ResponseWriter, r *http.Request, status int, message string) {
	refuse(w, r, wires.ForErrors(r).Client, invalid(status, message))
}
