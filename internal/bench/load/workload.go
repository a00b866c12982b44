//go:build linux

package load

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"strings"
	"sync"
)

// A workload is a kind of conversation, and how many requests of it make a round.
type workload struct {
	name  string
	size  int // of a typical request; 0 for a chat with one tool and no history
	turns int // that follow a conversation's opening request; with 0, each request is a new conversation
	slow  bool

	requests, clients int
}

// Memory that one workload leaves counts in the peak of the next, so they stand in order of size.
var workloads = []workload{
	{name: "small", requests: 500},
	{name: "slow", slow: true},
	{name: "200k", size: 200e3, turns: 20, requests: 200},
	{name: "2m", size: 2e6, turns: 40, requests: 40},
	{name: "held", size: 2e6, slow: true, requests: 16, clients: 16}, // shows the memory of a request in flight
}

const (
	toolName = "Read"
	turnSize = 4000 // the mean of a call and its result
	cached   = `,"cache_control":{"type":"ephemeral"}`
)

// A conversation is an agent's, as Claude Code sends it: each request is the one before, the reply, and a result.
type conversation struct {
	workload
	session string
	history []byte // the body as far as the end of the last block, which a request then marks for caching
	tail    string
	random  *mathrand.Rand
	want    answer
}

func (w workload) newConversation() *conversation {
	c := &conversation{workload: w, session: rand.Text(), random: mathrand.New(mathrand.NewPCG(1, 2)), tail: chatTail()}
	if w.size > 0 {
		c.tail = agentTail()
	}
	c.want = answer{marks: strings.Count(c.tail, mark), slow: w.slow}
	// The turns to come straddle the workload's size.
	target := w.size - len(c.tail) - w.turns*turnSize/2
	c.history = fmt.Appendf(make([]byte, 0, w.size), `{"model":%q,"messages":[{"role":"user","content":[`+
		`{"type":"text","text":"Task %s: find out why the second write is lost, and fix it.`, model, c.session)
	for len(c.history) < target {
		c.history = append(c.history, '"')
		earlier := answer{nonce: rand.Text(), marks: c.want.marks}
		c.addTurn("toolu_"+earlier.nonce, earlier)
	}
	c.ask()
	return c
}

// addTurn adds a reply and its call's result, whose text it leaves open.
func (c *conversation) addTurn(id string, said answer) {
	result := results()[c.random.IntN(len(results()))]
	c.history = fmt.Appendf(c.history, `}]},{"role":"assistant","content":[{"type":"text","text":%s},`+
		`{"type":"tool_use","id":%s,"name":%q,"input":%s}]},`+
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":%[2]s,"content":%[5]s`,
		quote(said.text()), quote(id), toolName, said.arguments(), result[:len(result)-1])
	c.want.marks++
}

// ask closes the last text with the words that tell the backend what to answer.
func (c *conversation) ask() {
	c.want.nonce = rand.Text()
	c.history = fmt.Appendf(c.history, ` %s %t %s"`, ask, c.slow, c.want.nonce)
}

// next moves on to the request after a good reply, whose call had this id.
func (c *conversation) next(id string) {
	c.addTurn(id, c.want)
	c.ask()
}

// body is valid until next is called.
func (c *conversation) body() []byte {
	body := append(append(c.history, cached+`}]}],`...), c.tail...)
	c.history = body[:len(c.history)]
	return body
}

var chatTail = sync.OnceValue(func() string {
	return tail("You are a careful coding assistant. "+mark, tool(toolName, "Reads a file. "+mark))
})

// agentTail has about as much system text, and as many tools, as Claude Code sends.
var agentTail = sync.OnceValue(func() string {
	random := mathrand.New(mathrand.NewPCG(3, 4))
	var tools []string
	for name := range strings.FieldsSeq(toolName + " Write Edit Bash Glob Grep Task WebFetch WebSearch TodoWrite Skill Ask") {
		tools = append(tools, tool(name, fill(random, prose, 2500)))
	}
	return tail(fill(random, prose, 12000), tools...)
})

func tail(system string, tools ...string) string {
	return fmt.Sprintf(`"system":[{"type":"text","text":%s%s}],"tools":[%s],"max_tokens":4096,"stream":true}`,
		quote(system), cached, strings.Join(tools, ","))
}

func tool(name, description string) string {
	return fmt.Sprintf(`{"name":%q,"description":%s,"input_schema":{"type":"object","properties":{`+
		`"file_path":{"type":"string","description":"The absolute path of the file"},`+
		`"offset":{"type":"integer","description":"The line to start from"},`+
		`"limit":{"type":"integer","description":"The number of lines"}},`+
		`"required":["file_path"],"additionalProperties":false}}`, name, quote(description))
}

// results returns JSON strings of source code, most of them short and a few long.
var results = sync.OnceValue(func() []string {
	random := mathrand.New(mathrand.NewPCG(5, 6))
	results := make([]string, 1024)
	for i := range results {
		results[i] = quote(fill(random, code, int(random.ExpFloat64()*turnSize*0.78)))
	}
	return results
})

// Lines of text, in which each @ stands for a name.
var (
	prose = []string{
		"Use `@` when the user asks about @, and prefer it to running @ in the shell.",
		"- The @ parameter must be an absolute path, not a \"relative\" one — see @.",
		"IMPORTANT: never change @ unless it was read first. If @ fails, say so and stop.",
		"<example>\nuser: where is @ set?\nassistant: in src/@.ts\n</example>",
		"",
	}
	code = []string{
		"func (s *@) @(ctx context.Context, @ []byte) (*@, error) {",
		"\tif err := s.@(ctx, @); err != nil && @ > 0 {",
		"\t\treturn nil, fmt.Errorf(\"cannot read %q from @: %w\\n\", @, err)",
		"\t}",
		"\t// The @ is kept until its @ has been written, so that a retry finds it.",
		"    const @ = await @.get(`/api/${@}`, { headers: { \"Accept\": \"application/json\" } });",
		"    @ = re.compile(r\"^\\s*(\\w+)\\.@\")  # 設定を読み込む",
		"        self.@[@] = [@ for @ in @ if @ is not None]",
		"",
	}
	names = strings.Fields("request buffer handler index retryCount payload session config reader result offset queue")
)

// fill returns about size bytes of such lines, and then the mark.
func fill(random *mathrand.Rand, lines []string, size int) string {
	var text strings.Builder
	for text.Len() < size {
		for i, part := range strings.Split(lines[random.IntN(len(lines))], "@") {
			if i > 0 {
				text.WriteString(names[random.IntN(len(names))])
			}
			text.WriteString(part)
		}
		text.WriteByte('\n')
	}
	return text.String() + mark
}
