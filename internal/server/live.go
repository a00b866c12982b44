package server

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/relay"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// A flight is the sink of a request that is being served. It notes how far the reply has come, and takes no lock to do
// so, since a slow client may hold the reply's own for long.
type flight struct {
	relay.Sink
	job        *relay.Job
	model      atomic.Pointer[string]
	firstToken atomic.Int64
}

func (f *flight) Offer(model string, head wire.Head) {
	f.model.Store(&model)
	f.Sink.Offer(model, head)
}

func (f *flight) Send(events ...llm.Event) {
	if f.firstToken.Load() == 0 {
		f.firstToken.Store(int64(time.Since(f.job.Time)))
	}
	f.Sink.Send(events...)
}

// flights are the requests that are being served.
type flights struct {
	mu  sync.Mutex
	all map[*flight]struct{}
}

func (fs *flights) start(job *relay.Job, sink relay.Sink) *flight {
	f := &flight{Sink: sink, job: job}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.all == nil {
		fs.all = map[*flight]struct{}{}
	}
	fs.all[f] = struct{}{}
	return f
}

func (fs *flights) end(f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.all, f)
}

// Live returns the records so far of the viewer's requests that this server is working on, oldest first.
func (s *Server) Live(viewer store.Viewer) (live []store.Request) {
	s.flights.mu.Lock()
	defer s.flights.mu.Unlock()
	for f := range s.flights.all {
		if job := f.job; viewer.Admin || job.Run.Caller == viewer.Caller {
			live = append(live, store.Request{
				ID: job.ID, Time: job.Time, Run: job.Run, Model: *cmp.Or(f.model.Load(), new("")),
				FirstToken: time.Duration(f.firstToken.Load()), Duration: time.Since(job.Time),
			})
		}
	}
	slices.SortFunc(live, func(a, b store.Request) int { return a.Time.Compare(b.Time) })
	return live
}
