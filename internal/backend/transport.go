package backend

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"tsugi/internal/cloud"
	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/preset"
	"tsugi/internal/secret"
	"tsugi/internal/wire"
)

const (
	maxErrorBody     = 64 << 10
	errorBodyTimeout = 2 * time.Second // for an error's body to follow its status
)

// Transport returns the way in to a backend with its first key, for a request that is no call of a model.
func Transport(b *config.Backend) http.RoundTripper {
	return withKey(b, cmp.Or(b.Keys...), connections(b, dial))
}

// withKey returns the way in to a backend with one of its keys, which may be empty.
func withKey(b *config.Backend, key string, next http.RoundTripper) http.RoundTripper {
	spec := b.Spec().Backend
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"tsugi"}}
	maps.Copy(header, spec.Header)
	if b.Endpoint.KeyHeader != "" {
		spec.KeyHeader, spec.KeyPrefix = b.Endpoint.KeyHeader, b.Endpoint.KeyPrefix
	}
	if key != "" {
		header.Set(spec.KeyHeader, spec.KeyPrefix+key)
	}
	for name, value := range b.Headers {
		header.Set(name, value)
	}
	if b.Endpoint.Form != preset.Plain { // these go in the body, or with each call
		header.Del(spec.VersionHeader)
		header.Del(b.Spec().BetaHeader)
	}
	return headerTransport{header, b.Query, next}
}

// A headerTransport gives every request a backend's headers and its query.
type headerTransport struct {
	header http.Header
	query  string
	next   http.RoundTripper
}

func (t headerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	out := *req // a RoundTripper leaves its caller's request alone
	out.Header = make(http.Header, len(req.Header)+len(t.header))
	maps.Copy(out.Header, t.header)
	maps.Copy(out.Header, req.Header)
	if host := t.header["Host"]; host != nil {
		out.Host = host[0]
		delete(out.Header, "Host")
	}
	if t.query != "" {
		out.URL = new(*req.URL)
		out.URL.RawQuery = strings.TrimSuffix(t.query+"&"+req.URL.RawQuery, "&")
	}
	resp, err := t.next.RoundTrip(&out)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = fmt.Errorf("%w; if its CA is a private one, name that in the backend's `ca_file`", err)
	}
	return resp, err
}

// A keyRotator sends with a model's current key, and moves on when that is rejected, until it has tried each once.
// Only the words of an error tell a rejected key for sure, so it reads them, and returns them as an *llm.Fault.
type keyRotator struct {
	byKey   []http.RoundTripper // the way in with each
	secrets secret.Keys
	signer  *cloud.Signer // nil unless it has a cloud's credentials in place of keys
}

func newKeyRotator(b *config.Backend, base http.RoundTripper) keyRotator {
	keys := b.Keys
	if len(keys) == 0 {
		keys = []string{""}
	}
	r := keyRotator{secrets: secret.Of(b.Credentials()...)}
	r.signer, _ = base.(*cloud.Signer)
	for _, key := range keys {
		r.byKey = append(r.byKey, withKey(b, key, base))
	}
	return r
}

// send calls refused at each error status.
func (r keyRotator) send(req *http.Request, m *model, refused func()) (*http.Response, error) {
	first, reach, renewed := m.currentKey(), llm.TheBackend, false
	var limited *llm.Fault // of a key that is only rate-limited, which says more than that another is spent
	for tried := 0; ; {
		key := (first + tried) % len(r.byKey)
		resp, err := r.byKey[key].RoundTrip(req)
		if err != nil || resp.StatusCode == http.StatusOK {
			return resp, err
		}
		fault := readFault(resp)
		refused()
		switch {
		case r.signer != nil && r.signer.Rejected(resp.Request, fault) && !renewed:
			renewed = true
		case fault.Kind != llm.KeyRejected:
			return nil, fault
		default:
			if tried++; fault.Status == http.StatusTooManyRequests {
				limited = fault
			}
			if reach = min(reach, fault.Reach); tried == len(r.byKey) {
				fault = cmp.Or(limited, fault)
				fault.Reach = reach // a key that only this model cannot use still serves the others
				return nil, fault
			}
			m.giveUpKey(key, len(r.byKey), fault.Reach)
		}
		if req, err = rewound(req); err != nil {
			return nil, err
		}
	}
}

// rewound returns a request that can be sent again.
func rewound(req *http.Request) (again *http.Request, err error) {
	again = req.Clone(req.Context())
	again.Body, err = req.GetBody()
	return again, err
}

// readFault reads and closes an answer that is not a reply.
func readFault(resp *http.Response) *llm.Fault {
	defer resp.Body.Close()
	if location, err := resp.Location(); err == nil {
		fault := llm.Faultf(llm.Down,
			"it redirects to %s://%s%s, and tsugi follows no redirect: correct the backend's url",
			location.Scheme, location.Host, location.Path)
		fault.Reach = llm.TheBackend
		return fault
	}
	timeout := time.AfterFunc(errorBodyTimeout, func() { resp.Body.Close() })
	defer timeout.Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status is enough if this fails
	fault := wire.ReadError(resp.StatusCode, body)
	fault.RetryAfter = retryAfter(resp.Header.Get("Retry-After"))
	return fault
}

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e6) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}
