package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"tsugi/internal/httpjson"
)

// URL returns where to reach, from this machine, a tsugi that listens on an address.
func URL(listen string) string {
	host, port, _ := net.SplitHostPort(listen) // the config has checked it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Running returns the version of the tsugi at a URL, or "" if there is none. It sends no key, since anything may be
// on that port.
func Running(ctx context.Context, url string) string {
	var health struct {
		Status  string `json:"status"`
		Version string `json:"version"`
	}
	if Ask(ctx, url, "/healthz", "", &health) != nil || health.Status == "" {
		return ""
	}
	return health.Version
}

// Ask reads one of a running tsugi's own routes.
func Ask(ctx context.Context, address, path, key string, into any) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return errors.New(URLVariable + " must be an address such as http://127.0.0.1:8088")
	}
	noProxy := new(http.Transport)
	resp, err := httpjson.Request{URL: address + path, Key: key, Timeout: 10 * time.Second, Transport: noProxy}.Do(ctx, nil)
	var refusal struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	switch _ = json.Unmarshal(resp.Body, &refusal); {
	case resp.Status == 0:
		return fmt.Errorf("no tsugi answers at %s", parsed.Host)
	case resp.Status == http.StatusUnauthorized:
		return fmt.Errorf("the tsugi at %s wants one of its keys; put that in %s", parsed.Host, KeyVariable)
	case resp.Status == http.StatusNotFound:
		return fmt.Errorf("the server at %s is an older tsugi, or none; restart it with this version", parsed.Host)
	case refusal.Error.Message != "":
		return fmt.Errorf("the tsugi at %s: %q", parsed.Host, refusal.Error.Message)
	case err != nil || json.Unmarshal(resp.Body, into) != nil: // httpjson's decoder would not read a cost.Amount
		return fmt.Errorf("the server at %s does not answer as a tsugi does (HTTP %d)", parsed.Host, resp.Status)
	}
	return nil
}
