package effect

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/llm"
)

const (
	lastOrigins = 32 // remembered for this turn, and as many for earlier ones
	lastAnswers = 8  // remembered, as any of them may be the one that the client took
)

// Turn follows the turns of a root run. A subagent's turns end nothing.
type Turn struct {
	Origins []string `json:"origins,omitempty"` // of its requests
	Past    []string `json:"past,omitempty"`    // of earlier turns' requests, to know a late retry from a new turn
	Answers []Answer `json:"answers,omitempty"`
	Doubted bool     `json:"doubted,omitzero"` // the last answer was a refusal, or a request since did not show it
	Summary bool     `json:"summary,omitzero"` // one may have been asked for, which would explain a history that starts over
}

// An Answer is a reply without a call, to a client that has no turn ids. It does not end the turn by itself, since it
// may be lost and the request sent again. Nor does a history that merely looks answered: a summary looks so, and so
// does half a reply. It takes both.
type Answer struct {
	Anchor string `json:"anchor"`        // as in reply
	Skip   int    `json:"skip,omitzero"` // likewise
	Text   string `json:"text"`          // its digest
}

// Leads reports whether the step is one of the root run's main loop. Whatever its client says, a request without tools
// is how a summary is asked for, unless all that it adds is results: some programs leave the tools out then.
func (s Step) Leads() bool {
	if len(s.Request.Tools) > 0 {
		return !s.Run.Subagent && !s.Run.Side
	}
	messages := s.Request.Messages
	if s.Run.Subagent || len(messages) == 0 {
		return false
	}
	last := messages[len(messages)-1]
	return last.Has(llm.BlockResult) && !last.Has(llm.BlockText)
}

// observe reports whether the step shows that the turn has ended, and if so returns that turn's origins.
func (t *Turn) observe(step Step) (origins []string, ended bool) {
	if step.Run.Subagent {
		return nil, false
	}
	from := origin(step)
	fresh := step.Leads() && !slices.Contains(t.Origins, from) && !slices.Contains(t.Past, from)
	switch {
	case step.Run.Turn != "":
		ended = fresh && t.Origins != nil
	case len(t.Answers) > 0:
		ended = t.arrived(step.Request.Messages) ||
			!t.Doubted && !t.Summary && (fresh || !step.Run.Named) && t.startsOver(step)
		t.Doubted = true
	}
	if ended {
		origins = t.Origins
		*t = Turn{Past: keepLast(lastOrigins, t.Past, origins...)}
	}
	if fresh && step.Run.Named {
		t.Origins, t.Summary = keepLast(lastOrigins, t.Origins, from), false
	} else if !step.Leads() && step.Run.Turn == "" && t.Origins != nil {
		t.Summary = true
	}
	return origins, ended
}

func keepLast[T any](n int, list []T, more ...T) []T {
	list = slices.Concat(list, more)
	return list[max(0, len(list)-n):]
}

func (t *Turn) answer(step Step, text string, refusal bool) {
	if !step.Leads() || step.Run.Turn != "" || slices.Contains(t.Past, origin(step)) {
		return
	}
	answer := Answer{Anchor: opening(step.Request.Messages), Text: textDigest(text)}
	for r := range replies(step.Request.Messages) {
		answer.Anchor, answer.Skip = r.anchor, r.skip+1
	}
	t.Answers, t.Doubted = keepLast(lastAnswers, t.Answers, answer), refusal
}

// arrived reports whether a history holds one of the answers in its place, with a user's message after it.
func (t *Turn) arrived(messages []llm.Message) bool {
	for r := range replies(messages) {
		for _, a := range t.Answers {
			if r.anchor == a.Anchor && r.skip == a.Skip && r.next != nil && r.text() == a.Text {
				return true
			}
		}
	}
	return false
}

// startsOver reports whether a request is like those of a client that keeps no history, or only its words or its end:
// it holds no reply at all, or its last is the latest answer.
func (t *Turn) startsOver(step Step) bool {
	last := lastReply(step.Request.Messages)
	return step.Leads() && !step.Run.Compacted &&
		(last.messages == nil || last.skip >= 0 && last.next != nil && last.text() == t.Answers[len(t.Answers)-1].Text)
}

// A reply is one or more assistant messages in a row.
type reply struct {
	messages []llm.Message
	anchor   string       // the id of the last call in it or before it; without one, the opening
	skip     int          // how many replies lie between the anchor and it; -1 if the call is its own
	next     *llm.Message // the user's message that follows it, if any
}

func replies(messages []llm.Message) iter.Seq[reply] {
	return func(yield func(reply) bool) {
		r := reply{anchor: opening(messages), skip: -1}
		for i := 0; i < len(messages); i++ {
			if messages[i].Role != llm.Assistant {
				continue
			}
			start := i
			for r.skip++; i < len(messages) && messages[i].Role == llm.Assistant; i++ {
				for _, block := range messages[i].Blocks {
					if block.Kind == llm.BlockCall {
						r.anchor, r.skip = block.ID, -1
					}
				}
			}
			if r.messages, r.next = messages[start:i], firstOfUser(messages[i:]); !yield(r) {
				return
			}
		}
	}
}

func lastReply(messages []llm.Message) (last reply) {
	for r := range replies(messages) {
		last = r
	}
	return last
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

// origin names what a request is working on: the client's turn, or else the user's message after the last reply that
// had no call. A retry has the same origin, though not the same bytes.
func origin(step Step) string {
	if step.Run.Turn != "" {
		return digest(step.Run.ID, step.Run.Turn)
	}
	last := reply{anchor: opening(step.Request.Messages), skip: -1}
	for r := range replies(step.Request.Messages) {
		if r.skip >= 0 {
			last = r
		}
	}
	return digest(step.Run.ID, last.anchor, strconv.Itoa(last.skip), messageDigest(last.next))
}

func opening(messages []llm.Message) string { return messageDigest(firstOfUser(messages)) }

func messageDigest(message *llm.Message) string {
	if message == nil {
		return ""
	}
	return textDigest(llm.PlainText(message.Blocks))
}

// textDigest ignores white space, which clients trim and add where they join blocks.
func textDigest(text string) string { return digest(strings.Join(strings.Fields(text), "")) }
