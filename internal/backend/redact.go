package backend

import (
	"strings"

	"tsugi/internal/config"
)

const maxErrorMessage = 800

// Redact keeps a backend's words short, and takes out any key that it echoed.
func Redact(b *config.Backend, text string) string {
	text = text[:min(len(text), 4*maxErrorMessage)]
	for _, key := range b.Keys {
		text = withoutKey(text, key)
	}
	if len(text) > maxErrorMessage {
		text = strings.ToValidUTF8(text[:maxErrorMessage], "") + "…"
	}
	return text
}

// withoutKey also takes out long parts of the key, since a backend may shorten or escape what it echoes.
func withoutKey(text, key string) string {
	const longPart = 12
	var out strings.Builder
	for text != "" {
		n := 0
		for n < len(text) && strings.Contains(key, text[:n+1]) {
			n++
		}
		if n > 0 && n >= min(len(key), longPart) {
			out.WriteString("[key]")
		} else {
			n = 1
			out.WriteByte(text[0])
		}
		text = text[n:]
	}
	return out.String()
}
