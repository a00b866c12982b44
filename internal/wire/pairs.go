package wire

import (
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
)

// pairCalls gives every call one result, straight after it, under an id that the target takes. An interrupted turn
// or another router can leave a history without that, and a backend would then refuse every later request.
func (p *Prompt) pairCalls() {
	pairer := pairer{prompt: p, used: make(map[string]bool, len(p.Messages)/2), open: map[string][]int{}}
	paired := make([]llm.Message, 0, len(p.Messages)+1)
	for rest := p.Messages; len(rest) > 0; {
		var turn, answer []llm.Message
		turn, rest = span(rest, true)
		answer, rest = span(rest, false)
		if len(answer) == 0 || answer[0].Blocks[0].Kind != llm.BlockOpaque { // which may be the model's own
			turn = p.trimTrailingReasoning(turn)
		}
		pairer.readCalls(turn)
		paired = append(append(paired, turn...), pairer.fitAnswer(answer)...)
	}
	p.Messages = paired
}

// trimTrailingReasoning drops reasoning that led to nothing. An interrupted turn leaves that, and its issuer refuses it.
func (p *Prompt) trimTrailingReasoning(turn []llm.Message) []llm.Message {
	for len(turn) > 0 {
		last := &turn[len(turn)-1]
		n := len(last.Blocks) - 1
		if last.Blocks[n].Kind != llm.BlockReasoning {
			break
		}
		p.LeaveOut("earlier reasoning")
		p.rewriteMessage(last)
		if last.Blocks = last.Blocks[:n]; n == 0 {
			turn = turn[:len(turn)-1]
		}
	}
	return turn
}

// span splits off the leading messages that are the assistant's, or those that are not.
func span(messages []llm.Message, assistant bool) (head, rest []llm.Message) {
	n := 0
	for n < len(messages) && (messages[n].Role == llm.Assistant) == assistant {
		n++
	}
	return messages[:n], messages[n:]
}

type pairer struct {
	prompt *Prompt
	used   map[string]bool  // the target's ids so far
	calls  []pairedCall     // those of the current turn
	open   map[string][]int // which of them still lack a result, by the client's id
}

type pairedCall struct {
	id     string // the target's
	result *llm.Block
}

func (p *pairer) readCalls(turn []llm.Message) {
	p.calls = p.calls[:0]
	if len(p.open) > 0 {
		p.open = map[string][]int{}
	}
	for m := range turn {
		for b := range turn[m].Blocks {
			if call := &turn[m].Blocks[b]; call.Kind == llm.BlockCall {
				p.open[call.ID] = append(p.open[call.ID], len(p.calls))
				if p.fitCall(call) {
					p.prompt.rewriteBlock(call)
					p.prompt.rewriteMessage(&turn[m])
				}
				p.calls = append(p.calls, pairedCall{id: call.ID})
			}
		}
	}
}

// fitCall gives a call back the id and signature that its issuer gave it, or else ones that the target takes.
func (p *pairer) fitCall(call *llm.Block) (edited bool) {
	id, signature := call.ID, call.Signature
	origin, known := p.prompt.origins.call(id)
	issuer := known && origin.backend == p.prompt.Target.Backend
	switch {
	case issuer && origin.signature != "" && !p.prompt.has(quirk.NoSignatures):
		call.Signature = rawjson.Escape(origin.signature)
	case known || !p.prompt.Verbatim || len(signature) == 0 || p.prompt.has(quirk.NoSignatures):
		call.Signature = nil
		if p.prompt.rules().SignedCalls && p.prompt.has(quirk.SignedCalls) {
			call.Signature = rawjson.String("skip_thought_signature_validator") // Gemini's stand-in, for another's call
		}
	}
	if issuer && origin.id != "" && !p.used[origin.id] {
		call.ID = origin.id
	} else if p.used[id] || !p.takesID(id) {
		call.ID = p.deriveID(id)
	}
	p.used[call.ID] = true
	return call.ID != id || string(call.Signature) != string(signature)
}

func (p *pairer) takesID(id string) bool {
	if p.prompt.has(quirk.ShortIDs) {
		return len(id) == 9 && isPlain(id, 9) && !strings.ContainsAny(id, "_-")
	}
	return isPlain(id, p.prompt.rules().MaxCallID)
}

// deriveID depends only on the history before the call, so it is the same on every turn.
func (p *pairer) deriveID(id string) string {
	for seed := id + " " + strconv.Itoa(len(p.used)); ; seed += "+" {
		derived := digest(seed, 9)
		if !p.prompt.has(quirk.ShortIDs) {
			derived = "call_" + digest(seed, 16)
		}
		if !p.used[derived] {
			return derived
		}
	}
}

// fitAnswer returns the messages after a turn: as they are if they start with its results, and rebuilt if not.
func (p *pairer) fitAnswer(answer []llm.Message) []llm.Message {
	inOrder, matched := true, 0
	for m := range answer {
		for b := range answer[m].Blocks {
			block := &answer[m].Blocks[b]
			if block.Kind != llm.BlockResult {
				inOrder = inOrder && matched == len(p.calls)
				continue
			}
			call := p.takeCall(block.ID)
			if call == nil {
				p.prompt.rewriteMessage(&answer[m])
				*block, inOrder = llm.Block{Text: p.prompt.orphanResult(block)}, false
				continue
			}
			if block.ID != call.id {
				block.ID = call.id
				p.prompt.rewriteBlock(block)
				p.prompt.rewriteMessage(&answer[m])
			}
			call.result = block
			matched++
		}
	}
	if inOrder && matched == len(p.calls) {
		return answer
	}
	return p.rebuildAnswer(answer)
}

func (p *pairer) takeCall(id string) *pairedCall {
	waiting := p.open[id]
	if len(waiting) == 0 {
		return nil
	}
	if p.open[id] = waiting[1:]; len(waiting) == 1 {
		delete(p.open, id)
	}
	return &p.calls[waiting[0]]
}

func (p *pairer) rebuildAnswer(answer []llm.Message) (rebuilt []llm.Message) {
	for m := range answer {
		if answer[m].Has(llm.BlockResult) {
			p.prompt.rewriteMessage(&answer[m])
		}
	}
	var results []llm.Block
	for _, call := range p.calls {
		if call.result == nil {
			call.result = &llm.Block{Kind: llm.BlockResult, ID: call.id, IsError: true, Content: []llm.Block{
				llm.TextBlock(llm.NoResult),
			}}
		}
		results = append(results, *call.result)
	}
	if results != nil {
		rebuilt = append(rebuilt, llm.Message{Role: llm.User, Blocks: results})
	}
	for _, message := range answer {
		message.Blocks = slices.DeleteFunc(message.Blocks, func(block llm.Block) bool { return block.Kind == llm.BlockResult })
		if len(message.Blocks) > 0 {
			rebuilt = append(rebuilt, message)
		} else if rebuilt[0].Extra == nil {
			rebuilt[0].Extra = message.Extra
		}
	}
	return rebuilt
}

// orphanResult puts a result whose call is gone into words.
func (p *Prompt) orphanResult(result *llm.Block) rawjson.String {
	text := rawjson.String(`The result of an earlier tool call:\n`)
	for _, part := range result.Content {
		if part.Kind != llm.BlockText {
			p.LeaveOut(part.Kind.String() + " in a result that has no call")
			part.Text = rawjson.String("[" + part.Kind.String() + " left out]")
		}
		text = append(append(text, part.Text...), `\n`...)
	}
	return text
}
