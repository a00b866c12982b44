//go:build linux

package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// The targets that the benchmark brings itself.
const (
	direct = "direct" // the backend with nothing between, from which added latency is counted
	bare   = "bare proxy"
	tsugi  = "tsugi"
)

const (
	replyTimeout = time.Minute // for a reply, or for a start
	maxReply     = 1 << 20
)

// A target is a router under test.
type target struct {
	name, url string
	read      reader
	process   process
	transport *http.Transport // not a Client, which could be redirected off this machine
}

func newTarget(name, url string, read reader) *target {
	return &target{name: name, url: url, read: read,
		transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}}
}

// stats gather what requests came to.
type stats struct {
	mu        sync.Mutex
	latencies []time.Duration // of the good replies, to their last byte
	bytes     int
	failed    int
	failure   error // the first
	open      int   // replies that have begun and not ended
	mostOpen  int

	cpu  time.Duration
	peak float64
}

func (t *stats) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *stats) requests() int { return len(t.latencies) + t.failed }

// send makes a conversation's next request, and checks the reply once the clock has stopped.
func (t *target) send(ctx context.Context, c *conversation, total *stats) error {
	body, start := c.body(), time.Now()
	stream, err := t.post(ctx, c.session, body, total)
	latency, id := time.Since(start), ""
	if err == nil {
		id, err = check(stream, t.read, c.want)
	}
	if err == nil && c.turns > 0 {
		c.next(id)
	}
	total.update(func() {
		if total.bytes += len(body); err == nil {
			total.latencies = append(total.latencies, latency)
		} else if total.failed++; total.failure == nil {
			total.failure = err
		}
	})
	return err
}

func (t *target) post(ctx context.Context, session string, body []byte, total *stats) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Anthropic-Version": {"2023-06-01"},
		"Authorization": {"Bearer " + clientKey}, "X-Claude-Code-Session-Id": {session},
	}
	response, err := t.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	total.update(func() { total.open++; total.mostOpen = max(total.mostOpen, total.open) })
	defer total.update(func() { total.open-- })
	stream, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %.300q", response.Status, stream)
	}
	return stream, err
}

// firstAnswer asks for a small chat until the target listens.
func (t *target) firstAnswer(ctx context.Context) error {
	c := workloads[0].newConversation()
	for start := time.Now(); ; {
		err := t.send(ctx, c, new(stats))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Since(start) > replyTimeout {
			return fmt.Errorf("%s gives no first answer: %w", t.name, err)
		}
		time.Sleep(time.Millisecond + time.Since(start)/100) // asking must not slow the start that it times
	}
}

// round runs a workload once. The openings of its conversations, whose whole history is new to the target, are counted
// apart: in real use a history arrives a turn at a time.
func (t *target) round(ctx context.Context, w workload, limit time.Duration, openings, turns *stats) error {
	defer t.transport.CloseIdleConnections() // or the target may close one just as the next round uses it
	each := max(w.turns, 1)
	conversations := make([]*conversation, (w.requests+each-1)/each)
	for i := range conversations {
		conversations[i] = w.newConversation()
	}
	play := func(total *stats, limit time.Duration, requests func(conversation int) int) error {
		if err := t.process.resetPeak(); err != nil {
			return err
		}
		before, deadline := t.process.cpu(), time.Now().Add(limit)
		inParallel(len(conversations), w.clients, func(i int) {
			for n := requests(i); n > 0 && time.Now().Before(deadline); n-- {
				if t.send(ctx, conversations[i], total) != nil {
					return
				}
			}
		})
		total.cpu += t.process.settledCPU(ctx) - before
		total.peak = max(total.peak, t.process.memory(peak))
		return context.Cause(ctx)
	}
	if w.turns > 0 {
		if err := play(openings, replyTimeout, func(int) int { return 1 }); err != nil {
			return err
		}
	}
	return play(turns, limit, func(i int) int { return min(each, w.requests-i*each) })
}

func inParallel(jobs, workers int, do func(job int)) {
	var group errgroup.Group
	group.SetLimit(workers)
	for job := range jobs {
		group.Go(func() error { do(job); return nil })
	}
	_ = group.Wait() // no job returns an error
}
