package mqtt

import (
	"bytes"
	"errors"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
)

// will is published for a client whose connection ends without a DISCONNECT. It is stored, so that a crash of the node only delays it.
type will struct {
	message
	// Delay is in seconds.
	Delay uint32 `json:"delay,omitempty"`
}

// willOf checks a CONNECT's will, which may be nil, as if it were published now.
func (c *conn) willOf(p *packet.Publish) (*will, error) {
	if p == nil {
		return nil, nil
	}
	if p.Name == "" {
		return nil, packet.Errorf(packet.BadName, "the will has no topic name; give it one")
	}
	p.Payload = bytes.Clone(p.Payload) // or it keeps the whole CONNECT in memory
	m, err := messageOf(p, c.gateway.options.Depth, "")
	if err == nil {
		err = c.rights.checkPublish(&m)
	}
	return &will{m, p.Properties.WillDelay}, err
}

func (w *will) weigh() int {
	size := 256 + len(w.Topic) + len(w.Key) + len(w.Data)
	for name, value := range w.Headers {
		size += 48 + len(name) + len(value)
	}
	return size
}

// publishWill fails only if the node is stopping. Any other failure loses the will, so that it cannot keep its client from connecting.
func (g *Gateway) publishWill(s *session) error {
	m := &s.Will.message
	err := g.checkWill(s.Owner, m)
	var publisher *hearsay.Publisher
	if err == nil {
		publisher, err = g.node.NewPublisher(m.Topic, hearsay.TTL(m.TTL))
	}
	if err == nil {
		err = publisher.Send(g.publishing, m.outgoing(""))
	}
	if err == nil {
		err = publisher.Flush(g.publishing)
	}
	switch {
	case err == nil:
		g.counts.received.Add(1)
	case g.closing() || errors.Is(err, hearsay.ErrClosed):
		return err
	default:
		g.counts.refuse(s.Client, "will", err)
	}
	return nil
}

// checkWill asks the token again, which may have ended since.
func (g *Gateway) checkWill(owner string, m *message) error {
	if owner == "" {
		return nil
	}
	t := g.parts.Tokens.Named(owner)
	if t == nil {
		return errors.New("its token has been revoked")
	}
	return (&rights{token: t}).checkPublish(m)
}
