package testnet

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

const (
	chunkBytes = 32 << 10
	// inFlight chunks can be on their way in each direction before the sender is held back.
	inFlight = 128
)

// conditions are what a proxy does to its traffic.
type conditions struct {
	cut, stalled bool
	delay        time.Duration
	// target is where the listening node is, or empty while it is down.
	target     string
	dialerDown bool
}

func (c conditions) broken() bool { return c.cut || c.target == "" || c.dialerDown }

// proxy is the wire of one link. While it is broken or stalled, a new connection
// hangs as if its packets were lost, and goes ahead the moment that they would not be.
type proxy struct {
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc
	tasks    sync.WaitGroup

	mu      sync.Mutex
	now     conditions
	changed chan struct{}         // closed and replaced with each change
	joined  map[net.Conn]struct{} // both ends of the connections that went ahead
}

func newProxy(ctx context.Context) (*proxy, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener, changed: make(chan struct{}), joined: map[net.Conn]struct{}{}}
	p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	p.tasks.Go(p.accept)
	return p, nil
}

func (p *proxy) port() int { return int(p.listener.Addr().(*net.TCPAddr).AddrPort().Port()) }

func (p *proxy) close() {
	p.cancel()
	_ = p.listener.Close()
	p.tasks.Wait()
}

// set changes the conditions. If they are broken, no byte passes after it returns.
func (p *proxy) set(change func(*conditions)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(&p.now); p.now.broken() {
		for conn := range p.joined {
			_ = conn.Close()
		}
		clear(p.joined)
	}
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *proxy) conditions() (conditions, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.now, p.changed
}

func (p *proxy) accept() {
	for p.ctx.Err() == nil {
		if conn, err := p.listener.Accept(); err == nil {
			p.tasks.Go(func() { p.serve(conn) })
		} else {
			pause(p.ctx) // out of files, perhaps
		}
	}
}

type chunk struct {
	data []byte
	sent time.Time
}

func (p *proxy) serve(near net.Conn) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	out := p.read(ctx, near, giveUp)
	far := p.join(waiting, near)
	if far == nil {
		return
	}
	back := p.read(ctx, far, func() {})
	p.tasks.Go(func() {
		defer cancel()
		p.write(ctx, near, back)
	})
	p.write(ctx, far, out)
}

// join waits until the link works, and connects to the listening node.
func (p *proxy) join(ctx context.Context, near net.Conn) net.Conn {
	for {
		now, changed := p.conditions()
		if now.broken() || now.stalled {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
				return nil
			}
		}
		far, err := new(net.Dialer).DialContext(ctx, "tcp4", now.target)
		if err != nil {
			return nil
		}
		p.mu.Lock()
		ok := !p.now.broken()
		if ok {
			p.joined[near], p.joined[far] = struct{}{}, struct{}{}
		}
		p.mu.Unlock()
		if ok {
			return far
		}
		_ = far.Close()
	}
}

// read queues what conn sends, and closes conn when ctx ends.
func (p *proxy) read(ctx context.Context, conn net.Conn, ended func()) <-chan chunk {
	chunks := make(chan chunk, inFlight)
	p.tasks.Go(func() {
		<-ctx.Done()
		_ = conn.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.joined, conn)
	})
	p.tasks.Go(func() {
		defer close(chunks)
		defer ended()
		for buffer := make([]byte, chunkBytes); ; {
			n, err := conn.Read(buffer)
			select {
			case chunks <- chunk{bytes.Clone(buffer[:n]), time.Now()}: // an empty last one delays the hang-up too
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	})
	return chunks
}

func (p *proxy) write(ctx context.Context, conn net.Conn, chunks <-chan chunk) {
	for c := range chunks {
		if !p.hold(ctx, c.sent) {
			return
		}
		if _, err := conn.Write(c.data); err != nil {
			return
		}
	}
}

// hold waits until what was sent at that time may arrive, and reports whether it ever may.
func (p *proxy) hold(ctx context.Context, sent time.Time) bool {
	for {
		now, changed := p.conditions()
		var due <-chan time.Time
		switch wait := time.Until(sent.Add(now.delay)); {
		case now.broken():
			return false
		case now.stalled:
		case wait <= 0:
			return true
		default:
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
