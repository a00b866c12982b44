package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/run"
)

// A Checkpoint is a request's conversation and the reply to it.
type Checkpoint struct {
	Request *llm.Request
	Hashes  []run.Hash // one for each message
	Reply   llm.Message
	Keep    bool // Conversation may be asked for it
}

// A snapshot is what a checkpoint adds to the store. It shares no memory with the request.
type snapshot struct {
	base     []byte // the message that it continues from, which should be stored already; nil for none
	messages []messageRow
	opening  *messageRow // the system text, if that has changed
	tools    *toolset
	pointer  []byte // for runs.checkpoint
	size     int

	seen  *seenSet
	marks []mark // to be made in seen, once the snapshot is queued
}

type toolset struct {
	sum  uint64
	hash run.Hash
	body []byte
}

// cached reports whether a set is small enough to stay in memory.
func (set *toolset) cached() bool { return len(set.body) <= 1<<20 }

// A snapshotter makes snapshots. It remembers what it has copied, so that a turn costs only its new messages.
type snapshotter struct {
	seen     atomic.Pointer[seenSet]
	toolsets [16]atomic.Pointer[toolset]
}

// A seenSet is a cache of fixed size, in which a new mark takes the place of an old one. To lose one costs only a copy.
type seenSet [1 << 15]atomic.Uint64

type mark struct{ slot, value uint64 }

func (s *seenSet) has(m mark) bool { return s[m.slot%uint64(len(s))].Load() == m.value }
func (s *seenSet) add(m mark)      { s[m.slot%uint64(len(s))].Store(m.value) }

// reset is called when messages have left the store, or never reached it.
func (c *snapshotter) reset() { c.seen.Store(new(seenSet)) }

var (
	seed    = maphash.MakeSeed()
	scratch = sync.Pool{New: func() any { return new(rawjson.Writer) }}
)

func (c *snapshotter) take(id runID, checkpoint *Checkpoint) *snapshot {
	req := checkpoint.Request
	s := &snapshot{seen: c.seen.Load(), tools: c.toolset(req.Tools)}
	w := scratch.Get().(*rawjson.Writer)
	defer scratch.Put(w)
	system := 0
	for system < len(req.Messages) && req.Messages[system].Role == llm.System {
		system++
	}
	salt := maphash.Comparable(seed, id)
	messages, hashes, reply := req.Messages[system:], checkpoint.Hashes[system:], checkpoint.Reply
	// A run that has no reply yet may be starting again because another process has deleted it.
	fresh := !slices.ContainsFunc(messages, func(m llm.Message) bool { return m.Role == llm.Assistant })
	if checkpoint.Keep && len(messages) > 0 {
		messages, hashes = withReply(messages, hashes, reply)
		reply.Blocks = nil
	}
	s.copyMessages(salt, messages, hashes, fresh)
	opening := s.copyOpening(w, salt, checkpoint, system)

	w.B = w.B[:0]
	w.Object().Key("wire").Str(req.Wire).Key("model").Str(req.Model)
	if req.MaxTokens > 0 {
		w.Key("max_tokens").Int(req.MaxTokens)
	}
	if opening != nil {
		w.Key("opening").Str(hex.EncodeToString(opening))
	}
	if len(hashes) > 0 {
		head := keyOf(hashes[len(hashes)-1])
		w.Key("head").Str(hex.EncodeToString(head[:]))
	}
	if len(reply.Blocks) > 0 {
		writeMessage(w.Key("reply"), reply)
	}
	w.EndObject()
	s.pointer = s.drain(w)
	return s
}

// withReply adds a reply as the next request on the Responses wire will hold it, a message to each block. A kept pointer
// lasts, and a reply inside it would be stored twice.
func withReply(messages []llm.Message, hashes []run.Hash, reply llm.Message) ([]llm.Message, []run.Hash) {
	messages, hashes = slices.Clip(messages), slices.Clip(hashes)
	for blocks := range slices.Chunk(reply.Blocks, 1) {
		message := llm.Message{Role: reply.Role, Blocks: blocks}
		messages, hashes = append(messages, message), append(hashes, run.Extend(hashes[len(hashes)-1], &message))
	}
	return messages, hashes
}

// drain returns a copy of what w holds, and empties it.
func (s *snapshot) drain(w *rawjson.Writer) []byte {
	body := bytes.Clone(w.B)
	s.size += len(body) + rowOverhead
	w.B = w.B[:0]
	return body
}

// copyOpening returns the key of the row that holds the system text and the system messages before the conversation.
// Clients change these as a run goes on, and each change overwrites the last. Only system messages that a later
// request may continue from get a row of their own.
func (s *snapshot) copyOpening(w *rawjson.Writer, salt uint64, checkpoint *Checkpoint, system int) []byte {
	req := checkpoint.Request
	if system == 0 && len(req.System) == 0 {
		return nil
	}
	w.B = w.B[:0]
	w.Object().Key("messages").Array()
	for _, message := range req.Messages[:system] {
		writeMessage(w, message)
	}
	w.EndArray()
	var k key
	if checkpoint.Keep && system > 0 {
		k = keyOf(sha256.Sum256(w.B))
	}
	writeBlocks(w, "system", req.System)
	w.EndObject()
	// Without a base to miss, the writer would never notice that another process has deleted the run.
	if m := (mark{salt ^ maphash.Comparable(seed, k), salt ^ maphash.Bytes(seed, w.B)}); s.base == nil || !s.seen.has(m) {
		s.opening, s.marks = &messageRow{hash: k[:], body: s.drain(w)}, append(s.marks, m)
	}
	return k[:]
}

func (s *snapshot) copyMessages(salt uint64, messages []llm.Message, hashes []run.Hash, fresh bool) {
	markOf := func(i int) mark {
		sum := salt ^ maphash.Comparable(seed, hashes[i])
		return mark{sum, sum}
	}
	first := len(messages)
	if fresh {
		first = 0
	}
	for first > 0 && !s.seen.has(markOf(first-1)) {
		first--
	}
	if first > 0 {
		base := keyOf(hashes[first-1])
		s.base = base[:]
	}
	for i, parent := first, s.base; i < len(messages); i++ {
		if k := keyOf(hashes[i]); endsRow(k, len(messages)-1-i) {
			row := newMessageRow(k, parent, messages[first:i+1])
			s.messages, s.marks, s.size = append(s.messages, row), append(s.marks, markOf(i)), s.size+len(row.body)+rowOverhead
			first, parent = i+1, row.hash
		}
	}
}

// toolset encodes tools, unless they are among the last few sets: an agent sends the same ones with every request.
func (c *snapshotter) toolset(tools []llm.Tool) *toolset {
	if len(tools) == 0 {
		return nil
	}
	var sum uint64
	for i := range tools {
		tool := &tools[i]
		sum = maphash.Comparable(seed, struct {
			name                        string
			strict                      bool
			before, description, schema uint64
		}{tool.Name, tool.Strict, sum, maphash.Bytes(seed, tool.Description), maphash.Bytes(seed, tool.Schema)})
		if tool.Form != llm.Function {
			sum ^= maphash.Bytes(seed, tool.Source.Raw())
		}
	}
	slot := &c.toolsets[sum%uint64(len(c.toolsets))]
	if set := slot.Load(); set != nil && set.sum == sum {
		return set
	}
	body := writeTools(new(rawjson.Writer), tools).B
	set := &toolset{sum, sha256.Sum256(body), body}
	if set.cached() {
		slot.Store(set)
	}
	return set
}
