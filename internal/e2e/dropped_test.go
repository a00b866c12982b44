package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// dropAtTheReply hangs up at the first byte of a reply that is too large for the connection's buffers.
func dropAtTheReply(t *testing.T, s *server, c *conversation, run string) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	must(t, err)
	defer conn.Close()
	must(t, conn.(*net.TCPConn).SetReadBuffer(4096))
	_, err = fmt.Fprintf(conn, "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nX-Tsugi-Run: %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", run, len(c.body()), c.body())
	must(t, err)
	_, err = conn.Read(make([]byte, 1))
	must(t, err)
}

func TestDroppedReplyIsSentAgainUnlessItHoldsAKeylessEffect(t *testing.T) {
	t.Parallel()
	large := quote(strings.Repeat("5", 8<<20))
	for name, arguments := range map[string]string{"charge": `{"amount":%s}`, "write_note": `{"path":%s}`} {
		call := script.Use(name, fmt.Sprintf(arguments, large))
		call.Chunk = 1 << 20
		s := serve(t, chain(scripted(t, "chat", call, script.Say("Anew.")))+effectRules)
		c := shopping("chat").with("X-Tsugi-Run", name)
		dropAtTheReply(t, s, c, name)
		s.await(t, `"path":"native"`)
		if c.whole = true; name == "charge" {
			chargeKey(t, c.next(t, s))
		}
		c.next(t, s).is(t, "Anew.")
	}
}
