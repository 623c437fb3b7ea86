package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Guard protects a listener that other users, or pages in a browser, can reach.
type Guard struct {
	// Token is what a request under /v1/ must bear. If it is empty, none passes.
	Token string
	// Hosts are the names by which the listener may be reached, beside localhost and IP addresses.
	Hosts []string
}

// strangerTimeout is how long a request with no token may take.
const strangerTimeout = 10 * time.Second

// Wrap returns next behind the guard.
func (g Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		// The mux redirects a path that is not clean, so none reaches /v1/ by another spelling.
		protected := strings.HasPrefix(r.URL.Path, prefix)
		followsLink := !protected && r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate"
		if !protected || !g.bearsToken(r) { // a stranger must not be able to hold one of the connections
			w.Header().Set("Connection", "close")
			control, deadline := http.NewResponseController(w), time.Now().Add(strangerTimeout)
			_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline) // a real connection supports both
		}
		switch {
		case !g.knowsHost(r.Host):
			refuseAndClose(w, r, refuse(http.StatusForbidden, "unknown_host", "this node is not known as %.80q; use its IP address, or start it with that name as --http-host", r.Host))
		case !followsLink && crossOrigin(r):
			refuseAndClose(w, r, refuse(http.StatusForbidden, "cross_origin", "a page from another origin may not use this API; call it from a server, or from a page that the node serves"))
		case protected && !g.bearsToken(r):
			w.Header().Set("WWW-Authenticate", `Bearer realm="hearsay"`)
			refuseAndClose(w, r, refuse(http.StatusUnauthorized, "unauthorized", `the token is missing or wrong; send "Authorization: Bearer " and the text of %s in the node's data directory`, TokenFile))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// knowsHost stops DNS rebinding, in which a stranger's name comes to point at this listener.
func (g Guard) knowsHost(host string) bool {
	name := strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
	same := func(known string) bool { return strings.EqualFold(name, strings.TrimSuffix(known, ".")) }
	_, err := netip.ParseAddr(name)
	return err == nil || same("localhost") || slices.ContainsFunc(g.Hosts, same)
}

// crossOrigin differs from http.CrossOriginProtection in covering GET, which here opens subscriptions.
func crossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return true
	}
	if r.Header.Get("Origin") == "" {
		return false
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err != nil || !strings.EqualFold(origin.Host, r.Host)
}

func (g Guard) bearsToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(g.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && g.Token != "" && strings.EqualFold(scheme, "Bearer")
}
