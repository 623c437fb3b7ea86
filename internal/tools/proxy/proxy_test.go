package proxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// model is one direction of a link with no sockets, so that it can run on synctest's clock.
type model struct {
	*Proxy
	arrivals []arrival
}

type arrival struct {
	size int
	at   time.Time
}

// recorder is a receiver that notes when each piece came.
type recorder struct {
	net.Conn
	m *model
}

func (r recorder) Write(p []byte) (int, error) {
	r.m.arrivals = append(r.m.arrivals, arrival{len(p), time.Now()})
	return len(p), nil
}

func newModel(shape Shape) *model {
	return &model{Proxy: &Proxy{now: Conditions{Shape: shape, Target: "there"}, changed: make(chan struct{})}}
}

// send returns once that many bytes have crossed, as one connection.
func (m *model) send(ctx context.Context, size int) {
	waiting, travelling := newQueue(waitingBytes), newQueue(travellingBytes)
	go func() {
		for data := make([]byte, readBytes); size > 0; size -= readBytes {
			waiting.put(ctx, chunk{data[:min(size, readBytes)], time.Now()})
		}
		waiting.put(ctx, chunk{})
	}()
	go m.pace(ctx, waiting, &m.toListener, travelling)
	m.deliver(ctx, travelling, recorder{m: m})
}

func wantAbout(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if (got - want).Abs() > want/1000 {
		t.Errorf("%s took %v, want %v", what, got, want)
	}
}

func TestBandwidthAndDelayAddUp(t *testing.T) {
	for _, rate := range []int64{32_000, 2_000_000, 100_000_000} {
		synctest.Test(t, func(t *testing.T) {
			m, start := newModel(Shape{BitsPerSecond: rate, Delay: 600 * time.Millisecond}), time.Now()
			m.send(t.Context(), int(rate/8*5))
			wantAbout(t, "five seconds' worth", time.Since(start), 5600*time.Millisecond)
			if first := m.arrivals[0]; rate <= 2_000_000 && first.size != packetBytes || len(m.arrivals) > 5*2*piecesPerSecond {
				t.Errorf("at %d bit/s there were %d pieces, the first of %d bytes", rate, len(m.arrivals), first.size)
			}
		})
	}
}

func TestAStallSavesUpNoBurstAndHealingEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(Shape{BitsPerSecond: 80_000, Stalled: true})
		go m.send(t.Context(), 1_000_000)
		time.Sleep(time.Minute)
		m.Set(func(c *Conditions) { c.Stalled = false })
		time.Sleep(time.Second)
		if got := m.Counts().ToListener; got < 10_000 || got > 13_000 {
			t.Errorf("%d bytes passed in the second after a stall, want about 10,000", got)
		}
		m.Set(func(c *Conditions) { c.Shape = Shape{} })
		synctest.Wait()
		if got := m.Counts().ToListener; got != 1_000_000 {
			t.Errorf("%d bytes passed on a healed link, want all", got)
		}
	})
}

func TestLateTimersDoNotLowerTheBandwidth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b bottleneck
		var through time.Time
		waiting := chunk{make([]byte, 1000), time.Now()}
		for range 100 {
			_, through = b.book(waiting, 800_000)
			time.Sleep(time.Until(through) + 3*time.Millisecond)
		}
		wantAbout(t, "a second's worth", through.Sub(waiting.since), time.Second)
	})
}

func TestAFullQueueHoldsTheSenderBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		q, taken := newQueue(10_000), 0
		for taken < 100 && q.put(ctx, chunk{data: make([]byte, 1000)}) {
			taken++
		}
		if taken != 9 {
			t.Errorf("the queue took %d chunks without a wait, want 9", taken)
		}
	})
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a link, and a function that makes a connection over it.
func open(t *testing.T, shape Shape) (p *Proxy, connect func() (dialer, listener net.Conn)) {
	server, err := net.Listen("tcp4", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { _ = server.Close() })
	p, err = Open(t.Context(), Conditions{Shape: shape, Target: server.Addr().String()})
	noError(t, err)
	t.Cleanup(p.Close)
	return p, func() (dialer, listener net.Conn) {
		dialer, err := net.Dial("tcp4", p.listener.Addr().String())
		noError(t, err)
		listener, err = server.Accept()
		noError(t, err)
		for _, conn := range []net.Conn{dialer, listener} {
			noError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
			t.Cleanup(func() { _ = conn.Close() })
		}
		return dialer, listener
	}
}

func TestBytesCrossWholeAndAreCounted(t *testing.T) {
	p, connect := open(t, Shape{BitsPerSecond: 80_000_000, Delay: 10 * time.Millisecond})
	dialer, listener := connect()
	_, err := dialer.Write([]byte("go"))
	noError(t, err)
	_, err = io.ReadFull(listener, make([]byte, 2))
	noError(t, err)

	want, start := make([]byte, 1_000_000), time.Now()
	_, _ = rand.Read(want)
	go func() { _, _ = listener.Write(want); _ = listener.Close() }()
	got, err := io.ReadAll(dialer)
	if err != nil || !bytes.Equal(got, want) || time.Since(start) < 110*time.Millisecond {
		t.Errorf("got %d bytes and %v after %v", len(got), err, time.Since(start))
	}
	if counts := p.Counts(); counts != (Counts{ToListener: 2, ToDialer: 1_000_000, Connections: 1}) {
		t.Errorf("%+v", counts)
	}
}

func TestResetsLoseWhatIsOnItsWay(t *testing.T) {
	p, connect := open(t, Shape{Delay: time.Hour})
	dialer, listener := connect()
	_, err := dialer.Write([]byte("lost"))
	noError(t, err)
	p.Set(func(c *Conditions) { c.ResetEvery = 20 * time.Millisecond })
	for range 3 {
		if got, err := io.ReadAll(listener); len(got) > 0 || os.IsTimeout(err) {
			t.Fatalf("got %q and %v, want a closed connection", got, err)
		}
		_, listener = connect()
	}

	p.Set(func(c *Conditions) { c.Shape = Shape{} })
	dialer, listener = connect()
	_, err = dialer.Write([]byte("kept"))
	noError(t, err)
	_, err = io.ReadFull(listener, make([]byte, 4))
	noError(t, err)
}
