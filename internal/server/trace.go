package server

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

// traceparent matches the W3C header: version, trace, parent span and flags. Only a later version may go on.
var traceparent = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-.*)?$`)
})

// providers are the presets that the GenAI conventions know by another name.
var providers = map[string]string{"gemini": "gcp.gemini", "mistral": "mistral_ai"}

// trace makes the spans of a request that has ended. They are made from its record, so serving knows nothing of them.
// They hold no content, and so no fault's message, which may quote some.
func (t *Tracer) trace(r *http.Request, record *store.Request, cfg *config.Config, admitted time.Time) {
	root, sampled := t.join(r.Header)
	if !sampled {
		return
	}
	root.Name, root.Kind = r.Pattern, kindServer
	root.Start, root.End = record.Time.UnixNano(), time.Now().UnixNano()
	root.Attributes = requestAttributes(r, record)
	if record.Status >= http.StatusInternalServerError {
		root.fail(fmt.Sprint(record.Status))
	}

	// A record has each attempt's length, and they follow one another with next to no gap.
	spans, start := []span{root}, admitted.UnixNano()
	for _, step := range record.Decision.Attempts {
		child := attemptSpan(step, cfg)
		child.Trace, child.State, child.Parent, child.ID = root.Trace, root.State, root.ID, newSpanID()
		child.Start, child.End = start, start+step.ElapsedMS*int64(time.Millisecond)
		child.Attributes.text("gen_ai.conversation.id", record.Run.ID)
		spans, start = append(spans, child), child.End
	}
	t.enqueue(spans)
}

// join returns a span in the client's trace, or else in a new one, and whether it is to be kept.
func (t *Tracer) join(header http.Header) (root span, sampled bool) {
	root = span{Trace: newSpanID() + newSpanID(), ID: newSpanID()}
	parts := traceparent().FindStringSubmatch(header.Get("Traceparent"))
	isID := func(id string) bool { return strings.Trim(id, "0") != "" }
	if parts != nil && parts[1] != "ff" && (parts[1] != "00" || parts[5] == "") && isID(parts[2]) && isID(parts[3]) {
		root.Trace, root.Parent, root.State = parts[2], parts[3], bounded(header.Get("Tracestate"))
		if flags, _ := hex.DecodeString(parts[4]); t.followsParent {
			return root, flags[0]&1 != 0
		}
	}
	random, _ := hex.DecodeString(root.Trace[16:])
	return root, float64(binary.BigEndian.Uint64(random)>>11)/(1<<53) < t.share
}

func newSpanID() string { return fmt.Sprintf("%016x", max(1, rand.Uint64())) }

func requestAttributes(r *http.Request, record *store.Request) (a attributes) {
	a.text("http.request.method", r.Method)
	a.text("http.route", r.URL.Path)
	a.count("http.response.status_code", record.Status)
	a.text("gen_ai.conversation.id", record.Run.ID)
	a.text("gen_ai.request.model", record.Requested)
	a.text("gen_ai.response.model", record.Model)
	a.list("gen_ai.response.finish_reasons", record.Stop)
	a.text("tsugi.request", record.ID)
	a.text("tsugi.caller", record.Run.Caller)
	a.text("tsugi.role", record.Run.Role)
	a.text("tsugi.route", record.Route)
	a.text("tsugi.path", record.Path)
	a.text("tsugi.result", record.Decision.Result)
	if !record.Decision.CostUnknown {
		a.number("tsugi.cost_usd", record.Cost)
	}
	return a
}

// attemptSpan is the only place for token counts, since collectors add them up over a trace.
func attemptSpan(step route.Step, cfg *config.Config) span {
	s, id := span{Kind: kindClient}, step.Model
	a := &s.Attributes
	if model := cfg.Models[step.Model]; model != nil { // a reload may have removed it
		backend := cfg.Backends[model.Backend]
		id = cmp.Or(model.ID, id)
		a.text("gen_ai.provider.name", cmp.Or(providers[backend.Preset], backend.Preset, backend.Name))
		if address, err := url.Parse(backend.URL); err == nil {
			a.text("server.address", address.Hostname())
		}
	}
	s.Name = "chat " + id
	a.text("gen_ai.operation.name", "chat")
	a.text("gen_ai.request.model", id)
	a.text("tsugi.model", step.Model)
	a.text("tsugi.why", step.Why)
	if step.MaxTokens > 0 {
		a.count("gen_ai.request.max_tokens", step.MaxTokens)
	}
	if step.FirstTokenMS > 0 {
		a.number("gen_ai.response.time_to_first_chunk", float64(step.FirstTokenMS)/1000)
	}
	if step.Usage.Input > 0 {
		a.count("gen_ai.usage.input_tokens", step.Usage.Input)
		a.count("gen_ai.usage.output_tokens", step.Usage.Output)
	}
	if step.Usage.CacheKnown {
		a.count("gen_ai.usage.cache_read.input_tokens", step.Usage.CacheRead)
		a.count("gen_ai.usage.cache_creation.input_tokens", step.Usage.CacheWrite)
	}
	if step.Fault != nil {
		s.fail(outcome(step))
	}
	return s
}
