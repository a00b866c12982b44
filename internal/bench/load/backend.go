//go:build linux

package load

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	model     = "scripted"
	clientKey = "load-benchmark"

	// The backend parses no JSON. It finds these words in a body, which no encoder has a reason to respell.
	mark = "zzmark" // ends every long text, so their number shows that the prompt arrived whole
	ask  = "zzask"  // is followed by whether to answer slowly, and by a nonce

	slowPace = 50 * time.Millisecond
)

var words = strings.SplitAfter(`The handler returns before the "retry" loop ends, so the second write is lost. `+
	"I will read the file that owns it next.\n", " ")

// An answer is what the model says to a request. It depends on the request, so that no other reply can pass for it.
type answer struct {
	nonce string
	marks int
	slow  bool
}

func (a answer) words() []string {
	if a.slow {
		return slices.Repeat(words, 3)
	}
	return words
}

func (a answer) text() string { return strings.Join(a.words(), "") }

func (a answer) arguments() string {
	return fmt.Sprintf(`{"file_path":"/src/%s.go","offset":%d}`, a.nonce, a.marks)
}

func answerTo(body []byte) (a answer, ok bool) {
	at := bytes.LastIndex(body, []byte(ask)) // earlier turns asked too
	if at < 0 {
		return a, false
	}
	_, err := fmt.Fscanf(bytes.NewReader(body[at:]), ask+" %t %26s", &a.slow, &a.nonce)
	a.marks = bytes.Count(body, []byte(mark))
	return a, err == nil
}

// backend returns a Chat server that answers with some prose and then a call.
func backend() http.Handler {
	buffers := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%q,"object":"model"}]}`, model)
	})
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		buffer := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(buffer)
		buffer.Reset()
		_, err := buffer.ReadFrom(r.Body)
		body := buffer.Bytes()
		a, ok := answerTo(body)
		usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":50,"total_tokens":%d}`,
			len(body)/4, len(body)/4+50)
		switch {
		case err != nil || !ok:
			http.Error(w, "this is not a whole request of the benchmark", http.StatusBadRequest)
		case bytes.Contains(body, []byte(`"stream":true`)) || bytes.Contains(body, []byte(`"stream": true`)):
			a.stream(w, usage)
		default:
			a.whole(w, usage)
		}
	})
	return mux
}

const envelope = `{"id":"chatcmpl-%s","object":%q,"created":1700000000,"model":"` + model + `","choices":[%s]%s}`

func (a answer) call(arguments string) string {
	return fmt.Sprintf(`{"index":0,"id":"call_%s","type":"function","function":{"name":%q,"arguments":%s}}`,
		a.nonce, toolName, quote(arguments))
}

func (a answer) stream(w http.ResponseWriter, usage string) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(choice, rest string) {
		fmt.Fprintf(w, "data: "+envelope+"\n\n", a.nonce, "chat.completion.chunk", choice, rest)
		_ = http.NewResponseController(w).Flush() // fails only if the router has gone, which its client will see
	}
	delta := func(delta string) { send(`{"index":0,"delta":{`+delta+`},"finish_reason":null}`, "") }

	delta(`"role":"assistant","content":""`)
	for _, word := range a.words() {
		if a.slow {
			time.Sleep(slowPace)
		}
		delta(`"content":` + quote(word))
	}
	delta(`"tool_calls":[` + a.call("") + `]`)
	for piece := range slices.Chunk([]byte(a.arguments()), 16) {
		delta(`"tool_calls":[{"index":0,"function":{"arguments":` + quote(string(piece)) + `}}]`)
	}
	send(`{"index":0,"delta":{},"finish_reason":"tool_calls"}`, "")
	send("", ","+usage)
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// whole serves a router that asks for no stream when there are tools, and so has far fewer events to pass on.
func (a answer) whole(w http.ResponseWriter, usage string) {
	if a.slow {
		time.Sleep(slowPace * time.Duration(len(a.words())))
	}
	w.Header().Set("Content-Type", "application/json")
	message := `{"role":"assistant","content":` + quote(a.text()) + `,"tool_calls":[` + a.call(a.arguments()) + `]}`
	fmt.Fprintf(w, envelope, a.nonce, "chat.completion",
		`{"index":0,"message":`+message+`,"finish_reason":"tool_calls"}`, ","+usage)
}

// quote spells a string as JavaScript does, with <, > and & left alone.
func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // the texts are valid UTF-8
	return string(quoted)
}
