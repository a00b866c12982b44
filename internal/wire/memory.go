package wire

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"hash/maphash"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"tsugi/internal/llm"
)

const (
	maxID       = 40      // the longest call id that every wire takes
	randomID    = 20      // a backend's id of this length is taken to be random; a shorter one may be a counter
	memoryItems = 1 << 14 // of a few hundred bytes each
)

// A Memory knows which backend issued each recent signature and call, and what it wants back that agents do not keep.
// It is safe for concurrent use. Forgetting costs a cold cache or a second try, never a request.
type Memory struct {
	issues *lru.Cache[uint64, issue]
	seed   maphash.Seed
	run    string
}

type issue struct{ backend, id, signature string }

// NewMemory returns an empty Memory.
func NewMemory() *Memory {
	issues, _ := lru.New[uint64, issue](memoryItems) // fails only for a size below 1
	return &Memory{issues: issues, seed: maphash.MakeSeed()}
}

// Of returns the memory as one run sees it: call ids are only unique within a run.
func (m *Memory) Of(run string) *Memory { return &Memory{m.issues, m.seed, run} }

func (m *Memory) callKey(id string) uint64 { return maphash.Comparable(m.seed, [2]string{m.run, id}) }

func (m *Memory) call(id string) (issue, bool) {
	if m == nil {
		return issue{}, false
	}
	return m.issues.Get(m.callKey(id))
}

func (m *Memory) signature(escaped []byte) (issue, bool) {
	if m == nil {
		return issue{}, false
	}
	return m.issues.Get(maphash.Bytes(m.seed, escaped))
}

// Signed notes who issued the signature in an EventSignature.
func (m *Memory) Signed(backend string, event llm.Event) {
	m.issues.Add(maphash.Bytes(m.seed, llm.TextBlock(event.Text).Text), issue{backend: backend, id: event.ID})
}

// Disown notes that a backend refused the signatures in a history, which it is then not sent again.
func (m *Memory) Disown(backend string, req *llm.Request) {
	for block := range req.Blocks {
		if block.Kind != llm.BlockReasoning {
			continue
		}
		if issued, known := m.signature(block.Signature); !known || issued.backend == backend {
			m.issues.Add(maphash.Bytes(m.seed, block.Signature), issue{})
		}
	}
}

// Issue gives the calls of a reply ids that are unique in the run and that every wire takes. It keeps the backend's
// own where it can: an agent that sees an id twice erases the call and its result from its history.
func (m *Memory) Issue(backend string, req *llm.Request, calls []llm.Call) {
	if len(calls) == 0 {
		return
	}
	taken := make(map[string]bool, len(calls))
	for _, call := range calls {
		taken[call.ID] = false
	}
	for block := range req.Blocks {
		if _, wanted := taken[block.ID]; wanted {
			taken[block.ID] = true
		}
	}
	for i := range calls {
		call, issued := &calls[i], issue{backend: backend, signature: calls[i].Signature}
		if !isPlain(call.ID, maxID) {
			issued.id, call.ID = call.ID, NewCallID()
		} else if _, known := m.call(call.ID); known || taken[call.ID] {
			call.ID = NewCallID()
		}
		taken[call.ID] = true
		if issued.id != "" || issued.signature != "" || len(call.ID) < randomID {
			m.issues.Add(m.callKey(call.ID), issued)
		}
	}
}

// NewCallID returns a random id for a call.
func NewCallID() string { return "call_" + rand.Text() }

// digest returns n letters and digits that stand for text.
func digest(text string, n int) string {
	sum := sha256.Sum256([]byte(text))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:n])
}

func isPlain(name string, limit int) bool {
	for i := range len(name) {
		if !isPlainByte(name[i]) {
			return false
		}
	}
	return name != "" && len(name) <= limit
}

func isAlphanumeric(name string) bool {
	return isPlain(name, len(name)) && !strings.ContainsAny(name, "_-")
}

func isPlainByte(c byte) bool { return (c|0x20)-'a' < 26 || c-'0' < 10 || c == '_' || c == '-' }
