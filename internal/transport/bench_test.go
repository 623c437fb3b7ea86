package transport

import (
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/p2p/security/noise"

	"github.com/hearsay/hearsay/identity"
)

func BenchmarkStream(b *testing.B) {
	for _, name := range []string{"tls", "noise", "quic", "secret"} {
		b.Run(name, func(b *testing.B) {
			var from, to Config
			switch name {
			case "noise":
				to.Host = stockHost(b, identity.NewKey(), libp2p.Security(noise.ID, noise.New))
			case "quic":
				to.Listen = []string{anyQUIC}
			case "secret":
				from.Secret, to.Secret = []byte("s"), []byte("s")
			}
			reader := prepare(b, to)
			reader.serve = func(stream io.ReadWriteCloser) error {
				_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, stream, make([]byte, 64<<10))
				return err
			}
			from.Peers = reader.run().Addrs()
			writer := start(b, from)
			linked(b, reader, writer)
			stream, chunk := writer.stream(reader), make([]byte, 256<<10)
			b.SetBytes(int64(len(chunk)))
			for b.Loop() {
				_, err := stream.Write(chunk)
				must(b, err)
			}
		})
	}
}

// BenchmarkLongFastLink reports how much of 100 Mbit/s, with a round trip of 600 ms, a new stream uses.
func BenchmarkLongFastLink(b *testing.B) {
	const size, delay = 32 << 20, 300 * time.Millisecond
	var took time.Duration
	for b.Loop() {
		reader := prepare(b, Config{})
		read, between := counting(reader), newProxy(b, reader.run())
		between.reshape(shape{rate: 100_000_000 / 8, delay: delay})
		writer := start(b, Config{Peers: []string{between.addr}})
		linked(b, reader, writer)
		began := time.Now()
		write(b, writer, reader, size)
		eventually(b, "all arrives", func() bool { return read.Load() == size })
		took += time.Since(began) - delay
	}
	b.ReportMetric(8e-6*size*float64(b.N)/took.Seconds(), "Mbit/s")
}

// BenchmarkLinkUp reports the time from a connection's handshake to the call of Serve on both sides.
func BenchmarkLinkUp(b *testing.B) {
	hub := start(b, Config{})
	var micros int64
	for b.Loop() {
		n := start(b, Config{NoListen: true, Peers: hub.Addrs()})
		linked(b, hub, n)
		ours, theirs := n.sessionWith(hub.self), hub.sessionWith(n.self)
		connected := max(ours.conn.Stat().Opened.UnixMicro(), theirs.conn.Stat().Opened.UnixMicro())
		micros += max(ours.began.UnixMicro(), theirs.began.UnixMicro()) - connected
		must(b, n.Close())
	}
	b.ReportMetric(float64(micros)/float64(b.N), "µs/link")
}

// BenchmarkFootprint reports what each node of a line of 50 holds.
func BenchmarkFootprint(b *testing.B) {
	const nodes = 50
	held := func() (bytes, goroutines float64) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse + stats.StackInuse), float64(runtime.NumGoroutine())
	}
	for b.Loop() {
		bytes, goroutines := held()
		line := []*node{start(b, Config{})}
		for i := range nodes - 1 {
			line = append(line, start(b, Config{Peers: line[i].Addrs()}))
			linked(b, line[i], line[i+1])
		}
		moreBytes, moreGoroutines := held()
		b.ReportMetric((moreBytes-bytes)/nodes/1024, "KiB/node")
		b.ReportMetric((moreGoroutines-goroutines)/nodes, "goroutines/node")
		for _, n := range line {
			must(b, n.Close())
		}
	}
}
