package run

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

// A TurnLog finds the ends of a root run's turns, through retries, lost replies and summaries. A subagent's turns end
// nothing. It is stored with the run's effects.
type TurnLog struct {
	Origins []string `json:"origins,omitempty"` // of this turn's requests
	Past    []string `json:"past,omitempty"`    // of earlier turns' requests, to know a late retry from a new turn
	Answers []Answer `json:"answers,omitempty"`
	Doubted bool     `json:"doubted,omitzero"` // the last answer was a refusal, or a request since did not show it
	Summary bool     `json:"summary,omitzero"` // one may have been asked for, which would explain a history that starts over
}

// An Answer is a reply without a call, to a client that has no turn ids. It does not end the turn by itself, since it
// may be lost and the request sent again. Nor does a history that merely looks answered: a summary looks so, and so
// does half a reply. It takes both.
type Answer struct {
	Anchor string `json:"anchor"`        // as in placedReply
	Skip   int    `json:"skip,omitzero"` // likewise
	Text   string `json:"text"`          // its digest
}

// EndsByAnswer reports whether an answer to this request could end the root run's turn.
func EndsByAnswer(id Identity, req *llm.Request) bool { return id.Turn == "" && inMainLoop(id, req) }

// MayEraseCalls reports whether a request may ask for a summary of calls, after which only the log's note of it tells a
// history that starts over from a new turn.
func MayEraseCalls(id Identity, req *llm.Request) bool {
	return id.Named && id.Turn == "" && !id.ofSubagent() && !inMainLoop(id, req) && hasCall(req.Messages)
}

// inMainLoop reports whether a request is one of the root run's own. Whatever its client says, a request without tools
// is how a summary is asked for, unless all that it adds is results: some programs leave the tools out then.
func inMainLoop(id Identity, req *llm.Request) bool {
	if id.ofSubagent() {
		return false
	}
	if len(req.Tools) > 0 {
		return id.Role != Side
	}
	n := len(req.Messages)
	return n > 0 && req.Messages[n-1].Has(llm.BlockResult) && !req.Messages[n-1].Has(llm.BlockText)
}

// AddRequest reports whether a request shows that the turn has ended, and if so returns that turn's origins.
func (t *TurnLog) AddRequest(id Identity, req *llm.Request) (origins []string, ended bool) {
	if id.ofSubagent() {
		return nil, false
	}
	from, main := Origin(id, req), inMainLoop(id, req)
	fresh := main && !slices.Contains(t.Origins, from) && !slices.Contains(t.Past, from)
	switch {
	case id.Turn != "":
		ended = fresh && t.Origins != nil
	case len(t.Answers) > 0:
		followsAnswer := !t.Doubted && main && (fresh || !id.Named) // it is the very next request, and no retry
		summarised := t.Summary || id.Compacted
		ended = t.arrived(req.Messages) || followsAnswer && !summarised && t.startsOver(req.Messages)
		t.Doubted = true
	}
	if ended {
		origins = t.Origins
		*t = TurnLog{Past: keepLast(lastOrigins, t.Past, origins...)}
	}
	if fresh && id.Named {
		t.Origins, t.Summary = keepLast(lastOrigins, t.Origins, from), false
	} else if !main && id.Turn == "" && t.Origins != nil {
		t.Summary = true
	}
	return origins, ended
}

// AddAnswer notes a reply without a call. A refusal is tsugi's answer in place of a model that was still calling, so
// only a reply to it ends the turn.
func (t *TurnLog) AddAnswer(id Identity, req *llm.Request, text string, refusal bool) {
	if !EndsByAnswer(id, req) || t.IsPast(id, req) {
		return
	}
	// The run has gone on since this request, so its answer could end a later turn, whose start the store has missed.
	if i := slices.Index(t.Origins, Origin(id, req)); i >= 0 && i < len(t.Origins)-1 {
		return
	}
	answer := Answer{Anchor: beforeFirstReply(req.Messages).anchor, Text: textDigest(text)}
	for r := range replies(req.Messages) {
		answer.Anchor, answer.Skip = r.anchor, r.skip+1
	}
	t.Answers, t.Doubted = keepLast(lastAnswers, t.Answers, answer), refusal
}

// IsPast reports whether a request is a late retry from an earlier turn.
func (t *TurnLog) IsPast(id Identity, req *llm.Request) bool {
	return t.Past != nil && slices.Contains(t.Past, Origin(id, req))
}

// AddCall notes a reply with a call: the turn is going on, whatever was answered before.
func (t *TurnLog) AddCall() { t.Answers = nil }

func keepLast[T any](n int, list []T, more ...T) []T {
	list = slices.Concat(list, more)
	return list[max(0, len(list)-n):]
}

// arrived reports whether a history holds one of the answers in its place, with a user's message after it.
func (t *TurnLog) arrived(messages []llm.Message) bool {
	for r := range replies(messages) {
		for _, a := range t.Answers {
			if r.anchor == a.Anchor && r.skip == a.Skip && r.next != nil && replyDigest(r.messages) == a.Text {
				return true
			}
		}
	}
	return false
}

// startsOver reports whether a history is like those of a client that keeps none, or only its words or its end: it
// holds no reply at all, or its last is the latest answer.
func (t *TurnLog) startsOver(messages []llm.Message) bool {
	_, reply, after := LastReply(messages)
	return len(reply) == 0 ||
		afterAnswer(messages) && firstOfUser(after) != nil && replyDigest(reply) == t.Answers[len(t.Answers)-1].Text
}

// A placedReply is one or more assistant messages in a row, and where they stand in their history.
type placedReply struct {
	messages []llm.Message
	anchor   string       // the id of the last call in it or before it; without one, the digest of the user's first message
	skip     int          // how many replies lie between the anchor and it; -1 if the call is its own
	next     *llm.Message // the user's message that follows it, if any
}

func beforeFirstReply(messages []llm.Message) placedReply {
	return placedReply{anchor: messageDigest(firstOfUser(messages)), skip: -1}
}

func replies(messages []llm.Message) iter.Seq[placedReply] {
	return func(yield func(placedReply) bool) {
		r := beforeFirstReply(messages)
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

// Origin names what a request is working on: the client's turn, or else the user's message after the last answer. A
// retry has the same origin, though not the same bytes.
func Origin(id Identity, req *llm.Request) string {
	if id.Turn != "" {
		return Digest(id.ID, id.Turn)
	}
	last := beforeFirstReply(req.Messages)
	opening := last.anchor
	for r := range replies(req.Messages) {
		if r.skip >= 0 {
			last = r
		}
	}
	if last.anchor == opening && last.skip == 0 { // opencode puts the same words before and after every summary
		last.anchor += replyDigest(last.messages)
	}
	return Digest(id.ID, last.anchor, strconv.Itoa(last.skip), messageDigest(last.next))
}

func firstOfUser(messages []llm.Message) *llm.Message {
	if i := slices.IndexFunc(messages, func(m llm.Message) bool { return m.Role == llm.User }); i >= 0 {
		return &messages[i]
	}
	return nil
}

func replyDigest(reply []llm.Message) string {
	var text strings.Builder
	for _, message := range reply {
		text.WriteString(llm.PlainText(message.Blocks))
	}
	return textDigest(text.String())
}

func messageDigest(message *llm.Message) string {
	if message == nil {
		return ""
	}
	return textDigest(llm.PlainText(message.Blocks))
}

// textDigest ignores white space, which clients trim and add where they join blocks.
func textDigest(text string) string { return Digest(strings.Join(strings.Fields(text), "")) }
