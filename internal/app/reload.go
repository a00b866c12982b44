package app

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/dashboard"
)

const (
	pollInterval = time.Second / 2
	liftPolls    = 4 // for which the file must stand still before a restriction is lifted
)

// start has each new config given to a function, until the context ends.
func (w *watcher) start(onChange func(*config.Config)) {
	if w.onChange = onChange; w.path == "" {
		return
	}
	go func() {
		for tick := time.Tick(pollInterval); ; {
			select {
			case <-w.ctx.Done():
				return
			case <-tick:
			}
			w.poll()
		}
	}()
}

// poll reloads a file that has changed, once it has stood still. One that is half written may well parse, less the
// restrictions at its end, so a change that lifts any must stand for longer.
func (w *watcher) poll() {
	text, _ := os.ReadFile(w.path) // a missing file reads as one with no backends
	if w.still++; !bytes.Equal(text, w.seen) {
		w.seen, w.still = text, 0
	}
	if w.still == 0 || bytes.Equal(text, w.text) {
		return
	}
	file, err := w.parse(text)
	if err != nil {
		w.text = text
		w.refused.Store(&dashboard.Refusal{Time: time.Now(), Reason: err.Error()})
		w.log.Error("the config was not reloaded, and the old one still serves: " + err.Error())
		return
	}
	if lifted := file.Lifts(w.file); len(lifted) > 0 {
		if w.still < liftPolls {
			return
		}
		w.log.Warn("The config no longer has " + strings.Join(lifted, ", ") + ".")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text, w.file = text, file
	w.refused.Store(nil)
	w.refresh()
	w.log.Info("reloaded " + w.path)
}

// parse returns the config of the file's new text, if that can take the old one's place.
func (w *watcher) parse(text []byte) (*config.Config, error) {
	source := w.source
	source.Config = w.path
	file, err := source.read(func(path string) (*config.Config, error) { return config.Parse(path, text) })
	switch {
	case err != nil:
		return nil, err
	case len(file.Backends) == 0:
		return nil, errors.New(w.path + " is missing, or has no backends")
	case file.Listen != w.file.Listen || file.Store != w.file.Store || file.Retention != w.file.Retention:
		return nil, errors.New("a change of listen, store or retention needs a restart")
	}
	file.Path = w.path
	return file, nil
}
