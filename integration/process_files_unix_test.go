//go:build unix

package integration

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// startLimitedNode is startNode after a shell's ulimit, with more variables.
func startLimitedNode(t *testing.T, ulimit string, environment []string, flags ...string) *nodeProcess {
	t.Helper()
	n := &nodeProcess{process: &process{t: t}, dir: filepath.Join(t.TempDir(), "data")}
	node := n.command(append([]string{"node"}, flags...)...)
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", "ulimit " + ulimit + ` && exec "$@"`, "sh"}, node.Args...)...)
	cmd.Env = append(os.Environ(), environment...)
	n.process = startProcess(t, cmd)
	n.await(n.stderr, "ready\n")
	return n
}

func TestConnectionsAreRefusedBeforeTheStoreRunsOutOfFiles(t *testing.T) {
	t.Parallel()
	n := startLimitedNode(t, "-n 1024", nil, "--http", "0", "--metrics", "0", "--log-level", "warn")
	addrs := regexp.MustCompile(`(?:API|metrics) at http://([\d.:]+)`).FindAllStringSubmatch(n.stderr.String(), 2)
	token := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(n.dir, "http-token")))))

	// Each client keeps its connection, whatever the answer.
	answers := map[int]int{}
	for i := range 1100 {
		conn := must(new(net.Dialer).DialContext(t.Context(), "tcp", addrs[0][1]))
		defer func() { _ = conn.Close() }() // they are held to the end
		path := "/v1/subscribe?topic=idle"
		if i >= 300 {
			path = "/v1/health"
		}
		_, _ = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", path, token)
		if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil { //nolint:bodyclose // with conn
			answers[response.StatusCode]++
		}
	}
	if answers[http.StatusOK] < 400 || answers[http.StatusTooManyRequests] == 0 || answers[http.StatusServiceUnavailable] == 0 {
		t.Errorf("the answers were %v", answers)
	}

	n.pub(numberedLines(1, 400, 100_000), "busy") // enough for the store to write new files
	status := n.status()
	if status.StoreError != "" || len(status.Limits) != 2 {
		t.Fatalf("the store says %q, and the limits are %+v", status.StoreError, status.Limits)
	}
	for _, limit := range status.Limits {
		realSays(t, limit.Message, "ulimit -n")
		n.await(n.stderr, limit.Name)
	}
	n.stop()
}
