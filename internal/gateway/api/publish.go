package api

import (
	"context"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/rules"
)

func (c *call) publishOptions() []hearsay.PublishOption {
	replicas, copies, timeout := int(c.number("replicas", 0, wire.MaxLinks)), int(c.number("copies", 0, rules.MaxCopies)), c.duration("timeout")
	options := []hearsay.PublishOption{
		hearsay.Tags(c.query["tag"]...), hearsay.TTL(c.duration("ttl")), hearsay.Replicas(replicas, timeout), hearsay.Copies(copies, timeout), hearsay.Key(c.key()),
	}
	for name, value := range c.headers() {
		options = append(options, hearsay.Header(name, value))
	}
	if c.flag("local") {
		if replicas+copies > 0 {
			c.fail("a local message never leaves the node, so it has no replicas or copies; leave out one or the other")
		}
		options = append(options, hearsay.Local())
	}
	return options
}

func handlePublish(c *call) (any, error) {
	return c.publishOne(func(ctx context.Context, topic string, data []byte, options []hearsay.PublishOption) (hearsay.Receipt, error) {
		return c.node.Publish(ctx, topic, data, options...)
	})
}

// publishOne gives publish the call's topic, body and options.
func (c *call) publishOne(publish func(context.Context, string, []byte, []hearsay.PublishOption) (hearsay.Receipt, error)) (any, error) {
	topic, options := c.required("topic"), append(c.publishOptions(), hearsay.Dedupe(c.ownDedupeID()))
	data, err := c.payload()
	if err != nil {
		return nil, err
	}
	ctx, release := outlasting(c.ctx())
	defer release()
	receipt, err := publish(ctx, topic, data, options)
	if err != nil && (receipt.Seq > 0 || ctx.Err() != nil) {
		refusal := describe(c.explain(err))
		refusal.InDoubt = 1
		return nil, refusal
	}
	receipt.Accepted, receipt.Dropped = c.ownReaders(receipt.Accepted), c.ownReaders(receipt.Dropped)
	return receipt, err
}
