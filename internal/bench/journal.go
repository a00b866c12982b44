package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An entry is one result in a journal.
type entry interface {
	place() place
	check() error // of one that was read from a file
}

// A place tells an entry from all others.
type place struct {
	subject    Subject
	series     string // entries of one series must have one subject, since they are added up
	path, item string
}

// A journal is a folder of results. Each is appended as it ends, so a run that stops loses nothing.
type journal[T entry] struct {
	dir     string
	file    *os.File
	entries []T
}

func openJournal[T entry](dir, name string) (*journal[T], error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	j := &journal[T]{dir: dir, file: file}
	if err := j.read(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

func (j *journal[T]) read() error {
	data, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	whole, number := data[:bytes.LastIndexByte(data, '\n')+1], 0
	for line := range bytes.Lines(withoutBOM(whole)) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var e T
		if err = json.Unmarshal(line, &e); err == nil {
			err = e.check()
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", j.file.Name(), number, err)
		}
		j.entries = append(j.entries, e)
	}
	return j.file.Truncate(int64(len(whole))) // a line with no end was cut off, and is measured again
}

// Len returns the number of results so far.
func (j *journal[T]) Len() int { return len(j.entries) }

// lacking returns those of the planned entries that are still to be measured.
func (j *journal[T]) lacking(planned []T) ([]T, error) {
	subjects, made := map[string]Subject{}, map[place]bool{}
	for _, e := range planned {
		p := e.place()
		subjects[p.series] = p.subject
	}
	for _, e := range j.entries {
		p := e.place()
		if subject, ok := subjects[p.series]; ok && subject != p.subject {
			return nil, fmt.Errorf("%s holds results of %s, and this is %s; give these another folder, and compare the two",
				j.dir, p.subject, subject)
		}
		made[p] = true
	}
	return slices.DeleteFunc(planned, func(e T) bool { return made[e.place()] }), nil
}

// fill measures and appends the planned entries that it lacks, one at a time, until one cannot be measured.
func (j *journal[T]) fill(planned []T, progress Progress, measure func(*T) error) error {
	left, err := j.lacking(planned)
	if err != nil {
		return err
	}
	for i, e := range left {
		p := e.place()
		progress(p.subject.Model, len(planned)-len(left)+i, len(planned))
		if err := measure(&e); err != nil {
			return fmt.Errorf("%s, %s: %w", p.subject.Model, p.path, err)
		}
		j.entries = append(j.entries, e)
		if err := writeLine(j.file, e); err != nil {
			return err
		}
	}
	return nil
}

func writeLine(w io.Writer, value any) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

func (j *journal[T]) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(j.dir, name), data, 0o644)
}

// close ends the journal, and writes beside it what its entries add up to.
func (j *journal[T]) close(name string, summary any) error {
	data, err := json.Marshal(summary, jsontext.WithIndent("  "), json.Deterministic(true))
	return errors.Join(err, j.file.Close(), j.write(name, append(data, '\n')))
}
