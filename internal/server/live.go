package server

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/relay"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// A liveRequest is the sink of a request that is being served. It notes how far the reply has come, and takes no lock
// to do so, since a slow client may hold the response's own for long.
type liveRequest struct {
	relay.Sink
	req        *relay.Request
	model      atomic.Pointer[string]
	firstToken atomic.Int64
}

func (l *liveRequest) SetModel(model string, head wire.Head) {
	l.model.Store(&model)
	l.Sink.SetModel(model, head)
}

func (l *liveRequest) Send(events ...llm.Event) {
	if l.firstToken.Load() == 0 {
		l.firstToken.Store(int64(time.Since(l.req.Time)))
	}
	l.Sink.Send(events...)
}

// Live returns the records so far of the viewer's requests that this server is working on, oldest first.
func (s *Server) Live(viewer store.Viewer) (live []store.Request) {
	for key := range s.live.Range {
		l := key.(*liveRequest)
		if req := l.req; viewer.Admin || req.Run.Caller == viewer.Caller {
			live = append(live, store.Request{
				ID: req.ID, Time: req.Time, Run: req.Run, Model: *cmp.Or(l.model.Load(), new("")),
				FirstToken: time.Duration(l.firstToken.Load()), Duration: time.Since(req.Time),
			})
		}
	}
	slices.SortFunc(live, func(a, b store.Request) int { return a.Time.Compare(b.Time) })
	return live
}
