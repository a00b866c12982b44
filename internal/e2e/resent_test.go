package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// tsugi reads only the new part of a long body. No edit, early or late, may leave a backend with the old words.
func TestResentHistoryReachesTheBackendAsItIsNow(t *testing.T) {
	t.Parallel()
	for path, format := range map[string]string{
		"/v1/messages":         `{"model":"m","messages":[%s],"max_tokens":99}`,
		"/v1/chat/completions": `{"model":"m","messages":[%s]}`,
		"/v1/responses":        `{"model":"m","input":[%s]}`,
	} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			heard := make(chan string, 1)
			s := serve(t, chain(answering(t, "chat", func(req script.Request) script.Reply {
				heard <- string(req.Body)
				return script.Say("OK.")
			})))
			random := rand.New(rand.NewPCG(1, 2))
			say := func() string { return fmt.Sprintf("<%d%s>", random.Int(), strings.Repeat("x", 3000)) }
			var texts []string
			for range 60 {
				switch choice := random.IntN(6); {
				case len(texts) < 15 || choice > 2:
					texts = append(texts, say(), say())
				case choice == 0:
					texts = texts[:len(texts)-2]
				default:
					texts[len(texts)-1-random.IntN(len(texts)/choice)] = say()
				}
				var messages []string
				for i, text := range texts[1:] {
					messages = append(messages, fmt.Sprintf(`{"role":%q,"content":%q}`, []string{"user", "assistant"}[i%2], text))
				}
				equal(t, "the status", s.fetch(t, path, fmt.Sprintf(format, strings.Join(messages, ","))).status, 200)
				rest := receive(t, heard)
				equal(t, "the number of texts", strings.Count(rest, "<"), len(messages))
				for i, text := range texts[1:] {
					var found bool
					if _, rest, found = strings.Cut(rest, text); !found {
						t.Fatalf("message %d of %d did not reach the backend", i, len(messages))
					}
				}
			}
		})
	}
}
