package llm

import (
	"strconv"
	"strings"
	"testing"
)

func TestEscapedTextWeighsAboutAsMuchAsPlain(t *testing.T) {
	for _, text := range []string{"設定を読み込む。", "Настройки загружены. ", "résumé 2026, "} {
		for _, times := range []int{1, 1000} {
			plain := strings.Repeat(text, times)
			got, want := Tokens(strconv.QuoteToASCII(plain)), Tokens(strconv.Quote(plain))
			if got < want*4/5 || got > want*17/10 {
				t.Errorf("%d times %q: %d tokens escaped, and %d plain", times, text, got, want)
			}
		}
	}
}
