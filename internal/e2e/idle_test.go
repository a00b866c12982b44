package e2e

import (
	"testing"
)

func TestAnIdleServerStaysSmall(t *testing.T) {
	heavy(t)
	home, config := newHome(t, chain(scripted(t, "chat", usePing)))
	s := serveWith(t, home, []string{"GOMAXPROCS=2"}, "--config", config) // each processor has caches of its own
	for _, wire := range clientWires {
		s.logged(t, talk(wire, "Hello.").next(t, s))
	}
	// It lets go of its pages just after it has begun to serve, which a busy machine may put off.
	eventually(t, "under 35 MB to be resident", func() bool { return s.memory("VmRSS") < 35e6 })
}
