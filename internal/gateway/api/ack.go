package api

import (
	"math"

	"github.com/hearsay/hearsay/internal/text/units"
)

// ackingStream returns the stream that the call names, if it keeps events to acknowledge.
func (c *call) ackingStream() (*stream, error) {
	st, err := c.stream()
	if err != nil {
		return nil, err
	}
	if st.unacked == nil {
		return nil, invalid("that subscription keeps no events to acknowledge or answer; open it with durable, group, queue or replies")
	}
	return st, nil
}

func handleAck(c *call) (any, error) {
	delivery, through := c.number("delivery", 1, math.MaxInt64), c.number("through", 1, math.MaxInt64)
	if (delivery == 0) == (through == 0) {
		c.fail("give either delivery=N for one event, or through=N for all up to it")
	}
	flush := c.flag("flush")
	st, err := c.ackingStream()
	if err != nil {
		return nil, err
	}
	if err := st.unacked.ack(max(delivery, through), through > 0); err != nil || !flush {
		return done{}, err
	}
	return done{}, st.sub.Flush(c.ctx())
}

// deliveryOf returns the stream and the delivery that the call names.
func (c *call) deliveryOf() (*stream, uint64, error) {
	c.required("delivery")
	number := c.number("delivery", 1, math.MaxInt64)
	st, err := c.ackingStream()
	return st, number, err
}

func handleRefuse(c *call) (any, error) {
	delay := parsed(c, "delay", units.ParseDuration)
	untried := c.flag("untried")
	if untried && (delay != 0 || c.text("reason") != "") {
		c.fail("an untried event has not failed, so it takes no delay or reason; leave out one or the other")
	}
	st, number, err := c.deliveryOf()
	if err != nil {
		return nil, err
	}
	return done{}, st.unacked.refuse(number, delay, c.text("reason"), untried)
}

func handleWorking(c *call) (any, error) {
	st, number, err := c.deliveryOf()
	if err != nil {
		return nil, err
	}
	return done{}, st.unacked.working(number)
}

func handleDrain(c *call) (any, error) {
	st, err := c.ackingStream()
	if err != nil {
		return nil, err
	}
	st.drain()
	return done{}, nil
}
