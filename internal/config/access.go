package config

import (
	"crypto/x509"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"tsugi/internal/preset"
	"tsugi/internal/secret"
)

// transportHeaders say how a body travels, which only the transport knows.
var transportHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Expect", "Keep-Alive", "Te", "Trailer",
	"Transfer-Encoding", "Upgrade",
}

// checkHeaders leaves them under their canonical names, less those that are empty. It returns a variable that one
// needs, and that is not set.
func (f *file) checkHeaders(path string, b *Backend) (unset string) {
	stated := b.Headers
	b.Headers = nil
	for _, name := range names(stated) {
		at, canonical := path+"."+name, http.CanonicalHeaderKey(name)
		value := f.secret(at, stated[name])
		_, twice := b.Headers[canonical]
		switch {
		case twice:
			f.fail(at, "this header is stated twice; case does not count in its name")
		case slices.Contains(transportHeaders, canonical):
			f.fail(at, "tsugi sets this header itself")
		case canonical == "Host" && !httpguts.ValidHostHeader(value):
			f.fail(at, "expected a host's name")
		case f.places[at].unset != "" && !f.keysOptional:
			unset = f.places[at].unset
		case value != "":
			if b.Headers == nil {
				b.Headers = map[string]string{}
			}
			b.Headers[canonical] = value
			b.noteValue(name, value, variable().MatchString(f.places[at].text))
		}
	}
	return unset
}

// noteQuery takes in the query of the backend's URL.
func (b *Backend) noteQuery(query string) error {
	if strings.ContainsAny(query, " \t\"<>") {
		return errors.New("the URL's query must be escaped, with %20 for a space")
	}
	b.Query = query
	for pair := range strings.SplitSeq(query, "&") {
		name, spelt, named := strings.Cut(pair, "=")
		if !named {
			name, spelt = "", name
		}
		plain, _ := url.QueryUnescape(spelt) // empty if it is no good
		b.noteValue(name, spelt, false)
		b.noteValue(name, plain, false)
	}
	return nil
}

// noteValue sorts the value of a header or of a query's parameter by how secret it is.
func (b *Backend) noteValue(name, value string, fromVariable bool) {
	if credential := secret.Credential(name, value, fromVariable); credential != "" {
		b.credentials = append(b.credentials, credential)
	} else if !secret.Public(name) {
		b.unshown = append(b.unshown, value)
	}
}

// Credentials returns the backend's keys, and those of its headers' and its query's values that let a caller in.
func (b *Backend) Credentials() []string { return slices.Concat(b.Keys, b.credentials) }

// Unshown returns all that an error must not show. Beside the credentials, that is values which may be ordinary words,
// and so are left alone in a reply.
func (b *Backend) Unshown() []string { return slices.Concat(b.Keys, b.credentials, b.unshown) }

// keyStated reports whether the user has given the backend a key, if only in a header that the provider reads it from.
func (b *Backend) keyStated(provider string) bool {
	own := map[string][]string{
		preset.Anthropic: {"X-Api-Key"}, preset.Gemini: {"X-Goog-Api-Key"}, preset.Vertex: {"X-Goog-Api-Key"}, preset.Azure: {"Api-Key", "X-Api-Key"},
	}
	return b.Key != "" || b.Keys != nil || b.MissingKey != "" ||
		slices.ContainsFunc(append(own[provider], "Authorization"), func(name string) bool { return b.Headers[name] != "" })
}

// checkCAFile reads the file. A command that calls no backend may run as a user who cannot.
func (f *file) checkCAFile(path string, b *Backend) {
	if b.CAFile == "" || f.keysOptional {
		return
	}
	b.CAFile = resolvePath(b.CAFile, filepath.Dir(f.name))
	data, err := os.ReadFile(b.CAFile)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		f.fail(path, "cannot read %s: %v", b.CAFile, failed.Err)
	} else if !x509.NewCertPool().AppendCertsFromPEM(data) {
		f.fail(path, "%s holds no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----", b.CAFile)
	}
	b.CA = string(data)
}
