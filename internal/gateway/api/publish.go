package api

import (
	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/format/wire"
)

func (c *call) publishOptions() []hearsay.PublishOption {
	replicas := int(c.number("replicas", 0, wire.MaxLinks))
	options := []hearsay.PublishOption{
		hearsay.Tags(c.query["tag"]...), hearsay.TTL(c.duration("ttl")), hearsay.Replicas(replicas, c.duration("timeout")),
	}
	if c.flag("local") {
		if replicas > 0 {
			c.fail("a local message never leaves the node, so it has no replicas; leave out one or the other")
		}
		options = append(options, hearsay.Local())
	}
	return options
}

func handlePublish(c *call) (any, error) {
	topic, options := c.required("topic"), c.publishOptions()
	data, err := c.payload()
	if err != nil {
		return nil, err
	}
	ctx, release := outlasting(c.ctx())
	defer release()
	receipt, err := c.node.Publish(ctx, topic, data, options...)
	if err != nil && (receipt.Seq > 0 || ctx.Err() != nil) {
		refusal := describe(err)
		refusal.InDoubt = 1
		return nil, refusal
	}
	return receipt, err
}
