package integration

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
)

// raceSettings make a race fatal, and spare each process a second's sleep as it exits.
const raceSettings = "GORACE=halt_on_error=1 atexit_sleep_ms=0"

// transcript is a process's output so far.
type transcript struct {
	mu      sync.Mutex
	text    bytes.Buffer
	changed chan struct{}
}

func (o *transcript) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.changed <- struct{}{}:
	default:
	}
	return o.text.Write(p)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *transcript) contains(text string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return bytes.Contains(o.text.Bytes(), []byte(text))
}

// process is a running program, which is killed when its test ends.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr *transcript
	exited         chan struct{}
}

// startProcess starts cmd, and records whichever of its outputs are not set.
func startProcess(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	changed := make(chan struct{}, 1)
	p := &process{t, cmd, &transcript{changed: changed}, &transcript{changed: changed}, make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = p.stdout
	}
	cmd.Stderr, cmd.WaitDelay = p.stderr, time.Second
	cmd.Env = append(cmd.Environ(), raceSettings, "no_proxy=*")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.kill(); p.stderr.contains("DATA RACE") || p.stderr.contains("panic") {
			t.Errorf("%v:\n%s", cmd.Args[1:], p.stderr)
		}
	})
	return p
}

func (p *process) fatalf(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf("%q: "+format+"\nstdout: %.2000s\nstderr: %.4000s", slices.Concat([]any{p.cmd.Args[1:]}, args, []any{p.stdout, p.stderr})...)
}

// await waits until one of the process's outputs holds text.
func (p *process) await(output *transcript, text string) *process {
	p.t.Helper()
	for timeout := time.After(patience); !output.contains(text); {
		select {
		case <-output.changed:
		case <-p.exited:
			if !output.contains(text) {
				p.fatalf("exited without printing %q", text)
			}
		case <-timeout:
			p.fatalf("has not printed %q", text)
		}
	}
	return p
}

// wait requires the process to exit with a status, and returns its standard output.
func (p *process) wait(status int) string {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.fatalf("has not exited")
	}
	if p.cmd.ProcessState.ExitCode() != status {
		p.fatalf("%v, want %d", p.cmd.ProcessState, status)
	}
	return p.stdout.String()
}

// stop sends SIGTERM, and requires a clean exit.
func (p *process) stop() string {
	p.t.Helper()
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		p.fatalf("%v", err)
	}
	return p.wait(0)
}

// kill sends SIGKILL, and waits until the process has gone.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// nodeProcess is `hearsay node` on a data directory of its own.
type nodeProcess struct {
	*process
	dir   string
	flags []string
	// addrs are by default a TCP address and then a QUIC one.
	addrs []string
}

// startNode returns once the node is ready.
func startNode(t testing.TB, flags ...string) *nodeProcess {
	t.Helper()
	n := &nodeProcess{process: &process{t: t}, dir: filepath.Join(t.TempDir(), "data"), flags: flags}
	n.restart()
	return n
}

// restart starts the node again, once it has been stopped or killed.
func (n *nodeProcess) restart() {
	n.t.Helper()
	n.process = n.start(nil, append([]string{"node"}, n.flags...)...)
	n.await(n.stderr, "ready\n")
	n.addrs = n.status().Addrs
}

// command returns the binary's command line for this node's data directory.
func (n *nodeProcess) command(args ...string) *exec.Cmd {
	return exec.CommandContext(n.t.Context(), binaryPath(n.t), append([]string{"--dir", n.dir}, args...)...)
}

// start starts a command on the node. stdin may be nil.
func (n *nodeProcess) start(stdin io.Reader, args ...string) *process {
	n.t.Helper()
	cmd := n.command(args...)
	cmd.Stdin = stdin
	return startProcess(n.t, cmd)
}

// run requires a command to succeed, and returns its standard output.
func (n *nodeProcess) run(args ...string) string {
	n.t.Helper()
	return n.start(nil, args...).wait(0)
}

// pub pipes input into `hearsay pub`, which must succeed.
func (n *nodeProcess) pub(input string, args ...string) {
	n.t.Helper()
	n.start(strings.NewReader(input), append([]string{"pub"}, args...)...).wait(0)
}

// sub starts `hearsay sub`, and returns when it says "subscribed".
func (n *nodeProcess) sub(args ...string) *process {
	n.t.Helper()
	p := n.start(nil, append([]string{"sub"}, args...)...)
	return p.await(p.stderr, "subscribed\n")
}

func (n *nodeProcess) status() hearsay.Status {
	n.t.Helper()
	return decodeLines[hearsay.Status](n.t, n.run("status", "--json"))[0]
}

// awaitStatus waits until the node's status satisfies holds, and returns it.
func (n *nodeProcess) awaitStatus(what string, holds func(hearsay.Status) bool) hearsay.Status {
	n.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if status := n.status(); holds(status) {
			return status
		} else if time.Now().After(deadline) {
			n.fatalf("gave up waiting until %s:\n%s", what, n.run("status"))
		}
	}
}

// startLine starts nodes of which each dials only the one before. It does not wait for them to connect.
func startLine(t testing.TB, count int) []*nodeProcess {
	t.Helper()
	nodes := []*nodeProcess{startNode(t)}
	for len(nodes) < count {
		nodes = append(nodes, startNode(t, "--peer", nodes[len(nodes)-1].addrs[0]))
	}
	return nodes
}

// printedEvent is a line of `sub --json`.
type printedEvent struct {
	Topic, Publisher, ID, Data string
	Seq, Delivery              uint64
	Base64                     []byte `json:"data_base64"`
	Gap                        *struct{ First, Last, Count uint64 }
	Fork                       *struct{ Seq uint64 }
}

func decodeLines[T any](t testing.TB, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%.300q: %v", line, err)
		}
		values = append(values, value)
	}
	return values
}

// sameLines names the first line at which two texts differ.
func sameLines(t testing.TB, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	gotLines, wantLines := append(strings.SplitAfter(got, "\n"), "(no more)"), append(strings.SplitAfter(want, "\n"), "(no more)")
	i := 0
	for gotLines[i] == wantLines[i] {
		i++
	}
	t.Fatalf("line %d is %.200q, want %.200q", i+1, gotLines[i], wantLines[i])
}

// openPipe returns an operating system's pipe, which is closed when the test ends.
func openPipe(t testing.TB) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

// needTools skips a test unless the programs are installed.
func needTools(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") != "" {
			t.Fatalf("this test needs %s", name)
		} else if err != nil {
			t.Skipf("this test needs %s", name)
		}
	}
}
