package run

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// The roles of a request.
const (
	Main     = "main"
	Subagent = "subagent"
	Side     = "side" // a title or a compaction: it sets no home and no checkpoint
)

// Identity places a request. A run is keyed by Caller and ID.
type Identity struct {
	Caller  string
	ID      string // printable and bounded
	Root    string // the run whose budget and effects it shares. Identify knows only the top one that the request names
	Parent  string // empty unless the run is a subagent's
	Starter string // the subagent or run that started it, even where Parent is a run further up
	Role    string
	Turn    string // the client's id for the turn, or empty
	Step    int    // how far into an unnamed run the request stands

	Named     bool // by a header or by the client, and not by its content
	MayBeMain bool // it looks like opencode's side request, but a plain chat may send the same headers
	Compacted bool // the client says that it has compacted its history

	TitleFollows bool // its client asks for a title just after it
}

func (id Identity) ofSubagent() bool { return id.Parent != "" || id.Role == Subagent }

// Identify names the run by X-Tsugi-Run, else by the client's own ids, else by how the conversation opens.
// Which of the conversations with that opening it is, only the store can tell, from its History.
func Identify(caller string, header func(string) string, req *llm.Request, prefix Prefix) Identity {
	id := Identity{Role: Main}
	// Codex comes first, as its body has an id too, which would pass for Claude Code's.
	for _, client := range []func(func(string) string, *llm.Request) Identity{codex, claudeCode, opencode} {
		if told := client(header, req); told.ID != "" {
			id = told
			id.Starter = cmp.Or(id.Starter, id.Parent)
			break
		}
	}
	if name := strings.TrimSpace(header("X-Tsugi-Run")); name != "" {
		if id.Parent == "" {
			id.ID = name
		} else { // an agent sends the header with its subagents' requests too
			id.ID, id.Parent, id.Starter = name+":"+id.ID, name, name+":"+id.Starter
		}
		id.Root = name
	}
	if id.Named = id.ID != ""; !id.Named {
		id.ID = opening(caller, req, prefix)
	}
	id.Caller = caller
	if id.Root == id.ID { // a subagent may have a session of its own
		id.Root = ""
	}
	id.Root = Printable(cmp.Or(id.Root, id.Parent, id.ID))
	id.ID, id.Parent, id.Starter, id.Turn = Printable(id.ID), Printable(id.Parent), Printable(id.Starter), Printable(id.Turn)
	return id
}

func claudeCode(header func(string) string, req *llm.Request) Identity {
	id := Identity{ID: cmp.Or(header("X-Claude-Code-Session-Id"), req.Session), Turn: header("X-Claude-Code-Prompt-Id")}
	if agent := header("X-Claude-Code-Agent-Id"); agent != "" && id.ID != "" {
		id.ID, id.Parent = id.ID+":"+agent, id.ID
		if starter := header("X-Claude-Code-Parent-Agent-Id"); starter != "" {
			id.Starter = id.Parent + ":" + starter
		}
	}
	compacted := header("X-Claude-Code-Context-Compacted")
	id.Compacted = compacted != "" && compacted != "0" && compacted != "false"
	class := header("X-Claude-Code-Request-Class")
	id.Role = role(class == "compaction" || class == "auxiliary" || class == "" && len(req.Tools) == 0,
		id.Parent != "" || class == "subagent")
	return id
}

func codex(header func(string) string, req *llm.Request) Identity {
	id := Identity{ID: header("Thread-Id"), Root: header("Session-Id"), Parent: header("X-Codex-Parent-Thread-Id")}
	if id.ID == "" {
		return id
	}
	metadata, _ := rawjson.Parse([]byte(header("X-Codex-Turn-Metadata"))) // what does not parse reads as absent
	id.Turn = metadata.Get("turn_id").Str()
	window := header("X-Codex-Window-Id")
	id.Compacted = strings.Contains(window, ":") && !strings.HasSuffix(window, ":0")
	kind, title := metadata.Get("request_kind").Str(), metadata.Get("thread_source").Str() == "thread_title"
	id.Role = role(kind == "compaction" || title || kind != "turn" && len(req.Tools) == 0,
		id.Parent != "" || header("X-Openai-Subagent") != "")
	id.TitleFollows = header("Originator") == "codex-tui" && id.Role == Main && !id.Compacted && !answered(req)
	return id
}

func opencode(header func(string) string, req *llm.Request) Identity {
	id := Identity{
		ID:     cmp.Or(header("X-Opencode-Session-Id"), header("X-Session-Id"), header("X-Session-Affinity")),
		Parent: header("X-Parent-Session-Id"),
	}
	id.Role, id.MayBeMain = role(len(req.Tools) == 0, id.Parent != ""), len(req.Tools) == 0 && id.Parent == ""
	return id
}

func role(side, subagent bool) string {
	switch {
	case side:
		return Side
	case subagent:
		return Subagent
	}
	return Main
}

// LooksSide reports whether a request has neither tools nor a history. In a run that has had tools, that is a side
// request, though its client did not mark it.
func LooksSide(req *llm.Request) bool { return len(req.Tools) == 0 && !answered(req) }

func answered(req *llm.Request) bool {
	return slices.ContainsFunc(req.Messages, func(m llm.Message) bool { return m.Role == llm.Assistant })
}

// opening names a conversation by its system text and by what the user said before the first answer. Tools are left
// out, as clients add to them on the way.
func opening(caller string, req *llm.Request, prefix Prefix) string {
	var said Hash
	for i := 0; i < len(req.Messages) && req.Messages[i].Role != llm.Assistant; i++ {
		if req.Messages[i].Role == llm.User {
			said = prefix.Messages[i]
		}
	}
	if said == (Hash{}) { // it opens with a greeting of the assistant's, which many conversations may share
		for i := 0; i < len(req.Messages) && (i == 0 || req.Messages[i-1].Role != llm.User); i++ {
			said = prefix.Messages[i]
		}
	}
	h := newHasher()
	h.string(caller)
	h.hash(prefix.system)
	h.hash(said)
	return nameOf(h.sum())
}

func nameOf(sum Hash) string { return "run_" + hex.EncodeToString(sum[:12]) }

// Printable returns an id that is safe in a header, a log and a table: itself, or else a hash of it. It is a copy, as
// the id may outlive the request.
func Printable(id string) string {
	const longest = 200
	unprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	if len(id) > longest || strings.ContainsFunc(id, unprintable) {
		return nameOf(sha256.Sum256([]byte(id)))
	}
	return strings.Clone(id)
}
