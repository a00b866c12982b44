package server

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/relay"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// generate returns the handler of one wire's requests for a reply.
func (s *Server) generate(spec *wire.Spec) handler {
	client := spec.Client
	return func(w http.ResponseWriter, r *http.Request, who caller) {
		req := newRequest(w, r)
		body, fault := s.readBody(w, r, who)
		defer s.releaseBody(body)
		if fault == nil {
			fault = s.prepare(w, r, who, req, body.value, client.Decode)
		}
		if fault == nil {
			fault = llm.AsFault(s.Ready(), llm.Down)
		}
		if fault != nil {
			s.Telemetry.Report(r, &store.Request{
				ID: req.ID, Time: req.Time, Run: req.Run, Path: relay.PathFailed, Status: wire.Status(fault),
				Error: fault.Message, Duration: time.Since(req.Time),
			}, s.Config(), req.Time)
			writeFault(w, client, fault)
			discardBody(w, r)
			return
		}

		req.Body.Betas = strings.Join(r.Header.Values(spec.BetaHeader), ",")
		resp := newResponse(w, client, req.Body)
		defer resp.close()
		sink, prepared := &liveRequest{Sink: resp, req: req}, time.Now()
		s.live.Store(sink, nil)
		defer s.live.Delete(sink)
		record, fault := s.Relay.Serve(r.Context(), req, sink)
		s.Telemetry.Report(r, &record, s.Config(), prepared)
		if fault != nil {
			resp.fail(fault)
		}
	}
}

func (s *Server) countTokens(client *wire.Client) handler {
	return func(w http.ResponseWriter, r *http.Request, who caller) {
		req := newRequest(w, r)
		body, fault := s.readBody(w, r, who)
		defer s.releaseBody(body)
		if fault == nil {
			fault = s.prepare(w, r, who, req, body.value, client.DecodeCount)
		}
		if fault != nil {
			writeFault(w, client, fault)
			discardBody(w, r)
			return
		}
		writeJSON(w, struct {
			Tokens int `json:"input_tokens"`
		}{s.Relay.Count(req)})
	}
}

func newRequest(w http.ResponseWriter, r *http.Request) *relay.Request {
	now := time.Now()
	req := &relay.Request{
		ID:             strconv.FormatInt(now.UnixMilli(), 36) + strings.ToLower(rand.Text()[:14]), // ids sort by time
		Time:           now,
		IdempotencyKey: strings.Trim(r.Header.Get("Idempotency-Key"), `"`),
	}
	w.Header()["X-Tsugi-Request"] = []string{req.ID}
	return req
}

// prepare fills in a request from its body and headers.
func (s *Server) prepare(
	w http.ResponseWriter, r *http.Request, who caller, req *relay.Request, body rawjson.Value, decode decoder,
) *llm.Fault {
	var err error
	if req.Body, err = decodeBounded(body, decode); err != nil {
		return llm.AsFault(err, llm.Invalid)
	}

	var fault *llm.Fault
	if req.Policies, fault = who.policies(s.Config(), r.Header); fault != nil {
		return fault
	}
	if fault = s.Relay.Prepare(r.Context(), req, who.Caller, r.Header.Get); req.Run.ID != "" {
		w.Header()["X-Tsugi-Run"] = []string{req.Run.ID}
	}
	return fault
}
