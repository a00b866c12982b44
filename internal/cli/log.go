package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"tsugi/internal/cost"
	"tsugi/internal/relay"
)

// newLogger logs for a person on a terminal, and otherwise in JSON.
func newLogger(out io.Writer) *slog.Logger {
	if isTerminal(out) {
		return slog.New(&terminalHandler{out: out, mu: new(sync.Mutex), paint: painterFor(out)})
	}
	return slog.New(slog.NewJSONHandler(out, nil))
}

// A painter styles text, if it is true.
type painter bool

// The styles, as a terminal knows them.
const (
	styleBold   = "1"
	styleFaint  = "2"
	styleRed    = "31"
	styleYellow = "33"
	styleBlue   = "34"
)

var pathStyles = map[string]string{relay.PathRepaired: styleYellow, relay.PathRescued: styleBlue, relay.PathFailed: styleRed}

func painterFor(out io.Writer) painter {
	return painter(isTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

func (p painter) in(style, text string) string {
	if !p || style == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// A terminalHandler writes a request as one short line, with a further one for each thing that went wrong.
type terminalHandler struct {
	out   io.Writer
	mu    *sync.Mutex
	paint painter
	attrs []slog.Attr
}

func (h *terminalHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h *terminalHandler) WithGroup(string) slog.Handler { return h }

func (h *terminalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &terminalHandler{h.out, h.mu, h.paint, slices.Concat(h.attrs, attrs)}
}

func (h *terminalHandler) Handle(_ context.Context, record slog.Record) error {
	attrs := slices.AppendSeq(slices.Clip(h.attrs), record.Attrs)
	var lines []string
	if record.Message == "request" {
		lines = h.requestLines(attrs)
	} else {
		lines = h.messageLines(record, attrs)
	}
	clock := record.Time.Format(time.TimeOnly) + " "
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err := fmt.Fprintln(h.out, h.paint.in(styleFaint, clock)+strings.Join(lines, "\n"+strings.Repeat(" ", len(clock))))
	return err
}

// messageLines keeps a message's own lines, such as those that point at a mistake in the config.
func (h *terminalHandler) messageLines(record slog.Record, attrs []slog.Attr) []string {
	lines := strings.Split(strings.TrimRight(record.Message, "\n"), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	switch {
	case record.Level >= slog.LevelError:
		lines[0] = h.paint.in(styleRed, "error: ") + lines[0]
	case record.Level >= slog.LevelWarn:
		lines[0] = h.paint.in(styleYellow, "warning: ") + lines[0]
	}
	for _, attr := range attrs {
		lines[len(lines)-1] += "  " + h.paint.in(styleFaint, attr.Key) + " " + printable(attr.Value.String())
	}
	return lines
}

func (h *terminalHandler) requestLines(attrs []slog.Attr) []string {
	fields := map[string]slog.Value{}
	for _, attr := range attrs {
		fields[attr.Key] = attr.Value
	}
	text := func(key string) string { value, _ := fields[key].Any().(string); return printable(value) }
	number := func(key string) int64 { value, _ := fields[key].Any().(int64); return value }

	input := humanize.Comma(number("input_tokens")) + " in"
	if cached, known := fields["cache_read_tokens"].Any().(int64); known {
		input += fmt.Sprintf(" (%d%% cached)", 100*cached/max(1, number("input_tokens")))
	}
	parts := []string{
		h.paint.in(pathStyles[text("path")], fmt.Sprintf("%-8s", text("path"))),
		h.paint.in(styleBold, cmp.Or(text("model"), "no model")),
		fmt.Sprintf("%.1fs", float64(number("duration_ms"))/1000), input, humanize.Comma(number("output_tokens")) + " out",
	}
	usd, known := fields["cost_usd"].Any().(float64)
	if !known {
		usd, _ = fields["priced_usd"].Any().(float64)
	}
	if amount := (cost.Amount{USD: usd, Unknown: !known}); amount != (cost.Amount{}) {
		parts = append(parts, "cost "+amount.String())
	}
	if estimated, _ := fields["estimated"].Any().(bool); estimated {
		parts = append(parts, "(estimated)")
	}
	for _, key := range []string{"switches", "recoveries"} {
		if n := number(key); n > 0 {
			parts = append(parts, fmt.Sprint(key, " ", n))
		}
	}
	if step := text("progress"); step != "" {
		parts = append(parts, h.paint.in(styleYellow, "stuck: "+step))
	}
	parts = append(parts, h.paint.in(styleFaint, "run "+cmp.Or(text("run"), "none")+"  request "+text("request")))

	lines := []string{strings.Join(parts, "  ")}
	for _, list := range []struct{ key, label string }{
		{"attempts", "tried"}, {"left_out", "left out"}, {"effects", "effect"}, {"notes", "note"},
	} {
		items, _ := fields[list.key].Any().([]string)
		for _, item := range items {
			lines = append(lines, "  "+h.paint.in(styleFaint, list.label)+" "+printable(item))
		}
	}
	if message := text("error"); message != "" {
		lines = append(lines, "  "+h.paint.in(styleRed, fmt.Sprint("HTTP ", number("status")))+" "+message)
	}
	return lines
}
