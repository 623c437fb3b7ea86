// Package proxy is a bad link on loopback: a TCP proxy that can be cut, stalled,
// delayed, throttled and reset, and that counts what it carries.
//
// In each direction, bytes wait in a queue, pass a bottleneck that all the link's
// connections share, and then spend the delay on their way. Nothing is lost while
// a connection lasts: a full queue holds the sender back, so its socket's buffer
// lengthens the queue. Only TCP's payload is shaped and counted, and TCP's own
// handshake takes no time.
package proxy

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
)

// Shape is what a link does to its traffic, alike in both directions. The zero value does nothing.
type Shape struct {
	// Cut closes the connections. Stalled stops their traffic, and closes nothing.
	Cut, Stalled bool
	// Delay is half of the round trip.
	Delay time.Duration
	// BitsPerSecond is the bandwidth of each direction.
	BitsPerSecond int64
	// ResetEvery closes the connections that often, with whatever is on its way.
	ResetEvery time.Duration
}

// Conditions are a link's shape, and the state of its two ends.
type Conditions struct {
	Shape
	// Target is the host and port of the listening end, or empty while it is down.
	Target     string
	DialerDown bool
}

func (c Conditions) broken() bool { return c.Cut || c.Target == "" || c.DialerDown }

// Counts are what a link has carried. A byte counts once it has passed the
// bottleneck, even if a reset then loses it.
type Counts struct {
	ToListener, ToDialer int64
	// Connections is how many have reached the listening end.
	Connections int
}

// Bytes returns the sum of both directions.
func (c Counts) Bytes() int64 { return c.ToListener + c.ToDialer }

// Proxy is the wire of one link. While it is broken or stalled, a new connection
// hangs as if its packets were lost, and goes ahead the moment that they would not be.
// Its methods are safe for concurrent use.
type Proxy struct {
	listener             net.Listener
	cancel               context.CancelFunc
	tasks                sync.WaitGroup
	toListener, toDialer bottleneck

	mu          sync.Mutex
	now         Conditions
	changed     chan struct{}            // closed and replaced with each change
	joined      map[*connection]struct{} // those that went ahead and are still open
	connections int
}

// Open listens on a free port of loopback until Close. ctx bounds only this call.
func Open(ctx context.Context, conditions Conditions) (*Proxy, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, now: conditions, changed: make(chan struct{}), joined: map[*connection]struct{}{}}
	ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	p.tasks.Go(func() { p.accept(ctx) })
	p.tasks.Go(func() { p.resetPeriodically(ctx) })
	return p, nil
}

// Target returns the host and port of the first multiaddr that is TCP on loopback, or nothing.
func Target(addrs []string) string {
	for _, addr := range addrs {
		if rest, ok := strings.CutPrefix(addr, "/ip4/127.0.0.1/tcp/"); ok && !strings.Contains(rest, "p2p-circuit") {
			port, _, _ := strings.Cut(rest, "/")
			return "127.0.0.1:" + port
		}
	}
	return ""
}

// Multiaddr returns the address to give the dialling node, for the listening node's identity.
func (p *Proxy) Multiaddr(listener fmt.Stringer) string {
	return fmt.Sprintf("/ip4/127.0.0.1/tcp/%d/p2p/%s", p.listener.Addr().(*net.TCPAddr).Port, listener)
}

// Close ends the link and its connections, and waits for its goroutines.
func (p *Proxy) Close() {
	p.cancel()
	_ = p.listener.Close()
	p.tasks.Wait()
}

// Set changes the conditions, also for what is on its way. If they are broken, no byte passes after it returns.
func (p *Proxy) Set(change func(*Conditions)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.now)
	if p.now.broken() {
		p.closeJoined()
	}
	close(p.changed)
	p.changed = make(chan struct{})
}

// Shape returns the shape in force.
func (p *Proxy) Shape() Shape {
	now, _ := p.conditions()
	return now.Shape
}

// Counts returns the totals since Open.
func (p *Proxy) Counts() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Counts{ToListener: p.toListener.passed.Load(), ToDialer: p.toDialer.passed.Load(), Connections: p.connections}
}

func (p *Proxy) conditions() (Conditions, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.now, p.changed
}

// closeJoined needs p.mu.
func (p *Proxy) closeJoined() {
	for c := range p.joined {
		c.close()
	}
	clear(p.joined)
}

func (p *Proxy) accept(ctx context.Context) {
	for ctx.Err() == nil {
		near, err := p.listener.Accept()
		if err == nil {
			p.tasks.Go(func() { p.serve(ctx, near) })
		} else {
			task.Sleep(ctx, 10*time.Millisecond) // out of files, perhaps
		}
	}
}

func (p *Proxy) resetPeriodically(ctx context.Context) {
	var every time.Duration
	var due <-chan time.Time
	for {
		now, changed := p.conditions()
		if now.ResetEvery != every {
			every, due = now.ResetEvery, time.Tick(now.ResetEvery) // nil for zero
		}
		select {
		case <-due:
			p.mu.Lock()
			if p.now.ResetEvery == every { // or else the link was healed just now
				p.closeJoined()
			}
			p.mu.Unlock()
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
