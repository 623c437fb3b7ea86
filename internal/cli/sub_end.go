package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// storeWait is how long a reader whose time is up waits for its node to store its position.
const storeWait = 10 * time.Second

// untilFinished returns the context of the stream. It ends after ctx, but not between a write and its
// acknowledgement, nor before finish. So a reader that is stopped, and not killed, repeats nothing.
func (p *printer) untilFinished(ctx context.Context) (context.Context, func()) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		p.flushing.Lock()
		defer p.flushing.Unlock()
		end := func() { cancel(context.Cause(ctx)) }
		defer time.AfterFunc(storeWait, end).Stop()
		p.finish(later)
		end()
	})
	return later, func() { stop(); cancel(nil) }
}

// finish does what needs the stream to be still open. Nothing is acknowledged after it.
func (p *printer) finish(ctx context.Context) {
	p.finishing.Do(func() {
		if !p.durable || p.acked == 0 {
			return
		}
		p.flushErr = p.sub.Flush(ctx, p.acked)
		if p.flushErr != nil && ctx.Err() != nil {
			p.flushErr = fmt.Errorf("the node has not stored the last acknowledgements in %v, so their events may come again; check that it is not suspended", storeWait)
		}
	})
}

// outcome says whether printing that ended with err has failed. Success means that the position is on disk.
func (p *printer) outcome(ctx context.Context, err error) error {
	err = streamOutcome(ctx, err, p.written.Load(), p.count, "event")
	p.finish(ctx)
	if err == nil || errors.Is(err, errReaderGone) {
		return cmp.Or(p.flushErr, err)
	}
	return err
}
