package runner

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// NodeAdverts returns the adverts of the reachable nodes, nearest first, starting with this one.
func (p *PubSub) NodeAdverts() (adverts []*wire.NodeAdvert) {
	p.visit(func() { adverts = p.node.NodeAdverts() })
	return adverts
}

// LinkVersions returns the version of the protocol that each neighbour's link speaks.
func (p *PubSub) LinkVersions() (versions map[identity.Node]int) {
	p.visit(func() { versions = p.node.LinkVersions() })
	return versions
}

// KnownNodes returns them, and a channel that is closed when they may have changed.
func (p *PubSub) KnownNodes() (nodes []engine.KnownNode, changed <-chan struct{}) {
	p.visit(func() {
		if p.nodesChanged == nil {
			p.nodesChanged = make(chan struct{})
		}
		nodes, changed = p.node.KnownNodes(), p.nodesChanged
	})
	return nodes, changed
}

// Dismiss says that a neighbour is disconnected on purpose, and so is not missed.
func (p *PubSub) Dismiss(id identity.Node) { p.visit(func() { p.node.Dismiss(id) }) }

// ForgetNode retires an offline node.
func (p *PubSub) ForgetNode(ctx context.Context, id identity.Node) error {
	return p.await(ctx, func(done func(error)) error { return p.node.ForgetNode(id, done) })
}

// ForgetTopic drops a named topic's log. It returns how many events that was, and how many were unconfirmed.
func (p *PubSub) ForgetTopic(ctx context.Context, id identity.Topic) (events, unconfirmed uint64, err error) {
	err = p.await(ctx, func(done func(error)) (err error) {
		events, unconfirmed, err = p.node.ForgetTopic(id, done)
		return err
	})
	return events, unconfirmed, err
}

// Saved returns the bytes that links did not have to send: because they compressed them, and because they resumed.
func (p *PubSub) Saved() (compressed, resumed uint64) { return p.shared.Saved() }

// Import adds a run from messages.ParseRun to its topic's log, as if a peer had
// sent it. It returns how many of its events were new, once they are durable.
func (p *PubSub) Import(ctx context.Context, advert *messages.TopicAdvert, run *messages.Run) (added int, err error) {
	if advert, err = wire.AsSigned(advert); err != nil {
		return 0, err
	}
	err = p.await(ctx, func(done func(error)) (err error) {
		added, err = p.node.Import(advert, run, done)
		return err
	})
	return added, err
}

// ImportGap gives up the events of head's publisher up to seq upTo, so that later ones can be imported.
func (p *PubSub) ImportGap(ctx context.Context, topic identity.Topic, advert *messages.TopicAdvert, head messages.Head, upTo uint64) error {
	advert, err := wire.AsSigned(advert)
	if err == nil {
		err = head.Verify(topic)
	}
	if err != nil {
		return err
	}
	return p.await(ctx, func(done func(error)) error { return p.node.ImportGap(topic, advert, head, upTo, done) })
}

// ImportAdvert takes a signed advert, as if a peer had sent it.
func (p *PubSub) ImportAdvert(ctx context.Context, advert *messages.TopicAdvert) error {
	advert, err := wire.AsSigned(advert)
	if err != nil {
		return err
	}
	return p.await(ctx, func(done func(error)) error { return p.node.ImportAdvert(advert, done) })
}

// Reconfigure replaces two fields of the engine's Config. Neither may be negative.
func (p *PubSub) Reconfigure(retention engine.Retention, gapAfter time.Duration) {
	p.visit(func() {
		if !p.closing {
			p.node.Reconfigure(retention, gapAfter)
		}
	})
}

// Patterns returns what SavePatterns has stored, by the name of the durable reader.
func (p *PubSub) Patterns() (patterns map[string][]byte) {
	p.visit(func() { patterns = p.node.Patterns() })
	return patterns
}

// SavePatterns stores what a durable reader subscribes to, beside its positions. RemoveDurable
// with a zero topic removes both in one commit. A nil value removes only this.
func (p *PubSub) SavePatterns(ctx context.Context, name string, value []byte) error {
	return p.await(ctx, func(done func(error)) error { return p.node.SavePatterns(name, value, done) })
}
