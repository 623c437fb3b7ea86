package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/runner/mux"
	"github.com/hearsay/hearsay/messages"
)

const (
	helloTimeout = 30 * time.Second
	// A neighbour may cause workRate units of work a second, and workBurst at
	// once: a unit is about one signature check. Past that it is read more
	// slowly. Runs that were asked for are free, since the log paces those.
	workRate  = 10_000
	workBurst = 1 << 17
	// inflatedPerUnit bytes take about a unit of work to decompress.
	inflatedPerUnit = 32 << 10
	// maxTaken is the most frames that go to the state machine at once.
	maxTaken = 64
)

// link runs the stream to one neighbour.
type link struct {
	stream io.ReadWriteCloser
	cancel context.CancelCauseFunc
	reader *mux.Reader
	writer *mux.Writer
	// ready wakes the writer, and ackTimer does so when an acknowledgement can wait no longer.
	ready    signal
	ackTimer *time.Timer
	ackSoon  atomic.Bool // ackTimer is running
	work     *rate.Limiter
	// heard says that part of a frame has come, and held that this node is the one not reading.
	heard, held atomic.Bool
}

// Read notes progress within a frame, so that a large run on a slow link is not taken for a stall.
func (l *link) Read(buf []byte) (int, error) {
	n, err := l.stream.Read(buf)
	if n > 0 {
		l.heard.Store(true)
	}
	return n, err
}

// prompt wakes the writer when what has been read calls for it.
func (l *link) prompt() {
	switch l.reader.Urgency() {
	case mux.Now:
		l.ready.raise()
	case mux.Soon:
		if !l.ackSoon.Swap(true) {
			l.ackTimer.Reset(mux.AckDelay)
		}
	case mux.Never:
	}
}

// handler keeps the engine.NetworkHandler methods out of PubSub's own.
type handler struct{ *PubSub }

func (h handler) Serve(ctx context.Context, peer identity.Node, stream io.ReadWriteCloser) (err error) {
	p := h.PubSub
	ctx, cancel := context.WithCancelCause(ctx)
	l := &link{stream: stream, cancel: cancel, ready: make(signal, 1), work: rate.NewLimiter(workRate, workBurst)}
	var running sync.WaitGroup
	running.Go(func() {
		select {
		case <-ctx.Done():
		case <-p.ctx.Done():
			cancel(engine.ErrClosed)
		}
		_ = stream.Close()
	})
	defer func() {
		cancel(err)
		running.Wait()
		if err = context.Cause(ctx); errors.Is(err, engine.ErrMisbehaved) {
			p.do(func() { p.node.Refused(peer, err) })
		}
	}()

	self := p.cfg.NodeKey.Node()
	opened := time.Now()
	l.reader, l.writer = mux.Open(mux.Config{
		Peer: peer, In: l, Out: stream, Shared: &p.shared,
		Parser: &wire.Parser{Self: self, Peer: peer, Fresh: p.lacks},
		Encode: func(frame wire.Frame) wire.Encoded { return wire.Encode(frame, p.cfg.Key) },
		Clock:  func() int64 { return opened.UnixNano() + int64(time.Since(opened)) },
	})
	defer l.reader.Close()
	l.ackTimer = time.AfterFunc(math.MaxInt64, func() {
		l.ackSoon.Store(false)
		l.ready.raise()
	})
	defer l.ackTimer.Stop()

	own := &wire.Hello{Version: wire.Version, Engine: messages.NewEngineAdvert(p.cfg.Key, self, opened), Parts: l.reader.Parts()}
	greeted := make(chan *wire.Hello, 1)
	deadline := time.AfterFunc(helloTimeout, func() { cancel(errors.New("the peer did not say hello")) })
	running.Go(func() {
		if err := l.writer.Hello(own); err != nil {
			cancel(err)
			return
		}
		select {
		case hello := <-greeted:
			l.writer.Start(hello)
			cancel(p.write(ctx, peer, l))
		case <-ctx.Done():
		}
	})
	hello, err := l.reader.Hello()
	deadline.Stop()
	if err != nil {
		return err
	}
	p.do(func() {
		if err = p.node.LinkUp(peer, hello); err == nil {
			p.links[peer] = l
		}
	})
	if err != nil {
		return err
	}
	defer p.do(func() {
		delete(p.links, peer)
		p.node.LinkDown(peer, cmp.Or(context.Cause(ctx), err))
	})
	greeted <- hello
	return p.read(ctx, peer, l)
}

// read verifies frames on the link's own goroutine, so that neighbours are verified in parallel.
func (p *PubSub) read(ctx context.Context, peer identity.Node, l *link) error {
	reader := l.reader
	frames := make([]wire.Frame, 0, maxTaken)
	for {
		var err error
		work := 0
		for more := true; more; more = err == nil && len(frames) < maxTaken && work < workRate/10 && reader.Buffered() {
			var frame wire.Frame
			before := reader.Inflated()
			if frame, err = reader.Read(); err == nil {
				frames, work = append(frames, frame), work+workOf(frame)+int((reader.Inflated()-before)/inflatedPerUnit)
			}
		}
		l.heard.Store(false)
		l.prompt()
		var backlogged bool
		p.do(func() {
			before := p.node.Wasted()
			for _, frame := range frames {
				p.node.Receive(peer, frame)
			}
			work += int(p.node.Wasted() - before)
			backlogged = p.node.Backlogged()
		})
		clear(frames)
		if frames = frames[:0]; err == nil && (backlogged || work > 0) {
			l.held.Store(true)
			err = l.work.WaitN(ctx, min(work, workBurst))
			if backlogged {
				p.awaitStore()
			}
			l.held.Store(false)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
}

// awaitStore holds a reader while the store is behind, which slows the peer by the stream's own flow control.
func (p *PubSub) awaitStore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.node.Backlogged() && !p.closing {
		p.caughtUp.Wait()
	}
}

func workOf(frame wire.Frame) int {
	// Hashing or moving this many bytes costs about as much as a signature.
	const bytesPerUnit = 8 << 10
	// Nothing that carries a signature is smaller.
	const bytesPerSignature = 128
	switch f := frame.(type) {
	case *wire.Entry:
		return 0
	case *wire.Cut:
		return 1 + len(f.Marks)
	case *wire.Refused:
		return 1 + f.Bytes/bytesPerSignature
	case *wire.Routed:
		switch body := f.Body.(type) {
		case *wire.Fetch:
			return 1 + wire.Weight(body)/bytesPerUnit + min(body.MaxBytes, 1<<20)/(4*bytesPerUnit) // for the page that answers it
		case *wire.ReceiptRequest:
			return 2 + len(body.Topics)/16 // for the receipt that answers it
		case *wire.Receipt:
			return 1 + len(body.Topics)/16
		case *wire.Page:
			if body.Cut != nil {
				return workOf(body.Cut) + len(body.Entries)
			}
			return 1 + len(body.Entries)
		}
	}
	return 1 + wire.Weight(frame)/bytesPerUnit
}

// write sends at the neighbour's pace. A topic is given more only once its last frames have gone, so none pile up.
func (p *PubSub) write(ctx context.Context, peer identity.Node, l *link) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.ready:
		}
		for wrote := true; wrote; {
			p.do(func() {
				if p.links[peer] == l {
					p.node.Fill(peer, l.writer)
				}
			})
			var err error
			if wrote, err = l.writer.Send(); err != nil {
				return err
			}
		}
	}
}

func (p *PubSub) lacks(advert wire.Advert) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.node.Lacks(advert)
}

func (h handler) Gossiped(from identity.Node, raw []byte) (forward bool, err error) {
	h.mu.Lock()
	l := h.links[from]
	h.mu.Unlock()
	if l == nil || !l.work.Allow() {
		return false, nil // nothing is lost: the neighbour offers it on its stream as well
	}
	advert, err := wire.ParseAdvert(raw, h.lacks)
	h.do(func() {
		switch {
		case err != nil:
			h.node.Refused(from, err)
		case advert != nil:
			forward = h.node.Learn(from, advert)
		}
	})
	return forward, err
}

func (h handler) ConnectFailed(peer identity.Node, addr string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notices.add([]any{messages.NodeConnectFailed{Node: peer, Addr: addr, Err: err}})
	h.notify.raise()
}
