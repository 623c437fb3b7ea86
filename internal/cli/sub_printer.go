package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/text/units"
)

const (
	outputBuffer = 64 << 10
	// longCatchUp is how far behind a reader must be for progress to show.
	longCatchUp = 1000
)

// printer writes a subscription to standard output. It flushes when its buffer is
// full or nothing is waiting, and acknowledges only what it has written.
type printer struct {
	*env
	client  *api.Client
	sub     *api.Subscription
	names   publisherNames
	style   payloadStyle
	count   uint64
	acks    bool
	durable bool
	// fromJSON says that events come as JSON, of which only the key and payload are printed.
	fromJSON bool

	buffer  []byte
	read    uint64
	written atomic.Uint64
	// flushing is held from a write until its acknowledgement.
	flushing sync.Mutex
	acked    uint64

	// finish sets these, once.
	finishing sync.Once
	flushErr  error
}

func (p *printer) print(ctx context.Context) error {
	for p.count == 0 || p.read < p.count {
		if len(p.buffer) >= outputBuffer || !p.sub.Ready() {
			if err := p.flush(ctx); err != nil {
				return err
			}
		}
		data, notice, err := p.sub.Next()
		if err != nil && p.acks { // what is unwritten will come again
			return err
		} else if err != nil {
			return cmp.Or(p.write(), err)
		}
		if notice == nil && p.fromJSON {
			if err := p.printValue(ctx, data); err != nil {
				return err
			}
		} else if notice == nil || p.style.json {
			p.buffer = p.style.append(p.buffer, data)
		}
		if notice == nil {
			p.read++
			continue
		}
		if err := p.flush(ctx); err != nil { // so that the warning follows the events before it
			return err
		}
		p.warnOf(notice, &p.names)
	}
	return p.flush(ctx)
}

// printValue prints a key, a tab and its value, or for a deletion the key alone. It says the rest on standard error.
func (p *printer) printValue(ctx context.Context, line []byte) error {
	var value api.Event
	if err := json.Unmarshal(line, &value); err != nil {
		return err
	}
	if value.Deleted {
		if !p.style.raw {
			p.buffer = append(p.buffer, value.Key+"\n"...)
		}
		defer p.sayf("%s in %s has no value: %s", value.Key, value.Topic, value.Reason)
		return p.flush(ctx)
	}
	if !p.style.raw {
		p.buffer = append(p.buffer, value.Key+"\t"...) // a key is printable
	}
	p.buffer = p.style.append(p.buffer, value.Data())
	if len(value.Conflicts) > 0 {
		p.warnf("conflict on %s in %s; --json shows the other versions", value.Key, value.Topic)
	}
	return nil
}

func (p *printer) write() error {
	if len(p.buffer) > 0 {
		if _, err := p.stdout.Write(p.buffer); err != nil {
			return err
		}
	}
	p.buffer = p.buffer[:0]
	p.written.Store(p.read)
	return nil
}

func (p *printer) flush(ctx context.Context) error {
	p.flushing.Lock()
	defer p.flushing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	before := p.written.Load()
	if err := p.write(); err != nil || !p.acks || p.read == before {
		return err
	}
	if err := p.sub.AckThrough(ctx, p.read); err != nil {
		return fmt.Errorf("cannot acknowledge the last %s, which will come again: %w", units.Count(p.read-before, "event"), err)
	}
	p.acked = p.read
	return nil
}

// catchUp returns a line of progress for as long as the reader is far behind.
func (p *printer) catchUp(ctx context.Context) string {
	status, _ := p.client.StatusExcerpt(ctx, api.Excerpt{Most: 1000}) // the stream reports a node that has gone
	var behind uint64
	for _, s := range status.Subscriptions {
		if s.Name != p.sub.Name {
			continue
		}
		behind += s.Queued
		if a, ok := longestUnsupplied(s.Awaited); ok {
			return fmt.Sprintf("waiting for %s since %s", units.Count(a.Count(), "event"), a.Since.Local().Format(time.TimeOnly))
		}
	}
	for _, t := range status.Topics {
		if slices.Contains(t.Subscriptions, p.sub.Name) {
			behind += t.Lag
		}
	}
	if behind < longCatchUp {
		return ""
	}
	return fmt.Sprintf("catching up: %s read, %d to go", units.Count(p.written.Load(), "event"), behind)
}
