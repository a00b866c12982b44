// Package jsonl reads and writes files of one JSON value a line.
package jsonl

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Read calls each with every line that is not blank, and its number. An error names the file and the line.
func Read(name string, r io.Reader, each func(number int, line []byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 64<<20)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(TrimBOM(lines.Bytes()))
		if len(line) == 0 {
			continue
		}
		if err := each(number, line); err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, cmp.Or(lines.Err(), err)) // a failed read leaves half a line
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Write writes a value as a line, in one write. A model's text need not be valid UTF-8.
func Write(w io.Writer, value any) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// TrimBOM removes the mark that some editors put at the start of a file.
func TrimBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }
