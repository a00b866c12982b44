// Package demo plays replies from the repair corpus through a real tsugi, with a scripted backend in place of a model.
package demo

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/app"
	"tsugi/internal/bench/corpus"
	"tsugi/internal/config"
	"tsugi/internal/discover"
	"tsugi/internal/httpjson"
	"tsugi/internal/rawjson"
	"tsugi/internal/script"
	"tsugi/internal/store"
)

// examples name cases of the corpus.
var examples = []struct{ id, title string }{
	{"hermes-02", "A call written as JSON in tags, after some prose"},
	{"qwen-xml-01", "A call in XML, whose number must become a number"},
	{"pythonic-01", "Two calls written as Python"},
	{"example-en-02", "An example of a call, which must not be run"},
	{"truncated-02", "A call that is cut off, whose end must not be guessed"},
}

// rescue is what the second model answers to the last example.
var rescue = script.Use("Bash", `{"command":"rm -rf build/cache"}`)

const configText = `backends:
  scripted: {wire: chat, url: "http://%s"}
models:
  small: {backend: scripted, id: small}
  spare: {backend: scripted, id: spare}
routes: [{models: [small, spare]}]
`

// A Result is a case, and what an Anthropic client was really given for it.
type Result struct {
	Title   string         `json:"-"`
	Case    *corpus.Case   `json:"-"`
	Record  *store.Request `json:"-"`
	Content []struct {
		Text  string         `json:"text"`
		Name  string         `json:"name"`
		Input jsontext.Value `json:"input"`
	} `json:"content"`
}

// Run plays each example, and gives the results to show. The tsugi at the URL serves until show returns.
func Run(ctx context.Context, version string, show func(url string, results []Result)) error {
	cases, err := corpus.Load()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	var playing atomic.Pointer[corpus.Case]
	backend := &http.Server{Handler: script.Func(func(req script.Request) script.Reply {
		if req.Model == "spare" {
			return rescue
		}
		return script.Reply{Text: playing.Load().Text, Chunk: 4}
	})}
	go func() { _ = backend.Serve(listener) }() // until it is closed
	defer backend.Close()

	cfg, err := config.Parse("demo", fmt.Appendf(nil, configText, listener.Addr()))
	if err != nil {
		return err
	}
	cfg, _ = discover.FromConfig(ctx, cfg)
	tsugi := &app.App{Version: version, Log: slog.New(slog.DiscardHandler)}
	defer tsugi.Close()
	if err := tsugi.StartTemporary(ctx, *cfg); err != nil {
		return err
	}

	var results []Result
	for _, example := range examples {
		at := slices.IndexFunc(cases, func(c corpus.Case) bool { return c.ID == example.id })
		if at < 0 {
			return fmt.Errorf("the corpus has no case %s", example.id)
		}
		result := Result{Title: example.title, Case: &cases[at]}
		playing.Store(result.Case)
		if err := result.ask(ctx, tsugi); err != nil {
			return err
		}
		results = append(results, result)
	}
	show(tsugi.URL, results)
	return nil
}

func requestBody(c *corpus.Case) []byte {
	w := new(rawjson.Writer)
	w.Object().Key("model").Str("tsugi").Key("max_tokens").Int(1024).Key("tools").Array()
	for _, tool := range c.Conversation().Tools {
		w.Object().Key("name").Str(tool.Name).Key("input_schema").Raw(tool.Schema).EndObject()
	}
	w.EndArray().Key("messages").Array().Object().Key("role").Str("user").Key("content").Str(c.User).EndObject()
	return w.EndArray().EndObject().B
}

// ask sends the case's request, and fills in the reply and its record.
func (r *Result) ask(ctx context.Context, tsugi *app.App) error {
	resp, err := httpjson.Request{
		URL: tsugi.URL + "/v1/messages", Header: http.Header{"X-Tsugi-Run": {"demo"}}, Body: requestBody(r.Case),
	}.Do(ctx, r)
	if resp.Status > http.StatusOK {
		return fmt.Errorf("the demo's server answered %d %s: %s", resp.Status, http.StatusText(resp.Status), resp.Body)
	}
	if err == nil {
		r.Record, err = tsugi.Store.Request(ctx, store.Viewer{Admin: true}, resp.Header.Get("X-Tsugi-Request"))
	}
	return err
}
