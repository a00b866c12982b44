package progress

import (
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/run"
	"tsugi/internal/shell"
)

// mostCalls bounds the search for each call's result. No model makes as many at once.
const mostCalls = 256

// A round is the calls of one reply, with their results. Calls that are made together count as one, since a model may
// well read several files again at once.
type round struct {
	calls []call
	id    uint64 // of its calls and results, in any order; set if they are all repeats
}

type call struct {
	block *llm.Block
	id    uint64        // of its tool and arguments
	after []llm.Message // what the client added, its result among that
}

// roundsOf returns those since the model last answered, or the user last spoke. asked says whether it was the user.
func roundsOf(messages []llm.Message) (rounds []round, asked bool) {
	parser := new(rawjson.Parser)
	for {
		before, reply, after := run.LastReply(messages)
		words := run.Asked(after)
		if _, _, between := run.LastReply(before); words != "" && hasResult(after) && hasResult(between) && words == run.Asked(between) {
			words = "" // those that follow one result after another are a program's
		}
		var r round
		for i := range reply {
			r.calls = appendCalls(r.calls, &reply[i], after, parser)
		}
		if words != "" || r.calls == nil || len(after) > mostCalls || len(r.calls) > mostCalls {
			slices.Reverse(rounds)
			return rounds, words != ""
		}
		rounds, messages = append(rounds, r), before
	}
}

func hasResult(messages []llm.Message) bool {
	return slices.ContainsFunc(messages, func(m llm.Message) bool { return m.Has(llm.BlockResult) })
}

func (c *call) resultBlock() *llm.Block {
	for _, message := range c.after {
		for i := range message.Blocks {
			if b := &message.Blocks[i]; b.Kind == llm.BlockResult && b.ID == c.block.ID {
				return b
			}
		}
	}
	return nil
}

// waits reports whether a round of repeats lets time pass.
func (r *round) waits() bool {
	return slices.ContainsFunc(r.calls, func(c call) bool {
		result := c.resultBlock()
		return shell.Waits(c.block.Name, c.block.Arguments, llm.PlainText(result.Content), result.IsError)
	})
}

func (r *round) edits() bool {
	return slices.ContainsFunc(r.calls, func(c call) bool { return shell.Edits(c.block.Name) })
}

// mostRepeated returns the most rounds in a row that make no new call. Where that is few, no result need be read.
func mostRepeated(rounds []round) (most int) {
	made, streak := make(map[uint64]bool, len(rounds)), 0
	for _, r := range rounds {
		streak++
		for _, c := range r.calls {
			if !made[c.id] {
				made[c.id], streak = true, 0
			}
		}
		most = max(most, streak)
	}
	return most
}

// A memory is what a turn has seen. Most calls are made once, and their results need never be read.
type memory struct {
	first map[uint64]*call // by its id
	pairs map[uint64]bool  // of a call that was repeated and a result
}

// add reports whether a round has anything new.
func (m memory) add(r *round) (news bool) {
	for i := range r.calls {
		c := &r.calls[i]
		first, repeated := m.first[c.id]
		if !repeated {
			m.first[c.id], news = c, true
			continue
		}
		if first != nil {
			m.pairs[pair(c.id, first.resultID())], m.first[c.id] = true, nil
		}
		result := c.resultID()
		id := pair(c.id, result)
		news = news || result == 0 || !m.pairs[id]
		m.pairs[id], r.id = true, r.id+id
	}
	return news
}
