package bench

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/backend"
	"tsugi/internal/bench/jsonl"
)

// An Entry is one result in a journal.
type Entry interface {
	Key() Key
	Validate() error // of one that was read from a file
}

// A Key tells an entry from all others.
type Key struct {
	Subject   Subject
	Series    string // entries of one series must have one subject, since they are added up
	Via, Item string
}

// A Benchmark says which entries a model should have, and fills one in.
type Benchmark[E Entry] interface {
	Plan(Subject) []E
	Measure(context.Context, Client, *E) error // an error means that the model could not be asked
}

// Progress is told how far a model's measurement has come.
type Progress func(model string, done, total int)

// A Journal is a file of results. Each is appended as it ends, so a run that stops loses nothing.
type Journal[E Entry] struct {
	Entries []E

	setup *Setup
	file  *os.File
}

// OpenJournal opens a journal in the setup's folder, or makes one.
func OpenJournal[E Entry](setup *Setup, name string) (*Journal[E], error) {
	if err := os.MkdirAll(setup.Dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(setup.Dir, name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	j := &Journal[E]{setup: setup, file: file}
	if err := j.read(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

func (j *Journal[E]) read() error {
	data, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(jsonl.Text(bytes.NewReader(data)))
	if err != nil {
		return err
	}
	end := bytes.LastIndexByte(text, '\n') + 1
	if jsontext.Value(text[end:]).IsValid() { // an editor has left out the last line's end
		text = append(text, '\n')
	} else { // it was cut off, and is measured again
		text = text[:end]
	}
	err = jsonl.Read(j.file.Name(), bytes.NewReader(text), func(_ int, line []byte) error {
		var e E
		if err := jsonl.Line(line, &e); err != nil {
			return err
		}
		j.Entries = append(j.Entries, e)
		return e.Validate()
	})
	if err != nil {
		return err
	}
	// Lines are appended in UTF-8, so the file is made that, from the first byte that differs.
	same := 0
	for same < min(len(data), len(text)) && data[same] == text[same] {
		same++
	}
	if err := os.Truncate(j.file.Name(), int64(same)); err != nil { // Windows truncates no file through a handle for appending
		return err
	}
	_, err = j.file.Write(text[same:])
	return err
}

// Close closes the file.
func (j *Journal[E]) Close() error { return j.file.Close() }

// Missing returns those of the planned entries that are still to be measured.
func (j *Journal[E]) Missing(planned []E) ([]E, error) {
	subjects, made := map[string]Subject{}, map[Key]bool{}
	for _, e := range planned {
		key := e.Key()
		subjects[key.Series] = key.Subject
	}
	for _, e := range j.Entries {
		key := e.Key()
		if subject, ok := subjects[key.Series]; ok && subject != key.Subject {
			return nil, fmt.Errorf("%s holds results of %s, and this is %s; give these another folder, and compare the two",
				j.setup.Dir, key.Subject, subject)
		}
		made[key] = true
	}
	return slices.DeleteFunc(planned, func(e E) bool { return made[e.Key()] }), nil
}

// Fill measures and appends the missing entries of each model, one at a time. It stops when a server is down, since
// that says nothing of a model.
func (j *Journal[E]) Fill(ctx context.Context, b Benchmark[E], progress Progress) error {
	pool := backend.New()
	defer pool.Close()
	for _, model := range j.setup.models {
		subject, err := j.setup.subject(ctx, model)
		if err != nil {
			return err
		}
		planned := b.Plan(subject)
		missing, err := j.Missing(planned)
		if err != nil {
			return err
		}
		for i, e := range missing {
			progress(model.Name, len(planned)-len(missing)+i, len(planned))
			// Each is a run of its own, or conversations that open alike would count as one.
			client := Client{j.setup, pool, model, e.Key().Via, "bench-" + rand.Text()}
			if err := b.Measure(ctx, client, &e); err != nil {
				return fmt.Errorf("%s, %s: %w", model.Name, client.via, err)
			}
			j.Entries = append(j.Entries, e)
			if err := jsonl.Write(j.file, e); err != nil {
				return err
			}
		}
	}
	return nil
}
