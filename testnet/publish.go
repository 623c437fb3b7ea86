package testnet

import (
	"cmp"
	"context"
	"errors"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/node/option"
)

// Publish is hearsay.Node.Publish, recorded.
func (n *Node) Publish(ctx context.Context, topic string, data []byte, options ...hearsay.PublishOption) (hearsay.Receipt, error) {
	l, err := n.running()
	if err != nil {
		return hearsay.Receipt{}, err
	}
	id, name, err := resolve(topic)
	if err != nil {
		return hearsay.Receipt{}, err
	}
	if option.Apply(options).Local {
		n.net.history.AllowUnrecorded() // it takes no seq, but can count in a gap
		return l.Publish(ctx, topic, data, options...)
	}
	attempt := l.record.Begin(n.net.noteTopic(id, name), data)
	receipt, err := l.Publish(ctx, topic, data, options...)
	switch {
	case err == nil, errors.Is(err, hearsay.ErrNotReplicated) && receipt.Seq > 0:
		attempt.Acknowledge(receipt.Seq, receipt.ID)
	case receipt.Seq == 0 && ctx.Err() == nil:
		attempt.Refuse()
	}
	return receipt, err
}

// resolve returns the identity of a topic, and its name in normal form.
func resolve(topic string) (id identity.Topic, name string, err error) {
	id, name, err = private.ParseTopic(topic)
	return id, cmp.Or(name, id.String()), err
}

// noteTopic returns what the history calls a topic. A new one becomes due to the patterns that match it.
func (n *Network) noteTopic(id identity.Topic, name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, known := n.topics[id]; !known {
		n.topics[id] = name
		for _, s := range n.subscriptions {
			s.cover(id, name)
		}
	}
	return n.topics[id]
}
