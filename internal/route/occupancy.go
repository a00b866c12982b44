package route

import (
	"slices"
	"time"
)

const (
	maxEntries    = 16             // a cache that holds more runs than this needs no care
	capacityLasts = 24 * time.Hour // as a server may have been restarted with another size

	// A run that is due back in this time is as good as sure to find its tokens, unless they are pushed out now.
	soon = 30 * time.Second
)

// An occupancy follows which runs fill a server's cache, taking it that the least recently used tokens go first. No server
// states how many it holds, so that is learnt from its misses.
type occupancy struct {
	entries []entry // the latest first
	capacity
}

type capacity struct {
	size     int // 0 until a miss has shown it
	mostRead int // for one prompt
	from     time.Time
}

// An entry is a run's latest prompt on a server.
type entry struct {
	run    string
	tokens int
	at     time.Time
	pace   time.Duration // its usual gap
}

// enter makes a prompt the latest. It returns the tokens that others sent after the run's last one, if it knows of that.
func (m *occupancy) enter(t entry) (after int, known bool) {
	after, i := m.find(t.run)
	if i >= 0 {
		m.entries = slices.Delete(m.entries, i, i+1)
	}
	m.entries = slices.Insert(m.entries[:min(len(m.entries), maxEntries-1)], 0, t)
	return after, i >= 0
}

// find returns the tokens of the entries that came after a run, and its place, or -1.
func (m *occupancy) find(run string) (after, place int) {
	for i, t := range m.entries {
		if t.run == run {
			return after, i
		}
		after += t.tokens
	}
	return after, -1
}

// learn takes in how much was read of the tokens that a run had left there, before others sent theirs.
func (m *occupancy) learn(left, after, read int, now time.Time) {
	if now.Sub(m.from) > capacityLasts {
		m.capacity = capacity{from: now}
	}
	m.mostRead = max(m.mostRead, read)
	switch held := after + read; {
	case nearly(read, left):
		if m.size > 0 {
			m.size = max(m.size, held)
		}
	case m.mostRead > 0 && nearly(held, m.mostRead): // or there was room, and the miss has another cause, such as a restart
		m.size = least(m.size, held)
	}
}

func nearly(part, whole int) bool { return 10*part >= 9*whole }

// gain returns the tokens that a prompt would find still cached, less those that it would push out for other runs. These
// count by how soon their run is due: after its usual gap, or as long again as it has been away.
func (m *occupancy) gain(run string, warm, tokens int, now time.Time) int {
	after, _ := m.find(run)
	gain := min(warm, max(0, m.size-after))
	spaceNow, spaceThen := m.size, max(0, m.size-tokens)
	for _, t := range m.entries {
		held := min(t.tokens, spaceNow)
		spaceNow -= held
		if t.run != run {
			kept := min(held, spaceThen)
			spaceThen -= kept
			gain -= scale(held-kept, soon.Seconds()/max(t.pace, now.Sub(t.at), time.Second).Seconds())
		}
	}
	return gain
}
