package status

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"tsugi/internal/backend"
	"tsugi/internal/cost"
	"tsugi/internal/store"
)

// Dollars spells an amount briefly. Neither a small nor an unknown one reads as nothing.
func Dollars(amount cost.Amount) string {
	text := fmt.Sprintf("$%.2f", amount.USD)
	switch usd := amount.USD; {
	case usd == 0 && amount.Unknown:
		return "unknown"
	case usd > 0 && usd < 0.0001:
		text = "<$0.0001"
	case usd > 0 && usd < 0.1:
		text = fmt.Sprintf("$%.4f", usd)
	}
	if amount.Unknown {
		text += " + unknown"
	}
	return text
}

// Doing says what a request is doing, in words that can follow "the model is".
func Doing(a store.Activity, now time.Time) string {
	took := max(0, now.Sub(a.Since)).Round(time.Second)
	prompt, output := humanize.Comma(int64(a.Prompt)), humanize.Comma(int64(a.Output))
	switch phase := backend.Phase(a.Phase); {
	case phase == backend.Queued:
		return fmt.Sprintf("waiting in a queue (%s)", took)
	case phase == backend.Reading:
		return fmt.Sprintf("reading the prompt (~%s tokens, %s)", prompt, took)
	case phase == backend.Silent:
		return fmt.Sprintf("reading the prompt or writing a call (%s)", took)
	case phase == backend.Thinking && a.Output == 0:
		return fmt.Sprintf("thinking (%s)", took)
	case phase == backend.Thinking:
		return fmt.Sprintf("thinking (~%s tokens, %s)", output, took)
	case phase == backend.Writing:
		return fmt.Sprintf("writing (~%s tokens, %s)", output, took)
	case phase == backend.Calling:
		return fmt.Sprintf("writing a call (~%s tokens, %s)", output, took)
	}
	return "starting"
}
