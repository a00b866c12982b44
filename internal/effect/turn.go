package effect

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// pastTurns is how many earlier turn ids are remembered, to know a late retry from a new turn.
const pastTurns = 32

// Turn follows the turns of a root run. A subagent's turns end nothing.
type Turn struct {
	ID     string   `json:"id,omitempty"` // the client's, if it sends one
	Past   []string `json:"past,omitempty"`
	Answer *Answer  `json:"answer,omitempty"`
}

// An Answer is a reply without a call, to a client that has no turn ids. It does not end the turn by itself, since it
// may be lost and the request sent again. Nor does a history that merely looks answered: a summary looks so, and so
// does half a reply. It takes both.
type Answer struct {
	Call    string `json:"call,omitempty"`   // the id of the last call before it
	Skip    int    `json:"skip,omitzero"`    // how many replies lie between the two
	Text    string `json:"text"`             // its digest
	Opening string `json:"opening"`          // the digest of the conversation's first message
	Doubted bool   `json:"doubted,omitzero"` // a request has since come without it
}

// Leads reports whether the step's replies can end a turn.
func (s Step) Leads() bool { return !s.delegated() && s.Run.Role != run.Side }

func (s Step) delegated() bool { return s.Run.Parent != "" || s.Run.Role == run.Subagent }

// observe reports whether the step shows that the turn has ended.
func (t *Turn) observe(step Step) bool {
	switch id := step.Run.Turn; {
	case step.delegated():
		return false
	case id != "":
		if !step.Leads() || id == t.ID || slices.Contains(t.Past, id) {
			return false
		}
		last := t.ID
		t.ID, t.Answer = id, nil
		if last != "" {
			t.Past = append(t.Past[max(0, len(t.Past)+1-pastTurns):], last)
		}
		return last != ""
	case t.Answer == nil:
		return false
	case t.Answer.arrived(step.Request.Messages) || t.Answer.leftBehind(step):
		t.Answer = nil
		return true
	default:
		t.Answer.Doubted = true
		return false
	}
}

func (t *Turn) answer(step Step, text string) {
	if !step.Leads() || step.Run.Turn != "" {
		return
	}
	call, skip := next(step.Request.Messages)
	t.Answer = &Answer{Call: call, Skip: skip, Text: textDigest(text), Opening: opening(step.Request)}
}

// retries reports whether the step is a late retry from the time of an effect that has ended.
func (t *Turn) retries(step Step, e *Effect) bool {
	if step.Run.Turn != "" && !step.delegated() {
		return step.Run.Turn != t.ID && step.Run.Turn == e.EndedIn
	}
	// Unnamed conversations that open alike are one run, and the second is no retry of the first.
	return step.Run.Named && slices.Contains(e.Origins, place(step))
}

// arrived reports whether a history holds the answer in its place, with a user's message after it.
func (a *Answer) arrived(messages []llm.Message) bool {
	for r := range replies(messages) {
		if r.call != a.Call || r.skip != a.Skip || !r.followed {
			continue
		}
		var text strings.Builder
		for _, message := range r.messages {
			text.WriteString(llm.PlainText(message.Blocks))
		}
		// A client may edit what it keeps. The place is proof enough, unless another reply has been made there.
		if a.Call != "" && !a.Doubted || textDigest(text.String()) == a.Text {
			return true
		}
	}
	return false
}

// leftBehind reports whether the request that follows the answer starts afresh, as those of a client that keeps no
// history do.
func (a *Answer) leftBehind(step Step) bool {
	if call, skip := next(step.Request.Messages); call != "" || skip > 0 {
		return false
	}
	return step.Leads() && !a.Doubted && !step.Run.Compacted && (!step.Run.Named || opening(step.Request) != a.Opening)
}

// A reply is one or more assistant messages in a row.
type reply struct {
	messages []llm.Message
	call     string // the id of the last call in it or before it
	skip     int    // how many replies lie between that call and it; -1 if the call is its own
	followed bool   // by a user's message
}

func replies(messages []llm.Message) iter.Seq[reply] {
	return func(yield func(reply) bool) {
		lastUser := len(messages) - 1
		for lastUser >= 0 && messages[lastUser].Role != llm.User {
			lastUser--
		}
		r := reply{skip: -1}
		for i := 0; i < len(messages); i++ {
			if messages[i].Role != llm.Assistant {
				continue
			}
			start := i
			for r.skip++; i < len(messages) && messages[i].Role == llm.Assistant; i++ {
				for _, block := range messages[i].Blocks {
					if block.Kind == llm.BlockCall {
						r.call, r.skip = block.ID, -1
					}
				}
			}
			if r.messages, r.followed = messages[start:i], i <= lastUser; !yield(r) {
				return
			}
		}
	}
}

// next returns the call and skip of the reply that would come next, if it made no call.
func next(messages []llm.Message) (call string, skip int) {
	for r := range replies(messages) {
		call, skip = r.call, r.skip+1
	}
	return call, skip
}

// place names a point in a conversation. A retry has the same place, though not the same bytes.
func place(step Step) string {
	req := step.Request
	call, skip := next(req.Messages)
	asked := ""
	for _, message := range slices.Backward(req.Messages) {
		if message.Role == llm.User {
			asked = llm.PlainText(message.Blocks)
			break
		}
	}
	return digest(step.Run.ID, opening(req), call, strconv.Itoa(skip), asked)
}

func opening(req *llm.Request) string {
	for _, message := range req.Messages {
		if message.Role == llm.User {
			return textDigest(llm.PlainText(message.Blocks))
		}
	}
	return ""
}

// textDigest ignores white space, which clients trim and add where they join blocks.
func textDigest(text string) string { return digest(strings.Join(strings.Fields(text), "")) }
