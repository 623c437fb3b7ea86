//go:build unix

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hearsay/hearsay"
)

func TestHangupReloadsTheSettings(t *testing.T) {
	t.Parallel()
	first, second := startNode(t), startNode(t)
	config := filepath.Join(t.TempDir(), "hearsay.toml")
	noError(t, os.WriteFile(config, fmt.Appendf(nil, "peer = [%q]\nretain-age = '10y'\n", first.addrs[0]), 0o600))
	n := startNode(t, "--config", config, "--gap-after", "5m")
	reload := func(text, says string) {
		t.Helper()
		noError(t, os.WriteFile(config, []byte(text), 0o600))
		noError(t, n.cmd.Process.Signal(syscall.SIGHUP))
		n.await(n.stderr, says)
	}
	dials := func(peer *nodeProcess) {
		t.Helper()
		id := peer.status().ID
		n.awaitStatus("it has the one peer", func(s hearsay.Status) bool {
			return len(s.Peers) == 1 && s.Peers[0].ID == id && s.Peers[0].Connected
		})
	}
	dials(first)
	n.pub("1\n2\n3\n", "chat")

	reload("retain-events = 1\nretian-age = '1d'", `"retian-age"; did you mean`)
	reload("retain-events = 1\npeer = ['nonsense']", "nonsense")
	if got := strings.Count(n.stderr.String(), "not reloaded, and nothing has changed"); got != 2 {
		n.fatalf("%d reloads were refused", got)
	}
	sameLines(t, n.run("sub", "chat", "--from", "start", "--count", "3"), "1\n2\n3\n")

	// The flag still comes before the file's gap-after.
	reload(fmt.Sprintf("peer = [%q]\nretain-events = 1\nretain-age = 'forever'\ngap-after = '1s'\nnetwork = 'other'\nlog-level = 'debug'", second.addrs[0]),
		"applied the change of log-level, peer, retain-age, retain-events\n")
	realSays(t, n.stderr.String(), "restart the node to apply the change of network\n")
	dials(second)
	n.await(n.stderr, "neighbour up")
	n.awaitStatus("the log is trimmed", func(s hearsay.Status) bool { return s.Topics[0].Events == 1 })

	n.stop()
}

// The unit restarts a node that dies of a signal, and not one that exits 2.
func TestCrashUnderTheUnitIsNotTakenForBadSettings(t *testing.T) {
	t.Parallel()
	unit := string(must(os.ReadFile("../deploy/hearsay.service")))
	realSays(t, unit, "\nRestart=on-failure\n", "\nRestartPreventExitStatus=2\n", "\nLimitCORE=0\n")
	var environment []string
	for _, line := range regexp.MustCompile(`(?m)^Environment=(.*)$`).FindAllStringSubmatch(unit, -1) {
		environment = append(environment, line[1])
	}
	n := startLimitedNode(t, "-c 0", environment)
	noError(t, n.cmd.Process.Signal(syscall.SIGABRT)) // Go dumps its stacks and ends as after a panic
	n.wait(-1)
	n.stderr = &transcript{} // which may name functions with "panic" in them
}
