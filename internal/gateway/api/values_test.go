package api

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func (f *fixture) answer(line, body string, headers ...string) (string, http.Header) {
	f.Helper()
	response := f.send(line, strings.NewReader(body), headers...) //nolint:bodyclose // by the test's cleanup
	text, err := io.ReadAll(response.Body)
	f.check(err)
	return string(text), response.Header
}

func (f *fixture) expectAnswer(line, body, want string, headers ...string) http.Header {
	f.Helper()
	got, header := f.answer(line, body, headers...)
	if !strings.Contains(got, want) {
		f.Fatalf("%s: got %s, want %s in it", line, got, want)
	}
	return header
}

func TestKeysHeadersAndTraceContextPassOverHTTP(t *testing.T) {
	f := start(t, Options{})
	r := f.subscribe("topic=t&key=a.*&replies")
	f.expectAnswer("POST /v1/publish?topic=t&key=b", "other", `"accepted":[]`)
	f.expectAnswer("POST /v1/publish?topic=t&key=a.1&header=x%3D%22%0A", "1", `"seq":2`, "traceparent", "00-ab-cd-01", "tracestate", "é")
	if event := r.expect("1"); event.Key != "a.1" || !maps.Equal(event.Headers, map[string]string{"x": "\"\n", "traceparent": "00-ab-cd-01"}) {
		t.Fatalf("got %+v", event)
	}
	f.expectAnswer("POST /v1/batch?topic=t&format=ndjson&key=a.2&header=x%3D1", `{"data":"2"}`+"\n"+`{"data":"3","key":"a.3","headers":{"y":"2"}}`+"\n"+`{"data":"4","key":"a b"}`, `"published":2`)
	if event := r.expect("2", "3"); event.Key != "a.3" || !maps.Equal(event.Headers, map[string]string{"x": "1", "y": "2"}) {
		t.Fatalf("got %+v", event)
	}

	replied := make(chan http.Header)
	go func() { _, header := f.answer("POST /v1/request?topic=t&key=a.4", "4"); replied <- header }()
	r.expect("4")
	f.expectAnswer("POST /v1/reply?delivery=4&header=x%3D%0D%0AEvil:+1&subscription="+r.ID, "", "{}", "traceparent", "00-ab-ef-01")
	if header := <-replied; header.Get("Traceparent") != "00-ab-ef-01" || header.Get("Evil") != "" || !slices.Contains(header.Values(replyHeader), "x=%0D%0AEvil%3A+1") {
		t.Fatalf("the reply has %v", header)
	}
}

func TestIdempotencyKeys(t *testing.T) {
	f := start(t, Options{})
	f.expectAnswer("POST /v1/publish?topic=t", "a", `"seq":1`, "Idempotency-Key", `"k"`)
	f.expectAnswer("POST /v1/publish?topic=t", "a", `"duplicate":true`, "Idempotency-Key", "k", "traceparent", "another")
	if refusal := f.refusal("POST /v1/publish?topic=t&dedupe=k", strings.NewReader("b")); refusal.Code != "dedupe_mismatch" || refusal.status != http.StatusUnprocessableEntity {
		t.Fatalf("got %+v", refusal)
	}
	f.expectAnswer("POST /v1/batch?topic=t", "a\nb\nc", `{"published":3,"duplicates":1}`, "Idempotency-Key", "k")
	f.expectAnswer("POST /v1/batch?topic=t&dedupe=k&first=3", "c\nd", `{"published":2,"duplicates":1}`)
	f.expectAnswer("POST /v1/batch?topic=t&format=ndjson", `{"data":"e","dedupe":"e"}`+"\n"+`{"data":"x","dedupe":"k/4"}`, `"published":1}`)
	f.expectAnswer("POST /v1/publish?topic=t&dedupe=k", "a", "given twice", "Idempotency-Key", "k")
	f.subscribe("topic=t&from=start").expect("a", "b", "c", "d", "e")
}

func TestValuesOverHTTP(t *testing.T) {
	f := start(t, Options{})
	f.expectAnswer("PUT /v1/value?topic=t&key=a&header=by%3Dann", "\xff", `"seq":1`)
	f.expectAnswer("POST /v1/batch?topic=t&format=ndjson", `{"key":"b","data":"2","put":true}`+"\n"+`{"key":"c","data":"3","put":true}`+"\n"+`{"key":"c","deleted":true}`, `"published":3`)
	if header := f.expectAnswer("GET /v1/value?topic=t&key=a", "", "\xff"); header.Get(conflictsHeader) != "0" || header.Get(replyHeader) != "by=ann" || header.Get(doubtHeader) != "" {
		t.Fatalf("the value has %v", header)
	}
	if header := f.expectAnswer("GET /v1/value?topic=other&key=a", "", `"no_value"`); header.Get(doubtHeader) == "" {
		t.Fatal("a node that has never had the topic has no doubt")
	}
	f.expectAnswer("GET /v1/values?topic=t", "", `"key":"b","put":true,"data":"2"}`+"\n"+`{"caught_up":{}}`)
	f.expectAnswer("GET /v1/values?topic=t&count=1", "", `"data_base64":"/w=="}`+"\n"+`{"caught_up":{}}`)
	f.expectAnswer("GET /v1/values?topic=unseen&observer", "", `"no_value"`)
	if topics := f.node.Status().Topics; len(topics) != 2 {
		t.Fatalf("an observer made the node follow: %+v", topics)
	}

	r := f.subscribe("topic=t&from=latest")
	r.expect("\xff", "2")
	if notice := r.notice(); notice.CaughtUp == nil || notice.Topic != "t" {
		t.Fatalf("got %s", notice.json())
	}
	f.expectAnswer("DELETE /v1/value?topic=t&key=b", "", `"seq":5`)
	if event := r.expect(""); !event.Deleted || event.Reason != "deleted" || event.Key != "b" {
		t.Fatalf("got %+v", event)
	}
	f.expectAnswer("GET /v1/subscribe?topic=t&from=latest&format=frames", "", "use the format ndjson")
}

func TestABatchNamesTheLineOfAnEventAtFault(t *testing.T) {
	f := start(t, Options{})
	const batch, good = "POST /v1/batch?topic=t&format=ndjson", `{"data":"a"}` + "\n"
	f.expectAnswer("POST /v1/publish?topic=t&dedupe=taken", "first", `"seq":1`)
	for bad, want := range map[string]string{
		`{"data":"x","key":"a.*"}`:                     `invalid: the key \"a.*\" is a pattern`,
		`{"data":"x","put":true}`:                      "",
		`{"data":"x","dedupe":"taken"}`:                "",
		`{"data":"x","key":"a","header":{"b":"c"}}`:    `there is no field \"header\"`,
		`{"key":"a","delete":true}`:                    `there is no field \"delete\"`,
		`{"data":"x","key":"a","put":true,"ttl":"1s"}`: `a line has no \"ttl\"`,
	} {
		got, _ := f.answer(batch, "\n"+good+"\n\n"+good+bad+"\n\n"+good+"\n"+good)
		if !strings.Contains(got, `"line 6: `+want) || !strings.Contains(got, `"published":2`) {
			t.Errorf("%s: got %s", bad, got)
		}
	}
	f.expectAnswer(batch, `{"data":"x","ttl":5,"header":1,"delete":null}`, `{"published":1}`)
}

func TestAValueShowsItsExpiryAndCanBePipedBack(t *testing.T) {
	f := start(t, Options{})
	f.expectAnswer("PUT /v1/value?topic=t&key=a&ttl=1h", "1", `"seq":1`)
	f.expectAnswer("GET /v1/values?topic=t", "", `"put":true,"expires":"2`)
	listing, _ := f.answer("GET /v1/values?topic=t", "")
	line, _, _ := strings.Cut(listing, "\n")
	f.expectAnswer("POST /v1/batch?topic=copy&format=ndjson", line, `{"published":1}`)
}

func TestAConditionalWriteIsRefused(t *testing.T) {
	f := start(t, Options{})
	for _, header := range []string{"If-Match", "If-None-Match", "If-Unmodified-Since"} {
		f.expectAnswer("PUT /v1/value?topic=t&key=a", "1", "leave out "+header, header, "*")
		f.expectAnswer("DELETE /v1/value?topic=t&key=a", "", "leave out "+header, header, "*")
	}
	f.expectAnswer("PUT /v1/value?topic=t&key=a", "1", `"seq":1`)
}
