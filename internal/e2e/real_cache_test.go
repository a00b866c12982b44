//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"tsugi/internal/script"
)

// TestRealCache has each agent do a job through tsugi. A real server reads every prompt as tsugi sends it, and then a
// script gives the reply. So the agent's requests wait for what they really would, and only the tokens read are real.
func TestRealCache(t *testing.T) {
	env := realEnv(t, "TSUGI_TEST_AGENTS", "TSUGI_TEST_LLAMA_SERVER", "TSUGI_TEST_STUB_GGUF", "TSUGI_TEST_STUB_MODEL")
	template, err := filepath.Abs(filepath.Join(moduleRoot, "scripts", "smollm2.jinja"))
	must(t, err)
	llamaServer := func(t *testing.T, slots int) string {
		return startReplica(t, env[1], env[2], "--chat-template-file", template, "--skip-chat-parsing", "--flash-attn", "on",
			"--parallel", fmt.Sprint(slots), "--ctx-size", fmt.Sprint(slots*jobWindow))
	}
	eachAgent(t, func(t *testing.T, task task) {
		for _, slots := range []int{1, 2} {
			t.Run(fmt.Sprint("llama-server/", slots), func(t *testing.T) {
				address := llamaServer(t, slots)
				calls := doJob(t, task, address, "", "small")
				read := 0
				for i, call := range calls {
					read += integer(member(call.end, "timings", "prompt_n"))
					calls[i].text = member(post(t, address+"/apply-template", call.Body), "prompt")
				}
				reportReading(t, address, calls, slots, read)
			})
			t.Run(fmt.Sprint("ollama/", slots), func(t *testing.T) {
				address, log := startOllama(t, slots)
				told := map[int]string{2: ", concurrency: 2"}[slots] // Ollama does not say how many it has
				calls := doJob(t, task, address, told, env[3])
				read := 0
				for _, match := range ollamaRead.FindAllStringSubmatch(log(), -1) {
					read += integer(match[1])
				}
				for i, call := range calls {
					rendered := post(t, address+call.Path, append([]byte(`{"_debug_render_only":true,`), call.Body[1:]...))
					calls[i].text = member(rendered, "_debug_info", "rendered_template")
				}
				reportReading(t, llamaServer(t, 1), calls, slots, read)
			})
		}
	})
}

// Ollama's prompt_eval_count includes cached tokens, so only its debug log says how many it read.
var ollamaRead = regexp.MustCompile(`"loading cache slot".* remaining=(\d+)`)

func startOllama(t *testing.T, slots int) (url string, log func() string) {
	return startReal(t, "/api/version", func(port string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "ollama", "serve")
		cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "OLLAMA_HOST=127.0.0.1:"+port, "OLLAMA_NO_CLOUD=1", "OLLAMA_DEBUG=1",
			fmt.Sprint("OLLAMA_NUM_PARALLEL=", slots), "OLLAMA_FLASH_ATTENTION=0") // which is slow on a CPU
		return cmd
	})
}

// A realCall is a prompt that a real server has read.
type realCall struct {
	script.Request
	end    []byte // the last frame of the server's reply
	text   string // as its template has it, in JSON
	tokens []int
}

// doJob returns the calls in the order of their ends. The server answers all else by itself, so discovery is real.
func doJob(t *testing.T, task task, address, backendFields, id string) []realCall {
	var mu sync.Mutex
	var calls []realCall
	j := &job{task: task, over: make(chan struct{})}
	model := script.Func(func(req script.Request) script.Reply {
		const oneToken = `,"max_tokens":1,"options":{"num_predict":1}}` // each server lays its own over the earlier member
		frames := post(t, address+req.Path, slices.Concat(req.Body[:len(req.Body)-1], []byte(oneToken)))
		frames = frames[:bytes.LastIndexByte(frames, '}')+1]
		end := bytes.TrimPrefix(frames[bytes.LastIndexByte(frames, '\n')+1:], []byte("data: "))
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, realCall{Request: req, end: end})
		reply := j.reply(req)
		reply.Reading = time.Duration(integer(member(end, "prompt_eval_duration")))
		if cached := integer(member(end, "timings", "cache_n")); cached > 0 && reply.Usage == (script.Usage{}) {
			reply.Usage = script.Usage{Input: cached + integer(member(end, "timings", "prompt_n")), CacheRead: cached, Output: 20}
		}
		return reply
	})
	target, err := url.Parse(address)
	must(t, err)
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(target))
	routes.Handle("/api/chat", model)
	routes.Handle("/v1/chat/completions", model)
	between := httptest.NewServer(routes)
	defer between.Close()
	j.do(t, serve(t, fmt.Sprintf("backends: {real: {url: %q%s}}\nmodels: {real: {backend: real, context: %d, tools: native, id: %q}}\n",
		between.URL, backendFields, jobWindow, id)))
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(calls)
}

// post may be called by any goroutine.
func post(t *testing.T, url string, body []byte) []byte {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}} // llama-server drops a connection after a stream
	resp, err := client.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		t.Error(err)
		return nil
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Errorf("%s: %s, %v: %s", url, resp.Status, err, answer)
	}
	return answer
}

func integer(text string) int {
	n, _ := strconv.Atoi(text) // what is absent counts as 0
	return n
}

// reportReading logs how many tokens a server read again. With one slot, it may read 5% more in all than the least.
func reportReading(t *testing.T, tokenizer string, calls []realCall, slots, read int) {
	shared := make([][]int, len(calls)) // the tokens that any two prompts begin with
	distinct, threads := 0, ""
	for i := range calls {
		must(t, json.Unmarshal([]byte(member(post(t, tokenizer+"/tokenize", []byte(`{"content":`+calls[i].text+`}`)), "tokens")), &calls[i].tokens))
		threads += fmt.Sprint(threadOf(calls[i].Request))
	}
	for i, a := range calls {
		for _, b := range calls {
			n := 0
			for n < min(len(a.tokens), len(b.tokens)) && a.tokens[n] == b.tokens[n] {
				n++
			}
			shared[i] = append(shared[i], n)
		}
		distinct += len(a.tokens) - slices.Max(append([]int{0}, shared[i][:i]...))
	}
	least := leastReading(waitsFor(calls), shared, slots)
	t.Logf("%d calls, by thread %s; %d distinct tokens; read again: %d, at least %d; in all, %+.1f%% over the least",
		len(calls), threads, distinct, read-distinct, least-distinct, 100*float64(read-least)/float64(least))
	if read < distinct && slots == 1 || !strings.Contains(threads, fmt.Sprint(sideThread)) {
		t.Error("want a title, and each token read once")
	}
	if slots == 1 && read > least+least/20 {
		t.Error("want at most 5% over the least")
	}
}

// waitsFor returns, for each call, a bit for every call that must end before it can be made.
func waitsFor(calls []realCall) []uint64 {
	needs := make([]uint64, len(calls))
	for i, call := range calls {
		thread := threadOf(call.Request)
		for k, earlier := range calls[:i] {
			other := threadOf(earlier.Request)
			starts := other == mainThread && thread != sideThread && !bytes.Contains(earlier.Body, []byte(order(1)))
			if other == thread || starts || call.Mentions(finding(other)) {
				needs[i] |= 1 << k
			}
		}
	}
	return needs
}

// leastReading tries every order of the calls in every slot. A slot keeps its last prompt, and nothing else is kept.
func leastReading(needs []uint64, shared [][]int, slots int) int {
	type state struct {
		done uint64
		last [2]int // in each slot, counting from 1
	}
	known := map[state]int{}
	var rest func(state) int
	rest = func(s state) int {
		if least, ok := known[s]; ok || s.done == 1<<len(needs)-1 {
			return least
		}
		least := math.MaxInt
		for i := range needs {
			for slot := 0; slot < slots && s.done&(1<<i) == 0 && needs[i]&^s.done == 0; slot++ {
				read, next := shared[i][i], s
				if s.last[slot] > 0 {
					read -= shared[i][s.last[slot]-1]
				}
				next.done, next.last[slot] = s.done|1<<i, i+1
				least = min(least, read+rest(next))
			}
		}
		known[s] = least
		return least
	}
	return rest(state{})
}
