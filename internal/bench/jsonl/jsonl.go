// Package jsonl reads the JSON files that users bring, most of them with one value a line, and writes such files. Its
// errors give the file, the line and the cause, in words that need no knowledge of Go.
package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const longestLine = 64 << 20

// Text turns a file as people save it, with a byte order mark or in UTF-16, into plain UTF-8.
func Text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// ReadFile returns the Text of a file.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(Text(file))
}

// Read calls each with every line that is not blank, and its number. An error names the file and the line.
func Read(name string, r io.Reader, each func(number int, line []byte) error) error {
	lines := bufio.NewScanner(Text(r))
	lines.Buffer(nil, longestLine)
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))) // files that were joined have a mark each
		if len(line) == 0 {
			continue
		}
		if err := each(number, line); err != nil && lines.Err() != nil {
			break // a failed read leaves half a line
		} else if err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	err := lines.Err()
	if _, named := errors.AsType[*fs.PathError](err); named || err == nil {
		return err
	}
	if errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than %d MiB", name, number, longestLine>>20)
	}
	return fmt.Errorf("%s:%d: the file is damaged or cut short here", name, number) // only a decompressor is left to fail
}

// Write writes a value as a line, in one write. A model's text need not be valid UTF-8.
func Write(w io.Writer, value any) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}
