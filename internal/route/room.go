package route

import (
	"slices"
	"time"
)

const (
	maxTenants = 16             // a cache that holds more runs than this needs no care
	roomLasts  = 24 * time.Hour // as a server may have been restarted with another size

	// A tenant that is due back in this time is as good as sure to find its tokens, unless they are pushed out now.
	soon = 30 * time.Second
)

// A room follows which runs fill a server's cache, taking it that the least recently used tokens go first. No server
// states how many it holds, so that is learnt from its misses.
type room struct {
	tenants []tenant // the latest first
	roomSize
}

type roomSize struct {
	size     int // 0 until a miss has shown it
	mostRead int // for one prompt
	from     time.Time
}

// A tenant is a run's latest prompt on a server.
type tenant struct {
	run    string
	tokens int
	at     time.Time
	pace   time.Duration // its usual gap
}

// enter makes a prompt the latest. It returns the tokens that others sent after the run's last one, if it knows of that.
func (m *room) enter(t tenant) (after int, known bool) {
	after, i := m.find(t.run)
	if i >= 0 {
		m.tenants = slices.Delete(m.tenants, i, i+1)
	}
	m.tenants = slices.Insert(m.tenants[:min(len(m.tenants), maxTenants-1)], 0, t)
	return after, i >= 0
}

// find returns the tokens of the tenants that came after a run, and its place, or -1.
func (m *room) find(run string) (after, place int) {
	for i, t := range m.tenants {
		if t.run == run {
			return after, i
		}
		after += t.tokens
	}
	return after, -1
}

// learn takes in how much was read of the tokens that a run had left there, before others sent theirs.
func (m *room) learn(left, after, read int, now time.Time) {
	if now.Sub(m.from) > roomLasts {
		m.roomSize = roomSize{from: now}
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
func (m *room) gain(run string, warm, tokens int, now time.Time) int {
	after, _ := m.find(run)
	gain := min(warm, max(0, m.size-after))
	spaceNow, spaceThen := m.size, max(0, m.size-tokens)
	for _, t := range m.tenants {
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
