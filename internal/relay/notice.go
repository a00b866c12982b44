package relay

import (
	"cmp"
	"fmt"

	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/wire/wires"
)

// notice returns a reply of tsugi's own, which ends the turn after whatever the client already has. An agent would
// retry an error. It compacts by the count of tokens.
func (d *dispatcher) notice(text string, tokens int) reply {
	if !d.client.sent.empty() {
		text = "\n\n" + text
	}
	return reply{
		head: d.req.head(route.Attempt{Tokens: tokens}), path: PathText, notice: true,
		events: []llm.Event{{Kind: llm.EventText, Text: text}}, end: llm.End{Usage: llm.Usage{Input: tokens}},
	}
}

// stuckNotice says what repeats, and why no model has taken over.
func (d *dispatcher) stuckNotice() reply {
	status, _ := d.plan.Progress()
	return d.notice(status.ForUser(d.plan.WhyNoSuccessor()), d.plan.Tokens())
}

// cutNotice tells of a call that a limit or a filter cut. The reply stops as the model's did, if the limit was the
// client's own, which an agent knows how to go on from, or if the client would not retry a filtered reply.
func (d *dispatcher) cutNotice(cut *result) reply {
	end := llm.End{Usage: cut.response.end.End.Usage}
	end.Usage.Input = cmp.Or(end.Usage.Input, cut.attempt.Tokens)
	note, asModel := NoteCut, cut.attempt.MaxTokens > 0 && cut.attempt.MaxTokens == d.body.MaxTokens
	text := fmt.Sprintf("tsugi: the reply reached its limit after %d tokens, in the middle of a tool call, so that call was "+
		"not made. Do the work in smaller calls. "+
		"The limit is the least that the client, the model, its window and the budget allow.", end.Usage.Output)
	if cut.cutBy == llm.StopRefusal {
		note, asModel = NoteFiltered, !wires.Named(d.body.Wire).Client.RetriesFiltered
		text = "tsugi: the provider's content filter ended the reply in the middle of a tool call, so that call was not made."
	}
	if d.record.Note(note, cut.attempt.Model.Name); asModel {
		end.Stop = cut.cutBy
	}
	reply := d.notice(text, end.Usage.Input)
	reply.model, reply.head, reply.end, reply.lastResort = cut.attempt.Model.Name, d.req.head(cut.attempt), end, true
	return reply
}
