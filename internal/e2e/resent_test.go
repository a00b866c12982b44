package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"tsugi/internal/script"
)

// tsugi reads only the new part of a long body, and reuses its buffers. No edit, early or late, may leave a backend
// with the old words, nor with those of a conversation that goes on beside it.
func TestResentHistoryReachesTheBackendAsItIsNow(t *testing.T) {
	t.Parallel()
	var heard sync.Map // the latest prompt, by its last text
	s := serve(t, "keys: [{name: a, key: key-of-caller-0}, {name: b, key: key-of-caller-1}]\n"+
		chain(answering(t, "chat", func(req script.Request) script.Reply {
			prompt := string(req.Body)
			last, _, _ := strings.Cut(prompt[strings.LastIndex(prompt, "<"):], "x")
			heard.Store(last, prompt)
			return script.Say(last)
		})))
	seed := uint64(0)
	for _, wire := range []struct{ path, format string }{
		{"/v1/messages", `{"model":"m","messages":[%s],"max_tokens":99}`},
		{"/v1/chat/completions", `{"model":"m","messages":[%s]}`},
		{"/v1/responses", `{"model":"m","input":[%s]}`},
	} {
		for i := range 3 { // two of them are one caller's
			seed++
			key, random := fmt.Sprint("key-of-caller-", i%2), rand.New(rand.NewPCG(seed, 2))
			t.Run(wire.path, func(t *testing.T) {
				t.Parallel()
				var texts []string
				for range 40 {
					texts = edited(random, texts)
					var messages []string
					for i, text := range texts[1:] {
						role := []string{"user", "assistant"}[i%2]
						messages = append(messages, fmt.Sprintf(`{"role":%q,"content":%q}`, role, text))
					}
					body := fmt.Sprintf(wire.format, strings.Join(messages, ","))
					last, _, _ := strings.Cut(texts[len(texts)-1], "x")
					holds(t, "the reply", s.fetch(t, wire.path, body, "X-Api-Key", key).ok(t).raw, last)
					prompt, _ := heard.LoadAndDelete(last)
					rest, _ := prompt.(string)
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
}

// edited returns a conversation that is longer, shorter or changed in one place.
func edited(random *rand.Rand, texts []string) []string {
	say := func() string { return fmt.Sprintf("<%d%s>", random.Int(), strings.Repeat("x", 3000)) }
	switch choice := random.IntN(6); {
	case len(texts) < 15 || choice > 2:
		return append(texts, say(), say())
	case choice == 0:
		return texts[:len(texts)-2]
	default:
		texts[len(texts)-1-random.IntN(len(texts)/choice)] = say()
		return texts
	}
}
