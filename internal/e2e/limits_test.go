package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"tsugi/internal/script"
)

const (
	mib          = 1 << 20
	sizeLimit    = 64 * mib
	helloMessage = `{"role":"user","content":"Hello."}`
)

// heavy skips a test of size when the race detector would make it ten times as large and as slow.
func heavy(t *testing.T) {
	if *raceBinary {
		t.Skip("too large for the race detector")
	}
	t.Parallel()
}

// staysUnder checks the most memory that the server has had, where the system tells, and that it still serves.
func (s *server) staysUnder(t *testing.T, limit int) {
	t.Helper()
	talk("anthropic", "Hello.").next(t, s)
	peak := s.memory("VmHWM")
	if t.Logf("peak memory: %d MiB", peak/mib); peak > limit {
		t.Errorf("tsugi took %d MiB, want at most %d", peak/mib, limit/mib)
	}
}

// memory returns one of Linux's figures for the server, and 0 on other systems.
func (s *server) memory(figure string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), figure+":")
	var kib int
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}

// connect opens a connection of the test's own, and writes the start of a request on it.
func (s *server) connect(t *testing.T, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	must(t, err)
	return conn
}

func postHead(path string, length int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", path, length)
}

func replyOn(t *testing.T, conn net.Conn) reply {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{status: response.StatusCode, header: response.Header, raw: string(body), err: err}
}

func deflated(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // neither the level nor a buffer can fail
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func messageBody(messages, more string) string {
	return `{"model":"auto","max_tokens":9,"messages":[` + messages + `]` + more + `}`
}

// filling repeats a value until it nearly fills a request.
func filling(value string) string {
	return strings.Repeat(value+",", (sizeLimit-mib)/(len(value)+1)) + value
}

func TestBodiesAtTheLimits(t *testing.T) {
	heavy(t)
	text := func(size int) string {
		return messageBody(`{"role":"user","content":"`+strings.Repeat("word", size/4)+`"}`, "")
	}
	nested := func(depth int) string {
		return messageBody(helloMessage, `,"x":`+strings.Repeat("[", depth-1)+strings.Repeat("]", depth-1))
	}
	for _, test := range []struct {
		name, encoding string
		body           func() string
		status         int
		says           string
		memory         int // MiB
	}{
		{"just under the size", "", func() string { return text(sizeLimit - 100) }, 200, "Hi.", 600},
		{"inflates past the size", "gzip", func() string { return deflated(text(4 * sizeLimit)) }, 413, "64 MiB", 130},
		{"compressed", "gzip", func() string { return deflated(text(mib)) }, 200, "Hi.", 100},
		{"not what its encoding says", "gzip", func() string { return text(100) }, 400, "gzip", 100},
		{"an unknown encoding", "br", func() string { return text(100) }, 415, "gzip", 100},
		{"at the depth", "", func() string { return nested(256) }, 200, "Hi.", 100},
		{"past the depth", "", func() string { return nested(257) }, 400, "256 levels", 100},
		{"nothing but depth", "", func() string { return strings.Repeat("[", sizeLimit) }, 400, "256 levels", 300},
		{"tiny values as data", "", func() string {
			return messageBody(helloMessage, `,"metadata":{"x":[`+filling("0")+`]}`)
		}, 200, "Hi.", 900},
		{"tiny values as blocks", "", func() string {
			return messageBody(`{"role":"user","content":[`+filling("0")+`]}`, "")
		}, 413, "500000", 900},
		{"tiny messages", "", func() string { return messageBody(filling(helloMessage), "") }, 413, "500000", 600},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := serve(t, chain(scripted(t, "chat", script.Reply{Text: "Hi.", Usage: script.Usage{Input: 9}})))
			s.fetch(t, "/v1/messages", test.body(), "Content-Encoding", test.encoding).fails(t, test.status, test.says)
			s.staysUnder(t, test.memory*mib)
		})
	}
}

func TestOversizedBodyIsRefusedUnread(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", usePing)))
	for _, client := range clients {
		replyOn(t, s.connect(t, postHead(client.path, sizeLimit+1))).fails(t, http.StatusRequestEntityTooLarge, "64 MiB")
	}
}

// Many clients read nothing until they have written all, as connect does.
func TestRefusalReachesAClientThatIsStillSending(t *testing.T) {
	heavy(t)
	s := serve(t, oneKey+chain(scripted(t, "chat", usePing)))
	body := strings.Repeat(" ", sizeLimit+1)
	for _, path := range []string{"/v1/messages", "/v1/messages/count_tokens"} {
		for key, status := range map[string]int{callerSecret: http.StatusRequestEntityTooLarge, "wrong": http.StatusUnauthorized} {
			head := strings.Replace(postHead(path, len(body)), "Host", "X-Api-Key: "+key+"\r\nHost", 1)
			replyOn(t, s.connect(t, head+body)).fails(t, status)
		}
	}
}

func TestEndlessBodyIsRefused(t *testing.T) {
	heavy(t)
	s := serve(t, chain(scripted(t, "chat", usePing)))
	conn := s.connect(t, "POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n")
	go flood(conn, "1000\r\n"+strings.Repeat(" ", 0x1000)+"\r\n")
	replyOn(t, conn).fails(t, http.StatusRequestEntityTooLarge, "64 MiB")
	s.staysUnder(t, 130*mib)
}

func TestPromisedBodiesTakeLittleRoom(t *testing.T) {
	heavy(t)
	s := serve(t, chain(scripted(t, "chat", script.Say("Hi."))))
	before := s.memory("VmData")
	for range 100 {
		// This answer comes with the first read of the body, and so after room has been made for it.
		conn := s.connect(t, strings.Replace(postHead("/v1/messages", 4*mib), "Host", "Expect: 100-continue\r\nHost", 1))
		equal(t, "the status", replyOn(t, conn).status, http.StatusContinue)
	}
	talk("anthropic", strings.Repeat("word", 50<<10)).next(t, s).is(t, "Hi.")
	if taken := s.memory("VmData") - before; taken > 400*mib {
		t.Errorf("headers alone took %d MiB", taken/mib)
	}
}

// Each name is kept or compared somewhere. Work that grew with their square would outlast the test's patience.
func TestManyNamesTakeLinearTimeAndOneShortLine(t *testing.T) {
	heavy(t)
	numbered := func(pattern string) string {
		items := make([]string, 200_000)
		for i := range items {
			items[i] = fmt.Sprintf(pattern, i)
		}
		return strings.Join(items, ",")
	}
	long := strings.Repeat("x", mib)
	s := serve(t, chain(scripted(t, "chat", script.Say("Hi."))))
	for name, body := range map[string]string{
		"fields": messageBody(helloMessage, ","+numbered(`"f%d":1`)),
		"calls of one id": messageBody(`{"role":"assistant","content":[`+
			numbered(`{"type":"tool_use","id":"a","name":"t%d"}`)+`]}`, ""),
		"blocks":       messageBody(`{"role":"user","content":[`+numbered(`{"type":"t%d"}`)+`]}`, ""),
		"tools":        messageBody(helloMessage, `,"tools":[`+numbered(`{"name":"t.%d"}`)+`]`),
		"a long field": messageBody(helloMessage, `,"`+long+`":1`),
		"a long model": strings.Replace(messageBody(helloMessage, ""), "auto", long, 1),
	} {
		r := s.fetch(t, "/v1/messages", body)
		if limit, refused := map[string]string{"tools": "10000 tools", "a long model": "1024 bytes"}[name]; refused {
			holds(t, name, r.raw, limit)
		} else {
			r.ok(t)
		}
		if line := s.logged(t, r); len(line.text) > 8<<10 {
			t.Errorf("%s: the log line has %d bytes", name, len(line.text))
		}
	}
}

// flood writes the text again and again, until nobody reads.
func flood(w io.Writer, text string) {
	block := []byte(strings.Repeat(text, 1+(64<<10)/len(text)))
	for {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
}

// handMade starts a Chat backend that does what no script can.
func handMade(t *testing.T, handle http.HandlerFunc) *backend {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil && strings.HasSuffix(r.URL.Path, "/chat/completions") {
			handle(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return &backend{server: server, fields: []string{"wire: chat", "url: " + server.URL}}
}

func chatEvent(delta string) string {
	return `data: {"choices":[{"index":0,"delta":{` + delta + `}}]}` + "\n\n"
}

func TestEndlessProseIsNotContinued(t *testing.T) {
	heavy(t)
	next := scripted(t, "chat", usePing)
	s := serve(t, chain(handMade(t, func(w http.ResponseWriter, _ *http.Request) {
		flood(w, chatEvent(`"content":"`+strings.Repeat("word ", 200)+`"`))
	}), next)+"    repair: false\n") // which would cut the repetition short
	c := talk("anthropic", "Hello.")
	stream := s.fetch(t, c.path, c.body()).raw // an SDK would take minutes to join it
	holds(t, "the stream's end", stream[len(stream)-1000:], "event: error", "64 MiB")
	equal(t, "the next model's requests", next.asked(), 0)
}

func TestPingsWithAClockPutOffNoTimeout(t *testing.T) {
	t.Parallel()
	pinging := handMade(t, func(w http.ResponseWriter, r *http.Request) {
		for now := 0; r.Context().Err() == nil; now++ {
			_, _ = fmt.Fprintf(w, "data: {\"created\":%d,\"choices\":[]}\n\n", now)
			_ = http.NewResponseController(w).Flush()
			time.Sleep(10 * time.Millisecond)
		}
	})
	s := serve(t, chain(pinging.with("timeouts: {first_token: 200ms, idle: 200ms}"), scripted(t, "chat", usePing)))
	talk("anthropic", "Hello.").next(t, s).makes(t, ping)
}

func TestEndlessReplyGivesWayToTheNextModel(t *testing.T) {
	heavy(t)
	words := strings.Repeat("word ", 200)
	for _, test := range []struct {
		name           string
		status         int
		start, repeats string
		says           string
	}{
		{"a line", 200, `data: {"choices":"`, words, "64 MiB"},
		{"an event", 200, "", "data: " + words + "\n", "64 MiB"},
		{"comments", 200, "", ": " + words + "\n\n", "64 MiB"},
		{"a JSON value", 200, `{"choices":"`, words, "64 MiB"},
		{"text", 200, "", chatEvent(`"content":"` + words + `"`), "repeats itself"},
		{"a call written as text", 200, chatEvent(`"content":"<tool_call>{\"name\":\"echo\",\"arguments\":{\"message\":\""`),
			chatEvent(`"content":"` + words + `"`), "64 MiB"},
		{"arguments", 200, chatEvent(`"tool_calls":[{"index":0,"id":"a","function":{"name":"echo","arguments":"{\"message\":\""}}]`),
			chatEvent(`"tool_calls":[{"index":0,"function":{"arguments":"` + words + `"}}]`), "64 MiB"},
		{"an error's body", 500, "", words, "HTTP 500"},
		{"an error event", 200, `data: {"error":{"message":"` + strings.Repeat(words, 30_000) + "\"}}\n\n", "\n", "word"},
	} {
		t.Run(test.name, func(t *testing.T) {
			endless := handMade(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, test.start) // the flood ends if this failed
				flood(w, test.repeats)
			})
			s := serve(t, chain(endless, scripted(t, "chat", usePing)))
			c := talk("anthropic", "Hello.")
			c.whole = true
			holds(t, "the log line", s.logged(t, c.next(t, s).is(t, "", ping)).text, test.says)
			endless.server.Close()
			s.staysUnder(t, 700*mib)
		})
	}
}

func TestAServerThatIsGoneIsNamedInPlainWords(t *testing.T) {
	t.Parallel()
	gone := scripted(t, "chat")
	s := serve(t, chain(gone, scripted(t, "chat", usePing)))
	gone.server.Close()
	holds(t, "the log line", s.logged(t, talk("chat", "Hello.").next(t, s)).text, "m1: down: nothing is listening at 127.0.0.1:"+portOf(gone.server))
}

func TestErrorThatStallsGivesWayToTheNextModel(t *testing.T) {
	t.Parallel()
	stalling := handMade(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "busy", http.StatusServiceUnavailable)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	s := serve(t, chain(stalling, scripted(t, "chat", usePing)))
	holds(t, "the log line", s.logged(t, talk("anthropic", "Hello.").next(t, s).is(t, "", ping)).text, "HTTP 503: busy")
}

// The timeouts are the real ones, so all the slow clients wait them out together.
func TestSlowClientsAreDropped(t *testing.T) {
	t.Parallel()
	freed := make(chan struct{})
	talkative := handMade(t, func(w http.ResponseWriter, _ *http.Request) {
		defer close(freed)
		flood(w, chatEvent(`"content":"`+strings.Repeat("word ", 200)+`"`))
	})
	s := serve(t, models(talkative, scripted(t, "chat", usePing)))
	c := talk("anthropic", "Hello.")
	c.model = "m1"
	s.connect(t, postHead(c.path, len(c.body()))+c.body()) // and never reads
	deaf, dropped := s.connect(t, ""), make(chan struct{})
	must(t, deaf.SetDeadline(time.Time{}))
	go func() {
		defer close(dropped)
		flood(deaf, postHead("/"+strings.Repeat("x", mib/2), 0)) // nor these errors, which repeat the path
	}()

	senders := map[string]struct {
		conn net.Conn
		says string
	}{
		"nothing":            {s.connect(t, ""), ""},
		"half a header":      {s.connect(t, "POST /v1/messages HTTP/1.1\r\nHost: loc"), ""},
		"half a body":        {s.connect(t, postHead(c.path, 1000)+"{"), "too slowly"},
		"most of a long one": {s.connect(t, postHead(c.path, 9*mib)+strings.Repeat(" ", 8*mib)), "too slowly"},
		"a trickle":          {s.connect(t, postHead(c.path, 9*mib)+strings.Repeat(" ", 8*mib)), "too slowly"},
		"an unwanted body":   {s.connect(t, postHead("/nowhere", 1000)), "no route"},
	}
	go func() {
		for range time.Tick(time.Second) {
			if _, err := io.WriteString(senders["a trickle"].conn, " "); err != nil {
				return
			}
		}
	}()

	c.model = "m2"
	c.next(t, s).is(t, "", ping)
	for name, sender := range senders {
		said, err := io.ReadAll(sender.conn)
		if os.IsTimeout(err) {
			t.Errorf("a client that sent %s was never dropped", name)
		}
		holds(t, "the answer to "+name, string(said), sender.says)
	}
	receive(t, freed)
	receive(t, dropped)
}

func TestBytesInFlightAreBounded(t *testing.T) {
	t.Parallel()
	arrived, gate := make(chan struct{}), make(chan struct{})
	b := answering(t, "chat", func(req script.Request) script.Reply {
		if req.N > 0 {
			return usePing
		}
		close(arrived)
		return script.Reply{Text: "Done.", Gate: gate}
	})
	s := serve(t, "limits: {in_flight: 1MiB}\n"+chain(b))
	large := strings.Repeat("word", 150<<10)
	first := make(chan reply, 1)
	go func() { first <- talk("chat", large).send(t.Context(), s.url) }()
	receive(t, arrived)

	for _, client := range clientWires {
		r := talk(client, large).send(t.Context(), s.url).fails(t, http.StatusTooManyRequests, "limits.in_flight")
		equal(t, "Retry-After", r.header.Get("Retry-After"), "1")
		talk(client, "Hello.").next(t, s).is(t, "", ping)
	}
	close(gate)
	receive(t, first).is(t, "Done.")
	eventually(t, "a request that is alone to be let in, whatever its size", func() bool {
		return talk("chat", large+large).send(t.Context(), s.url).err == nil
	})
}
