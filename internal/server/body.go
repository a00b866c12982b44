package server

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"tsugi/internal/buffer"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

const (
	maxBody     = 64 << 20
	trustedSize = 4 << 20 // room is made for a larger Content-Length only as the bytes come

	// A body may fall this far behind the least rate. Being ahead of it earns nothing.
	bodyTime       = 20 * time.Second
	bytesPerSecond = 16 << 10
)

// timed keeps a slow client from holding a connection on any route: net/http itself waits for a body that no handler
// wants. Handlers that take longer move the deadlines as they go.
func timed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		if r.ContentLength != 0 {
			_ = control.SetReadDeadline(time.Now().Add(bodyTime))
		}
		if r.Method == http.MethodGet {
			_ = control.SetWriteDeadline(time.Now().Add(writeTime))
		}
		next.ServeHTTP(w, r)
	})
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
	data, fault := s.readBytes(w, r)
	b := &body{origin: origin{who.Caller, r.URL.Path}, size: len(data)}
	if fault != nil {
		buffer.Put(data)
		return b, fault
	}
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

func (s *Server) readBytes(w http.ResponseWriter, r *http.Request) (body []byte, _ *llm.Fault) {
	if r.ContentLength > maxBody {
		return nil, tooLarge(maxBody>>20, "MiB")
	}
	control, deadline := http.NewResponseController(w), time.Now().Add(bodyTime) // as timed has set it
	source, fault := decompressed(r)
	if fault != nil {
		return nil, fault
	}

	limit := int64(s.Config().Limits.InFlight)
	for body = buffer.Get(int(min(max(r.ContentLength, 0), trustedSize)) + 1); ; {
		if len(body) == cap(body) {
			body = slices.Grow(body, min(len(body), maxBody+1-len(body)))
		}
		n, err := source.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch total := s.inFlight.Add(int64(n)); {
		case len(body) > maxBody:
			return body, tooLarge(maxBody>>20, "MiB")
		case total > limit && total > int64(len(body)): // a request that is alone is always let in
			return body, &llm.Fault{Kind: llm.Spent, Status: http.StatusTooManyRequests, RetryAfter: time.Second,
				Message: "tsugi holds as many request bytes as limits.in_flight allows; try again shortly"}
		case errors.Is(err, io.EOF):
			_ = control.SetReadDeadline(time.Time{})
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return body, &llm.Fault{Kind: llm.Invalid, Status: http.StatusRequestTimeout, Message: "the body came too slowly"}
		case err != nil:
			return body, llm.Faultf(llm.Invalid, "the body cannot be read: %v", err)
		}
		earned := time.Duration(n) * time.Second / bytesPerSecond
		deadline = deadline.Add(min(earned, bodyTime-time.Until(deadline)))
		_ = control.SetReadDeadline(deadline)
	}
}

func decompressed(r *http.Request) (io.Reader, *llm.Fault) {
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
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
