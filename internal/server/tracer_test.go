package server

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestSpansFollowNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server was sent %v", r.Header)
	}))
	defer elsewhere.Close()
	moved := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer moved.Close()
	tracer := &Tracer{endpoint: moved.URL, header: http.Header{"X-Api-Key": {"secret"}}, timeout: time.Minute}
	if err := tracer.export([]span{{}}); err == nil {
		t.Error("the spans count as delivered")
	}
}
