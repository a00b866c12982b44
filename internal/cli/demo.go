package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"tsugi/internal/bench/corpus"
	"tsugi/internal/rawjson"
	"tsugi/internal/script"
	"tsugi/internal/store"
)

// demoScenes name cases of the corpus.
var demoScenes = []struct{ id, title string }{
	{"hermes-02", "A call written as JSON in tags, after some prose"},
	{"qwen-xml-01", "A call in XML, whose number must become a number"},
	{"pythonic-01", "Two calls written as Python"},
	{"example-en-02", "An example of a call, which must not be run"},
	{"truncated-02", "A call that is cut off, whose end must not be guessed"},
}

// demoRescue is what the second model answers to the last conv.
var demoRescue = script.Use("Bash", `{"command":"rm -rf build/cache"}`)

const demoConfig = `store: demo.db
backends:
  scripted: {wire: chat, url: "http://%s"}
models:
  small: {backend: scripted, id: small}
  spare: {backend: scripted, id: spare}
routes: [{models: [small, spare]}]
`

func demoCommand() *cobra.Command {
	var stay bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show repair and rescue on a scripted backend, with no model",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d := &demo{out: cmd.OutOrStdout(), paint: painterFor(cmd.OutOrStdout())}
			return d.run(cmd.Context(), stay)
		},
	}
	cmd.Flags().BoolVar(&stay, "dashboard", false, "keep serving afterwards, to show the run on the dashboard")
	return cmd
}

type demo struct {
	out     io.Writer
	paint   painter
	url     string
	playing atomic.Pointer[corpus.Case]
}

func (d *demo) run(ctx context.Context, stay bool) error {
	cases, err := corpus.Load()
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "tsugi-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	stop, err := d.start(ctx, folder)
	if err != nil {
		return err
	}
	defer stop()

	fmt.Fprintln(d.out, "The backend is scripted: no model is running. It plays replies from tsugi's repair corpus.\n"+
		"The server between it and this client is the real one.")
	for i, conv := range demoScenes {
		at := slices.IndexFunc(cases, func(c corpus.Case) bool { return c.ID == conv.id })
		if at < 0 {
			return fmt.Errorf("the corpus has no case %s", conv.id)
		}
		fmt.Fprintf(d.out, "\n%s\n", d.paint.in(styleBold, fmt.Sprintf("%d. %s", i+1, conv.title)))
		if err := d.play(ctx, &cases[at]); err != nil {
			return err
		}
	}
	if stay {
		fmt.Fprintf(d.out, "\nThe dashboard is at %s until you press Ctrl-C.\n", d.url)
		<-ctx.Done()
		return nil
	}
	fmt.Fprintln(d.out, "\nNothing was run or kept. To see this on the dashboard: tsugi demo --dashboard\n"+
		"With models of your own: tsugi init, tsugi doctor, then tsugi claude")
	return nil
}

// start serves the scripted backend and tsugi, each on a free loopback port, with all their files in a folder.
func (d *demo) start(ctx context.Context, folder string) (stop func(), err error) {
	var listeners [2]net.Listener
	for i := range listeners {
		if listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, err
		}
	}
	options := serveOptions{config: filepath.Join(folder, "tsugi.yaml")}
	if err := os.WriteFile(options.config, fmt.Appendf(nil, demoConfig, listeners[0].Addr()), 0o600); err != nil {
		return nil, err
	}
	backend := &http.Server{Handler: script.Func(d.answer)}
	go func() { _ = backend.Serve(listeners[0]) }() // until it is closed
	stopServer, err := startServer(ctx, options, listeners[1], io.Discard)
	if err != nil {
		backend.Close()
		return nil, err
	}
	d.url = "http://" + listeners[1].Addr().String()
	return func() { stopServer(); backend.Close() }, nil
}

func (d *demo) answer(req script.Request) script.Reply {
	if req.Model == "spare" {
		return demoRescue
	}
	return script.Reply{Text: d.playing.Load().Text, Chunk: 4}
}

// play prints a case's reply, and then what an Anthropic client is really given for it.
func (d *demo) play(ctx context.Context, c *corpus.Case) error {
	d.playing.Store(c)
	var reply struct {
		Content []struct {
			Text  string         `json:"text"`
			Name  string         `json:"name"`
			Input jsontext.Value `json:"input"`
		} `json:"content"`
	}
	id, err := d.fetch(ctx, http.MethodPost, "/v1/messages", demoRequest(c), &reply)
	if err != nil {
		return err
	}
	var record store.Request
	if _, err := d.fetch(ctx, http.MethodGet, "/tsugi/v1/requests/"+id, nil, &record); err != nil {
		return err
	}

	d.show("user", styleFaint, c.User)
	d.show("before", styleFaint, c.Text)
	for _, step := range record.Decision.Attempts {
		if step.Fault != nil {
			d.show(string(step.Fault.Kind), styleRed, step.Fault.Message)
		}
	}
	var after []string
	for _, block := range reply.Content {
		if block.Name == "" {
			after = append(after, strings.TrimSpace(block.Text))
		} else {
			after = append(after, d.paint.in(styleBold, "tool call: "+block.Name)+" "+string(block.Input))
		}
	}
	d.show("after", styleFaint, strings.Join(after, "\n"))
	d.show("path", styleFaint, d.paint.in(pathStyles[record.Path], record.Path)+", from the model "+record.Model)
	return nil
}

func (d *demo) show(label, style, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintln(d.out, strings.TrimRight("   "+d.paint.in(style, fmt.Sprintf("%-8s", label))+line, " "))
		label = ""
	}
}

func demoRequest(c *corpus.Case) []byte {
	w := new(rawjson.Writer)
	w.Object().Key("model").Str("tsugi").Key("max_tokens").Int(1024).Key("tools").Array()
	for _, tool := range c.Conversation().Tools {
		w.Object().Key("name").Str(tool.Name).Key("input_schema").Raw(tool.Schema).EndObject()
	}
	w.EndArray().Key("messages").Array().Object().Key("role").Str("user").Key("content").Str(c.User).EndObject()
	return w.EndArray().EndObject().B
}

// fetch asks the server, and returns the id that it gave the request.
func (d *demo) fetch(ctx context.Context, method, path string, body []byte, into any) (id string, err error) {
	req, err := http.NewRequestWithContext(ctx, method, d.url+path, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("X-Tsugi-Run", "demo")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(resp.Body) // the status says enough without it
		return "", fmt.Errorf("the demo's server answered %s: %s", resp.Status, message)
	}
	return resp.Header.Get("X-Tsugi-Request"), json.UnmarshalRead(resp.Body, into)
}
