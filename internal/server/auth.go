package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/store"
)

// A caller is whoever a key stands for. With no keys there is one, the machine's user.
type caller struct {
	store.Viewer
	key config.Key
}

// checkOrigin keeps web pages out. A page can post to loopback, and through DNS can even make it its own origin.
func (s *Server) checkOrigin(next http.Handler) http.Handler {
	sites := http.NewCrossOriginProtection() // for what Origin does not show: it may be stripped, or differ only in its scheme
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
		origin := r.Header.Get("Origin")
		_, originHost, _ := strings.Cut(origin, "://")
		listed := func(name string) bool { return strings.EqualFold(name, host) || strings.EqualFold(name, r.Host) }
		switch {
		case !config.Loopback(host) && !slices.ContainsFunc(s.Config().Hosts, listed):
			s.turnAway(w, r, http.StatusForbidden,
				"the request's Host is not loopback, and is not listed under hosts in the config")
		case origin != "" && !strings.EqualFold(originHost, r.Host), sites.Check(r) != nil:
			s.turnAway(w, r, http.StatusForbidden, "tsugi takes no request from a page of another Origin")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) authenticate(next handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if who, ok := identify(s.Config().Keys, r); ok {
			next(w, r, who)
			return
		}
		// A challenge opens the browser's own dialog, which must not interrupt a reader or stand in front of the form.
		if _, err := r.Cookie(sessionCookie); err != nil && forBrowsers(r) && r.Header.Get("X-Tsugi-Refresh") == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="tsugi: any user name, and a key as the password"`)
		}
		const reason = "this needs one of the keys in tsugi's config, as a bearer token or in x-api-key"
		if !forBrowsers(r) || !strings.Contains(r.Header.Get("Accept"), "text/html") {
			s.turnAway(w, r, http.StatusUnauthorized, reason)
			return
		}
		s.logRefusal(r, http.StatusUnauthorized, reason)
		back := "/"
		if r.Method == http.MethodGet {
			back = r.URL.RequestURI()
		}
		s.SignInPage(w, back, false)
	})
}

func identify(keys []config.Key, r *http.Request) (who caller, ok bool) {
	if len(keys) == 0 {
		return caller{Viewer: store.Viewer{Admin: true}}, true
	}
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	_, password, _ := r.BasicAuth()
	session, err := r.Cookie(sessionCookie)
	if err == nil {
		password = "" // see signedOut
	}
	if who, ok = byKey(keys, r.Header.Get("X-Api-Key"), password, bearer); ok || err != nil {
		return who, ok
	}
	return bySession(keys, session.Value, r)
}

// byKey returns the caller of the last that is a key.
func byKey(keys []config.Key, all ...string) (who caller, ok bool) {
	for _, given := range all {
		sum := sha256.Sum256([]byte(given)) // of one length, so that the time taken does not tell a key's
		for _, key := range keys {
			if want := sha256.Sum256([]byte(key.Key)); subtle.ConstantTimeCompare(sum[:], want[:]) == 1 && given != "" {
				who, ok = callerOf(key), true
			}
		}
	}
	return who, ok
}

func callerOf(key config.Key) caller {
	return caller{store.Viewer{Caller: key.Name, Admin: key.Admin}, key}
}

// policies returns those that apply: the default, the key's, any that the request adds, and the key's own budget.
func (c caller) policies(cfg *config.Config, header http.Header) (policies []*config.Policy, _ *llm.Fault) {
	names := []string{config.DefaultPolicy, c.key.Policy}
	for _, value := range header["X-Tsugi-Policy"] {
		names = append(names, strings.Split(value, ",")...)
	}
	for _, name := range names {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		policy := cfg.Policies[name]
		if policy == nil {
			return nil, llm.Faultf(llm.Invalid, "X-Tsugi-Policy: the config has no policy named %.80q", name)
		}
		if !slices.Contains(policies, policy) {
			policies = append(policies, policy)
		}
	}
	if own := c.key.OwnPolicy(); own != nil {
		policies = append(policies, own)
	}
	return policies, nil
}
