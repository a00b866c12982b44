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
		job := newJob(w, r)
		body, fault := s.readBody(w, r, who)
		defer s.releaseBody(body)
		if fault == nil {
			fault = s.admit(w, r, who, job, body.value, client.Decode)
		}
		if fault == nil {
			fault = llm.AsFault(s.Ready(), llm.Down)
		}
		if fault != nil {
			s.Telemetry.Report(r, &store.Request{
				ID: job.ID, Time: job.Time, Run: job.Run, Path: relay.PathFailed, Status: wire.Status(fault),
				Error: fault.Message, Duration: time.Since(job.Time),
			}, s.Config(), job.Time)
			writeFault(w, client, fault)
			discardBody(w, r)
			return
		}

		job.Request.Betas = strings.Join(r.Header.Values(spec.BetaHeader), ",")
		resp := newResponse(w, client, job.Request)
		defer resp.close()
		sink, admitted := &liveRequest{Sink: resp, job: job}, time.Now()
		s.live.Store(sink, nil)
		defer s.live.Delete(sink)
		record, fault := s.Relay.Serve(r.Context(), job, sink)
		s.Telemetry.Report(r, &record, s.Config(), admitted)
		if fault != nil {
			resp.fail(fault)
		}
	}
}

func (s *Server) countTokens(client *wire.Client) handler {
	return func(w http.ResponseWriter, r *http.Request, who caller) {
		job := newJob(w, r)
		body, fault := s.readBody(w, r, who)
		defer s.releaseBody(body)
		if fault == nil {
			fault = s.admit(w, r, who, job, body.value, client.DecodeCount)
		}
		if fault != nil {
			writeFault(w, client, fault)
			discardBody(w, r)
			return
		}
		writeJSON(w, struct {
			Tokens int `json:"input_tokens"`
		}{s.Relay.Count(job)})
	}
}

func newJob(w http.ResponseWriter, r *http.Request) *relay.Job {
	now := time.Now()
	job := &relay.Job{
		ID:   strconv.FormatInt(now.UnixMilli(), 36) + strings.ToLower(rand.Text()[:14]), // ids sort by time
		Time: now,
		Key:  strings.Trim(r.Header.Get("Idempotency-Key"), `"`),
	}
	w.Header()["X-Tsugi-Request"] = []string{job.ID}
	return job
}

// admit fills in a job from its request.
func (s *Server) admit(
	w http.ResponseWriter, r *http.Request, who caller, job *relay.Job, body rawjson.Value, decode decoder,
) *llm.Fault {
	var err error
	if job.Request, err = decodeBounded(body, decode); err != nil {
		return llm.AsFault(err, llm.Invalid)
	}

	var fault *llm.Fault
	if job.Policies, fault = who.policies(s.Config(), r.Header); fault != nil {
		return fault
	}
	if fault = s.Relay.Admit(r.Context(), job, who.Caller, r.Header.Get); job.Run.ID != "" {
		w.Header()["X-Tsugi-Run"] = []string{job.Run.ID}
	}
	return fault
}
