package relay

import (
	"regexp"
	"slices"
	"strings"

	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
	"tsugi/internal/run"
)

// recentMessages is how far back repair looks for text that a reply may be a copy of.
const recentMessages = 12

// newConversation tells repair which tools can be called, and where the conversation stands.
func (t *try) newConversation() repair.Conversation {
	req := *t.Request
	req.Tools = effect.Relax(t.config.Effects, req.Tools)
	conv := repair.Conversation{
		Tools: req.Tools, Disallowed: slices.Clip(t.denied), Forced: req.Choice.Mode == llm.ChoiceRequired,
		Working: func() bool { return run.InToolLoop(req.Messages) },
		User:    func() string { return lastWords(req.Messages) },
		Results: func() []string { return quotable(req.Messages) },
	}
	barred := func(tool llm.Tool) bool { return tool.Form == llm.Hosted || !t.chosen(tool.Name) }
	for _, tool := range req.Tools {
		if barred(tool) {
			conv.Disallowed = append(conv.Disallowed, tool.Name)
		}
	}
	if len(conv.Disallowed) > len(t.denied) {
		conv.Tools = slices.DeleteFunc(slices.Clone(req.Tools), barred)
	}
	for alias, name := range t.prompt.Renamed {
		if tool := req.Tool(name); t.chosen(name) {
			conv.Tools = append(slices.Clip(conv.Tools), llm.Tool{Name: alias, Schema: tool.Schema})
		}
	}
	return conv
}

func (t *try) chosen(tool string) bool {
	choice := t.Request.Choice
	return choice.Mode != llm.ChoiceNone && (len(choice.Only) == 0 || slices.Contains(choice.Only, tool))
}

// deferredTools returns those of the called tools that the client has only named in a message, and will still run.
func (t *try) deferredTools(calls []llm.Call) (tools []llm.Tool) {
	req := t.Request
	if !slices.ContainsFunc(req.Tools, func(tool llm.Tool) bool { return tool.Deferred || tool.Name == "ToolSearch" }) {
		return nil
	}
	for _, call := range calls {
		allowed := t.chosen(call.Name) && !t.denies(call.Name) && !t.Model.DenyTools.Match(call.Name)
		if req.Tool(call.Name) == nil && allowed && isListed(req, call.Name) {
			tools = append(tools, llm.Tool{Name: call.Name})
		}
	}
	return tools
}

// isListed reports whether a name stands as an item of a list. That of an MCP tool is no word, and may stand anywhere.
func isListed(req *llm.Request, tool string) bool {
	pattern := `(?m)(^[-* ]*|[:,] )` + regexp.QuoteMeta(tool) + `\b *($|[:,.<])`
	if strings.Contains(tool, "__") {
		pattern = `(^|[^\w-])` + regexp.QuoteMeta(tool) + `($|[^\w-])`
	}
	word, err := regexp.Compile(pattern)
	if err != nil || tool == "" {
		return false
	}
	return word.MatchString(llm.PlainText(req.System)) || slices.ContainsFunc(req.Messages, func(m llm.Message) bool {
		return m.Role != llm.Assistant && word.MatchString(llm.PlainText(m.Blocks))
	})
}

func lastWords(messages []llm.Message) string {
	for _, message := range slices.Backward(messages) {
		if words := run.UserWords(message); words != "" {
			return words
		}
	}
	return ""
}

// quotable returns the recent results and user text, but for the user's last words.
func quotable(messages []llm.Message) (texts []string) {
	last := lastWords(messages)
	for _, message := range messages[max(0, len(messages)-recentMessages):] {
		if message.Role == llm.User && run.UserWords(message) != last {
			texts = append(texts, llm.PlainText(message.Blocks))
		}
		for _, block := range message.Blocks {
			if block.Kind == llm.BlockResult {
				texts = append(texts, llm.PlainText(block.Content))
			}
		}
	}
	return texts
}
