package run

import (
	"bytes"
	"iter"
	"slices"

	"tsugi/internal/lazy"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A History is an unnamed conversation, as one request has it. It yields the hashes from which the store tells its run.
// They are stored, as the run's path, so they must never change.
type History struct {
	caller   string
	messages []llm.Message
	prefix   Prefix
}

// HistoryOf leaves out a last message of the assistant's, which is only the start of a reply.
func HistoryOf(caller string, req *llm.Request, prefix Prefix) History {
	return History{caller, req.Messages[:BeforeReply(req.Messages)], prefix}
}

// BeforeReply returns the number of messages before those of the assistant's that end a history.
func BeforeReply(messages []llm.Message) int {
	if before, _, after := LastReply(messages); len(after) == 0 {
		return len(before)
	}
	return len(messages)
}

// Len returns the number of messages.
func (h History) Len() int { return len(h.messages) }

// Opening returns the number of messages before the first reply.
func (h History) Opening() int {
	if i := slices.IndexFunc(h.messages, func(m llm.Message) bool { return m.Role == llm.Assistant }); i >= 0 {
		return i
	}
	return len(h.messages)
}

// Replies yields each reply after the number of messages before it, the last one first.
func (h History) Replies() iter.Seq2[int, []llm.Message] {
	return func(yield func(int, []llm.Message) bool) {
		before, reply, _ := LastReply(h.messages)
		for len(reply) > 0 && yield(len(before), reply) {
			before, reply, _ = LastReply(before)
		}
	}
}

// Said stands for the system text and the first n messages, word for word.
func (h History) Said(n int) int64 {
	sum := newHasher()
	sum.string(h.caller)
	sum.hash(h.prefix.system)
	sum.hash(h.chain(n))
	return int64(short(sum.sum()))
}

func (h History) chain(n int) Hash {
	if n == 0 {
		return Hash{}
	}
	return h.prefix.Messages[n-1]
}

// A Step stands for one reply, or for one block of a user's message. It is a hash after the kind of that block.
type Step [8]byte

// IsResult reports whether the step is a tool's result, which clients prune.
func (s Step) IsResult() bool { return s[0] == byte(llm.BlockResult) }

// Steps returns the steps of the messages from one index to another. Reasoning, system messages and an agent's notes are no
// part of them, since a client may send a request again without these.
func (h History) Steps(from, to int) (steps []Step) {
	sum := newHasher()
	step := func(kind llm.BlockKind) {
		hash := sum.sum()
		hash[0] = byte(kind)
		steps = append(steps, Step(hash[:]))
	}
	for i := from; i < to; i++ {
		switch message := &h.messages[i]; message.Role {
		case llm.Assistant:
			for j := range message.Blocks {
				if message.Blocks[j].Kind != llm.BlockReasoning {
					sum.block(&message.Blocks[j])
				}
			}
			if h.messages[i+1].Role != llm.Assistant {
				step(llm.BlockCall)
			}
		case llm.User:
			for _, block := range withoutNotes(message.Blocks) {
				sum.block(&block)
				step(block.Kind)
			}
		default:
		}
	}
	return steps
}

// escapedNote is agentNote with the space around it, as JSON spells them.
var escapedNote = lazy.Regexp(`(?:\\n| )*(?:<|\\u003[cC])system-reminder.*?/system-reminder(?:>|\\u003[eE])(?:\\n| )*`)

func withoutNote(text rawjson.String) rawjson.String {
	if !bytes.Contains(text, []byte("system-reminder")) {
		return text
	}
	return escapedNote().ReplaceAll(text, nil)
}

func withoutNotes(blocks []llm.Block) (kept []llm.Block) {
	for _, block := range blocks {
		block.Text, block.Content = withoutNote(block.Text), withoutNotes(block.Content)
		if block.Kind != llm.BlockText || len(block.Text) > 0 {
			kept = append(kept, block)
		}
	}
	return kept
}

// Ending stands for the opening without the system text, and for how the first n messages end: in the first line of the
// user's words, or in the id of a result. A client that rewrites a history leaves these.
func (h History) Ending(n int) int64 {
	sum := newHasher()
	first := slices.IndexFunc(h.messages, func(m llm.Message) bool { return m.Role == llm.User })
	sum.hash(h.chain(max(h.Opening(), first+1))) // the assistant may greet first
	for _, message := range slices.Backward(h.messages[min(n, h.Opening()):n]) {
		if blocks := withoutNotes(message.Blocks); message.Role == llm.User && len(blocks) > 0 {
			line, _, _ := bytes.Cut(blocks[len(blocks)-1].Text, []byte(`\n`))
			sum.bytes(line)
			sum.string(blocks[len(blocks)-1].ID)
			break
		}
	}
	return int64(short(sum.sum()))
}

// IsRandomID reports whether a call's id is too long to be a counter.
func IsRandomID(id string) bool { return len(id) >= 20 }

// Telling reports whether a reply is more than a stock phrase or a numbered call, which any history might hold.
func Telling(reply []llm.Message) bool {
	const longAnswer = 100
	for block := range (&llm.Request{Messages: reply}).Blocks {
		if block.Kind == llm.BlockCall && IsRandomID(block.ID) || block.Kind == llm.BlockText && len(block.Text) >= longAnswer {
			return true
		}
	}
	return false
}

// Mark stands for a reply among those to this opening: its first call, or else its text. It is 0 for a stock phrase.
func (h History) Mark(reply []llm.Message) int64 {
	sum := newHasher()
	sum.hash(h.prefix.system)
	sum.hash(h.chain(h.Opening()))
	for block := range (&llm.Request{Messages: reply}).Blocks {
		if block.Kind == llm.BlockCall {
			arguments, _ := rawjson.Parse(block.Arguments) // what does not parse is left out
			sum.string(block.ID)
			sum.bytes(new(rawjson.Writer).Compact(arguments).B)
			return int64(short(sum.sum()))
		}
	}
	if !Telling(reply) {
		return 0
	}
	sum.string(replyDigest(reply))
	return int64(short(sum.sum()))
}

// A Place is a point in an unnamed run: so many steps after its opening.
type Place struct {
	Run  string
	Step int
}

// Fork returns the same point in the run of the conversations that part from this one here, with that step.
func (p Place) Fork(step Step) Place {
	h := newHasher()
	h.string(p.Run)
	h.int(p.Step)
	h.bytes(step[:])
	return Place{nameOf(h.sum()), p.Step}
}

// Anew returns the same point in the run of the next conversation that has these words.
func (p Place) Anew() Place { return p.Fork(Step{}) }

// At returns the identity of an unnamed request that stands there.
func (id Identity) At(p Place) Identity {
	id.ID, id.Root, id.Step = p.Run, p.Run, p.Step
	return id
}
