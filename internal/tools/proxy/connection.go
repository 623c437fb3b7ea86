package proxy

import (
	"bytes"
	"context"
	"net"
	"time"
)

const (
	readBytes = 32 << 10
	// socketBytes holds a few of loopback's 64 KiB packets. With less, TCP stalls.
	socketBytes = 128 << 10
	// waitingBytes can wait for the bottleneck. Like a modem's buffer it is one size at
	// any bandwidth, and so 8 s deep at 256 kbit/s.
	waitingBytes = 256 << 10
	// travellingBytes can be past the bottleneck and not yet delivered: over a second of 100 Mbit/s.
	travellingBytes = 16 << 20
)

// connection is the socket that a dialer opened, and the one to the listening end.
type connection struct {
	near, far net.Conn
	cancel    context.CancelFunc
}

func (c *connection) close() {
	c.cancel()
	_ = c.near.Close()
	if c.far != nil {
		_ = c.far.Close()
	}
}

// serve carries one connection until either end's hang-up has crossed the link.
func (p *Proxy) serve(ctx context.Context, near net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	c := &connection{near: near, cancel: cancel}
	defer c.close()
	joining, giveUp := context.WithCancel(ctx)
	defer giveUp()
	out, back := newQueue(waitingBytes), newQueue(waitingBytes)
	p.tasks.Go(func() {
		defer giveUp()
		read(ctx, near, out)
	})
	if !p.join(joining, c) {
		return
	}
	p.tasks.Go(func() { read(ctx, c.far, back) })
	carry := func(waiting *queue, narrow *bottleneck, to net.Conn) {
		travelling := newQueue(travellingBytes)
		p.tasks.Go(func() { p.pace(ctx, waiting, narrow, travelling) })
		p.tasks.Go(func() {
			defer cancel()
			p.deliver(ctx, travelling, to)
		})
	}
	carry(out, &p.toListener, c.far)
	carry(back, &p.toDialer, near)
	<-ctx.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.joined, c)
}

// join waits until the link works, and connects to the listening end.
func (p *Proxy) join(ctx context.Context, c *connection) bool {
	for {
		now, changed := p.conditions()
		if now.broken() || now.Stalled {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
				return false
			}
		}
		far, err := new(net.Dialer).DialContext(ctx, "tcp4", now.Target)
		if err != nil {
			return false
		}
		p.mu.Lock()
		ok := !p.now.broken()
		if ok {
			c.far, p.joined[c] = far, struct{}{}
			p.connections++
		}
		p.mu.Unlock()
		if ok {
			return true
		}
		_ = far.Close()
	}
}

func read(ctx context.Context, from net.Conn, waiting *queue) {
	// Left alone, the system would grow this buffer to megabytes, and the queue with it.
	_ = from.(*net.TCPConn).SetReadBuffer(socketBytes)
	for buffer := make([]byte, readBytes); ; {
		n, err := from.Read(buffer)
		if n > 0 && !waiting.put(ctx, chunk{bytes.Clone(buffer[:n]), time.Now()}) {
			return
		}
		if err != nil {
			waiting.put(ctx, chunk{since: time.Now()})
			return
		}
	}
}

// pace moves bytes through the bottleneck, a piece at a time.
func (p *Proxy) pace(ctx context.Context, waiting *queue, narrow *bottleneck, travelling *queue) {
	for {
		next, ok := waiting.take(ctx)
		if !ok {
			return
		}
		if next.hangUp() {
			travelling.put(ctx, chunk{since: time.Now()})
			return
		}
		for len(next.data) > 0 {
			rate := p.Shape().BitsPerSecond
			size, through := narrow.book(next, rate)
			ok := p.hold(ctx, func(now Shape) time.Time {
				if now.BitsPerSecond != rate { // a healed link must not wait for a slow packet
					through = time.Now()
				}
				return through
			})
			if !ok {
				return
			}
			narrow.passed.Add(int64(size))
			if !travelling.put(ctx, chunk{next.data[:size], through}) {
				return
			}
			next.data = next.data[size:]
		}
	}
}

// deliver writes each chunk once it has spent the delay on its way.
func (p *Proxy) deliver(ctx context.Context, travelling *queue, to net.Conn) {
	for {
		next, ok := travelling.take(ctx)
		if !ok || !p.hold(ctx, func(now Shape) time.Time { return next.since.Add(now.Delay) }) || next.hangUp() {
			return
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
}

// hold waits until a time that depends on the shape, and for the end of any stall.
// It returns false if the connection ends first.
func (p *Proxy) hold(ctx context.Context, until func(Shape) time.Time) bool {
	for ctx.Err() == nil {
		now, changed := p.conditions()
		var due <-chan time.Time
		if !now.Stalled {
			wait := time.Until(until(now.Shape))
			if wait <= 0 {
				return true
			}
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}
