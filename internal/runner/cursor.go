package runner

import (
	"context"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol"
)

// OpenCursor opens a cursor on a topic's log. It does not make the node follow the topic.
func (p *PubSub) OpenCursor(ctx context.Context, options engine.CursorOptions) (engine.Cursor, error) {
	c := &cursor{p: p}
	err := p.await(ctx, func(done func(error)) (err error) {
		c.inner, err = p.node.OpenCursor(options, done)
		return err
	})
	if err != nil {
		if c.inner != nil {
			c.Close()
		}
		return nil, err
	}
	return c, nil
}

// Durables lists the durable readers, by name and then topic.
func (p *PubSub) Durables() (list []engine.DurableInfo) {
	p.visit(func() { list = p.node.Durables() })
	return list
}

// RemoveDurable removes the reader of that name from topic or, if that is zero, from all topics.
func (p *PubSub) RemoveDurable(ctx context.Context, name string, topic identity.Topic) error {
	return p.await(ctx, func(done func(error)) error { return p.node.RemoveDurable(name, topic, done) })
}

// cursor puts the engine's lock around a cursor of the state machine.
type cursor struct {
	p     *PubSub
	inner *protocol.Cursor
}

func (c *cursor) Read(maxBytes int) (items []engine.Item, err error) {
	// The lock is let go between rounds, since a reader may have a long past to step over.
	for more := true; more && len(items) == 0 && err == nil; {
		c.p.mu.Lock()
		items, more, err = c.inner.Read(maxBytes)
		mustFlush := c.p.node.MustFlush()
		c.p.mu.Unlock()
		if mustFlush {
			c.p.visit(func() {})
		}
	}
	return items, err
}

// Awaited lists the events that the reader cannot go on without.
func (c *cursor) Awaited() []engine.Awaited {
	c.p.mu.Lock()
	defer c.p.mu.Unlock()
	return c.inner.Awaited()
}

func (c *cursor) Lag() uint64 {
	c.p.mu.Lock()
	defer c.p.mu.Unlock()
	return c.inner.Lag()
}

func (c *cursor) Ack(item engine.Item) { c.p.visit(func() { c.inner.Ack(item) }) }
func (c *cursor) Stop()                { c.p.visit(c.inner.Stop) }
func (c *cursor) Close()               { c.p.visit(c.inner.Close) }

// Flush waits until what has been acknowledged, on any cursor, is stored. It works after Close too.
func (c *cursor) Flush(ctx context.Context) error {
	return c.p.await(ctx, func(done func(error)) error {
		c.p.node.WhenStored(done)
		return nil
	})
}
