//go:build linux

package load

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// The benchmark starts its own executable for its servers, which here is the test.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		_ = Command().Execute() // it serves until it is killed
		os.Exit(1)
	}
	m.Run()
}

func TestBareProxyIsMeasured(t *testing.T) {
	var out bytes.Buffer
	cmd := Command()
	cmd.SetOut(&out)
	cmd.SetErr(t.Output())
	cmd.SetArgs(strings.Fields("--json --workloads 200k --rounds 2 --requests 25 --round-time 1m"))
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	var got report
	if err := json.Unmarshal(out.Bytes(), &got); err != nil || len(got.Rows) != 2 {
		t.Fatalf("want two rows, got %s (%v)", &out, err)
	}
	for i, requests := range []int{4, 50} {
		if row := got.Rows[i]; row.Requests != requests || row.CPU <= 0 || row.PeakMB <= 0 || row.TimesBare != 1 {
			t.Errorf("want %d measured requests, got %+v", requests, row)
		}
	}
}

func TestConversationsGrowAroundTheirSize(t *testing.T) {
	for _, w := range workloads {
		c, total := w.newConversation(), 0
		for range w.turns + 1 {
			if total += len(c.body()); !json.Valid(c.body()) {
				t.Fatalf("%s: the body is not JSON", w.name)
			}
			c.next("call_" + c.want.nonce)
		}
		if mean := total / (w.turns + 1); w.size > 0 && (mean < w.size*9/10 || mean > w.size*11/10) {
			t.Errorf("%s: the mean body has %d bytes", w.name, mean)
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	c := workloads[0].newConversation()
	for name, damage := range map[string]struct{ from, to string }{
		"none":              {},
		"a text is lost":    {mark, ""},
		"another's reply":   {c.want.nonce, strings.Repeat("A", len(c.want.nonce))},
		"a word is lost":    {"handler ", ""},
		"another tool":      {`"function":{"name":"Read"`, `"function":{"name":"Edit"`},
		"the wrong stop":    {`"finish_reason":"tool_calls"`, `"finish_reason":"stop"`},
		"the end is lost":   {"data: [DONE]", ""},
		"an event is split": {`"delta":`, "\n"},
	} {
		spoil := func(text []byte) []byte { return bytes.Replace(text, []byte(damage.from), []byte(damage.to), 1) }
		response := httptest.NewRecorder()
		backend().ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", bytes.NewReader(spoil(c.body()))))
		if _, err := check(spoil(response.Body.Bytes()), readChat, c.want); (err == nil) != (name == "none") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyLoopbackIsATarget(t *testing.T) {
	for url, ok := range map[string]bool{
		"http://127.0.0.1:4000": true, "http://[::1]:4000/": true, "http://192.0.2.1": false, "http://example.com": false,
	} {
		if _, _, err := parseTarget("peer," + url + ",1"); (err == nil) != ok {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
