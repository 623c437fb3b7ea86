package api

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hearsay/hearsay"
)

// enterNamespace gives the sockets and processes that this goroutine makes a network of their own.
func enterNamespace(f *fixture) {
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			f.Skip("this test needs ip and nft (on Debian: iproute2, nftables)")
		}
	}
	runtime.LockOSThread() // never undone, so the thread ends with the test
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		f.Skipf("cannot make a network namespace: %v", err)
	}
	f.run("ip", "link", "set", "lo", "up")
}

func (f *fixture) run(name string, args ...string) {
	f.Helper()
	if output, err := exec.CommandContext(f.ctx, name, args...).CombinedOutput(); err != nil {
		f.Fatalf("%s: %v: %s", name, err, output)
	}
}

func TestASilentMachineLosesItsDurableReaderAndASlowReaderDoesNot(t *testing.T) {
	const limit, backlog = 1500 * time.Millisecond, 8
	beatEvery(t, limit/4)
	f := start(t, Options{})
	enterNamespace(f)
	listener, err := new(net.ListenConfig).Listen(f.ctx, "tcp", "127.0.0.1:0")
	f.check(err)
	f.server.ServeTrusted(silenceListener{listener, limit})
	connect := func(from, topic, name string) *reader {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", listener.Addr().String())
		f.check(err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "GET /v1/subscribe?topic=%s&durable=%s HTTP/1.0\r\n\r\n", topic, name)
		f.check(err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // with conn
		f.check(err)
		r := &reader{f: f, in: bufio.NewReader(response.Body)}
		r.notice()
		return r
	}
	const live, doomed = "127.0.0.2", "127.0.0.3"
	slow, idle := connect(live, "large", "slow"), connect(live, "small", "live")
	connect(doomed, "none", "idle")
	connect(doomed, "small", "sent-to")
	connect(doomed, "large", "full")
	large := slices.Repeat([]string{strings.Repeat("x", hearsay.MaxPayload)}, backlog)
	f.publish("large", large...)

	f.run("nft", "add table ip cut; add chain ip cut in { type filter hook input priority 0; }; "+
		"add rule ip cut in ip saddr "+doomed+" drop; add rule ip cut in ip daddr "+doomed+" drop")
	f.publish("small", "1")
	client := f.server.Client()
	defer client.Close()
	for name, topic := range map[string]string{"idle": "none", "sent-to": "small", "full": "large"} {
		replacement, err := client.Subscribe(f.ctx, SubscribeOptions{Topics: []string{topic}, Durable: name, Wait: 10 * limit})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		replacement.Close()
	}
	idle.expect("1")
	slow.expect(large...)
}
