package live

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/bench"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
	"tsugi/internal/schema"
)

// tools are declared in every request, so that a model has to choose, and so that its prompt cache holds.
var tools = []bench.Function{
	{Name: "read_file", Description: "Read a file.", Parameters: jsontext.Value(
		`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`)},
	{Name: "write_file", Description: "Write text to a file.", Parameters: jsontext.Value(
		`{"type":"object","properties":{"path":{"type":"string"},"text":{"type":"string"}},"required":["path","text"]}`)},
	{Name: "run_command", Description: "Run a shell command.", Parameters: jsontext.Value(
		`{"type":"object","properties":{"command":{"type":"string"}},"required":["command"]}`)},
	{Name: "add", Description: "Add two integers.", Parameters: jsontext.Value(
		`{"type":"object","properties":{"a":{"type":"integer"},"b":{"type":"integer"}},"required":["a","b"]}`)},
}

// A prompt is one kind of request. In its texts $w, $v, $a and $b stand for two words and two numbers that change
// with each request, or at temperature 0 a cell would be one reply counted many times.
type prompt struct {
	name, user, tool string
	arguments        []string // each is right
}

var prompts = []prompt{
	{"path", "Read the file src/$w/$v.go", "read_file", []string{`{"path":"src/$w/$v.go"}`}},
	{"numbers", "Add $a and $b with the add tool.", "add", []string{`{"a":$a,"b":$b}`, `{"a":$b,"b":$a}`}},
	{"quotes", `Run this command: grep "$w $v" log.txt`, "run_command", []string{
		`{"command":"grep \"$w $v\" log.txt"}`, `{"command":"grep '$w $v' log.txt"}`,
	}},
	{"lines", "Write these two lines to the file $w.txt:\n$v\n$a", "write_file", []string{
		`{"path":"$w.txt","text":"$v\n$a"}`, `{"path":"$w.txt","text":"$v\n$a\n"}`,
	}},
}

// Their number is odd, so that word pairs come round only after 121 requests.
var words = strings.Fields("cache parser token river stone queue maple socket index amber route")

// Prompts names the prompts.
func Prompts() (names []string) {
	for _, p := range prompts {
		names = append(names, p.name)
	}
	return names
}

// promptOf returns the words of a cell's nth request. The name is one of Prompts.
func promptOf(name string, n int) prompt {
	p, count := prompts[slices.Index(Prompts(), name)], len(words)
	fill := strings.NewReplacer("$w", words[n%count], "$v", words[(n+n/count+1)%count],
		"$a", fmt.Sprint(12+7*n), "$b", fmt.Sprint(30+n*13%61))
	p.user, p.arguments = fill.Replace(p.user), slices.Clone(p.arguments)
	for i := range p.arguments {
		p.arguments[i] = fill.Replace(p.arguments[i])
	}
	return p
}

func (p prompt) conversation() repair.Conversation {
	conv := repair.Conversation{User: func() string { return p.user }}
	for _, tool := range tools {
		conv.Tools = append(conv.Tools, llm.Tool{Name: tool.Name, Schema: tool.Parameters})
	}
	return conv
}

// judge scores a reply's structured calls as a client would get them, with no conversion.
func (p prompt) judge(calls []llm.Call) bench.Outcome {
	same := func(a, b llm.Call) bool { return a.Name == b.Name && schema.Equal(a.Arguments, b.Arguments) }
	wanted := func(arguments string) bool {
		return same(calls[0], llm.Call{Name: p.tool, Arguments: []byte(arguments)})
	}
	if len(calls) == 0 {
		return NoCall
	}
	if fitted, err := repair.CheckCalls(p.conversation(), slices.Clone(calls)); err != nil || !slices.EqualFunc(fitted, calls, same) {
		return Invalid
	}
	if len(calls) == 1 && slices.ContainsFunc(p.arguments, wanted) {
		return Right
	}
	return Wrong
}

// request returns what is sent both directly and via tsugi. The two share its seed, so where a server heeds
// that, what differs between them is tsugi and not chance.
func (s *Sample) request() bench.Request {
	request := bench.NewRequest(s.Subject, tools, s.Temperature, s.N+1)
	for i := range s.Depth {
		earlier, id := promptOf(prompts[i%len(prompts)].name, 1000+i), fmt.Sprint("call_", i)
		call := bench.Tool{ID: id, Type: "function", Function: bench.Function{Name: earlier.tool, Arguments: earlier.arguments[0]}}
		request.Messages = append(request.Messages,
			bench.Message{Role: "user", Content: earlier.user},
			bench.Message{Role: "assistant", Calls: []bench.Tool{call}},
			bench.Message{Role: "tool", CallID: id, Content: "ok"},
			bench.Message{Role: "assistant", Content: "Done."})
	}
	request.Messages = append(request.Messages, bench.Message{Role: "user", Content: promptOf(s.Prompt, s.N).user})
	return request
}
