// Package llm is the one form that every wire is translated to and from: a Request in, a stream of Events out, and a
// Fault when that fails. Backends are always asked to stream, and a whole reply is a folded stream.
//
// The code uses these words in one sense each. A response is what a backend sent in one attempt, a reply is what the
// client gets, and an answer is a reply without a call. A call is a tool call, unless it is "of a model". Text is held
// while it is kept back from the client. A reply is constrained if the backend forces it to fit a JSON schema.
package llm

import (
	"bytes"
	"slices"
	"strings"

	"tsugi/internal/rawjson"
)

// A Request is one call of a model. Once decoded it is shared and never changed; whoever needs another copies it. Its
// messages may be those of the run's earlier requests, as the server does not decode a resent history again.
//
// Each Source, here and below, is that part as the client wrote it. A backend of the client's own wire is sent the
// Source, which is how fields unknown to tsugi pass. Code that changes a message, block or tool clears its Source.
// wire.Fit then keeps the unknown members in the part's Extra.
type Request struct {
	Wire   string // the client's
	Source rawjson.Value
	Betas  string // the client's beta header, for a backend of its wire

	Model    string
	Stream   bool
	System   []Block // the system text before the first message; later system messages keep their place
	Messages []Message
	Tools    []Tool
	Choice   Choice

	MaxTokens int  // 0 if the client set no limit
	Warming   bool // the client wants only the prompt cached. MaxTokens is 1, for a backend that must write something
	Sampling  Sampling
	Stop      []string
	Format    *Format // nil for free text

	Effort         Effort
	ThinkingBudget int  // tokens, if the client stated its effort that way
	EffortImplied  bool // the client asked for thought and named no level, so a route's default comes first
	EffortChanged  bool // a route overrode the client, so the effort in Source no longer holds

	CacheKey string // the client's prompt_cache_key
	Session  string // a conversation id found in the body
	Previous string // the id of a reply whose conversation this request continues
	Keep     bool   // the client may later name this request's reply as Previous

	Service string // a field that asks the provider for work of its own, which the request is for

	Surcharges Surcharges
	Unread     []string // fields that only a backend of the client's wire can be given
}

// Sampling holds raw JSON numbers, nil where the client gave none.
type Sampling struct {
	Temperature, TopP, TopK, Seed, PresencePenalty, FrequencyPenalty []byte
}

// Given yields the settings that are set, by the names that all wires have for them.
func (s Sampling) Given(yield func(name string, value []byte) bool) {
	names := [...]string{"temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty"}
	for i, value := range [...][]byte{s.Temperature, s.TopP, s.TopK, s.Seed, s.PresencePenalty, s.FrequencyPenalty} {
		if value != nil && !yield(names[i], value) {
			return
		}
	}
}

// Format asks for a reply that is JSON.
type Format struct {
	Name   string
	Schema []byte // nil for any object
	Strict bool
	Said   bool // the prompt already says what form the reply must have
}

// Role says whose a message is. The results of tools are blocks of a user message.
type Role uint8

// The roles.
const (
	User Role = iota
	Assistant
	System
)

func (r Role) String() string { return [...]string{"user", "assistant", "system"}[r] }

// A Message is one entry of the client's history, so neighbours may share a role.
type Message struct {
	Role   Role
	Blocks []Block
	Source rawjson.Value
	Extra  []byte
}

// Say returns a message of one text block.
func Say(role Role, text string) Message {
	return Message{Role: role, Blocks: []Block{TextBlock(text)}}
}

// Has reports whether the message has a block of that kind.
func (m Message) Has(kind BlockKind) bool {
	for i := range m.Blocks {
		if m.Blocks[i].Kind == kind {
			return true
		}
	}
	return false
}

// BlockKind says which fields of a Block are set.
type BlockKind uint8

// The kinds of block, and the fields that each uses.
const (
	BlockText      BlockKind = iota // Text
	BlockImage                      // Media
	BlockAudio                      // Media
	BlockPDF                        // Media
	BlockReasoning                  // Text, Signature; ID where the wire has one
	BlockCall                       // ID, Name, Arguments; Signature if its issuer wants one back
	BlockResult                     // ID (the call's), Content, IsError
	BlockOpaque                     // Name (its type) and Source; Text is what other wires are told, and nil if they lose it
)

func (k BlockKind) String() string {
	return [...]string{"text", "image", "audio", "pdf", "reasoning", "call", "result", "opaque"}[k]
}

// A Block is one part of a message.
type Block struct {
	Kind      BlockKind
	IsError   bool
	Mark      bool // a prompt cache entry should end here
	Mended    bool // the decoder put right what a backend would refuse in Source
	ID        string
	Name      string
	Text      rawjson.String
	Signature rawjson.String // only its issuer can read it
	Arguments []byte         // always a valid JSON object
	Content   []Block
	Media     *Media
	Source    rawjson.Value
	Extra     []byte
}

// TextBlock returns a block that holds text.
func TextBlock(text string) Block { return Block{Text: rawjson.Escape(text)} }

// PlainText returns the text of the blocks, a line apart.
func PlainText(blocks []Block) string {
	var parts []string
	for i := range blocks {
		if blocks[i].Kind == BlockText {
			parts = append(parts, blocks[i].Text.Decode())
		}
	}
	return strings.Join(parts, "\n")
}

// WithoutBillingLine drops the line that Claude Code puts first in its system text. It varies, so it would defeat
// every prefix cache but that of the provider which reads it.
func WithoutBillingLine(text rawjson.String) rawjson.String {
	if !bytes.HasPrefix(text, []byte("x-anthropic-billing-header:")) {
		return text
	}
	_, rest, _ := bytes.Cut(text, []byte(`\n`))
	return rest
}

// Media is an image, a sound or a PDF: Data in base64, or else a URL.
type Media struct {
	Type   string // such as image/png
	Name   string // a file name, if the client gave one
	Detail string // how closely to look at an image, if the client chose
	Data   rawjson.String
	URL    rawjson.String
}

// With returns a copy of the request with more messages at its end.
func (r *Request) With(messages ...Message) *Request {
	longer := *r
	longer.Messages = slices.Concat(r.Messages, messages)
	return &longer
}

// Blocks yields every block of the request, those inside results too.
func (r *Request) Blocks(yield func(*Block) bool) {
	if !walk(r.System, yield) {
		return
	}
	for i := range r.Messages {
		if !walk(r.Messages[i].Blocks, yield) {
			return
		}
	}
}

func walk(blocks []Block, yield func(*Block) bool) bool {
	for i := range blocks {
		if !yield(&blocks[i]) || !walk(blocks[i].Content, yield) {
			return false
		}
	}
	return true
}
