package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/httpjson"
)

// anyModel is the name under which tsugi lists the route that any other name gets.
const anyModel = "tsugi"

// A Target is a tsugi as an agent is told of it.
type Target struct {
	URL    string // without /v1
	Key    string
	Model  string // empty to leave the agent its own name
	Window int    // 0 if unknown
	Run    string // the name for its run; empty to leave it its own

	Secrets config.Secrets // which the agent is not given
}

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
	if get(ctx, url+"/healthz", "", &health) != nil || health.Status == "" {
		return ""
	}
	return health.Version
}

// Resolve asks a tsugi for the window of the route that a model's name gets, and for the secrets that it reads beside
// those known here. The key and the name may be empty.
func Resolve(ctx context.Context, url, key, model string, secrets config.Secrets) (Target, error) {
	var list struct {
		Data []struct {
			ID     string `json:"id"`
			Window int    `json:"max_input_tokens"`
		} `json:"data"`
	}
	if err := get(ctx, url+"/v1/models", key, &list); err != nil {
		return Target{}, fmt.Errorf("the tsugi at %s: %w", url, err)
	}
	var read struct {
		Variables []string `json:"variables"`
	}
	err := get(ctx, url+"/tsugi/v1/secret-variables", key, &read)
	if err != nil && !errors.Is(err, httpjson.StatusError(http.StatusNotFound)) { // one that is older cannot say
		return Target{}, fmt.Errorf("the tsugi at %s: %w", url, err)
	}
	secrets.Variables = slices.Concat(secrets.Variables, read.Variables)
	windows := map[string]int{}
	for _, entry := range list.Data {
		windows[entry.ID] = entry.Window
	}
	if _, routed := windows[anyModel]; routed {
		model = cmp.Or(model, anyModel)
	}
	window, listed := windows[model]
	if !listed {
		window = windows[anyModel]
	}
	key = cmp.Or(key, "unused") // agents insist on one
	return Target{URL: url, Key: key, Model: model, Window: window, Secrets: secrets}, nil
}

func get(ctx context.Context, url, key string, into any) error {
	noProxy := new(http.Transport)
	resp, err := httpjson.Request{URL: url, Key: key, Timeout: 5 * time.Second, Transport: noProxy}.Do(ctx, into)
	if resp.Status == http.StatusUnauthorized {
		return errors.New("it wants one of its keys; put that in " + KeyVariable)
	}
	return err
}
