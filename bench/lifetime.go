package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

// lifetime is one run of a node process.
type lifetime struct {
	*nodeProcess
	// ready is how long it took to say so.
	ready time.Duration
	// stop signals it, and waits until it has gone.
	stop func(os.Signal)
}

// start is node for one that is stopped and started again. Its ID and addresses are not filled in.
func (r *rig) start(ctx context.Context, name string, args ...string) (*lifetime, error) {
	cmd := r.command(ctx, name, append([]string{"node"}, args...)...)
	said, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := r.background(cmd); err != nil {
		return nil, err
	}
	last := ""
	for lines := bufio.NewScanner(said); !strings.HasSuffix(last, "ready"); last = lines.Text() {
		if !lines.Scan() {
			return nil, fmt.Errorf("node %s never became ready: %s", name, last)
		}
	}
	l := &lifetime{nodeProcess: &nodeProcess{Client: api.NewClient(filepath.Join(r.dir, name)), name: name, pid: cmd.Process.Pid}, ready: time.Since(began)}
	r.cleanup = append(r.cleanup, l.Close)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, said)
	}()
	l.stop = func(signal os.Signal) {
		_ = cmd.Process.Signal(signal)
		<-ended
		_ = cmd.Wait() // a killed one fails
	}
	return l, nil
}

// addr returns the node's TCP address.
func (l *lifetime) addr(ctx context.Context) (string, error) {
	status, err := l.await(ctx, func(s hearsay.Status) bool { return len(s.Addrs) > 0 })
	if err != nil {
		return "", err
	}
	return status.Addrs[0], nil
}
