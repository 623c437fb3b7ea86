package api

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
)

// as returns the fixture as the client of a new token, which is made with a query.
func (f *fixture) as(name, scope string) *fixture {
	f.Helper()
	client := *f
	client.secret = answer[NewToken](f, "POST /v1/tokens?name="+name+"&"+scope, "").Secret
	return &client
}

func answer[T any](f *fixture, line, body string) (result T) {
	f.Helper()
	text := f.text(line, body)
	f.check(json.Unmarshal([]byte(text), &result))
	return result
}

func (f *fixture) text(line, body string) string {
	f.Helper()
	response := f.send(line, strings.NewReader(body)) //nolint:bodyclose // by the test's cleanup
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		f.Fatalf("%s: %s, %v", line, text, err)
	}
	return string(text)
}

// gets makes requests, and expects each to fail with a code or, if that is empty, to succeed.
func (f *fixture) gets(code string, lines ...string) {
	f.Helper()
	for _, line := range lines {
		if got := f.refusal(line, nil); got.Code != code {
			f.Errorf("%s: got %+v, want %q", line, got, code)
		}
	}
}

func TestEveryRouteChecksTheScope(t *testing.T) {
	defer func(released []route) { routes = released }(routes)
	routes = append(slices.Clone(routes), route{"GET", "/v1/new", "", handleStatus})
	f := start(t, Options{})
	f.server.Handle("GET /v1/private", http.NotFoundHandler())
	f.publish("secret", "1")
	values := map[string]string{"topic": "secret", "key": "k", "name": "secret", "delivery": "1", "subscription": f.subscribe("topic=secret&from=start&durable=secret").ID}
	stranger, almighty := f.as("stranger", "publish=other&subscribe=other"), f.as("almighty", "publish=>&subscribe=>")
	// What does not refuse a token must show it nothing.
	others := map[string]string{
		"GET /v1/health": "", "GET /v1/openapi.yaml": "", "GET /v1/topics": "", "GET /v1/durables": "", "DELETE /v1/durables": "unknown_durable",
	}
	checked := 0
	for _, r := range routes {
		name, query := r.method+" "+r.path, "?"
		for param := range strings.FieldsSeq(r.params) {
			if values[param] != "" {
				query += param + "=" + values[param] + "&"
			}
		}
		code, special := others[name]
		switch {
		case special && code == "" && r.path != "/v1/openapi.yaml" && strings.Contains(stranger.text(name, ""), "secret"):
			t.Errorf("%s shows what is out of scope", name)
		case special:
			stranger.gets(code, name+query)
		case strings.Contains(r.params, "subscription"):
			almighty.gets("unknown_subscription", name+query)
		default:
			stranger.gets("out_of_scope", name+query)
		}
		if scopeChecks[name] == nil {
			almighty.gets("out_of_scope", name+query)
		} else {
			checked++
		}
	}
	almighty.gets("out_of_scope", "GET /v1/private", "GET /v1/new", "GET /v1/status", "POST /v1/import", "POST /v1/tokens?name=x&publish=x")
	if checked != len(scopeChecks) {
		t.Error("scopeChecks has a route that does not exist")
	}
	if got := f.node.Status().Tokens; got.Valid != 2 || got.OutOfScope == 0 || !strings.Contains(f.text("GET /v1/metrics", ""), `hearsay_tokens{state="valid"} 2`) {
		t.Errorf("got %+v", got)
	}
}

func TestATokenKeepsToItsKeys(t *testing.T) {
	f := start(t, Options{})
	site := f.as("site7", "publish=r+site7.>&subscribe=r+site7.>&subscribe=r+all")
	sub, whole := site.subscribe("topic=r"), f.subscribe("topic=r&name=hidden")
	f.succeed("PUT /v1/value?topic=r&key=site8.a", "theirs")
	f.publish("r", "no key")
	site.gets("out_of_scope", "POST /v1/publish?topic=r", "POST /v1/publish?topic=r&key=site8.a", "POST /v1/publish?topic=r&key=site7.a&tag=x", "PUT /v1/value?topic=r&key=all",
		"DELETE /v1/value?topic=r&key=site8.a", "POST /v1/request?topic=r", "GET /v1/value?topic=r&key=site8.a", "GET /v1/values?topic=r&key=*.a",
		"GET /v1/subscribe?topic=r&key=>", "GET /v1/export?topic=r")
	site.gets("invalid", "POST /v1/publish?topic=r&key=site7.a&key=site8.a", "POST /v1/publish?topic=r&topic=s&key=site7.a")
	if got := answer[hearsay.Receipt](site, "PUT /v1/value?topic=r&key=site7.a", "ours"); !slices.Equal(got.Accepted, []string{"sub"}) {
		t.Errorf("the receipt names %q", got.Accepted)
	}
	batch := "{\"data\":\"first\"}\n\n{\"data\":\"forged\",\"key\":\"site8.a\",\"put\":true}\n{\"data\":\"never\"}"
	if got := site.refusal("POST /v1/batch?topic=r&format=ndjson&key=site7.b", strings.NewReader(batch)); got.Code != "out_of_scope" || got.Published != 1 || !strings.HasPrefix(got.Message, "line 3:") {
		t.Errorf("got %+v", got)
	}
	if got := site.refusal("POST /v1/batch?topic=r", strings.NewReader("no key")); got.Code != "out_of_scope" {
		t.Errorf("got %+v", got)
	}
	site.succeed("POST /v1/batch?topic=r&format=ndjson", `{"data":"last","key":"site7.c"}`)
	sub.expect("ours", "first", "last")
	whole.expect("theirs", "no key", "ours", "first", "last")
	site.subscribe("topic=r&from=latest").expect("ours")
	if got := site.text("GET /v1/values?topic=r", ""); !strings.Contains(got, "ours") || strings.Contains(got, "site8") {
		t.Errorf("got %s", got)
	}
}

func TestAnOwnedTopicIsReadOnlyByItsIdentity(t *testing.T) {
	f := start(t, Options{})
	owned := answer[created](f, "POST /v1/topics?tag=news&private", "").Topic.String()
	f.publish(owned, "owned")
	f.succeed("POST /v1/publish?topic=a&tag=news", "named")
	all := f.as("all", "subscribe=>")
	all.gets("out_of_scope", "GET /v1/subscribe?topic="+owned, "GET /v1/export?topic="+owned)
	all.gets("", "GET /v1/export?topic=a")
	for i, query := range []string{"tag=news", "topic=>&publisher=" + f.node.PublisherID().String()} {
		all.subscribe(query + "&from=start&durable=d" + fmt.Sprint(i)).expect("named")
	}
	if got := f.text("GET /v1/durables", "") + all.text("GET /v1/topics", ""); strings.Contains(got, owned) {
		t.Errorf("got %s", got)
	}
	f.as("some", "subscribe=a").gets("out_of_scope", "GET /v1/subscribe?tag=news")
	f.as("member", "subscribe="+owned).subscribe("from=start&topic=" + owned).expect("owned")
}

func TestReadersAndDedupeIDsAreEachTokensOwn(t *testing.T) {
	f := start(t, Options{})
	const scope = "publish=t&subscribe=t"
	a, b := f.as("a", scope), f.as("b", scope)
	for i, client := range []*fixture{f, a, b} {
		client.succeed("POST /v1/publish?topic=t&dedupe=same", fmt.Sprint(i))
		if got := answer[batchResult](client, "POST /v1/batch?topic=t&dedupe=same", fmt.Sprint(i)); got.Duplicates != 1 {
			t.Errorf("got %+v", got)
		}
	}
	var last *reader
	for _, client := range []*fixture{f, a, b} {
		client.subscribe("topic=t&from=start&group=g").expect("0", "1", "2")
		last = client.subscribe("topic=t&from=start&durable=d")
		last.expect("0", "1", "2")
	}
	b.gets("", "POST /v1/ack?through=3&flush&subscription="+last.ID, "GET /v1/subscription?subscription="+last.ID)
	a.gets("unknown_durable", "DELETE /v1/durables?name=token:b/d")
	if got := answer[DurableList](a, "GET /v1/durables", "").Durables; len(got) != 1 || got[0].Name != "d" || got[0].Lag != 3 || last.Name != "d" {
		t.Errorf("got %+v and %q", got, last.Name)
	}
	f.check(last.Close())
	b.gets("", "DELETE /v1/durables?name=d")
	if got := f.node.Durables(); len(got) != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestWorkingAndReplyingNeedTheirOwnRights(t *testing.T) {
	f := start(t, Options{})
	reader, worker := f.as("reader", "subscribe=jobs"), f.as("worker", "subscribe=jobs&queue=q&publish=jobs&publish=dead")
	reader.gets("out_of_scope", "GET /v1/subscribe?topic=jobs&queue=q", "GET /v1/subscribe?topic=jobs&durable=d&max_attempts=1&dead_letter=dead")
	looking, working := reader.subscribe("topic=jobs&replies"), worker.subscribe("topic=jobs&queue=q&max_attempts=2&dead_letter=dead")
	replied := make(chan string, 1)
	go func() {
		reply, _ := f.node.Request(f.ctx, "jobs", []byte("job"))
		replied <- string(reply.Data)
	}()
	looking.expect("job")
	working.expect("job")
	reader.gets("out_of_scope", "POST /v1/reply?delivery=1&subscription="+looking.ID)
	worker.succeed("POST /v1/reply?delivery=1&subscription="+working.ID, "done")
	if got := <-replied; got != "done" {
		t.Errorf("got %q", got)
	}
}

func TestRevokingEndsWhatIsOpen(t *testing.T) {
	f := start(t, Options{})
	client := f.as("a", "publish=t&subscribe=t&publish=asked")
	idle, waiting, asked := client.subscribe("topic=t"), client.subscribe("topic=t&durable=d&max_unacked=1"), f.subscribe("topic=asked")
	body, more := io.Pipe()
	defer more.Close()
	refusals := make(chan Error, 2)
	go func() { refusals <- client.refusal("POST /v1/batch?topic=t", body) }()
	go func() { refusals <- client.refusal("POST /v1/request?topic=asked&timeout=1m", strings.NewReader("?")) }()
	_, err := io.WriteString(more, "before\n")
	f.check(err)
	idle.expect("before")
	waiting.expect("before")
	asked.expect("?")
	f.gets("", "DELETE /v1/tokens?name=a")
	f.publish("t", "after")
	for _, r := range []*reader{idle, waiting} {
		if got := r.notice(); got.Error == nil || got.Error.Code != "token_revoked" {
			t.Errorf("got %s", got.json())
		}
		r.expectEnd()
	}
	for range 2 {
		if got := <-refusals; got.Code != "token_revoked" {
			t.Errorf("got %+v", got)
		}
	}
	client.gets("unauthorized", "GET /v1/health")
	f.gets("unknown_token", "DELETE /v1/tokens?name=a")
}

func TestRevokingFreesAStreamThatIsNotRead(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	stalled := f.as("a", "subscribe=t").subscribe("topic=t")
	f.publish("t", slices.Repeat([]string{strings.Repeat("\x01", hearsay.MaxPayload)}, 4)...)
	_, err := stalled.in.ReadByte()
	f.check(err)
	f.gets("", "DELETE /v1/tokens?name=a")
	f.eventually("the subscription has closed", func() bool { return len(f.node.Status().Subscriptions) == 0 })
}

func TestExpiryEndsAStream(t *testing.T) {
	t.Parallel()
	client := start(t, Options{}).as("a", "subscribe=t&expires=300ms")
	response := client.send("GET /v1/subscribe?topic=t", nil) //nolint:bodyclose // by the test's cleanup
	var last string
	for lines := bufio.NewScanner(response.Body); lines.Scan(); { // on a slow machine, the request itself is refused
		last = lines.Text()
	}
	if !strings.Contains(last, `"code":"token_expired"`) {
		t.Errorf("got %s", last)
	}
	client.gets("token_expired", "GET /v1/health")
}
