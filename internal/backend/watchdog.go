package backend

import (
	"context"
	"sync/atomic"
	"time"

	"tsugi/internal/llm"
)

// longSilence makes a hang of whatever failure follows it, since a proxy may give up before tsugi does.
const longSilence = 30 * time.Second

// A watchdog ends a call whose backend has been silent for too long.
type watchdog struct {
	timer   *time.Timer
	silence atomic.Pointer[silence] // the current one
}

// A silence is the time since a call was sent, or since its reply last made progress.
type silence struct {
	since   time.Time
	limit   time.Duration
	writing bool // the first token has come
}

func (w *watchdog) start(firstToken time.Duration, cancel context.CancelCauseFunc) {
	w.silence.Store(&silence{since: time.Now(), limit: firstToken})
	w.timer = time.AfterFunc(firstToken, func() {
		if s := w.silence.Load(); s.writing {
			cancel(llm.Faultf(llm.Cut, "the reply stalled for %s (timeouts.idle)", s.limit))
		} else {
			cancel(llm.Faultf(llm.Down, "no first token in %s (timeouts.first_token)", s.limit))
		}
	})
}

// allow begins another silence, and returns the time.
func (w *watchdog) allow(limit time.Duration, writing bool) time.Time {
	now := time.Now()
	w.silence.Store(&silence{now, limit, writing})
	w.timer.Reset(limit)
	return now
}

// hung returns how long the backend has been silent, and whether that is long enough to call it a hang.
func (w *watchdog) hung() (time.Duration, bool) {
	s := w.silence.Load()
	silent := time.Since(s.since)
	return silent, silent >= min(s.limit, longSilence)
}
