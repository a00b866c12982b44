package backend

import (
	"sync"
	"sync/atomic"

	"tsugi/internal/llm"
)

const (
	maxReply  = 64 << 20 // as it is sent, framing and all
	leastRoom = 64 << 20 // for all replies, however few bodies are let in
)

// rooms are those of all the requests in flight.
type rooms struct {
	held atomic.Int64 // their sum
	each sync.Map     // its keys are the *Rooms
}

// A Room is one request's share of the memory for replies, over all its calls.
//
// Once all replies take two thirds of the limit, the largest fail as they grow. One that has stalled does not notice, so
// no reply may outgrow what is still free either, which always leaves room for a smaller one.
type Room struct {
	all   *rooms
	limit int64
	held  atomic.Int64

	long    int  // its replies that were too long by themselves
	crowded bool // one was ended to leave room for others
}

// NewRoom returns a request's room, which the caller releases once the reply has gone out. A reply takes several times
// the memory of a body of its size, so all of them get a quarter of the limit on bodies.
func (p *Pool) NewRoom(inFlight int64) *Room {
	r := &Room{all: &p.rooms, limit: max(leastRoom, inFlight/4)}
	r.all.each.Store(r, nil)
	return r
}

// Release gives back all that the request's replies held.
func (r *Room) Release() {
	r.all.each.Delete(r)
	r.all.held.Add(-r.held.Swap(0))
}

// Spent reports whether the request should end, since another model would be paid for a reply that fails in the same way.
func (r *Room) Spent() bool { return r.crowded || r.long > 1 }

// resize takes in that a reply now has another size, and that so many bytes of it have been read.
func (r *Room) resize(from, to, read int) *llm.Fault {
	size, all := int64(to), r.add(to-from)
	switch {
	case read > maxReply:
		return r.tooLong(maxReply)
	case to <= from, size <= r.limit-all && (all <= r.limit/3*2 || !r.all.amongLargest(size)):
		return nil
	case size > r.limit/8*3: // it would soon have failed alone too
		return r.tooLong(r.limit / 2)
	}
	r.crowded = true
	return llm.Faultf(llm.Refused, "the reply is among the largest in flight, which together may take only %d MiB "+
		"(a quarter of limits.in_flight)", r.limit>>20)
}

// add returns what all replies then hold.
func (r *Room) add(bytes int) int64 {
	r.held.Add(int64(bytes))
	return r.all.held.Add(int64(bytes))
}

func (r *Room) tooLong(limit int64) *llm.Fault {
	r.long++
	return llm.Faultf(llm.Refused, "the reply is too long for the limit of %d MiB", limit>>20) // so not asked again
}

func (all *rooms) amongLargest(size int64) bool {
	for room := range all.each.Range {
		if size < room.(*Room).held.Load()/4*3 {
			return false
		}
	}
	return true
}
