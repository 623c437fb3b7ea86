package api

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/internal/storage/datadir"
)

func TestGuard(t *testing.T) {
	f := start(t, Options{Pages: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "page") })})
	const status, page = "GET /v1/status", "GET /index.html"
	for _, c := range []struct {
		request, code string
		headers       []string
	}{
		{status, "", nil},
		{status, "", []string{"Authorization", "bearer  " + testToken}},
		{status, "unauthorized", []string{"Authorization", ""}},
		{status, "unauthorized", []string{"Authorization", "Bearer " + testToken[1:]}},
		{status, "unauthorized", []string{"Authorization", "Basic " + testToken}},
		{"GET //v1/status", "unauthorized", []string{"Authorization", ""}},
		{"GET /%761/status", "unauthorized", []string{"Authorization", ""}},
		{"GET /v1/nothing", "unauthorized", []string{"Authorization", ""}},
		{status, "", []string{"Origin", "http://" + f.addr, "Sec-Fetch-Site", "same-origin"}},
		{status, "cross_origin", []string{"Origin", "http://other.example"}},
		{status, "cross_origin", []string{"Origin", "http://127.0.0.1:1"}},
		{status, "cross_origin", []string{"Origin", "null"}},
		{status, "cross_origin", []string{"Sec-Fetch-Site", "same-site"}},
		{status, "cross_origin", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"}},
		{"OPTIONS /v1/publish", "cross_origin", []string{"Origin", "http://other.example"}},
		{status, "", []string{"Host", "LOCALHOST:8080"}},
		{status, "", []string{"Host", "[::1]:8080"}},
		{status, "", []string{"Host", "Hearsay.example."}},
		{status, "unknown_host", []string{"Host", "other.example", "Origin", "http://other.example"}},
		{status, "unknown_host", []string{"Host", "127.0.0.1.other.example"}},
		{page, "", []string{"Authorization", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"}},
		{page, "cross_origin", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "no-cors"}},
		{page, "unknown_host", []string{"Host", "other.example"}},
	} {
		if got := f.refusal(c.request, nil, c.headers...); got.Code != c.code {
			t.Errorf("%s with %q: got %+v, want %q", c.request, c.headers, got, c.code)
		}
	}
}

func TestGuardWithNoTokenLetsNobodyIn(t *testing.T) {
	if (Guard{}).bearsToken(&http.Request{Header: http.Header{"Authorization": {"Bearer "}}}) {
		t.Fatal("an empty token passed")
	}
}

func TestTokenIsKeptHoweverItsFileIsSaved(t *testing.T) {
	dir, err := datadir.Open(filepath.Join(t.TempDir(), "data"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = dir.Close() }()
	first, err := LoadToken(dir)
	if again, _ := LoadToken(dir); err != nil || len(first) < 16 || again != first {
		t.Fatalf("got %q and then %q, %v", first, again, err)
	}
	for saved, want := range map[string]string{"\ufeff" + first + "\r\n\r\n": first, "": "", "short": "", first + "\n" + first: ""} {
		if err := os.WriteFile(filepath.Join(dir.Path(), TokenFile), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := LoadToken(dir); got != want || (err == nil) != (want != "") {
			t.Errorf("from %q got %q, %v", saved, got, err)
		}
	}
}

func TestConnectionsAreLimited(t *testing.T) {
	f := start(t, Options{MaxConnections: 2})
	var held []net.Conn
	for range 2 {
		conn, err := new(net.Dialer).DialContext(f.ctx, "tcp", f.addr)
		f.check(err)
		held = append(held, conn)
	}
	if got := f.refusal("GET /v1/status", nil); got.Code != "too_many_connections" || got.status != http.StatusServiceUnavailable {
		t.Errorf("got %+v", got)
	}
	if got := f.server.options.Limits.List(); len(got) != 1 || got[0].Name != "connections" {
		t.Errorf("the tally has %+v", got)
	}
	local := f.server.Client()
	defer local.Close()
	_, err := local.Status(f.ctx) // another listener has its own limit
	f.check(err)
	for _, conn := range held {
		f.check(conn.Close())
	}
	f.eventually("there is room again", func() bool { return f.refusal("GET /v1/status", nil).Code == "" })
}

func TestSubscriptionsAreLimited(t *testing.T) {
	f := start(t, Options{MaxSubscriptions: 1})
	first := f.subscribe("topic=a")
	if got := f.refusal("GET /v1/subscribe?topic=b", nil); got.Code != "limit" || !strings.Contains(got.Message, "close some") {
		t.Errorf("got %+v", got)
	}
	f.check(first.Close())
	f.eventually("there is room again", func() bool { return f.refusal("GET /v1/subscribe?topic=b", nil).Code == "" })
}

func TestAStrangerCannotKeepAConnection(t *testing.T) {
	f := start(t, Options{})
	conn, err := new(net.Dialer).DialContext(f.ctx, "tcp", f.addr)
	f.check(err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /style.css HTTP/1.1\r\nHost: localhost\r\n\r\n")
	f.check(err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	f.check(err)
	defer response.Body.Close()
	if !response.Close {
		t.Error("the connection is kept alive")
	}
}
