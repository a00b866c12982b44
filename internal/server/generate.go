package server

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/relay"
	"tsugi/internal/status"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// generate returns the handler of one wire's requests for a reply.
func (s *Server) generate(spec *wire.Spec) handler {
	client := spec.Client
	return func(w http.ResponseWriter, r *http.Request, who caller) {
		req, body, fault := s.readRequest(w, r, who, client.Decode, false)
		defer s.releaseBody(body)
		if fault == nil {
			fault = llm.AsFault(s.Ready(), llm.Down)
		}
		if fault != nil {
			s.Telemetry.Report(r, &store.Request{
				ID: req.ID, Time: req.Time, Run: req.Run, Path: relay.PathFailed, Status: wire.Status(fault),
				Error: fault.Message, Duration: time.Since(req.Time),
			}, s.Config(), req.Time)
			refuse(w, r, client, fault)
			return
		}

		req.Body.Betas = strings.Join(r.Header.Values(spec.BetaHeader), ",")
		resp, prepared := newResponse(w, client, req), time.Now()
		defer resp.close()
		s.inFlight.Add(1)
		defer s.inFlight.Add(-1)
		record, fault := s.Relay.Serve(r.Context(), req, resp)
		s.Telemetry.Report(r, &record, s.Config(), prepared)
		s.Launches.Count(s.Config(), r.Header.Get(status.LaunchHeader), &record)
		if fault != nil {
			resp.fail(fault)
		}
	}
}

func (s *Server) countTokens(client *wire.Client) handler {
	return func(w http.ResponseWriter, r *http.Request, who caller) {
		req, body, fault := s.readRequest(w, r, who, client.DecodeCount, true)
		defer s.releaseBody(body)
		if fault != nil {
			refuse(w, r, client, fault)
			return
		}
		writeJSON(w, struct {
			Tokens int `json:"input_tokens"`
		}{s.Relay.Count(req)})
	}
}

// readRequest makes a request of a body and its headers. It returns the request as far as it got and the body, which
// must be released, fault or none.
func (s *Server) readRequest(
	w http.ResponseWriter, r *http.Request, who caller, decode decoder, countOnly bool,
) (*relay.Request, *body, *llm.Fault) {
	now := time.Now()
	req := &relay.Request{
		ID:             strconv.FormatInt(now.UnixMilli(), 36) + strings.ToLower(rand.Text()[:14]), // ids sort by time
		Time:           now,
		IdempotencyKey: strings.Trim(r.Header.Get("Idempotency-Key"), `"`),
		CountOnly:      countOnly,
	}
	w.Header()["X-Tsugi-Request"] = []string{req.ID}
	body, fault := s.readBody(w, r, who)
	if fault == nil {
		req.Body, fault = decodeBounded(body.value, decode)
	}
	if fault == nil {
		req.Policies, fault = who.policies(s.Config(), r.Header)
	}
	if fault == nil {
		fault = s.Relay.Prepare(r.Context(), req, who.Caller, r.Header.Get)
	}
	if req.Run.ID != "" {
		w.Header()["X-Tsugi-Run"] = []string{req.Run.ID}
	}
	return req, body, fault
}
