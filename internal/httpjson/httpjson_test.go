package httpjson

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
)

func TestDo(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `"%s|%s|%s|%s"`, r.Method, r.Header.Get("Authorization"), r.Header.Get("X-Run"), body)
	})
	mux.Handle("/moved", http.RedirectHandler("/echo", http.StatusTemporaryRedirect))
	mux.HandleFunc("/refuse", func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, strconv.Quote(r.Header.Get("Authorization")), http.StatusUnauthorized)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, c := range []struct {
		request Request
		want    string
		err     error
	}{
		{Request{URL: "/echo"}, "GET|||", nil},
		{Request{URL: "/echo", Key: "k", Header: http.Header{"X-Run": {"r"}}, Body: []byte("{}")}, "POST|Bearer k|r|{}", nil},
		{Request{URL: "/moved", Key: "k"}, "", StatusError(http.StatusTemporaryRedirect)},
		{Request{URL: "/refuse", Key: "k"}, "", StatusError(http.StatusUnauthorized)},
	} {
		var got string
		c.request.URL = server.URL + c.request.URL
		if _, err := c.request.Do(t.Context(), &got); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %q and %v, want %q and %v", c.request.URL, got, err, c.want, c.err)
		}
	}
}
