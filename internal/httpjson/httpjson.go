// Package httpjson makes small HTTP requests whose answers are JSON.
package httpjson

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"
)

const maxBody = 64 << 20

// A Request is a GET, or with a body a POST.
type Request struct {
	URL       string
	Key       string // sent as a bearer token, unless it is empty
	Header    http.Header
	Body      []byte
	Timeout   time.Duration     // 0 for none
	Transport http.RoundTripper // nil for the default one
}

// A Response is what came back. Its status is 0 if nothing did.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// A StatusError is any status but 200. It holds nothing of the body, in which a server may repeat the key.
type StatusError int

func (s StatusError) Error() string { return fmt.Sprintf("it answers HTTP %d", int(s)) }

// Do sends the request, and decodes an answer whose status is 200, unless into is nil. It follows no redirect, which
// could take a key elsewhere.
func (r Request) Do(ctx context.Context, into any) (Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return Response{}, err
	}
	req.Close = true // these requests are too few and far apart to keep a connection for
	maps.Copy(req.Header, r.Header)
	if r.Body != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/json")
	}
	if r.Key != "" {
		req.Header.Set("Authorization", "Bearer "+r.Key)
	}
	client := http.Client{
		Transport: r.Transport, Timeout: r.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return Response{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	if resp.StatusCode != http.StatusOK {
		err = StatusError(resp.StatusCode)
	} else if err == nil && into != nil {
		err = json.Unmarshal(body, into)
	}
	return Response{resp.StatusCode, resp.Header, body}, err
}
