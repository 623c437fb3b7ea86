package web

import (
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestServesOnlyItsOwnPage(t *testing.T) {
	for _, c := range []struct {
		method, path string
		status       int
		kind, text   string
	}{
		{"GET", "/", 200, "text/html", "dashboard/main.js"},
		{"GET", "/dom.js", 200, "text/javascript", "export"},
		{"GET", "/dashboard/main.js", 200, "text/javascript", "import"},
		{"GET", "/dashboard/", 404, "text/plain", "/v1/"},
		{"GET", "/style.css", 200, "text/css", ":root"},
		{"GET", "/playground.html", 404, "text/plain", "/v1/"},
		{"GET", "/missing.js", 404, "text/plain", "/v1/"},
		{"POST", "/", 405, "text/plain", "takes GET"},
	} {
		w := httptest.NewRecorder()
		Dashboard().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), c.method, c.path, http.NoBody))
		if w.Code != c.status || !strings.HasPrefix(w.Header().Get("Content-Type"), c.kind) || !strings.Contains(w.Body.String(), c.text) {
			t.Errorf("%s %s: got %d %s, want %d %s with %q", c.method, c.path, w.Code, w.Header().Get("Content-Type"), c.status, c.kind, c.text)
		}
		if got := w.Header().Get("Content-Security-Policy"); !strings.Contains(got, "default-src 'none'") || strings.Contains(got, "unsafe") {
			t.Errorf("%s %s has the policy %q", c.method, c.path, got)
		}
	}
}

func TestNamesNoOtherOrigin(t *testing.T) {
	shared, _ := fs.Glob(static, "static/*.*")
	nested, _ := fs.Glob(static, "static/*/*")
	names := slices.Concat(shared, nested)
	if len(names) == 0 {
		t.Fatal("nothing is embedded")
	}
	link := regexp.MustCompile(`https?://[^\s"']+`)
	for _, name := range names {
		content, err := static.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range link.FindAllString(string(content), -1) {
			if found != "http://www.w3.org/2000/svg" { // a namespace, which is never fetched
				t.Errorf("%s names %s", name, found)
			}
		}
	}
}

func TestSignInLink(t *testing.T) {
	for ip, want := range map[string]string{
		"127.0.0.1": "http://127.0.0.1:80/#token=a%2Bb%3D",
		"::1":       "http://[::1]:80/#token=a%2Bb%3D",
		"0.0.0.0":   "http://127.0.0.1:80/#token=a%2Bb%3D",
		"::":        "http://127.0.0.1:80/#token=a%2Bb%3D",
	} {
		if got := SignInLink(&net.TCPAddr{IP: net.ParseIP(ip), Port: 80}, "a+b="); got != want {
			t.Errorf("on %s: got %s, want %s", ip, got, want)
		}
	}
}
