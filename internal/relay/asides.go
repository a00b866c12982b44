package relay

import (
	"slices"

	"tsugi/internal/llm"
)

// What tsugi itself says to a model. The client sees none of it, and none of it stays in the history.

// handOver tells a model what the client already has. It is a user's message, since providers refuse a prefill.
func handOver(sent string) llm.Message {
	return llm.Say(llm.User, "Your reply has been started, and this much of it has already been shown:\n<shown>\n"+sent+
		"\n</shown>\nContinue that same reply from exactly where it stops. Do not repeat any of it, and do not mention "+
		"this note. It holds no tool call: make any that is needed.")
}

// correction shows a model its own bad reply, and what was wrong with it.
func correction(written string, calls []llm.Call, fault *llm.Fault) []llm.Message {
	advice := "Your reply could not be used, and nothing was run: " + fault.Message + ". Send it again, corrected."
	if len(calls) > 0 {
		return answered(calls, func(llm.Call) string { return advice })
	}
	if fault.Kind == llm.Broken && written != "" { // a faulty example must not be corrected into a call
		advice += " If you were only showing a call and did not mean to make it, send the same text unchanged."
	}
	return []llm.Message{llm.Say(llm.Assistant, written), llm.Say(llm.User, advice)}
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
