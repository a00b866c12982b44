package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/script"
)

// clientKey is the key that a client sends unless a test gives it another.
const clientKey = "sk-the-clients-own"

type tool struct {
	Name, Description string
	Parameters        json.RawMessage
}

// stringTool returns a tool whose parameters are all strings, and of which the first is required.
func stringTool(name string, parameters ...string) tool {
	properties := make([]string, len(parameters))
	for i, parameter := range parameters {
		properties[i] = quote(parameter) + `:{"type":"string"}`
	}
	schema := fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%q]}`,
		strings.Join(properties, ","), parameters[0])
	return tool{name, "The " + name + " tool.", json.RawMessage(schema)}
}

var (
	echoTool = stringTool("echo", "message")
	noteTool = stringTool("write_note", "path", "text")
	ping     = script.Call{Name: "echo", Arguments: `{"message":"ping"}`}
)

// A conversation is an agent's side of a run, on one client wire.
type conversation struct {
	client
	model   string
	system  string
	tools   []tool
	history []string // JSON, as the wire has it
	extra   string   // more members of the body, each after a comma
	header  []string // names and values in turn; a later value wins, and an empty one removes the header
	whole   bool     // do not stream
	heard   func()   // called at each piece of text
}

// talk opens a run of its own, with the echo and write_note tools.
func talk(wire, task string) *conversation {
	c := &conversation{
		client: clients[wire], model: "auto", system: "You are a test agent.", tools: []tool{echoTool, noteTool},
		header: []string{"X-Tsugi-Run", rand.Text()},
	}
	return c.say(task)
}

func (c *conversation) say(text string) *conversation {
	return c.add(`{"role":"user","content":` + quote(text) + `}`)
}

func (c *conversation) add(entries ...string) *conversation {
	c.history = append(slices.Clip(c.history), entries...)
	return c
}

// keep adds a reply to the history, with the same result for each of its calls.
func (c *conversation) keep(r reply, result string) *conversation {
	c.add(r.entries...)
	for _, call := range r.calls {
		c.add(fmt.Sprintf(c.result, quote(call.ID), quote(result)))
	}
	return c
}

// with returns a copy that sends more headers.
func (c *conversation) with(header ...string) *conversation {
	other := *c
	other.header = slices.Concat(c.header, header)
	return &other
}

func (c *conversation) body() string {
	body := fmt.Sprintf(`{"model":%q,"stream":%t,`, c.model, !c.whole) +
		fmt.Sprintf(c.prompt, quote(c.system), strings.Join(c.history, ","))
	if len(c.tools) > 0 {
		tools := make([]string, len(c.tools))
		for i, tool := range c.tools {
			tools[i] = fmt.Sprintf(c.tool, quote(tool.Name), quote(tool.Description), quote(tool.Parameters))
		}
		body += `,"tools":[` + strings.Join(tools, ",") + `]`
	}
	if !c.whole {
		body += c.streaming
	}
	return body + c.extra + "}"
}

// send asks for the next reply. It never fails the test, so any goroutine may call it.
func (c *conversation) send(ctx context.Context, url string) reply {
	return c.ask(ctx, url, &exchange{body: c.body(), header: c.header, whole: c.whole, heard: c.heard})
}

// next asks for the next reply, which must be a success.
func (c *conversation) next(t testing.TB, s *server) reply {
	t.Helper()
	return c.send(t.Context(), s.url).ok(t)
}

// Why a reply ended, in the same words for every wire.
const (
	stopEnd    = "end"
	stopCalls  = "calls"
	stopLength = "length"
)

// A reply is what an official SDK read.
type reply struct {
	status int
	header http.Header
	raw    string
	err    error

	id, text, reasoning, stop string
	calls                     []script.Call
	usage                     script.Usage
	entries                   []string // what the client adds to its history
}

func (r reply) String() string {
	return fmt.Sprintf("HTTP %d, error %v, body:\n%s", r.status, r.err, tail(r.raw, 2000))
}

func (r reply) ok(t testing.TB) reply {
	t.Helper()
	if r.err != nil || r.status != http.StatusOK {
		t.Fatalf("want a success, got %s", r)
	}
	return r
}

// is checks the whole of a successful reply's text, and its calls.
func (r reply) is(t testing.TB, text string, calls ...script.Call) reply {
	t.Helper()
	equal(t, "the text", r.ok(t).text, text)
	return r.makes(t, calls...)
}

// makes checks a successful reply's calls, and that its stop reason agrees.
func (r reply) makes(t testing.TB, calls ...script.Call) reply {
	t.Helper()
	if !sameCalls(r.ok(t).calls, calls) {
		t.Fatalf("the calls are %v, want %v; the text is %q", r.calls, calls, r.text)
	}
	if (r.stop == stopCalls) != (len(calls) > 0) {
		t.Errorf("the stop reason is %q, with %d calls", r.stop, len(calls))
	}
	return r
}

// fails checks for an HTTP error that holds the parts.
func (r reply) fails(t testing.TB, status int, parts ...string) reply {
	t.Helper()
	if r.status != status {
		t.Fatalf("want HTTP %d, got %s", status, r)
	}
	holds(t, "the error", r.raw, parts...)
	return r
}

// An exchange stands between an SDK and the network. It supplies the request's bytes and keeps the response's.
type exchange struct {
	body   string
	header []string
	whole  bool
	heard  func()

	response *http.Response
	raw      bytes.Buffer
}

var httpClient = &http.Client{Timeout: patience}

func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	req.Body, req.ContentLength, req.GetBody = io.NopCloser(strings.NewReader(x.body)), int64(len(x.body)), nil
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(x.header, 2) {
		if req.Header.Set(pair[0], pair[1]); pair[1] == "" {
			req.Header.Del(pair[0])
		}
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return nil, err
	}
	x.response = resp
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.TeeReader(resp.Body, &x.raw), resp.Body}
	return resp, nil
}

func (x *exchange) hear(text string) {
	if text != "" && x.heard != nil {
		x.heard()
	}
}

func (x *exchange) finish(r reply) reply {
	if x.response != nil {
		r.status, r.header, r.raw = x.response.StatusCode, x.response.Header, x.raw.String()
	}
	return r
}
