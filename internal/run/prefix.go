// Package run says which conversation a request belongs to, and where in it the request stands: its role and its turn.
// It keeps no state of its own, so replicas agree.
package run

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// A Hash names content.
type Hash = [sha256.Size]byte

// Prefix names every beginning of a conversation.
type Prefix struct {
	// Messages[i] stands for messages 0 to i of one caller, without tools and system text. Leading system messages
	// are system text, so their entries repeat the seed.
	Messages []Hash

	// Cache is what a prompt cache sees: Cache[0] is tools and system text alone, Cache[i+1] ends with message i.
	Cache []uint64

	system Hash
}

// Prefixes hashes content and not bytes, since clients move cache marks, respell content and vary item ids.
func Prefixes(caller string, req *llm.Request) Prefix {
	prefix := Prefix{Messages: make([]Hash, len(req.Messages)), Cache: make([]uint64, len(req.Messages)+1)}
	h := newHasher()

	h.systemText(req.System)
	leading := 0
	for ; leading < len(req.Messages) && req.Messages[leading].Role == llm.System; leading++ {
		h.systemText(req.Messages[leading].Blocks)
	}
	prefix.system = h.sum()

	h.hash(prefix.system)
	for i := range req.Tools {
		h.string(req.Tools[i].Name)
		h.bytes(req.Tools[i].Description)
		h.bytes(req.Tools[i].Schema)
	}
	head := short(h.sum())
	prefix.Cache[0] = head

	h.string(caller)
	chain := h.sum()
	for i := range req.Messages {
		prefix.Cache[i+1] = head
		if i >= leading {
			chain = h.extend(chain, &req.Messages[i])
			prefix.Cache[i+1] ^= short(chain)
		}
		prefix.Messages[i] = chain
	}
	return prefix
}

// Extend returns the entry of Prefix.Messages that would follow chain.
func Extend(chain Hash, message *llm.Message) Hash { return newHasher().extend(chain, message) }

// Digest returns 32 hex digits that stand for some strings. They are stored, so they must never change.
func Digest(parts ...string) string {
	var w rawjson.Writer
	for _, part := range parts {
		w.Str(part)
	}
	sum := sha256.Sum256(w.B)
	return hex.EncodeToString(sum[:16])
}

func short(h Hash) uint64 { return binary.LittleEndian.Uint64(h[:]) }

// A hasher writes every value with its length, so that no two contents run together alike. Short values are gathered
// first, which saves a call of the digest for each.
type hasher struct {
	digest  hash.Hash
	pending []byte
}

func newHasher() *hasher { return &hasher{sha256.New(), make([]byte, 0, 512)} }

func (h *hasher) int(n int)     { h.pending = binary.AppendUvarint(h.pending, uint64(n)) }
func (h *hasher) hash(sum Hash) { h.pending = append(h.pending, sum[:]...) }

func (h *hasher) string(s string) {
	h.int(len(s))
	h.pending = append(h.pending, s...)
}

func (h *hasher) bytes(b []byte) {
	h.int(len(b))
	if len(h.pending)+len(b) <= cap(h.pending) {
		h.pending = append(h.pending, b...)
		return
	}
	h.digest.Write(h.pending)
	h.digest.Write(b)
	h.pending = h.pending[:0]
}

// sum returns the hash of all that was written since the last sum.
func (h *hasher) sum() Hash {
	h.digest.Write(h.pending)
	h.pending = h.pending[:0]
	sum := Hash(h.digest.Sum(h.pending))
	h.digest.Reset()
	return sum
}

// A link is one message's step along the chain.
type link struct{ before, after Hash }

// extend returns the hash of a conversation with one more message, which it reads only if that is new.
func (h *hasher) extend(chain Hash, message *llm.Message) Hash {
	read := func(rawjson.Value) link {
		h.hash(chain)
		h.int(int(message.Role))
		h.blocks(message.Blocks)
		return link{chain, h.sum()}
	}
	if known := rawjson.Once(message.Source, read); known.before == chain {
		return known.after
	}
	return read(message.Source).after // what comes before it is not all in the body
}

func (h *hasher) systemText(blocks []llm.Block) {
	for i := range blocks {
		if text := llm.WithoutBillingLine(blocks[i].Text); len(text) > 0 {
			h.bytes(text)
		}
	}
}

func (h *hasher) blocks(blocks []llm.Block) {
	h.int(len(blocks))
	for i := range blocks {
		h.block(&blocks[i])
	}
}

func (h *hasher) block(b *llm.Block) {
	h.int(int(b.Kind))
	h.bytes(b.Text)
	switch b.Kind {
	case llm.BlockText:
	case llm.BlockImage, llm.BlockAudio, llm.BlockPDF:
		h.string(b.Media.Type)
		h.string(b.Media.Name)
		h.bytes(b.Media.Data)
		h.bytes(b.Media.URL)
	case llm.BlockReasoning:
		h.bytes(b.Signature)
	case llm.BlockCall:
		h.string(b.ID)
		h.string(b.Name)
		h.bytes(b.Arguments)
	case llm.BlockResult:
		h.string(b.ID)
		if b.IsError {
			h.int(1)
		} else {
			h.int(0)
		}
		h.blocks(b.Content)
	case llm.BlockOpaque:
		h.string(b.Name)
		h.opaque(b.Source)
	}
}

func (h *hasher) opaque(source rawjson.Value) {
	if source.Kind() != rawjson.KindObject {
		h.bytes(source.Raw())
		return
	}
	for name, value := range source.Members() {
		if !name.Is("cache_control") && !name.Is("id") {
			h.bytes(value.Raw())
			h.bytes(name)
		}
	}
	h.int(0) // no value is empty, so this ends the members
}
