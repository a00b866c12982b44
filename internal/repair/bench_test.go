package repair

import (
	"fmt"
	"strings"
	"testing"

	"tsugi/internal/llm"
)

// agentConversation has as many tools as a coding agent with a few MCP servers.
func agentConversation(b *testing.B) Conversation {
	tools := testTools(b)
	for i := len(tools); i < 100; i++ {
		tools = append(tools, llm.Tool{Name: fmt.Sprintf("mcp__server__tool_%d", i)})
	}
	return Conversation{Tools: tools}
}

func benchmarkStream(b *testing.B, reply string, size int) {
	conv, chunks := agentConversation(b), inChunks(reply, size)
	b.SetBytes(int64(len(reply)))
	var events []llm.Event
	for b.Loop() {
		s := NewScanner(conv)
		for _, chunk := range chunks {
			events = s.Feed(events[:0], chunk)
		}
		s.End(false)
	}
}

func BenchmarkProse(b *testing.B) {
	for _, prose := range []struct{ name, paragraph string }{
		{"plain", "The cache keeps each entry until it is evicted, so a second request is cheap. When two requests race, " +
			"the later one waits for the first. It then reads what the first one stored.\n\n"},
		{"markdown", "The cache keeps each entry until it is evicted, so a second request is cheap. Read the `Get` method " +
			"in cache.go to see how. When two requests race, the later one waits for the first (see the lock).\n\n"},
		{"japanese", "キャッシュは追い出されるまで各エントリを保持するので、二回目のリクエストは安価です。詳しくは実装を参照してください。\n\n"},
		{"code", "Here it is:\n\n```go\nfunc (c *Cache) Get(key string) []byte {\n\treturn c.entries[key]\n}\n```\n\n"},
	} {
		for _, size := range []int{4, 64, 4096} {
			b.Run(fmt.Sprintf("%s/chunk=%d", prose.name, size), func(b *testing.B) {
				benchmarkStream(b, strings.Repeat(prose.paragraph, 1<<16/len(prose.paragraph)), size)
			})
		}
	}
}

// BenchmarkHostile runs each shape at two lengths. Time is linear if both have about the same MB/s.
func BenchmarkHostile(b *testing.B) {
	for _, shape := range []string{
		`{"name":`, `{id:"`, `{id:<escape>`, "echo(", "[", "<", "`", " ", "<tool_call>", "<function=echo>", "<parameter=a>", `<echo a="`, "<echo><a>",
		"</function>x", "`<tool_call>", "` <tool_call>{", "a.[ARGS]{",
		"<think>", "</think>", "<|im_end|>", "```\n", "Read\n", "ping()\n", "So: ping() is. ", "I'll run it.\nping()\n",
	} {
		for _, times := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%q/times=%d", shape, times), func(b *testing.B) {
				benchmarkStream(b, strings.Repeat(shape, times), 4)
			})
		}
	}
}

func BenchmarkCall(b *testing.B) {
	content := marshal(strings.Repeat("\tfmt.Println(\"a line of a file\")\n", 3000))
	b.Run("small", func(b *testing.B) { benchmarkStream(b, "I'll list the files.\n"+taggedLs, 4) })
	b.Run("100KB", func(b *testing.B) { benchmarkStream(b, `Write(file_path="a.go", content=`+content+")", 4) })
}

func BenchmarkNewScanner(b *testing.B) {
	conv := agentConversation(b)
	for b.Loop() {
		NewScanner(conv)
	}
}
