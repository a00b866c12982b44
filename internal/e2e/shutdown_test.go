package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tsugi/internal/script"
)

// eventually asks again and again, for an outcome that nothing announces.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for tick := time.Tick(10 * time.Millisecond); !done(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// midStream starts a reply, and returns once its first words have come.
func midStream(t *testing.T, s *server, c *conversation) <-chan reply {
	t.Helper()
	heard, done := make(chan struct{}), make(chan reply, 1)
	c.heard = sync.OnceFunc(func() { close(heard) })
	go func() { done <- c.send(t.Context(), s.url) }()
	receive(t, heard)
	return done
}

// terminate sends SIGTERM, and returns once the server takes no new connection.
func (s *server) terminate(t *testing.T) {
	t.Helper()
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	eventually(t, "the port to close", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
}

func TestSIGTERMLetsStreamsFinish(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	s := serve(t, chain(scripted(t, "chat",
		script.Reply{Text: "Let me see. ", Calls: []script.Call{ping}, After: script.AfterText, Gate: gate})))
	var streams []<-chan reply
	for _, client := range clientWires {
		streams = append(streams, midStream(t, s, talk(client, "Hello.")))
	}
	s.knock(t, "GET /healthz", "Host: localhost").ok(t) // an idle connection holds nothing up
	s.terminate(t)

	close(gate)
	var requests []string
	for _, stream := range streams {
		requests = append(requests, receive(t, stream).is(t, "Let me see. ", ping).header.Get("X-Tsugi-Request"))
	}
	receive(t, s.ended)
	must(t, s.cmd.Wait())
	next := s.again(t)
	for _, id := range requests {
		next.fetch(t, "/tsugi/v1/requests/"+id, "").ok(t)
	}
}

func TestSecondSignalEndsAtOnce(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", script.Say("Let me see. ").Then(script.Hang, script.AfterText))))
	stream := midStream(t, s, talk("anthropic", "Hello."))
	s.terminate(t)
	eventually(t, "the stream to end", func() bool {
		_ = s.cmd.Process.Signal(syscall.SIGTERM) // it fails once one has worked
		return len(stream) > 0
	})
	receive(t, s.ended)
	if r := <-stream; r.err == nil {
		t.Errorf("a cut stream passed for a whole one: %s", r)
	}
}

func TestLeavingCancelsTheBackendsRequest(t *testing.T) {
	t.Parallel()
	for name, sent := range map[string]string{
		"before any reply": "",
		"during prose":     chatEvent(`"content":"Let me see. "`),
		"during a call":    chatEvent(`"tool_calls":[{"index":0,"id":"a","function":{"name":"echo","arguments":"{"}}]`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			arrived, cancelled := make(chan struct{}, 2), make(chan struct{}, 2)
			spare := scripted(t, "chat", usePing)
			s := serve(t, chain(handMade(t, func(w http.ResponseWriter, r *http.Request) {
				if sent != "" {
					_, _ = io.WriteString(w, sent)
					_ = http.NewResponseController(w).Flush()
				}
				arrived <- struct{}{}
				<-r.Context().Done()
				cancelled <- struct{}{}
			}), spare))
			for _, whole := range []bool{false, true} {
				c := talk("anthropic", "Hello.")
				c.whole = whole
				conn := s.connect(t, postHead(c.path, len(c.body()))+c.body())
				receive(t, arrived)
				conn.Close()
				receive(t, cancelled)
			}
			s.stop(t)
			equal(t, "the rescues of a client that had left", spare.asked(), 0)
		})
	}
}

func TestNoGoroutineOutlivesItsRequest(t *testing.T) {
	t.Parallel()
	prose := script.Say("Let me see. ")
	replies := []script.Reply{
		usePing, {}, script.Fail(http.StatusBadRequest, "wrong"), script.Use("echo", "{"),
		prose.Then(script.Cut, script.AfterText), prose.Then(script.Hang, script.AfterText),
		prose.Then(script.ErrorEvent, script.AfterText), prose.Then(script.End, script.AfterText),
	}
	b := answering(t, "chat", func(req script.Request) script.Reply { return replies[req.N%len(replies)] })
	s := serve(t, chain(b.with("concurrency: 3, timeouts: {idle: 100ms}")))
	goroutines := func() (n int) {
		b.server.CloseClientConnections() // each idle one has two
		_, rest, _ := strings.Cut(s.fetch(t, "/metrics", "", "Connection", "close").raw, "\ngo_goroutines ")
		_, err := fmt.Sscan(rest, &n)
		must(t, err)
		return n
	}
	before := goroutines()

	var group sync.WaitGroup
	for i := range 60 {
		group.Go(func() {
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			c := talk(clientWires[i%3], "Hello.").with("Connection", "close")
			if c.whole = i%5 == 0; i%2 == 0 {
				c.heard = leave
			}
			c.send(ctx, s.url)
		})
		s.connect(t, postHead("/v1/messages", 1000)+"{").Close()
	}
	group.Wait()
	if b.asked() < len(replies) {
		t.Errorf("only %d of the replies were played", b.asked())
	}
	eventually(t, fmt.Sprint("a return to ", before, " goroutines"), func() bool { return goroutines() <= before })
}
