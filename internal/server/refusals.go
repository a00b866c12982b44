package server

import (
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// In each period so many refusals get a line each. The rest are summed up at its end, for so many peers.
const (
	refusalPeriod = 10 * time.Second
	refusalLines  = 20
	refusalSums   = 50
)

// A refusal holds nothing that the client wrote, since a key may be in any of that.
type refusal struct {
	status int
	peer   string
}

// A refusalLog lets an operator see guessing, and keeps a flood of it from filling the log.
type refusalLog struct {
	mu    sync.Mutex
	lines int
	sums  map[refusal]int
	timer *time.Timer // that ends the period
}

// turnAway refuses a request that may not come in, and logs that. The reason must be tsugi's own words.
func (s *Server) turnAway(w http.ResponseWriter, r *http.Request, status int, reason string) {
	s.logRefusal(r, status, reason)
	reject(w, r, status, reason)
}

func (s *Server) logRefusal(r *http.Request, status int, reason string) {
	peer, _, _ := net.SplitHostPort(r.RemoteAddr) // the listener wrote it
	s.refusals.add(s.Telemetry.Log, refusal{status, peer}, reason)
}

// Close logs the refusals that are not yet summed up.
func (s *Server) Close() { s.refusals.sumUp(s.Telemetry.Log) }

func (l *refusalLog) add(log *slog.Logger, r refusal, reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil {
		l.sums, l.timer = map[refusal]int{}, time.AfterFunc(refusalPeriod, func() { l.sumUp(log) })
	}
	if l.lines < refusalLines {
		l.lines++
		log.Warn("refused", "status", r.status, "peer", r.peer, "reason", reason)
		return
	}
	if l.sums[r] == 0 && len(l.sums) >= refusalSums {
		r.peer = "others"
	}
	l.sums[r]++
}

// sumUp ends the period.
func (l *refusalLog) sumUp(log *slog.Logger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil {
		return
	}
	l.timer.Stop()
	for r, count := range l.sums {
		log.Warn("refused", "status", r.status, "peer", r.peer, "count", count)
	}
	l.lines, l.sums, l.timer = 0, nil, nil
}
