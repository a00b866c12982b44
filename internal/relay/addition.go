package relay

import (
	"slices"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/repair"
	"tsugi/internal/route"
	"tsugi/internal/seam"
)

// An addition is what one attempt adds to the client's request. The client sees none of it, and none of it stays in the
// history. It only ever comes at the end of the prompt, so the cache stays warm.
type addition struct {
	messages []llm.Message
	reprompt repair.Reprompt // the last of the messages, if that is about the model's own reply
}

func (d *dispatcher) addition(a route.Attempt) addition {
	switch a.Kind {
	case route.Correction:
		about := &d.results[a.About]
		reprompt := repair.Correction(about.response.conv, about.fault.Message.Reveal(), about.broken, a.Constrain)
		messages := about.followedBy(reprompt)
		if len(about.mismatched) > 0 {
			messages = withResults(about.mismatched, func(llm.Call) string { return reprompt.Prompt })
		}
		if reprompt.Schema == nil {
			// A model that is to send its call again need not first make the words its own, which may be another's refusal.
			messages = append(messages, d.continuation(len(about.broken) == 0)...)
		} else if about.response.before != "" { // the reply that it corrects is itself a continuation
			messages = slices.Concat(about.added, messages)
		}
		return addition{messages, reprompt}
	case route.Question:
		about := &d.results[a.About]
		reprompt := repair.Question(*about.unsure, a.Constrain)
		return addition{slices.Concat(about.added, about.followedBy(reprompt)), reprompt}
	case route.Reminder:
		about, reprompt := &d.results[a.About], repair.Reminder()
		return addition{slices.Concat(about.added, about.followedBy(reprompt)), reprompt}
	default: // a follow-up needs nothing of its own: every attempt is shown withheldCalls
		return addition{messages: d.continuation(true)}
	}
}

// followedBy returns what the model wrote, and what it is then asked.
func (r *result) followedBy(reprompt repair.Reprompt) []llm.Message {
	return []llm.Message{llm.Say(llm.Assistant, r.response.written), llm.Say(llm.User, reprompt.Prompt)}
}

// progressNote tells a model that the run is stuck, if that is due.
func (d *dispatcher) progressNote() []llm.Message {
	status, step := d.plan.Progress()
	if step == "" || !slices.Contains(d.plan.Route().OnStuck, config.StuckNote) {
		return nil
	}
	return []llm.Message{llm.Say(llm.User, status.ForModel())}
}

// withheldCalls returns the calls that the ledger has withheld in this request, each with the reason as its result.
func (d *dispatcher) withheldCalls() (messages []llm.Message) {
	for i := range d.results {
		messages = append(messages, d.results[i].withheldMessages...)
	}
	return messages
}

// continuation tells a model what the client already has, if anything. It is a user's message, since providers refuse
// a prefill.
func (d *dispatcher) continuation(withCue bool) []llm.Message {
	sent := d.client.sent.text()
	if strings.TrimSpace(sent) == "" {
		return nil
	}
	cue := seam.Cue(sent)
	for i := range d.results {
		sent = strings.Replace(sent, d.results[i].response.repeats, "", 1)
	}
	how := "Go on from exactly where it stops, and do not repeat any of it."
	if withCue && cue != "" && strings.HasSuffix(strings.TrimSpace(sent), cue) {
		how = "First copy its last words letter for letter, and then go straight on. So your message starts with:\n" + cue
	}
	return []llm.Message{llm.Say(llm.User, "Your reply has been started, and this much of it has already been shown:\n"+
		"<shown>\n"+sent+"\n</shown>\nIt holds no tool call: make any that is needed. Do not mention this note. "+
		"Write the rest of that reply. "+how)}
}

// withResults returns calls that were not run, each with a result that says why.
func withResults(calls []llm.Call, result func(llm.Call) string) []llm.Message {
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
