package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
)

type person struct {
	t      *testing.T
	node   *hearsay.Node
	keys   *io.PipeWriter
	screen *bufio.Scanner
	left   chan error
}

func join(t *testing.T, name string, options ...hearsay.Option) *person {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	node, err := hearsay.Open(ctx, options...)
	if err != nil {
		t.Fatal(err)
	}
	in, keys := io.Pipe()
	screen, out := io.Pipe()
	p := &person{t, node, keys, bufio.NewScanner(screen), make(chan error, 1)}
	go func() {
		p.left <- chat(ctx, node, "chat.lobby", name, in, out)
		_ = out.Close()
	}()
	return p
}

func (p *person) types(text string) { _, _ = io.WriteString(p.keys, text) }

func (p *person) sees(messages ...string) {
	p.t.Helper()
	for _, want := range messages {
		if !p.screen.Scan() || !strings.HasSuffix(p.screen.Text(), "] "+want) {
			p.t.Fatalf("saw %q, want %q", p.screen.Text(), want)
		}
	}
}

func (p *person) leaves() {
	p.t.Helper()
	_ = p.keys.Close()
	if err := <-p.left; err != nil {
		p.t.Error(err)
	}
	if err := p.node.Close(); err != nil {
		p.t.Error(err)
	}
}

func TestHistoryReachesNewcomersAndOutlivesARestart(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	alice := join(t, "alice", dir)
	alice.types("anyone here?\r\n\n")
	alice.sees("alice: anyone here?")

	bob := join(t, "bob", hearsay.Peers(alice.node.Addrs()...))
	bob.sees("alice: anyone here?")
	bob.types("yes\x1b[2J\n")
	bob.sees("bob: yes\ufffd[2J")
	alice.sees("bob: yes\ufffd[2J")
	bob.leaves()
	alice.leaves()

	alice = join(t, "alice", dir)
	alice.sees("alice: anyone here?", "bob: yes\ufffd[2J")
	alice.leaves()
}
