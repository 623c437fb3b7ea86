package pubsub

import (
	"context"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/inside"
	"github.com/hearsay/hearsay/internal/wire"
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
