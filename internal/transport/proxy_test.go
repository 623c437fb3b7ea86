package transport

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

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
}

func newProxy(t *testing.T, to *node) *proxy {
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
func (p *proxy) point(t *testing.T, to *node) {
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
	born := p.era
	pipe := func(from, to net.Conn) {
		defer func() { _ = from.Close() }()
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
