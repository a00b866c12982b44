package launch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/lazy"
)

// A savedModel is where an agent's picker saves the user's default. No setting stops that, and one of tsugi's names would
// break the agent when it is next started without tsugi. So the launcher puts back what was there.
type savedModel struct {
	path    string
	format  format
	keys    []string // that a pick writes; the first is the model's
	choices []Choice // whose plain names a user may type
}

// A format finds and changes one top-level setting, and leaves the rest of a file's text as it is.
type format struct {
	find    func(text []byte, key string) (start, end int) // of the key with its value; equal if it is absent
	without func(text []byte, start, end int) []byte
	with    func(text, setting []byte) []byte // nil if no pick removes the setting; it returns nil for half a file
}

// guard undoes each pick as it is saved, since the user may start the agent elsewhere meanwhile, or kill this process.
func (s savedModel) guard(stderr io.Writer) (stop func()) {
	before, _ := os.ReadFile(s.path) // there may be none yet
	stopping, stopped := make(chan struct{}), make(chan error)
	go func() {
		tick := time.NewTicker(250 * time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				before, _ = s.undoPick(before) // what fails is tried again
			case <-stopping:
				_, err := s.undoPick(before)
				stopped <- err
				return
			}
		}
	}()
	return func() {
		close(stopping)
		if err := <-stopped; err != nil {
			fmt.Fprintf(stderr, "tsugi: The model that you picked is saved in %s, and works only through tsugi. Take it out there, since: %v.\n", s.path, err)
		}
	}
}

// undoPick returns what the file holds, with no pick in it.
func (s savedModel) undoPick(before []byte) ([]byte, error) {
	now, _ := os.ReadFile(s.path)
	if len(now) == 0 { // it may be in the middle of a write
		return before, nil
	}
	own, saved := s.setting(before, s.keys[0]), s.setting(now, s.keys[0])
	switch {
	case tsugisName().Match(own): // a user may point the agent at tsugi by hand
		return now, nil
	case len(own) > 0 && len(saved) == 0 && s.format.with != nil: // the row "Default" removes it
		if now = s.format.with(now, own); now == nil {
			return before, nil
		}
	case s.isPick(saved) && !bytes.Equal(saved, own):
		now = s.restore(now, before)
	default:
		return now, nil
	}
	if err := replaceFile(s.path, now); err != nil {
		return before, err
	}
	return now, nil
}

// restore gives the settings that a pick writes their earlier values.
func (s savedModel) restore(now, before []byte) []byte {
	for _, key := range s.keys {
		start, end := s.format.find(now, key)
		if old := s.setting(before, key); start < end && len(old) > 0 {
			now = slices.Concat(now[:start], old, now[end:])
		} else if start < end {
			now = s.format.without(now, start, end)
		}
	}
	return now
}

func (s savedModel) setting(text []byte, key string) []byte {
	start, end := s.format.find(text, key)
	return text[start:end]
}

var tsugisName = lazy.Regexp(`^[^:=]+[:=]\s*["'](` + anyModel + `["'\[]|` + config.PickPrefix + `)`)

func (s savedModel) isPick(setting []byte) bool {
	named := func(c Choice) bool { return bytes.HasSuffix(setting, []byte(encode(c.Name))) }
	return tsugisName().Match(setting) || slices.ContainsFunc(s.choices, named)
}

// replaceFile lets no reader see half a file. A link to it stays a link.
func replaceFile(path string, data []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	draft := fmt.Sprint(path, ".tsugi-", os.Getpid())
	defer os.Remove(draft)
	if err := os.WriteFile(draft, data, info.Mode().Perm()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

var jsonFormat = format{
	find: func(text []byte, key string) (start, end int) {
		open := max(0, bytes.IndexByte(text, '{')) // past any byte order mark
		d := json.NewDecoder(bytes.NewReader(text[open:]))
		for _, err := d.Token(); err == nil && d.More(); {
			start = open + int(d.InputOffset())
			name, _ := d.Token()
			if err = d.Decode(new(json.RawMessage)); err == nil && name == key {
				return start + bytes.IndexByte(text[start:], '"'), open + int(d.InputOffset())
			}
		}
		return 0, 0
	},
	without: func(text []byte, start, end int) []byte {
		const space = " \t\r\n"
		if head, follows := bytes.CutSuffix(bytes.TrimRight(text[:start], space), []byte(",")); follows {
			return slices.Concat(head, text[end:])
		}
		if tail, precedes := bytes.CutPrefix(bytes.TrimLeft(text[end:], space), []byte(",")); precedes {
			return slices.Concat(text[:start], bytes.TrimLeft(tail, space))
		}
		return slices.Concat(bytes.TrimRight(text[:start], space), bytes.TrimLeft(text[end:], space))
	},
	with: func(text, setting []byte) []byte {
		var members object
		if json.Unmarshal(text, &members) != nil || members == nil {
			return nil
		}
		_, rest, _ := bytes.Cut(text, []byte("{"))
		if len(members) == 0 {
			return slices.Concat([]byte("{\n  "), setting, []byte("\n"), rest)
		}
		return slices.Concat([]byte("{\n  "), setting, []byte(","), rest)
	},
}

var tomlTable = lazy.Regexp(`(?m)^[ \t]*\[[^\n]*\][ \t]*(#.*)?\r?$`)

var tomlFormat = format{
	find: func(text []byte, key string) (start, end int) {
		if table := tomlTable().FindIndex(text); table != nil {
			text = text[:table[0]]
		}
		for line := range bytes.Lines(text) {
			name, _, _ := bytes.Cut(line, []byte("="))
			if string(bytes.Trim(name, "\ufeff \t\"'")) == key {
				return start + len(name) - len(bytes.TrimLeft(name, "\ufeff")), start + len(bytes.TrimRight(line, "\r\n"))
			}
			start += len(line)
		}
		return 0, 0
	},
	without: func(text []byte, start, end int) []byte {
		_, rest, _ := bytes.Cut(text[end:], []byte("\n"))
		return slices.Concat(text[:start], rest)
	},
}
