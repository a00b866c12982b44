// Package sse frames the events of a streamed reply.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Begin appends the start of an event, up to where its data goes. The name may be empty.
func Begin(dst []byte, name string) []byte {
	if name != "" {
		dst = append(append(append(dst, "event: "...), name...), '\n')
	}
	return append(dst, "data: "...)
}

// End appends the end of an event. Its data must have been on one line.
func End(dst []byte) []byte { return append(dst, "\n\n"...) }

// A Reader splits a body into frames. The body is server-sent events, or JSON values one after another; the first
// byte tells which, since servers mislabel them. Event names are skipped: every wire repeats them in the data.
type Reader struct {
	in     *bufio.Reader
	values *jsontext.Decoder // set once the body is known to be JSON
	begun  bool
	line   []byte
	data   []byte
	ahead  []byte // the start of the next frame
}

// NewReader returns a Reader of body, whose length the caller bounds.
func NewReader(body io.Reader) *Reader { return &Reader{in: bufio.NewReader(body)} }

// Next returns the next frame, which is valid until the call after. At the end it returns io.EOF.
func (r *Reader) Next() ([]byte, error) {
	if !r.begun {
		if err := r.begin(); err != nil {
			return nil, err
		}
	}
	if r.values != nil {
		value, err := r.values.ReadValue()
		if _, bad := errors.AsType[*jsontext.SyntacticError](err); bad {
			err = fmt.Errorf("the reply is not whole, valid JSON%.0w", err) // it may wrap the reason why the body ended
		}
		return value, err
	}
	r.data, r.ahead = append(r.data[:0], r.ahead...), r.ahead[:0]
	for lines := 0; ; {
		line, err := r.readLine()
		last := errors.Is(err, io.EOF) // the end comes again with the next read
		if err != nil && !last {
			return nil, err
		}
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			value = bytes.TrimPrefix(value, []byte(" "))
			if len(r.data) > 0 {
				// Data goes on over several lines, but some servers leave out the blank line between events.
				if lines++; lines == 1 && jsontext.Value(r.data).IsValid() {
					r.ahead = append(r.ahead, value...)
					return r.data, nil
				}
				r.data = append(r.data, '\n')
			}
			r.data = append(r.data, value...)
		} else if len(r.data) == 0 && bytes.HasPrefix(line, []byte("{")) {
			return line, nil // some servers write an error into the stream as a bare line
		}
		if len(r.data) > 0 && (len(line) == 0 || last) {
			return r.data, nil
		}
		if last {
			return nil, io.EOF
		}
	}
}

func (r *Reader) begin() error {
	for {
		first, _, err := r.in.ReadRune()
		if err != nil {
			return err
		}
		switch first {
		case ' ', '\t', '\r', '\n', '\uFEFF':
			continue
		case '{', '[':
			r.values = jsontext.NewDecoder(r.in, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		}
		r.begun = true
		return r.in.UnreadRune()
	}
}

func (r *Reader) readLine() ([]byte, error) {
	line, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		for r.line = append(r.line[:0], line...); errors.Is(err, bufio.ErrBufferFull); {
			line, err = r.in.ReadSlice('\n')
			r.line = append(r.line, line...)
		}
		line = r.line
	}
	return bytes.TrimRight(line, "\r\n"), err
}
