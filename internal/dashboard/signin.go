package dashboard

import (
	"crypto/sha256"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
)

// SignIn answers with the sign-in form, which leads on to an address. The assets need a key too, so it has its own copies.
func SignIn(w http.ResponseWriter, next string, wrongKey bool) {
	style, _ := files.ReadFile("assets/style.css") // both are embedded
	icon, _ := files.ReadFile("assets/icon.svg")
	sum := sha256.Sum256(style)
	setHeaders(w, strings.NewReplacer(
		"style-src 'self'", "style-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'", "img-src 'self'", "img-src data:",
	).Replace(contentPolicy))
	render(w, http.StatusUnauthorized, "signin", struct {
		Next     string
		WrongKey bool
		Style    template.CSS
		Icon     template.URL
	}{next, wrongKey, template.CSS(style), template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(icon))})
}
