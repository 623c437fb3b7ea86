package api

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/hearsay/hearsay"
)

func frames(payloads ...string) string {
	var batch Batch
	for _, payload := range payloads {
		batch.Add([]byte(payload))
	}
	return string(batch.frames)
}

func TestBatchPublishesUpToTheFirstFault(t *testing.T) {
	f := start(t, Options{})
	most := strings.Repeat("x", hearsay.MaxPayload)
	for name, c := range map[string]struct {
		format, body, code string
		want               []string
	}{
		"lines":        {"lines", "a\r\n\n\xff\x00\nlast", "", []string{"a", "", "\xff\x00", "last"}},
		"empty":        {"lines", "", "", nil},
		"long-line":    {"lines", most + "\r\n" + most + "x\nb\n", "too_large", []string{most}},
		"ndjson":       {"ndjson", "\ufeff{\"data\":\"a\\nb\",\"seq\":1}\r\n\r\n{\"data\":\"\"}\n{\"data_base64\":\"/wA=\"}", "", []string{"a\nb", "", "\xff\x00"}},
		"no-payload":   {"ndjson", "{\"data\":\"a\"}\n{}\n{\"data\":\"b\"}\n", "invalid", []string{"a"}},
		"not-utf8":     {"ndjson", "{\"data\":\"\xff\"}", "invalid", nil},
		"long-object":  {"ndjson", "{\"data\":\"a\"}\n{\"data\":\"" + most + "x\"}", "too_large", []string{"a"}},
		"frames":       {"frames", frames("a\r\n", "", most), "", []string{"a\r\n", "", most}},
		"long-frame":   {"frames", frames("a", most+"x", "b"), "too_large", []string{"a"}},
		"cut-frame":    {"frames", frames("a", "bcd")[:13], "invalid", []string{"a"}},
		"cut-header":   {"frames", frames("a", "bcd")[:8], "invalid", []string{"a"}},
		"unknown-kind": {"frames", "x\x00\x00\x00\x00", "invalid", nil},
	} {
		sub := f.subscribe("topic=" + name)
		got := f.refusal("POST /v1/batch?topic="+name+"&format="+c.format, strings.NewReader(c.body))
		if got.Code != c.code || c.code != "" && int(got.Published) != len(c.want) {
			t.Errorf("%s: got %+v, want %q after %d events", name, got, c.code, len(c.want))
		}
		f.publish(name, "the end")
		sub.expect(append(c.want, "the end")...)
	}
}

func TestALineCutShortIsNotPublished(t *testing.T) {
	next := payloads(io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(io.ErrUnexpectedEOF)), "lines")
	if line, err := next(); string(line) != "whole" || err != nil {
		t.Fatalf("got %q, %v", line, err)
	}
	if line, err := next(); err == nil {
		t.Fatalf("got %q", line)
	}
}

func TestARefusalReachesAClientThatSendsAllBeforeReading(t *testing.T) {
	f := start(t, Options{})
	for token, want := range map[string]int{testToken: http.StatusRequestEntityTooLarge, "wrong": http.StatusUnauthorized} {
		conn, err := new(net.Dialer).DialContext(f.ctx, "tcp", f.addr)
		f.check(err)
		request, err := http.NewRequestWithContext(f.ctx, http.MethodPost, "http://"+f.addr+"/v1/publish?topic=a", strings.NewReader(strings.Repeat("x", 8<<20)))
		f.check(err)
		request.Header.Set("Authorization", "Bearer "+token)
		f.check(request.Write(conn))
		response, err := http.ReadResponse(bufio.NewReader(conn), request)
		f.check(err)
		if response.StatusCode != want {
			t.Errorf("got %s, want %d", response.Status, want)
		}
		f.check(errors.Join(response.Body.Close(), conn.Close()))
	}
}

func TestRefusals(t *testing.T) {
	f := start(t, Options{})
	over := strings.Repeat("x", hearsay.MaxPayload+1)
	for _, c := range []struct {
		request string
		body    io.Reader
		status  int
		code    string
		says    string
	}{
		{"GET /", nil, 404, "not_found", "openapi.yaml"},
		{"GET /v1/publish?topic=a", nil, 405, "wrong_method", "takes POST"},
		{"POST /v1/publish", nil, 400, "invalid", "topic is missing"},
		{"POST /v1/publish?topic=", nil, 400, "bad_name", "empty"},
		{"POST /v1/publish?topic=a.*", nil, 400, "bad_name", "*"},
		{"POST /v1/publish?topic=a&topic=b", nil, 400, "invalid", "give it once"},
		{"POST /v1/publish?topic=a&replica=1", nil, 400, "invalid", `no parameter "replica"`},
		{"POST /v1/publish?topic=%zz", nil, 400, "invalid", "percent-encode"},
		{"POST /v1/publish?topic=a&ttl=5", nil, 400, "invalid", "not a duration"},
		{"POST /v1/publish?topic=a&replicas=-1", nil, 400, "invalid", "whole number"},
		{"POST /v1/publish?topic=a&replicas=1&local", nil, 400, "invalid", "never leaves"},
		{"POST /v1/publish?topic=a", strings.NewReader(over), 413, "too_large", "1048577 bytes"},
		{"POST /v1/publish?topic=a", io.MultiReader(strings.NewReader(over)), 413, "too_large", "at most 1 MiB"},
		{"POST /v1/publish?topic=b&replicas=1&timeout=10ms", nil, 504, "not_replicated", ""},
		{"POST /v1/request?topic=b&timeout=50ms", nil, 504, "no_reply", ""},
		{"GET /v1/subscribe", nil, 400, "invalid", "no topic"},
		{"GET /v1/subscribe?topic=a&from=yesterday", nil, 400, "invalid", "no place to start"},
		{"GET /v1/subscribe?topic=a&after=x", nil, 400, "invalid", "position"},
		{"GET /v1/subscribe?topic=a&max_events=0&overflow=disconnect", nil, 400, "invalid", "max_events"},
		{"GET /v1/subscribe?topic=a&max_events=1", nil, 400, "invalid", "drop-oldest"},
		{"GET /v1/subscribe?topic=a&durable=", nil, 400, "invalid", "empty"},
		{"GET /v1/subscribe?topic=a&format=xml", nil, 400, "invalid", "ndjson, sse, frames"},
		{"POST /v1/ack?subscription=x&through=1", nil, 404, "unknown_subscription", "not open"},
		{"POST /v1/ack?subscription=x", nil, 400, "invalid", "either"},
		{"DELETE /v1/topics?topic=a", nil, 403, "not_owner", "named topic"},
		{"POST /v1/peers?addr=localhost:4001", nil, 400, "bad_address", ""},
		{"DELETE /v1/peers?id=" + f.node.ID().String(), nil, 404, "unknown_peer", ""},
		{"DELETE /v1/durables?name=nobody", nil, 404, "unknown_durable", ""},
		{"GET /v1/export?topic=nothing", nil, 404, "unknown_topic", ""},
		{"POST /v1/import", strings.NewReader("hello\n"), 422, "invalid_history", "line 1"},
	} {
		if got := f.refusal(c.request, c.body); got.status != c.status || got.Code != c.code || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s: got %+v, want %d %s with %q", c.request, got, c.status, c.code, c.says)
		}
	}
	f.publish("a", "first")
	if event := f.subscribe("topic=a&from=start").expect("first"); event.Seq != 1 {
		t.Errorf("a refused request took a seq: %+v", event)
	}
}

func TestAClientThatClosesItsSideStillGetsItsAnswer(t *testing.T) {
	f := start(t, Options{})
	for _, path := range []string{"publish", "batch"} {
		// With no neighbour, the wait for a replica outlasts the server's noticing.
		conn, err := new(net.Dialer).DialContext(f.ctx, "tcp", f.addr)
		f.check(err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, "POST /v1/"+path+"?topic=a&replicas=1&timeout=200ms HTTP/1.1\r\nHost: localhost\r\n"+
			"Authorization: Bearer "+testToken+"\r\nContent-Length: 1\r\n\r\nx")
		f.check(errors.Join(err, conn.(*net.TCPConn).CloseWrite()))
		answer, err := io.ReadAll(conn)
		f.check(err)
		if !strings.Contains(string(answer), "not_replicated") || !strings.Contains(string(answer), `"in_doubt":1`) {
			t.Errorf("%s: %s", path, answer)
		}
	}
}
