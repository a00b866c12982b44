package wire

import (
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
)

// A Target is the model that a request is about to be sent to.
type Target struct {
	Wire      *Spec
	Backend   string // its name, which is what a signature is issued by
	Model     string // the backend's id for it
	Quirks    quirk.Set
	Context   int    // its window; 0 if unknown
	MaxTokens int    // the highest output limit to ask for; 0 if unknown
	Reasons   bool   // it is known to take an effort setting
	CacheKey  string // for a client that sent none
}

// A Prompt is a request fitted to a target, so that an encoder only has to spell it. In the fitted request:
//
//   - every call is answered in the next message, results before anything else, and every result has its call;
//   - ids and tool names are ones that the target takes, and MaxTokens is within its limit;
//   - a tool has a Source or a Schema;
//   - no message is empty, and no text block is;
//   - signed reasoning is the target's own, and unsigned reasoning is there only if the target wants it back;
//   - Choice.Only has at most one name, and then the mode is ChoiceRequired, unless the prompt is Verbatim.
//
// If the prompt is not Verbatim, then also:
//
//   - no Source is set, and there is no opaque block or hosted tool;
//   - the first message is a user's, and neighbouring messages differ in role;
//   - under Rules.TextResults, results hold only text, and their media follows them in the same message.
type Prompt struct {
	llm.Request
	Target Target

	// Verbatim is set when client and target share a wire. The encoder then writes each Source that is set as it is,
	// and copies the members of the request's Source that the fitting does not own.
	Verbatim bool

	// Whole is set by an encoder whose request asks for a reply that is not streamed.
	Whole bool

	// These say that the client's own words for its tool_choice, or for its format, no longer hold.
	ChoiceChanged, FormatChanged bool

	// LeftOut names what the target was not given, for the log.
	LeftOut []string

	// Refused are the top-level fields that the target must not be sent.
	Refused []string

	// Renamed holds the client's name of each tool that the target knows by another, under that other name.
	Renamed map[string]string

	origins   *OriginCache
	unbounded map[string][]byte // by name, the client's schema of each tool whose bounds the target is not given
}

// SameWire reports whether the client speaks the target's wire.
func (p *Prompt) SameWire() bool { return p.Wire == p.Target.Wire.Name }

func (p *Prompt) rules() *Rules { return &p.Target.Wire.Rules }

func (p *Prompt) has(q quirk.Quirk) bool { return p.Target.Quirks.Has(q) }

// LeaveOut notes something that the target's wire cannot carry.
func (p *Prompt) LeaveOut(what string) {
	const most, longest = 32, 200 // the names are the client's, and go to the log and the store
	if len(what) > longest {
		what = strings.ToValidUTF8(what[:longest], "") + "…"
	}
	if len(p.LeftOut) < most && !slices.Contains(p.LeftOut, what) {
		p.LeftOut = append(p.LeftOut, what)
	}
}

// Takes reports whether the target takes a top-level field, and notes it as left out if not.
func (p *Prompt) Takes(field string) bool {
	refused := slices.Contains(p.Refused, field)
	if refused {
		p.LeaveOut(field)
	}
	return !refused
}

// CopyUnknown writes the members of the client's request that the target takes, but for those that the encoder owns.
func (p *Prompt) CopyUnknown(w *rawjson.Writer, owned []string) {
	for name, value := range p.Source.Members() {
		if !slices.ContainsFunc(owned, name.Is) && p.Takes(name.Decode()) {
			w.Name(name).Raw(value.Raw())
		}
	}
}

// Placeholder leaves out media, and returns a note for the model, which would otherwise describe what it never saw.
func (p *Prompt) Placeholder(what string) llm.Block {
	p.LeaveOut(what)
	return llm.TextBlock("[Left out: " + what + ".]")
}

// ClientName returns the client's name for a tool that the target called.
func (p *Prompt) ClientName(name string) string {
	if original, ok := p.Renamed[name]; ok {
		return original
	}
	return name
}
