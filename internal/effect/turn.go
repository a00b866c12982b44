package effect

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/run"
)

const (
	pastTurns   = 32 // earlier turn ids that are remembered, to know a late retry from a new turn
	lastAnswers = 8  // answers that are remembered, any of which may be the one that the client took
)

// Turn follows the turns of a root run. A subagent's turns end nothing.
type Turn struct {
	ID      string   `json:"id,omitempty"` // the client's, if it sends one
	Past    []string `json:"past,omitempty"`
	Answers []Answer `json:"answers,omitempty"`
	Doubted bool     `json:"doubted,omitzero"` // a request has come since the last answer, and did not show it
}

// An Answer is a reply without a call, to a client that has no turn ids. It does not end the turn by itself, since it
// may be lost and the request sent again. Nor does a history that merely looks answered: a summary looks so, and so
// does half a reply. It takes both.
type Answer struct {
	Call    string `json:"call,omitempty"` // the id of the last call before it
	Skip    int    `json:"skip,omitzero"`  // how many replies lie between the two
	Text    string `json:"text"`           // its digest
	Opening string `json:"opening"`        // the digest of the conversation's first message
}

// Leads reports whether the step is one of the root run's main loop. A request without tools is not, whatever its
// client says: that is how a summary is asked for.
func (s Step) Leads() bool {
	return !s.delegated() && s.Run.Role != run.Side && len(s.Request.Tools) > 0
}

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
		if t.ID, t.Answers = id, nil; last != "" {
			t.Past = keepLast(pastTurns, t.Past, last)
		}
		return last != ""
	case t.Answers == nil:
		return false
	case t.arrived(step.Request.Messages) || t.leftBehind(step):
		t.Answers, t.Doubted = nil, false
		return true
	default:
		t.Doubted = true
		return false
	}
}

func keepLast[T any](n int, list []T, item T) []T { return append(list[max(0, len(list)+1-n):], item) }

func (t *Turn) answer(step Step, text string) {
	if !step.Leads() || step.Run.Turn != "" {
		return
	}
	answer := Answer{Text: textDigest(text), Opening: opening(step.Request)}
	for r := range replies(step.Request.Messages) {
		answer.Call, answer.Skip = r.call, r.skip+1
	}
	t.Answers, t.Doubted = keepLast(lastAnswers, t.Answers, answer), false
}

// retries reports whether the step is a late retry from the time of an effect that has ended.
func (t *Turn) retries(step Step, e *Effect) bool {
	if step.Run.Turn != "" && !step.delegated() {
		return step.Run.Turn != t.ID && step.Run.Turn == e.EndedIn
	}
	// Unnamed conversations that open alike are one run, and the second is no retry of the first.
	return step.Run.Named && slices.Contains(e.Origins, origin(step))
}

// arrived reports whether a history holds one of the answers in its place, with a user's message after it.
func (t *Turn) arrived(messages []llm.Message) bool {
	for r := range replies(messages) {
		for _, a := range t.Answers {
			if r.call == a.Call && r.skip == a.Skip && r.next != nil && r.text() == a.Text {
				return true
			}
		}
	}
	return false
}

// leftBehind reports whether the request that follows an answer starts afresh, as those of a client that keeps no
// history do.
func (t *Turn) leftBehind(step Step) bool {
	if t.Doubted || !step.Leads() || step.Run.Compacted ||
		slices.ContainsFunc(step.Request.Messages, func(m llm.Message) bool { return m.Role == llm.Assistant }) {
		return false
	}
	return !step.Run.Named || opening(step.Request) != t.Answers[len(t.Answers)-1].Opening
}

// A reply is one or more assistant messages in a row.
type reply struct {
	messages []llm.Message
	call     string       // the id of the last call in it or before it
	skip     int          // how many replies lie between that call and it; -1 if the call is its own
	next     *llm.Message // the user's message that follows it, if any
}

func replies(messages []llm.Message) iter.Seq[reply] {
	return func(yield func(reply) bool) {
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
			if r.messages, r.next = messages[start:i], firstOfUser(messages[i:]); !yield(r) {
				return
			}
		}
	}
}

func (r reply) text() string {
	var text strings.Builder
	for _, message := range r.messages {
		text.WriteString(llm.PlainText(message.Blocks))
	}
	return textDigest(text.String())
}

func firstOfUser(messages []llm.Message) *llm.Message {
	if i := slices.IndexFunc(messages, func(m llm.Message) bool { return m.Role == llm.User }); i >= 0 {
		return &messages[i]
	}
	return nil
}

// origin names what a request is working on: the user's message after the last reply that had no call. A retry has the
// same origin, though not the same bytes.
func origin(step Step) string {
	last := reply{skip: -1}
	for r := range replies(step.Request.Messages) {
		if r.skip >= 0 {
			last = r
		}
	}
	return digest(step.Run.ID, opening(step.Request), last.call, strconv.Itoa(last.skip), messageDigest(last.next))
}

func opening(req *llm.Request) string { return messageDigest(firstOfUser(req.Messages)) }

func messageDigest(message *llm.Message) string {
	if message == nil {
		return ""
	}
	return textDigest(llm.PlainText(message.Blocks))
}

// textDigest ignores white space, which clients trim and add where they join blocks.
func textDigest(text string) string { return digest(strings.Join(strings.Fields(text), "")) }
