package server

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"tsugi/internal/buffer"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

const (
	maxBody = 64 << 20

	// A Content-Length is only a promise. Room is made ahead for a few bodies at a time, up to a size; all else is read
	// into pieces as it comes. Pieces, unlike a buffer that grows, leave no garbage behind.
	trustedBodies = 8
	trustedSize   = 4 << 20
	pieceSize     = 32<<10 - 1 // the most that buffer.Get serves with 32 KiB

	// A body may fall this far behind the least rate. Being ahead of it earns nothing.
	bodyTime       = 20 * time.Second
	bytesPerSecond = 16 << 10
	discardTime    = 10 * time.Second // for the rest of one that is refused
)

// timed keeps a slow client from holding a connection on any route: net/http itself waits for a body that no handler
// wants. Handlers that take longer move the deadlines as they go.
func timed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		if r.ContentLength != 0 {
			_ = control.SetReadDeadline(time.Now().Add(bodyTime))
		}
		_ = control.SetWriteDeadline(time.Now().Add(writeTime))
		next.ServeHTTP(w, r)
	})
}

// discardBody sends the response, and then drops what is still coming of the request. Many clients read nothing until
// they have written all, and would see only a broken connection if it were closed on them.
func discardBody(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	for start, err := time.Now(), control.Flush(); err == nil && time.Since(start) < discardTime; {
		_ = control.SetReadDeadline(time.Now().Add(time.Second))
		_, err = io.CopyN(io.Discard, r.Body, bytesPerSecond)
	}
}

// A body counts as in flight until it is given to releaseBody.
type body struct {
	origin
	size   int
	parser *rawjson.Parser // it owns the bytes
	value  rawjson.Value
}

// readBody returns a request's body, which must be released, fault or none.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request, who caller) (*body, *llm.Fault) {
	var read pieces
	if fault := s.readPieces(w, r, &read); fault != nil {
		s.inFlight.Add(-int64(read.size)) // at once, or a burst would be refused to the last request
		read.release()
		return new(body), fault
	}
	b, data := &body{origin: origin{who.Caller, r.URL.Path}, size: read.size}, read.join()
	src := bytes.TrimPrefix(data, []byte("\uFEFF"))
	var err error
	if earlier, shared := s.shelf.take(b.origin, src); earlier != nil {
		b.parser = earlier
		b.value, err = earlier.Continue(src, shared)
		buffer.Put(data)
	} else {
		b.parser = new(rawjson.Parser)
		b.value, err = b.parser.Parse(src)
	}
	return b, llm.AsFault(err, llm.Invalid)
}

func (s *Server) releaseBody(b *body) {
	s.inFlight.Add(-int64(b.size))
	if b.parser != nil {
		s.shelf.put(b.origin, b.parser, b.value.Size())
	}
}

func (s *Server) readPieces(w http.ResponseWriter, r *http.Request, read *pieces) *llm.Fault {
	if r.ContentLength > maxBody {
		return tooLarge(maxBody>>20, "MiB")
	}
	control, deadline := http.NewResponseController(w), time.Now().Add(bodyTime) // as timed has set it
	source, fault := decompressed(r)
	if fault != nil {
		return fault
	}

	room := int64(trustedSize)
	if s.reading.Add(1) > trustedBodies {
		room = pieceSize
	}
	defer s.reading.Add(-1)
	read.last = buffer.Get(int(min(max(r.ContentLength, 0), room)))

	for limit := int64(s.Config().Limits.InFlight); ; {
		n, err := read.more(source)
		switch total := s.inFlight.Add(int64(n)); {
		case read.size > maxBody:
			return tooLarge(maxBody>>20, "MiB")
		case total > limit && total > int64(read.size): // a request that is alone is always let in
			return &llm.Fault{Kind: llm.KeyRejected, Status: http.StatusTooManyRequests, RetryAfter: time.Second,
				Message: "tsugi holds as many request bytes as limits.in_flight allows; try again shortly"}
		case errors.Is(err, io.EOF):
			_ = control.SetReadDeadline(time.Time{})
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return &llm.Fault{Kind: llm.Invalid, Status: http.StatusRequestTimeout, Message: "the body came too slowly"}
		case err != nil:
			return llm.Faultf(llm.Invalid, "the body cannot be read: %v", err)
		}
		earned := time.Duration(n) * time.Second / bytesPerSecond
		deadline = deadline.Add(min(earned, bodyTime-time.Until(deadline)))
		_ = control.SetReadDeadline(deadline)
	}
}

// pieces are a body as far as it has come.
type pieces struct {
	full [][]byte
	last []byte
	size int
}

func (p *pieces) more(source io.Reader) (int, error) {
	if len(p.last) == cap(p.last) {
		p.full, p.last = append(p.full, p.last), buffer.Get(pieceSize)
	}
	n, err := source.Read(p.last[len(p.last):cap(p.last)])
	p.last, p.size = p.last[:len(p.last)+n], p.size+n
	return n, err
}

// join gives up the pieces for one buffer, which has room for the conversation's next turns.
func (p *pieces) join() []byte {
	if p.full == nil {
		return p.last
	}
	defer p.release()
	whole := buffer.Get(p.size + p.size/16)
	for _, piece := range p.full {
		whole = append(whole, piece...)
	}
	return append(whole, p.last...)
}

func (p *pieces) release() {
	for _, piece := range p.full {
		buffer.Put(piece)
	}
	buffer.Put(p.last)
}

func decompressed(r *http.Request) (io.Reader, *llm.Fault) {
	switch encoding := r.Header.Get("Content-Encoding"); strings.ToLower(encoding) {
	case "", "identity":
		return r.Body, nil
	case "gzip":
		inflated, err := gzip.NewReader(r.Body)
		return inflated, llm.AsFault(err, llm.Invalid)
	default:
		fault := llm.Faultf(llm.Invalid, "Content-Encoding %.20q is not supported; send gzip or none", encoding)
		fault.Status = http.StatusUnsupportedMediaType
		return nil, fault
	}
}

func tooLarge(limit int, unit string) *llm.Fault {
	fault := llm.Faultf(llm.Invalid, "the request is larger than the limit of %d %s", limit, unit)
	fault.Status = http.StatusRequestEntityTooLarge
	return fault
}
