package transport

import (
	"bytes"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/memory"
)

// counting makes n count the bytes that it is sent.
func counting(n *node) *atomic.Int64 {
	var total atomic.Int64
	n.serve = func(stream io.ReadWriteCloser) error {
		for buffer := make([]byte, 64<<10); ; {
			size, err := stream.Read(buffer)
			total.Add(int64(size))
			if err != nil {
				return err
			}
		}
	}
	return &total
}

func write(t testing.TB, from, to *node, size int) {
	t.Helper()
	_, err := from.stream(to).Write(make([]byte, size))
	must(t, err)
}

// The handlers do as the engine does when idle: a byte and its answer every 25 beats.
func TestIdleLinkIsNearlySilent(t *testing.T) {
	t.Parallel()
	fast := timing{beat: 4 * time.Millisecond, silence: time.Minute}
	a, b := prepare(t, Config{timing: fast}), prepare(t, Config{timing: fast})
	atA, atB, between := counting(a), counting(b), newProxy(t, a)
	must(t, b.AddPeer(between.addr))
	gossips(t, a.run(), b.run())
	gossips(t, b, a)

	const rounds, frameBytes = 24, 1 + 12 + 22 // with the headers of yamux and TLS
	began, before := time.Now(), between.carried.Load()
	ticker := time.NewTicker(25 * fast.beat)
	defer ticker.Stop()
	for round := int64(1); round <= rounds; round++ {
		<-ticker.C
		write(t, a, b, 1)
		eventually(t, "the byte arrives", func() bool { return atB.Load() == round })
		write(t, b, a, 1)
		eventually(t, "its answer arrives", func() bool { return atA.Load() == round })
	}
	ours := between.carried.Load() - before - 2*rounds*frameBytes
	hourly := ours * 3600 / int64(time.Since(began)/fast.beat)
	t.Logf("%d bytes an hour", hourly)
	if hourly > 20_000 {
		t.Error("that is more than 20 kB")
	}
}

func TestOnlySilenceClosesAConnection(t *testing.T) {
	t.Parallel()
	// Of another network, so that they have no session.
	fast := timing{beat: time.Second, silence: 2 * time.Second}
	a := start(t, Config{Network: "other"})
	between := newProxy(t, a)
	b := start(t, Config{timing: fast, Peers: []string{between.addr}})
	eventually(t, "they connect", func() bool { return b.conns.connected(a.self) })
	conn := b.conns.best(a.self)
	eventually(t, "pings have kept it open past the limit", func() bool { return time.Duration(arrivals(conn)) > fast.silence })
	between.darken()
	eventually(t, "it is closed", conn.IsClosed)
	if lived := time.Since(conn.Stat().Opened); lived < 2*fast.silence-time.Second/2 {
		t.Errorf("it was closed after %v", lived)
	}
}

// A ping waits behind a backlog for longer than the limit on silence.
func TestBackloggedConnectionStaysOpen(t *testing.T) {
	t.Parallel()
	fast := timing{beat: time.Second, silence: 2 * time.Second}
	a, b := prepare(t, Config{timing: fast}), prepare(t, Config{timing: fast})
	atA, between := counting(a), newProxy(t, a)
	between.reshape(shape{rate: 200_000})
	must(t, b.AddPeer(between.addr))
	linked(t, a.run(), b.run())
	conn, stream := b.conns.best(a.self), b.stream(a)
	go func() {
		for err := error(nil); err == nil; {
			_, err = stream.Write(make([]byte, 16<<10))
		}
	}()
	eventually(t, "there is a backlog", func() bool { return b.sessionWith(a.self).written.Load() > 1<<20 })
	doubted := make(chan struct{})
	go func() {
		defer close(doubted)
		b.conns.closeIfSilent(conn, fast.silence)
	}()
	for acked := int64(0); acked < 600_000; acked = atA.Load() {
		eventually(t, "more arrives", func() bool { return atA.Load() > acked })
		write(t, a, b, 1)
	}
	<-doubted
	must(t, stream.Close())
	eventually(t, "the session ends", func() bool { return b.stream(a) == nil })
	if conn.IsClosed() {
		t.Error("a working connection was closed")
	}
}

func TestWindowsSuitALongFastLink(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	between := newProxy(t, a)
	b := start(t, Config{Peers: []string{between.addr}})
	linked(t, a, b)
	between.darken() // so no credit comes back
	write(t, b, a, 2*7_500_000)
	must(t, a.host.Network().ResourceManager().ViewPeer(b.self, func(scope network.PeerScope) error {
		defer scope.ReleaseMemory(int(2 * memory.Default.Window()))
		return scope.ReserveMemory(int(2*memory.Default.Window()), 128) // as yamux does to grow a window
	}))
}

func TestStockPeerGetsStockYamux(t *testing.T) {
	t.Parallel()
	a, stock := start(t, Config{}), start(t, Config{Host: stockHost(t, identity.NewKey())})
	b := start(t, Config{Peers: []string{a.addr(), stock.addr()}})
	linked(t, a, b)
	linked(t, stock, b)
	if ours, theirs := b.conns.best(a.self).ConnState(), b.conns.best(stock.self).ConnState(); ours.StreamMultiplexer != wideYamux || theirs.StreamMultiplexer != "/yamux/1.0.0" || !theirs.UsedEarlyMuxerNegotiation {
		t.Errorf("got %+v and %+v", ours, theirs)
	}
}

func TestAdvertsLeaveASlowLinkFree(t *testing.T) {
	t.Parallel()
	a := prepare(t, Config{})
	atA, between := counting(a), newProxy(t, a)
	between.reshape(shape{rate: 32_000})
	b := start(t, Config{Peers: []string{between.addr}})
	gossips(t, b, a.run())
	before := between.carried.Load()
	b.Gossip(bytes.Repeat([]byte("x"), MaxAdvertBytes))
	eventually(t, "the advert is on its way", func() bool { return between.carried.Load()-before > throttleBytes })
	write(t, b, a, 1)
	eventually(t, "a byte on the stream arrives", func() bool { return atA.Load() == 1 })
	if ahead := between.carried.Load() - before; ahead > 8*throttleBytes {
		t.Errorf("it waited for %d bytes", ahead)
	}
}

func TestReconnectingIsCheap(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	between := newProxy(t, a)
	between.reshape(shape{rate: 512_000 / 8, delay: 50 * time.Millisecond})
	b := start(t, Config{Peers: []string{between.addr}})
	gossips(t, a, b)
	began, before := time.Now(), between.carried.Load()
	between.cut()
	eventually(t, "the link is back", func() bool { return a.count(b) == 2 && b.count(a) == 2 })
	took := time.Since(began)
	gossips(t, a, b)
	cost := between.carried.Load() - before
	t.Logf("%v and %d bytes", took, cost)
	if cost > 16_000 {
		t.Error("that is too many bytes")
	}
}
