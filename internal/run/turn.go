package run

import (
	"slices"
	"strings"

	"tsugi/internal/lazy"
	"tsugi/internal/llm"
)

// A turn lasts from a user's message until the model answers, that is, until it gives a reply without a call. A user
// message alone proves nothing, since clients write some of their own.
//
// Routing can afford a wrong guess, and reads a Turn from each request alone. Effects cannot, and keep a TurnLog.

// A Turn is what one request shows of its turn.
type Turn struct {
	ID          string // the client's, or empty
	AfterAnswer bool   // the model's last reply had no call
}

// TurnOf returns the turn of a request.
func TurnOf(id Identity, req *llm.Request) Turn { return Turn{id.Turn, afterAnswer(req.Messages)} }

// Starts reports whether the request starts its turn, given the turn id of the run's request before it.
func (t Turn) Starts(previousID string) bool {
	if t.ID != "" {
		return t.ID != previousID
	}
	return t.AfterAnswer
}

// InToolLoop reports whether the model has made calls, and the user has said nothing since.
func InToolLoop(messages []llm.Message) bool {
	return !afterAnswer(messages) && UserWords(messages[len(messages)-1]) == ""
}

// agentNote matches what an agent adds to its user's words.
var agentNote = lazy.Regexp(`(?s)<system-reminder>.*?</system-reminder>`)

// UserWords returns what the user said in a message, as opposed to their agent.
func UserWords(message llm.Message) string {
	if message.Role != llm.User {
		return ""
	}
	return strings.TrimSpace(agentNote().ReplaceAllString(llm.PlainText(message.Blocks), ""))
}

func afterAnswer(messages []llm.Message) bool {
	_, reply, _ := LastReply(messages)
	return !hasCall(reply)
}

func hasCall(messages []llm.Message) bool {
	return slices.ContainsFunc(messages, func(m llm.Message) bool { return m.Has(llm.BlockCall) })
}

// LastReply splits a history around the model's last reply, which some wires spread over several messages.
func LastReply(messages []llm.Message) (before, reply, after []llm.Message) {
	end := len(messages)
	for end > 0 && messages[end-1].Role != llm.Assistant {
		end--
	}
	start := end
	for start > 0 && messages[start-1].Role == llm.Assistant {
		start--
	}
	return messages[:start], messages[start:end], messages[end:]
}
