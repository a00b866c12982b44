package dashboard

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/cost"
	"tsugi/internal/status"
	"tsugi/internal/store"
)

// formats all return plain text, which the templates escape.
var formats = template.FuncMap{
	"runURL":  runURL,
	"ago":     ago,
	"clock":   func(t time.Time) string { return t.Local().Format("15:04:05") },
	"date":    func(t time.Time) string { return t.Local().Format("2 Jan 15:04:05") },
	"doing":   func(a store.Activity) string { return status.Doing(a, time.Now()) },
	"count":   count,
	"plural":  plural,
	"percent": percent,
	"cached":  cached,
	"usd":     usd,
	"cost":    status.Dollars,
	"took":    took,
	"indent":  indent,
	"clip":    func(text string) string { return clip(text, 16<<10) },
	"brief":   brief,
}

func count(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string { return count(n) + " " + english.PluralWord(n, noun, "") }

func usd(dollars float64) string { return status.Dollars(cost.Amount{USD: dollars}) }

// percent rounds nothing to none or to all.
func percent(share float64) string {
	switch {
	case share > 0 && share < 0.01:
		return "<1%"
	case share > 0.99 && share < 1:
		return "99%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// cached gives the share of the prompts that came from a cache, of those whose backend said. It is "" if none did.
func cached(use store.Use) string {
	if use.KnownInput == 0 {
		return ""
	}
	return percent(float64(use.CacheRead) / float64(use.KnownInput))
}

// ago changes at most once a minute, so that a page at rest stands still.
func ago(t time.Time) string {
	if time.Since(t) < time.Minute {
		return "just now"
	}
	return humanize.Time(t)
}

func took(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// indent respaces JSON, and leaves its strings and numbers as they were written. Other text stays as it is.
func indent(text string) string {
	value := jsontext.Value(text)
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return text
	}
	return string(value)
}

// clip keeps a page light when a call writes a large file.
func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%s\n… and %s more", strings.ToValidUTF8(text[:most], ""), humanize.Bytes(uint64(len(text)-most)))
}

// brief is clip for a row of a list.
func brief(text string) string { return clip(text, 300) }
