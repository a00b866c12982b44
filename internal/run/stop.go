package run

import "tsugi/internal/llm"

// A stop lasts until the user says something new. Each request leaves a Trace, so that a later one can be told from
// all that the run has had, however old, and with no content in the store.

// A Trace is what is kept of a request for the sake of a stop.
type Trace struct {
	Message int64 // stands for the client's turn, or else for the user's words after the last reply; 0 for neither
	Bare    bool  // it had no tools or was a side request, so it may have asked for a summary
}

// A Past is what the traces of a run say to one more request.
type Past struct {
	Heard    bool // its Message has come before
	HadTools bool // some request was not bare
	LastBare bool
	AtRest   bool // its turn has ended, and for longer than an agent takes to send a request again
}

// A Prompt is the end of a request: what it says after the model's last reply.
type Prompt struct {
	id      Identity
	req     *llm.Request
	history []llm.Message // up to the end of that reply
	after   []llm.Message
}

// PromptOf leaves out a last message of the assistant's, which is only the start of a reply.
func PromptOf(id Identity, req *llm.Request) Prompt {
	messages := req.Messages[:BeforeReply(req.Messages)]
	_, _, after := LastReply(messages)
	return Prompt{id, req, messages[:len(messages)-len(after)], after}
}

// Trace returns the request's trace. A side request leaves no turn's id, as it may come ahead of that turn's message.
func (p Prompt) Trace() Trace {
	if p.markedSide() && p.id.Turn != "" {
		return Trace{Bare: true}
	}
	return Trace{p.Message(), p.markedSide() || len(p.req.Tools) == 0}
}

// markedSide reports whether the client says so. Some leave only the lack of tools to go by, as in a plain chat.
func (p Prompt) markedSide() bool {
	return p.id.Role == Side && (p.id.Turn != "" || len(p.req.Tools) > 0)
}

// Message is the same for a retry, and differs when the user says the same words again. It is stored, so it must never change.
func (p Prompt) Message() int64 {
	if p.id.ofSubagent() {
		return 0
	}
	sum := newHasher()
	if p.id.Turn != "" {
		sum.string(p.id.Turn)
		return int64(short(sum.sum()))
	}
	words := ownWords(textsOf(p.after))
	if words == nil {
		return 0
	}
	var last placedReply
	for reply := range replies(p.history) {
		last = reply
	}
	if hasCall(p.history) { // or else it may hold an agent's notes
		sum.string(last.anchor)
	}
	sum.int(last.skip + 1)
	sum.string(replyDigest(last.messages))
	for _, said := range words {
		sum.string(said)
	}
	return int64(short(sum.sum()))
}

// A Standing is what a request amounts to in a stopped run.
type Standing struct {
	Side   bool // its client would take any reply for a summary or a title
	Lifts  bool // it brings a new message from the user
	Passes bool // it is served: it lifts the stop, or makes room for a turn that has yet to show its message
}

// Standing judges the request. In doubt a stop holds, since the user can say more, and money cannot be had back.
func (p Prompt) Standing(past Past) Standing {
	texts := textsOf(p.after)
	lacksTools := len(p.req.Tools) == 0 && p.id.Turn == "" && past.HadTools && (texts != nil || p.id.Role == Side)
	asksForSummary := len(texts) > 0 && texts[len(texts)-1].kind == summaryPrompt
	s := Standing{Side: p.markedSide() || lacksTools || asksForSummary}
	if p.id.ofSubagent() {
		return s
	}
	isNew := !past.Heard && ownWords(texts) != nil
	switch {
	case s.Side && p.id.Turn != "":
		s.Passes = !past.Heard
	case s.Side:
		// An agent may compact first and keep the new message out of that. Nothing else wakes one that is at rest.
		s.Passes = past.AtRest && (asksForSummary || p.id.Role == Side && len(p.req.Tools) == 0)
		chats := past.AtRest && p.id.Role != Side && len(p.history) > 0 // it has only left its tools out
		s.Lifts = isNew && (asksForSummary || chats)
	case p.id.Turn != "":
		s.Lifts = isNew
	default:
		summarised := past.HadTools && past.LastBare || p.id.Compacted
		s.Lifts = isNew && (!summarised || len(p.history) > 0 || len(texts) > 1)
	}
	s.Passes = s.Passes || s.Lifts
	return s
}
