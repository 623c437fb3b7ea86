package pubsub

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/node/inside"
	"github.com/hearsay/hearsay/messages"
)

// insides keeps the methods of inside.PubSub out of PubSub's own.
type insides struct{ *PubSub }

var _ inside.PubSub = insides{}

func (p insides) NodeAdverts() (adverts []*wire.NodeAdvert) {
	p.visit(func() { adverts = p.node.NodeAdverts() })
	return adverts
}

func (p insides) LinkVersions() (versions map[identity.Node]int) {
	p.visit(func() { versions = p.node.LinkVersions() })
	return versions
}

func (p insides) KnownNodes() (nodes []engine.KnownNode, changed <-chan struct{}) {
	p.visit(func() {
		if p.nodesChanged == nil {
			p.nodesChanged = make(chan struct{})
		}
		nodes, changed = p.node.KnownNodes(), p.nodesChanged
	})
	return nodes, changed
}

func (p insides) Dismiss(id identity.Node) { p.visit(func() { p.node.Dismiss(id) }) }

func (p insides) ForgetNode(ctx context.Context, id identity.Node) error {
	return p.await(ctx, func(done func(error)) error { return p.node.ForgetNode(id, done) })
}

func (p insides) ForgetTopic(ctx context.Context, id identity.Topic) (events, unconfirmed uint64, err error) {
	err = p.await(ctx, func(done func(error)) (err error) {
		events, unconfirmed, err = p.node.ForgetTopic(id, done)
		return err
	})
	return events, unconfirmed, err
}

func (p insides) Saved() (compressed, resumed uint64) { return p.shared.Saved() }

func (p insides) Import(ctx context.Context, advert *messages.TopicAdvert, run *messages.Run) (added int, err error) {
	if advert, err = wire.AsSigned(advert); err != nil {
		return 0, err
	}
	err = p.await(ctx, func(done func(error)) (err error) {
		added, err = p.node.Import(advert, run, done)
		return err
	})
	return added, err
}

func (p insides) ImportGap(ctx context.Context, topic identity.Topic, advert *messages.TopicAdvert, head messages.Head, upTo uint64) error {
	advert, err := wire.AsSigned(advert)
	if err == nil {
		err = head.Verify(topic)
	}
	if err != nil {
		return err
	}
	return p.await(ctx, func(done func(error)) error { return p.node.ImportGap(topic, advert, head, upTo, done) })
}

func (p insides) ImportAdvert(ctx context.Context, advert *messages.TopicAdvert) error {
	advert, err := wire.AsSigned(advert)
	if err != nil {
		return err
	}
	return p.await(ctx, func(done func(error)) error { return p.node.ImportAdvert(advert, done) })
}

func (p insides) Reconfigure(retention engine.Retention, gapAfter time.Duration) {
	p.visit(func() {
		if !p.closing {
			p.node.Reconfigure(retention, gapAfter)
		}
	})
}
