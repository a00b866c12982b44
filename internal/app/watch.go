package app

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/dashboard"
	"tsugi/internal/discover"
)

// How often to refresh. Servers are only asked while requests come, so an idle tsugi makes no traffic.
const (
	incompleteInterval = 2 * time.Second
	completeInterval   = time.Minute
)

// placeWait is how long a request waits for the servers' answers, while a policy rules a model out for want of them.
const placeWait = time.Second / 2

// A watcher keeps the config in step with its file, and with the models that the servers have.
type watcher struct {
	ctx    context.Context
	source Source
	path   string
	text   []byte // the file's, when it was last loaded
	seen   []byte // the file's at the last poll
	still  int    // polls since that changed
	log    *slog.Logger

	current atomic.Pointer[snapshot]
	refused atomic.Pointer[dashboard.Refusal] // nil while the file is in force
	due     atomic.Int64                      // when to ask the servers again, in Unix milliseconds

	mu       sync.Mutex // held during a refresh
	file     *config.Config
	onChange func(*config.Config)
}

// A snapshot is the outcome of one refresh.
type snapshot struct {
	config   *config.Config
	file     *config.Config  // that it was made from
	found    discover.Result // with the last answer of each server that gave none
	summary  string          // of what the servers said this time
	warnings []string
	unplaced bool // a policy rules a model out until its server tells more
}

func newWatcher(ctx context.Context, source Source, log *slog.Logger) (_ *watcher, err error) {
	w := &watcher{ctx: ctx, source: source, path: source.Config, log: log, onChange: func(*config.Config) {}}
	if source.Config+source.Upstream == "" {
		w.path = config.DefaultPath() // even if it is missing, as `tsugi init` may yet write it
	}
	w.text, _ = os.ReadFile(w.path) // before loading, so that no edit falls between the two
	if w.file, err = source.Load(); err != nil {
		return nil, err
	}
	w.refresh()
	return w, w.current.Load().found.Err
}

func (w *watcher) config() *config.Config { return w.current.Load().config }

// refresh asks the servers, and puts the config that results in force.
func (w *watcher) refresh() {
	cfg, found := w.source.Discover(w.ctx, w.file)
	now, last := &snapshot{config: cfg, file: w.file, found: found, summary: found.String()}, w.current.Load()
	if found.Err == nil && (last == nil || last.summary != now.summary) {
		w.log.Info(now.summary)
	}
	var said []string
	if last != nil && last.file == w.file {
		now.config, now.found = discover.Merge(found, last.found)
		said = last.warnings
	}
	now.warnings, now.unplaced = now.config.Warnings(), now.config.Unplaced() != nil
	for _, warning := range now.warnings {
		if !slices.Contains(said, warning) {
			w.log.Warn(warning)
		}
	}
	interval := incompleteInterval
	if found.Complete && !now.unplaced {
		interval = completeInterval
	}
	w.due.Store(time.Now().Add(interval).UnixMilli())
	w.onChange(now.config)
	w.current.Store(now)
}

// ready looks for models if there are none, and otherwise refreshes them in the background when that is due.
func (w *watcher) ready() error {
	if w.config().Serves() {
		if time.Now().UnixMilli() >= w.due.Load() && w.mu.TryLock() {
			w.refreshAside()
		}
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.config().Serves() {
		w.refresh()
	}
	if now := w.current.Load(); !now.config.Serves() {
		return errors.New(strings.Join(slices.Concat([]string{now.summary}, now.config.LeftOut()), "\n"))
	}
	return nil
}

// refreshAside refreshes in the background, and unlocks. It waits a little if that may spare a request its refusal.
func (w *watcher) refreshAside() {
	unplaced, done := w.current.Load().unplaced, make(chan struct{})
	go func() {
		defer close(done)
		defer w.mu.Unlock()
		w.refresh()
	}()
	if unplaced {
		select {
		case <-done:
		case <-time.After(placeWait):
		}
	}
}
