package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"tsugi/internal/config"
)

// A browser that has used the sign-in form has a cookie, signed with its key. So any replica can check it, and it dies
// with the key. Every other port of the host is sent it too, which is why it cannot call a model.
const (
	sessionCookie = "tsugi_session"
	sessionLasts  = 7 * 24 * time.Hour

	// signedOut is a cookie's value that no key has signed. A browser cannot be told to forget a Basic password, so beside
	// any cookie of ours that password is ignored.
	signedOut = "out"
)

func sessionToken(key config.Key, expires int64) string {
	until := strconv.FormatInt(expires, 10)
	mac := hmac.New(sha256.New, []byte(key.Key))
	mac.Write([]byte("tsugi dashboard\n" + key.Name + "\n" + until))
	return until + "." + hex.EncodeToString(mac.Sum(nil))
}

// bySession returns the caller of a cookie, which may read and may use the dashboard's buttons.
func bySession(keys []config.Key, token string, r *http.Request) (who caller, ok bool) {
	until, _, _ := strings.Cut(token, ".")
	expires, err := strconv.ParseInt(until, 10, 64)
	if err != nil || time.Now().Unix() >= expires || !forBrowsers(r) {
		return caller{}, false
	}
	for _, key := range keys {
		if key.Key != "" && hmac.Equal([]byte(token), []byte(sessionToken(key, expires))) {
			return callerOf(key), true
		}
	}
	return caller{}, false
}

func forBrowsers(r *http.Request) bool {
	return r.Method == http.MethodGet || strings.HasPrefix(r.URL.Path, "/dashboard/")
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
	next, keys := localURL(r.PostFormValue("next")), s.Config().Keys
	if who, ok := byKey(keys, strings.TrimSpace(r.PostFormValue("key"))); ok {
		setSession(w, r, sessionToken(who.key, time.Now().Add(sessionLasts).Unix()))
	} else if len(keys) > 0 {
		s.logRefusal(r, http.StatusUnauthorized, "the key in the sign-in form is not in tsugi's config")
		s.SignInPage(w, next, true)
		return
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setSession(w, r, signedOut)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// setSession sets a cookie that lasts until the browser is closed, as a Basic password does. A strict one would not come
// with a link from another site, and that password would count again.
func setSession(w http.ResponseWriter, r *http.Request, token string) {
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"), // behind a proxy, only that shows it
	})
}

// localURL keeps of an address only what leads to this server.
func localURL(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "/"
	}
	return (&url.URL{Path: path.Clean("/" + parsed.Path), RawQuery: parsed.RawQuery}).String()
}
