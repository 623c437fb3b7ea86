package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/text/lines"
	"github.com/hearsay/hearsay/internal/text/units"
)

// Lines are read while the request before them is on its way, and the next request
// takes all that has gathered. So a lone line goes at once, and a flood goes in
// requests large enough that their waits for the disk do not matter.
const (
	chunksAhead  = 128
	requestBytes = 8 << 20
)

// chunk is the lines that one read of the input brought, and why none follow.
type chunk struct {
	api.Batch
	err error
}

// tally is how far a publish of lines has got.
type tally struct {
	published atomic.Uint64
	inDoubt   uint64
}

func (p *pub) publishLines(ctx context.Context) error {
	// Find out about the node and the options before anybody types.
	if err := p.client.PublishBatch(ctx, p.topic, p.options); err != nil {
		return err
	}
	var t tally
	if isTerminal(p.stdin) {
		p.sayf("each line is published as you enter it; end with Ctrl-D")
	} else if !p.receipts {
		defer p.showProgress(ctx, t.progress)()
	}
	publish := p.publishBatches
	if p.receipts {
		publish = p.publishEach
	}
	if err := publish(ctx, lines.NewReader(p.stdin, hearsay.MaxPayload), &t); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w; %s", verbatim(err), &t)
	}
	return nil
}

func (p *pub) publishBatches(ctx context.Context, in *lines.Reader, t *tally) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chunks := make(chan chunk, chunksAhead)
	go readChunks(ctx, in, chunks) // nothing can end a read of standard input but the process's exit
	for {
		var batches []api.Batch
		var size, events int
		var last chunk
		for last.err == nil && size < requestBytes && (events == 0 || len(chunks) > 0) {
			select {
			case last = <-chunks:
				batches, size, events = append(batches, last.Batch), size+last.Size(), events+last.Len()
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if events > 0 {
			options := p.options
			if options.Dedupe != "" {
				options.First = t.published.Load() + 1
			}
			if err := t.count(uint64(events), p.client.PublishBatch(ctx, p.topic, options, batches...)); err != nil {
				return err
			}
		}
		if last.err != nil {
			return last.err
		}
	}
}

func readChunks(ctx context.Context, in *lines.Reader, chunks chan<- chunk) {
	for {
		var c chunk
		for c.err == nil && (c.Len() == 0 || in.Ready()) {
			var line []byte
			line, c.err = in.Next()
			if c.err == nil {
				c.Add(line)
			}
		}
		select {
		case chunks <- c:
		case <-ctx.Done():
			return
		}
		if c.err != nil {
			return
		}
	}
}

// publishEach publishes a line at a time, which is what it takes to get receipts.
func (p *pub) publishEach(ctx context.Context, in *lines.Reader, t *tally) error {
	for {
		line, err := in.Next()
		if err != nil {
			return err
		}
		options := p.options
		options.Dedupe = retry.Nth(options.Dedupe, t.published.Load()+1)
		receipt, err := p.client.Publish(ctx, p.topic, line, options)
		if err := t.count(1, err); err != nil {
			return err
		}
		if err := p.printJSON(receipt); err != nil {
			return err
		}
	}
}

// count notes the outcome of publishing some events, and passes it on.
func (t *tally) count(events uint64, err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		t.published.Add(refusal.Published)
		t.inDoubt = refusal.InDoubt
	} else if unknownOutcome(err) {
		t.inDoubt = events
	} else if err == nil {
		t.published.Add(events)
	}
	return err
}

func (t *tally) String() string {
	span := func(first, last uint64) string {
		if first == last {
			return fmt.Sprintf("line %d", first)
		}
		return fmt.Sprintf("lines %d-%d", first, last)
	}
	n := t.published.Load()
	text := span(1, n) + " were published"
	switch {
	case n == 0 && t.inDoubt > 0:
		return span(1, t.inDoubt) + " may or may not have been published"
	case n == 0:
		return "nothing was published"
	case n == 1:
		text = "line 1 was published"
	}
	if t.inDoubt > 0 {
		text += ", and " + span(n+1, n+t.inDoubt) + " may have been"
	}
	return text
}

func (t *tally) progress(context.Context) string {
	if n := t.published.Load(); n > 0 {
		return "published " + units.Count(n, "line")
	}
	return ""
}
