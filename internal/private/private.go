// Package private holds text that may quote a caller, as a backend's error may quote a prompt. Such text cannot be
// printed, logged or stored by accident: it comes out only where code asks for it by name.
package private

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Withheld stands for a quote that is not revealed.
const Withheld = "the reason is not kept under store_content: false; the log has it"

// A Text belongs to one request. The zero value is empty.
type Text struct {
	words string
	shown string // where they are not revealed
}

// Quote returns words that may hold some of what the caller said, or of what a model said to it.
func Quote(words string) Text {
	if words == "" {
		return Text{}
	}
	return Text{words, Withheld}
}

// Plain returns words that are made only of tsugi's own and the config's.
func Plain(words string) Text { return Text{words, words} }

// Reveal returns the words, for the request's own caller, its models, or the operator's log.
func (t Text) Reveal() string { return t.words }

// Map returns other words made of these, which are as private.
func (t Text) Map(change func(string) string) Text { return Text{change(t.words), change(t.shown)} }

// IsZero reports whether there are no words.
func (t Text) IsZero() bool { return t.words == "" }

// String returns the words unless they are a quote.
func (t Text) String() string { return t.shown }

// MarshalText gives what String does, unless the encoder has the option Revealed.
func (t Text) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads stored words as plain, since the store gives a record only to those who may see it.
func (t *Text) UnmarshalText(words []byte) error {
	*t = Plain(string(words))
	return nil
}

// Revealed is the option under which JSON has the words of quotes.
var Revealed = json.WithMarshalers(json.MarshalToFunc(func(e *jsontext.Encoder, t Text) error {
	return e.WriteToken(jsontext.String(t.words))
}))
