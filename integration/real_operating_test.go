package integration

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func realGet(t *testing.T, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	noError(t, err)
	response, err := http.DefaultClient.Do(request)
	noError(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	noError(t, err)
	return string(body)
}

func realSays(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func TestNodeRunsFromTheDeployedConfigFile(t *testing.T) {
	t.Parallel()
	deployed, err := os.ReadFile("../deploy/hearsay.toml")
	noError(t, err)
	etc := t.TempDir()
	config := filepath.Join(etc, "hearsay.toml")
	noError(t, os.WriteFile(config, append(deployed, "bridge = ['old']\n"...), 0o600))
	noError(t, os.WriteFile(filepath.Join(etc, "network.secret"), []byte(strings.Repeat("s", 32)), 0o600))

	// Flags and variables replace the file's directory and ports.
	n := &nodeProcess{process: &process{t: t}, dir: filepath.Join(t.TempDir(), "data")}
	start := func() *process {
		cmd := n.command("node", "--listen", "/ip4/127.0.0.1/tcp/0")
		cmd.Env = append(os.Environ(), "HEARSAY_CONFIG="+config, "HEARSAY_METRICS=0", "HEARSAY_RETAIN_EVENTS=2")
		return startProcess(t, cmd)
	}
	n.process = start()
	n.await(n.stderr, "ready\n")
	for range 3 {
		n.run("pub", "chat", "hello")
	}
	realSays(t, n.run("status"), "bridge  ", "old")
	at := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(n.stderr.String())
	realSays(t, realGet(t, at+"/healthz"), "ok")
	realSays(t, realGet(t, at+"/metrics"), `hearsay_topic_published_events_total{topic="chat"} 3`, `hearsay_topic_retained_events{topic="chat"} 2`, `hearsay_bridge_peers{topic="old"} 0`)
	n.stop()

	noError(t, os.WriteFile(config, append(deployed, "retian-age = '1d'\n"...), 0o600))
	mistaken := start()
	mistaken.wait(2)
	realSays(t, mistaken.stderr.String(), config, `"retian-age"; did you mean retain-age?`)
}

func TestPrivateTopicFromTheCommandLine(t *testing.T) {
	t.Parallel()
	nodes := startLine(t, 2)
	owner, guest := nodes[0], nodes[1]
	fails := func(status int, says string, args ...string) {
		t.Helper()
		p := guest.start(nil, args...)
		p.wait(status)
		realSays(t, p.stderr.String(), says)
	}
	topic := strings.TrimSpace(owner.run("topic", "create", "--private"))
	invitation := owner.run("topic", "invitation", topic)
	file := filepath.Join(t.TempDir(), "invitation")
	noError(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(invitation, "\n", "\r\n")), 0o600))
	sameLines(t, owner.run("topic", "join", file), topic+"\n")
	owner.run("pub", topic, "at dawn")

	fails(1, "hearsay topic join", "sub", topic, "--from", "start")
	fails(2, "standard input", "topic", "join", invitation)
	fails(2, "empty", "topic", "join")
	sameLines(t, guest.start(strings.NewReader(invitation), "topic", "join").wait(0), topic+"\n")
	sameLines(t, guest.run("sub", topic, "--from", "start", "--count", "1"), "at dawn\n")
	sameLines(t, guest.run("topic", "invitation", topic), invitation)
	realSays(t, guest.run("topic", "list"), "private, joined")
	fails(1, "hearsay topic grant", "pub", topic, "agreed")
	owner.run("topic", "grant", topic, guest.status().Publisher.String())
	guest.run("pub", topic, "agreed")
	sameLines(t, owner.run("sub", topic, "--from", "start", "--count", "2"), "at dawn\nagreed\n")
}
