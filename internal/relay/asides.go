package relay

import (
	"slices"
	"strings"

	"tsugi/internal/llm"
)

// What tsugi itself says to a model. The client sees none of it, and none of it stays in the history.

// handOver tells a model what the client already has, if anything. It is a user's message, since providers refuse a
// prefill.
func (x *exchange) handOver() []llm.Message {
	sent := x.sent.text()
	if strings.TrimSpace(sent) == "" {
		return nil
	}
	for _, repeats := range x.repeats {
		sent = strings.Replace(sent, repeats, "", 1)
	}
	return []llm.Message{llm.Say(llm.User, "Your reply has been started, and this much of it has already been shown:\n"+
		"<shown>\n"+sent+"\n</shown>\nContinue that same reply from exactly where it stops. Do not repeat any of it, and "+
		"do not mention this note. It holds no tool call: make any that is needed.")}
}

// answered returns calls that were not run, each with a result that says why.
func answered(calls []llm.Call, result func(llm.Call) string) []llm.Message {
	results := llm.Message{Role: llm.User}
	for _, call := range calls {
		results.Blocks = append(results.Blocks, llm.Block{
			Kind: llm.BlockResult, ID: call.ID, Content: []llm.Block{llm.TextBlock(result(call))},
		})
	}
	return []llm.Message{llm.ReplyMessage([]llm.Event{{Kind: llm.EventEnd, End: &llm.End{Calls: calls}}}), results}
}

// withoutResultMedia returns the request with words in place of the media in its results, or nil if there is none.
func withoutResultMedia(req *llm.Request) (worded *llm.Request) {
	isMedia := func(part llm.Block) bool { return part.Media != nil }
	for m, message := range req.Messages {
		for b, result := range message.Blocks {
			if !slices.ContainsFunc(result.Content, isMedia) {
				continue
			}
			if worded == nil {
				worded = req.With()
			}
			note := llm.TextBlock("[Media that the tool returned was left out: this model cannot read it.]")
			blocks := slices.Clone(worded.Messages[m].Blocks)
			blocks[b] = llm.Block{
				Kind: llm.BlockResult, ID: result.ID, IsError: result.IsError, Mark: result.Mark,
				Content: append(slices.DeleteFunc(slices.Clone(result.Content), isMedia), note),
			}
			worded.Messages[m] = llm.Message{Role: message.Role, Blocks: blocks}
		}
	}
	return worded
}
