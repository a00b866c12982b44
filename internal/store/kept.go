package store

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/repair"
	"tsugi/internal/secret"
)

// A KeptReply is a model's reply that was not plainly good, with what it takes to read it again.
type KeptReply struct {
	Attempt int            `json:"attempt"` // from 1
	Model   string         `json:"model"`
	Became  string         `json:"became"`  // text, unsure, repaired, or the kind of its fault
	Verdict repair.Verdict `json:"verdict"` // of repair alone, on what is kept here
	Text    string         `json:"text"`
	Native  bool           `json:"native,omitzero"` // the text ends with its structured calls, written out
	Cut     bool           `json:"cut,omitzero"`
	HadKey  bool           `json:"had_key,omitzero"` // one of the config's, for which secret.Mark stands

	Tools      []KeptTool `json:"tools"`
	Disallowed []string   `json:"disallowed,omitempty"`
	Forced     bool       `json:"forced,omitzero"`
	Working    bool       `json:"working,omitzero"`
	User       string     `json:"user"`
	Results    []string   `json:"results,omitempty"`
}

// A KeptTool is a tool without its description, which repair does not read.
type KeptTool struct {
	Name       string         `json:"name"`
	Parameters jsontext.Value `json:"parameters,omitzero"`
}

// Keep has a reply stored with the record, beside as much of its conversation as repair needs. It copies what it keeps.
// The keys are taken out now, since whoever asks for a case may do so in a shell that does not have them.
func (r *Request) Keep(reply KeptReply, conv repair.Conversation, keys secret.Keys) {
	conv, reply.Verdict = repair.Excerpt(conv, reply.Text, reply.Cut)
	reply.Disallowed, reply.Forced, reply.Working, reply.User = conv.Disallowed, conv.Forced, conv.Working(), conv.User()
	if conv.Results != nil {
		reply.Results = conv.Results()
	}
	for _, tool := range conv.Tools {
		reply.Tools = append(reply.Tools, KeptTool{tool.Name, tool.Schema})
	}
	encoded := encode(reply)
	if reply.HadKey = keys.In(string(encoded)); reply.HadKey {
		encoded = []byte(keys.Remove(string(encode(reply))))
	}
	if jsontext.Value(encoded).IsValid(lenient) { // or the whole record would be lost
		r.toKeep = append(r.toKeep, encoded)
	}
}

// HasReplies reports whether a stored record has kept any.
func (r *Request) HasReplies() bool { return len(r.kept) > 0 }

// Replies returns what a stored record has kept, in the order of the attempts. They hold the user's words as they were,
// so they are not part of the record when that is shown.
func (r *Request) Replies() ([]KeptReply, error) {
	replies := make([]KeptReply, len(r.kept))
	for i, encoded := range r.kept {
		if json.Unmarshal(encoded, &replies[i], lenient) != nil {
			return nil, plainError("a stored reply cannot be read")
		}
	}
	return replies, nil
}
