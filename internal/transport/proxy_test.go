package transport

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// proxy stands on loopback in front of a node's TCP or QUIC listener.
type proxy struct {
	addr    string // to give as a peer
	carried atomic.Int64
	tasks   sync.WaitGroup

	mu     sync.Mutex
	target string
	dark   bool // nothing passes, not even a close
	era    int  // TCP connections of an earlier era are reset when written to
	conns  []net.Conn
	shape  shape // of the TCP connections to come
}

func newProxy(t testing.TB, to *node) *proxy {
	t.Helper()
	p := &proxy{}
	p.point(t, to)
	t.Cleanup(func() {
		p.darken()
		p.cut()
		p.tasks.Wait()
	})
	if strings.Contains(to.addr(), "quic") {
		front, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(t, err)
		back, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(t, err)
		p.conns = []net.Conn{front, back}
		p.addr = fmt.Sprintf("/ip4/127.0.0.1/udp/%d/quic-v1/p2p/%s", front.LocalAddr().(*net.UDPAddr).Port, to.id)
		p.forwardPackets(front, back)
		return p
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p.addr = fmt.Sprintf("/ip4/127.0.0.1/tcp/%d/p2p/%s", listener.Addr().(*net.TCPAddr).Port, to.id)
	p.tasks.Go(func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			p.forwardConn(front)
		}
	})
	return p
}

// point sends what comes next to a node that, like a rebooted machine, knows no earlier connection.
func (p *proxy) point(t testing.TB, to *node) {
	t.Helper()
	_, target, err := manet.DialArgs(ma.StringCast(to.addr())[:2])
	must(t, err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target, p.dark = target, false
	p.era++
}

func (p *proxy) darken() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dark = true
}

func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
}

func (p *proxy) state() (target string, dark bool, era int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.target, p.dark, p.era
}

func (p *proxy) forwardConn(front net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dark {
		_ = front.Close()
		return
	}
	back, err := net.Dial("tcp4", p.target)
	if err != nil {
		_ = front.Close()
		return
	}
	p.conns = append(p.conns, front, back)
	born, shape := p.era, p.shape
	pipe := func(from, to net.Conn) {
		defer func() { _ = from.Close() }()
		if shape.rate > 0 {
			to = shape.before(to, &p.tasks)
			defer to.(*shapedConn).stop()
		}
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			_, dark, era := p.state()
			if era != born || dark && err != nil {
				return
			}
			if err != nil {
				_ = to.Close()
				return
			}
			if !dark {
				p.carried.Add(int64(n))
				_, _ = to.Write(buffer[:n])
			}
		}
	}
	p.tasks.Go(func() { pipe(front, back) })
	p.tasks.Go(func() { pipe(back, front) })
}

func (p *proxy) forwardPackets(front, back *net.UDPConn) {
	var client atomic.Pointer[net.UDPAddr]
	pipe := func(from *net.UDPConn, send func(packet []byte, sender *net.UDPAddr, target string)) {
		for buffer := make([]byte, 2048); ; {
			n, sender, err := from.ReadFromUDP(buffer)
			if err != nil {
				return
			}
			if target, dark, _ := p.state(); !dark {
				send(buffer[:n], sender, target)
			}
		}
	}
	p.tasks.Go(func() {
		pipe(front, func(packet []byte, sender *net.UDPAddr, target string) {
			client.Store(sender)
			server, _ := net.ResolveUDPAddr("udp4", target)
			_, _ = back.WriteToUDP(packet, server)
		})
	})
	p.tasks.Go(func() {
		pipe(back, func(packet []byte, _ *net.UDPAddr, _ string) { _, _ = front.WriteToUDP(packet, client.Load()) })
	})
}

// shape is a link's bytes a second and its delay, in each direction.
type shape struct {
	rate  int
	delay time.Duration
}

func (p *proxy) reshape(s shape) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shape = s
}

// shapedConn is a connection whose writes take as long as a shape says.
type shapedConn struct {
	net.Conn
	shape
	free     time.Time // when the link has sent all that it was given
	inFlight chan func()
}

func (s shape) before(conn net.Conn, tasks *sync.WaitGroup) *shapedConn {
	c := &shapedConn{Conn: conn, shape: s, inFlight: make(chan func(), 4096)}
	tasks.Go(func() {
		for arrive := range c.inFlight {
			arrive()
		}
	})
	return c
}

func (c *shapedConn) Write(p []byte) (int, error) {
	if now := time.Now(); c.free.Before(now) {
		c.free = now
	}
	time.Sleep(time.Until(c.free) - 20*time.Millisecond)
	c.free = c.free.Add(time.Duration(len(p)) * time.Second / time.Duration(c.rate))
	due, sent := c.free.Add(c.delay), bytes.Clone(p)
	c.inFlight <- func() {
		time.Sleep(time.Until(due))
		_, _ = c.Conn.Write(sent)
	}
	return len(p), nil
}

func (c *shapedConn) stop() { close(c.inFlight) }
