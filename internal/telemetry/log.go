package telemetry

import (
	"context"
	"log/slog"
	"math"
	"time"

	"tsugi/internal/route"
	"tsugi/internal/store"
)

// logRequest writes a request's one line. The counts cover every attempt, the failed ones too.
func (t *Reporter) logRequest(r *store.Request) {
	fields := append(make([]slog.Attr, 0, 24),
		slog.String("request", r.ID), slog.String("run", r.Run.ID), slog.String("role", r.Run.Role),
		slog.String("requested", r.Requested), slog.String("route", r.Route), slog.String("model", r.Model),
		slog.String("path", r.Path), slog.String("stop", r.Stop), slog.Int("status", r.Status),
	)
	fields = append(appendCounts(fields, &r.Decision),
		slog.Int("switches", r.Decision.State.Switches), slog.Int("recoveries", r.Decision.State.Recoveries),
		slog.Int64("first_token_ms", r.FirstToken.Milliseconds()), slog.Int64("duration_ms", r.Duration.Milliseconds()),
		slog.String("version", t.Version),
	)
	// A record made here has no caller's address, which slog would spend time finding.
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "request", 0)
	line.AddAttrs(fields...)
	if r.Run.Caller != "" {
		line.AddAttrs(slog.String("caller", r.Run.Caller))
	}
	if step := r.Decision.Progress; step != "" {
		line.AddAttrs(slog.String("progress", string(step)))
	}
	if r.Run.Root != "" && r.Run.Root != r.Run.ID {
		line.AddAttrs(slog.String("root", r.Run.Root))
	}
	for _, list := range []struct {
		name  string
		items []string
	}{{"attempts", attempts(r)}, {"left_out", r.LeftOut}, {"effects", r.Effects}, {"notes", r.NoteTexts()}} {
		if len(list.items) > 0 {
			line.AddAttrs(slog.Any(list.name, list.items))
		}
	}
	if entries := itemise(r.Decision.Attempts); entries != nil {
		line.AddAttrs(slog.Any("bill", entries))
	}
	if r.Failed() {
		line.Level = slog.LevelWarn
		line.AddAttrs(slog.String("error", r.Error.Reveal()))
	}
	_ = t.Log.Handler().Handle(context.Background(), line) // there is nowhere to report a log that fails
}

// appendCounts appends the fields that say what was used and what it cost.
func appendCounts(fields []slog.Attr, d *route.Decision) []slog.Attr {
	usage, amount := d.Usage(), d.Cost
	cacheRead := slog.Any("cache_read_tokens", nil)
	if usage.CacheKnown {
		cacheRead.Value = slog.IntValue(usage.CacheRead)
	}
	fields = append(fields, slog.Int("input_tokens", usage.Input), cacheRead, slog.Int("cache_write_tokens", usage.CacheWrite))
	if usage.CacheLong > 0 {
		fields = append(fields, slog.Int("cache_write_1h_tokens", usage.CacheLong))
	}
	fields = append(fields, slog.Int("output_tokens", usage.Output))
	if d.Estimated() {
		fields = append(fields, slog.Bool("estimated", true))
	}
	if amount.Unknown {
		return append(fields, slog.Any("cost_usd", nil), slog.Float64("priced_usd", amount.USD))
	}
	return append(fields, slog.Float64("cost_usd", amount.USD))
}

// A billEntry is one attempt's part in the counts of a line.
type billEntry struct {
	Model      string   `json:"model"`
	Outcome    string   `json:"outcome"`
	Input      int      `json:"input_tokens"`
	CacheRead  *int     `json:"cache_read_tokens"`
	CacheWrite int      `json:"cache_write_tokens"`
	CacheLong  int      `json:"cache_write_1h_tokens,omitzero"`
	Output     int      `json:"output_tokens"`
	Estimated  bool     `json:"estimated,omitzero"`
	USD        *float64 `json:"cost_usd"`
	ListUSD    *float64 `json:"list_usd,omitzero"` // the counts at the model's price, if the cost is not that
}

// itemise returns nil for a single good attempt at its model's price, of which the line's own fields tell all.
func itemise(attempts []route.AttemptRecord) (entries []billEntry) {
	offList := func(a route.AttemptRecord) bool { return !a.Cost.Unknown && math.Abs(a.Cost.USD-a.ListUSD) > 1e-9 }
	if len(attempts) == 1 && attempts[0].Fault == nil && !offList(attempts[0]) {
		return nil
	}
	for _, a := range attempts {
		entry := billEntry{
			Model: a.Model, Outcome: a.Result(), Input: a.Usage.Input, CacheWrite: a.Usage.CacheWrite,
			CacheLong: a.Usage.CacheLong, Output: a.Usage.Output, Estimated: a.Estimated, USD: a.Cost.Known(),
		}
		if a.Usage.CacheKnown {
			entry.CacheRead = &a.Usage.CacheRead
		}
		if offList(a) {
			entry.ListUSD = &a.ListUSD
		}
		entries = append(entries, entry)
	}
	return entries
}

// attempts names each model that was called and how it went, if there was more than one call.
func attempts(r *store.Request) (lines []string) {
	if len(r.Decision.Attempts) < 2 {
		return nil
	}
	for _, step := range r.Decision.Attempts {
		line := step.Model + ": " + step.Result()
		if step.Fault != nil {
			line += ": " + step.Fault.Message.Reveal()
		}
		lines = append(lines, line)
	}
	return lines
}
