package integration

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

// realHost is a network namespace. It has no name and no link to this machine's
// own, and ends with the process that holds it, so a killed test leaves nothing.
type realHost struct {
	t   *testing.T
	pid string
}

func realNewHost(t *testing.T) realHost {
	t.Helper()
	for _, tool := range []string{"ip", "nft", "nsenter"} {
		if _, err := exec.LookPath(tool); err != nil || os.Geteuid() != 0 {
			t.Skip("network namespaces need root, and ip, nft and nsenter (on Debian: iproute2, nftables, util-linux)")
		}
	}
	holder := exec.CommandContext(t.Context(), "cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	_, err := holder.StdinPipe()
	noError(t, err)
	if err := holder.Start(); err != nil {
		t.Skipf("cannot make a network namespace: %v", err)
	}
	t.Cleanup(func() { _ = holder.Wait() }) // the test's end kills it
	h := realHost{t, strconv.Itoa(holder.Process.Pid)}
	h.sh("ip link set lo up")
	return h
}

func (h realHost) command(args ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--target", h.pid, "--net"}, args...)...) //nolint:noctx // its callers end it
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (h realHost) sh(format string, args ...any) string {
	h.t.Helper()
	script := fmt.Sprintf(format, args...)
	output, err := h.command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

// attach returns a new host at SUBNET.2, whose default route is h at SUBNET.1. At both ends the link is called name.
func (h realHost) attach(name, subnet string) realHost {
	h.t.Helper()
	other := realNewHost(h.t)
	h.sh(`ip link add %[1]s type veth peer name %[1]s netns %[3]s; ip addr add %[2]s.1/24 dev %[1]s; ip link set %[1]s up
		echo 1 > /proc/sys/net/ipv4/ip_forward`, name, subnet, other.pid)
	other.sh("ip addr add %[2]s.2/24 dev %[1]s; ip link set %[1]s up; ip route add default via %[2]s.1", name, subnet)
	return other
}

// home returns a host behind a router at SUBNET.2 that lets in only answers. Its own address is like every other home's.
func (h realHost) home(subnet, masquerade string) realHost {
	h.t.Helper()
	wan := "wan" + subnet[strings.LastIndex(subnet, ".")+1:]
	router := h.attach(wan, subnet)
	router.sh(`nft -f - <<END
		table ip home {
			chain out { type nat hook postrouting priority srcnat; oifname %[1]s %[2]s; }
			chain through { type filter hook forward priority 0; iifname %[1]s ct state != established drop; }
			chain in { type filter hook input priority 0; iifname %[1]s drop; }
		}`+"\nEND", wan, masquerade)
	return router.attach("lan", "192.168.1")
}

// realProcess is a `hearsay node` on a host. Its control socket is a file, so this process can reach it.
type realProcess struct {
	*api.Client
	t *testing.T
}

func (h realHost) node(flags ...string) realProcess {
	t := h.t
	t.Helper()
	dir, err := os.MkdirTemp("", "hearsay") // t.TempDir is too long for a socket
	noError(t, err)
	t.Cleanup(func() { noError(t, os.RemoveAll(dir)) })
	cmd := h.command(append([]string{binaryPath(t), "node", "--dir", dir}, flags...)...)
	cmd.Env = append(cmd.Environ(), raceSettings)
	stderr, err := cmd.StderrPipe()
	noError(t, errors.Join(err, cmd.Start()))
	ready, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if t.Log(lines.Text()); lines.Text() == "ready" {
				close(ready)
			}
		}
	}()
	p := realProcess{api.NewClient(dir), t}
	t.Cleanup(func() {
		p.Close()
		err := cmd.Process.Signal(syscall.SIGTERM)
		<-ended
		noError(t, errors.Join(err, cmd.Wait()))
	})
	select {
	case <-ready:
	case <-ended:
		t.Fatal("the node did not start")
	}
	return p
}

func (p realProcess) status() hearsay.Status {
	p.t.Helper()
	status, err := p.Status(p.t.Context())
	noError(p.t, err)
	return status
}

func (p realProcess) link(to realProcess) hearsay.Peer { return realLink(p.status(), to.status().ID) }

// addr waits for an address that holds part.
func (p realProcess) addr(part string) (found string) {
	p.t.Helper()
	eventually(p.t, "the node has an address with "+part, func() bool {
		for _, found = range p.status().Addrs {
			if strings.Contains(found, part) {
				return true
			}
		}
		return false
	})
	return found
}

// realExchange passes an event each way.
func realExchange(t *testing.T, topic string, a, b realProcess) {
	t.Helper()
	ctx, payload := within(t), strings.Repeat("x", 256<<10)
	for _, pair := range [][2]realProcess{{a, b}, {b, a}} {
		sub, err := pair[1].Subscribe(ctx, api.SubscribeOptions{Topics: []string{topic}, SkipOwn: true})
		noError(t, err)
		_, err = pair[0].Publish(ctx, topic, []byte(payload), api.PublishOptions{})
		noError(t, err)
		if data, notice, err := sub.Next(); string(data) != payload {
			t.Fatalf("read %.60q, notice %+v and error %v", data, notice, err)
		}
		sub.Close()
	}
}
