// Package web holds the dashboard and the playground: pages, styles and ES modules
// that are embedded as they are written.
//
// The pages hold no secret and no data. Their scripts take a token from the link's
// fragment, which a browser never sends, and get all else from the API under /v1/.
// The content security policy lets them load nothing from another origin, and lets
// no string become markup.
package web

import (
	"embed"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
)

//go:embed static
var static embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Dashboard serves the page of one node, which needs that node's API beside it.
func Dashboard() http.Handler { return pages("dashboard.html") }

// Playground serves the page of a network, which needs package playground's routes beside it.
func Playground() http.Handler { return pages("playground.html") }

func pages(index string) http.Handler {
	// Package mime asks the system, and some Windows machines call a script text/plain.
	assets := map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		name := strings.TrimPrefix(r.URL.Path, "/")
		kind := assets[path.Ext(name)]
		if name == "" {
			name, kind = index, "text/html; charset=utf-8"
		}
		content, err := static.ReadFile("static/" + name)
		switch {
		case err != nil || kind == "":
			http.Error(w, "There is nothing here. The page is at / and the API is under /v1/.", http.StatusNotFound)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "This is a page, and takes GET. The API is under /v1/.", http.StatusMethodNotAllowed)
		default:
			header.Set("Content-Type", kind)
			_, _ = w.Write(content) // it fails only if the browser has gone
		}
	})
}

// Link returns the link that opens the page served at addr.
func Link(addr net.Addr) string {
	host := addr.String()
	if at, err := netip.ParseAddrPort(host); err == nil && at.Addr().IsUnspecified() {
		host = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), at.Port()).String()
	}
	return "http://" + host + "/"
}

// SignInLink is a Link that also signs the user in.
func SignInLink(addr net.Addr, token string) string {
	return Link(addr) + "#token=" + url.QueryEscape(token)
}
