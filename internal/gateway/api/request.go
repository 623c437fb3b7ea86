package api

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/hearsay/hearsay/internal/local/publish"
	"github.com/hearsay/hearsay/internal/node/wiring"
)

const (
	defaultRequestWait = 10 * time.Second
	// fromHeader names the node that signed a reply.
	fromHeader = "Hearsay-From"
)

func handleRequest(c *call) (any, error) {
	topic, timeout := c.required("topic"), cmp.Or(c.duration("timeout"), defaultRequestWait)
	options := publish.Options{Key: c.key(), Headers: c.headers()}
	c.room.patience = min(c.room.patience, timeout)
	data, err := c.payload()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.ctx(), timeout)
	defer cancel()
	// The body's memory is freed before the wait, since the reply may need it.
	reply, err := (*wiring.Node)(c.node).Parts().Router.Publishing().Request(ctx, topic, data, options, c.room.free)
	if err != nil {
		return nil, err
	}
	c.w.Header().Set("Content-Type", "application/octet-stream")
	c.w.Header().Set(fromHeader, reply.From.String())
	c.setReplyHeaders(reply.Headers)
	_, _ = c.w.Write(reply.Data)
	return nil, nil
}

// handleReply answers an event, and so acknowledges it.
func handleReply(c *call) (any, error) {
	c.required("delivery")
	delivery, headers := c.number("delivery", 1, math.MaxInt64), c.headers()
	st, err := c.ackingStream()
	if err != nil {
		return nil, err
	}
	data, err := c.payload()
	if err != nil {
		return nil, err
	}
	event, err := st.unacked.get(delivery)
	if err == nil {
		err = event.ReplyWith(c.ctx(), data, headers)
	}
	if err != nil {
		return nil, err
	}
	return done{}, st.unacked.ack(delivery, false)
}
