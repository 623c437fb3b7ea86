package integration

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// httpNode is a node with a TCP listener for its API.
type httpNode struct {
	*nodeProcess
	addr, token string
}

func startHTTPNode(t testing.TB, flags ...string) *httpNode {
	t.Helper()
	n := &httpNode{nodeProcess: startNode(t, append(flags, "--http", "127.0.0.1:0")...)}
	token, err := os.ReadFile(filepath.Join(n.dir, "http-token"))
	if err != nil {
		t.Fatal(err)
	}
	n.addr, n.token = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)`).FindStringSubmatch(n.stderr.String())[1], strings.TrimSpace(string(token))
	if strings.Contains(n.stderr.String(), n.token) {
		t.Errorf("the token is in what could be a log:\n%s", n.stderr.String())
	}
	return n
}

// curl starts a request with the token. A body that is not nil makes it a POST.
func (n *httpNode) curl(path string, body []byte, flags ...string) *process {
	n.t.Helper()
	flags = append([]string{"-q", "-sSN", "--fail-with-body", "--oauth2-bearer", n.token, "http://" + n.addr + "/v1/" + path}, flags...)
	if body != nil {
		flags = append(flags, "--data-binary", "@-")
	}
	cmd := exec.CommandContext(n.t.Context(), "curl", flags...)
	cmd.Stdin = bytes.NewReader(body)
	return startProcess(n.t, cmd)
}

// stream starts a subscription, and returns it with its ID once it is in place.
func (n *httpNode) stream(query string) (p *process, id string) {
	n.t.Helper()
	p = n.curl("subscribe?"+query, nil)
	p.await(p.stdout, "}}\n")
	return p, regexp.MustCompile(`"subscribed":{"id":"(\w+)"`).FindStringSubmatch(p.stdout.String())[1]
}

func TestHTTPWithCurlAlone(t *testing.T) {
	t.Parallel()
	needTools(t, "curl")
	const refused = 22
	a, b, post := startHTTPNode(t), startHTTPNode(t), []byte{}
	says := func(p *process, status int, pattern string) []string {
		t.Helper()
		match := regexp.MustCompile(pattern).FindStringSubmatch(p.wait(status))
		if match == nil {
			p.fatalf("no match for %s", pattern)
		}
		return match
	}

	says(a.curl("status", nil, "--oauth2-bearer", b.token), refused, `"code":"unauthorized"`)
	says(a.curl("status", nil, "-H", "Origin: http://other.example"), refused, `"code":"cross_origin"`)
	says(a.curl("status", nil, "-H", "Host: other.example"), refused, `"code":"unknown_host"`)
	says(a.curl("publish?topic=bytes", make([]byte, 2<<20)), refused, `"code":"too_large"`)
	addr := says(a.curl("status", nil), 0, `"addrs":\["([^"]+)"`)[1]
	b.curl("peers?addr="+url.QueryEscape(addr), post).wait(0)

	// Every byte value, from one node to another, and on to the command line.
	sub, _ := b.stream("topic=bytes&count=1")
	id := says(a.curl("publish?topic=bytes", everyByte()), 0, `"seq":1,"id":"(\w+)"`)[1]
	if event := decodeLines[printedEvent](t, sub.wait(0))[1]; event.ID != id || !bytes.Equal(event.Base64, everyByte()) {
		t.Errorf("got %+v", event)
	}
	sameLines(t, b.run("sub", "bytes", "--from", "start", "--count", "1", "--raw"), string(everyByte()))

	// A batch, read as Server-Sent Events and resumed.
	says(a.curl("batch?topic=jobs", []byte("one\ntwo\nthree\n")), 0, `^{"published":3}`)
	sse := "subscribe?topic=jobs&from=start&count=1&format=sse"
	last := says(b.curl(sse, nil), 0, `id: (\S+)\ndata: .*"data":"one"}\n\n$`)[1]
	says(b.curl(sse, nil, "-H", "Last-Event-ID: "+last), 0, `"data":"two"}\n\n$`)

	// A durable reader.
	sub, id = b.stream("topic=jobs&from=start&durable=d&count=2")
	sub.await(sub.stdout, `"data":"two"`)
	b.curl(fmt.Sprintf("ack?subscription=%s&through=2", id), post).wait(0)
	sub.wait(0)
	sub, id = b.stream("topic=jobs&durable=d&count=1")
	sub.await(sub.stdout, `"delivery":1,"data":"three"`)
	says(b.curl("durables", nil), 0, `"lag":1,"lost":0,"active":true`)
	b.curl(fmt.Sprintf("ack?subscription=%s&delivery=1", id), post).wait(0)
	sub.wait(0)
	b.curl("durables?name=d", nil, "-X", "DELETE").wait(0)

	// Request and reply.
	sub, id = b.stream("topic=ask&replies&count=1")
	request := a.curl("request?topic=ask&timeout=1m", []byte("ping"))
	sub.await(sub.stdout, `"data":"ping"`)
	b.curl(fmt.Sprintf("reply?subscription=%s&delivery=1", id), everyByte()).wait(0)
	sameLines(t, request.wait(0), string(everyByte()))

	// An owned topic, and its history.
	topic := says(a.curl("topics?tag=news", post), 0, `"topic":"(topic:o\w+)"`)[1]
	publisher := says(b.curl("status", nil), 0, `"publisher":"(engine:\w+)"`)[1]
	a.curl("grant?topic="+topic+"&publisher="+publisher, post).wait(0)
	b.curl("publish?topic="+topic, []byte("granted")).wait(0)
	says(a.curl("import", []byte(b.curl("export?topic="+topic, nil).wait(0))), 0, `"events":1,"missing":0,"added":1`)
	a.curl("topics?topic="+topic, nil, "-X", "DELETE").wait(0)
	says(a.curl("publish?topic="+topic, post), refused, `"code":"topic_deleted"`)
}

// TestHTTPExamplesInTheManual runs the sh blocks of docs/http.md in one shell. Each
// must print what the text block right after it shows, where "…" stands for anything.
func TestHTTPExamplesInTheManual(t *testing.T) {
	t.Parallel()
	needTools(t, "bash", "curl", "jq")
	manual, err := os.ReadFile("../docs/http.md")
	if err != nil {
		t.Fatal(err)
	}
	const separator = "--- end of example\n"
	node := startHTTPNode(t)
	examples := regexp.MustCompile("```sh\n([^`]*)```\n(?:\n```text\n([^`]*)```)?").FindAllStringSubmatch(strings.ReplaceAll(string(manual), "\r\n", "\n"), -1)
	script := "set -euo pipefail\n"
	for _, example := range examples {
		script += strings.ReplaceAll(example[1], "127.0.0.1:8080", node.addr) + "echo " + separator
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-c", script)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "HEARSAY_DIR="+node.dir)
	outputs := strings.Split(startProcess(t, cmd).wait(0), separator)
	if len(examples) < 5 {
		t.Fatalf("found only %d examples", len(examples))
	}
	for i, example := range examples {
		want := "^" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(example[2])), "…", ".*") + "$"
		if !regexp.MustCompile(want).MatchString(strings.TrimSpace(outputs[i])) {
			t.Errorf("%sprinted\n%s\nand the manual shows\n%s", example[1], outputs[i], example[2])
		}
	}
}
