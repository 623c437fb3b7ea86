package pubsub

import (
	"context"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// Import adds a run from messages.ParseRun to its topic's log, as if a peer had
// sent it. It returns how many of its events were new, once they are durable.
func (p *PubSub) Import(ctx context.Context, advert *messages.TopicAdvert, run *messages.Run) (added int, err error) {
	if advert, err = verified(advert); err != nil {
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
	advert, err := verified(advert)
	if err == nil {
		err = head.Verify(topic)
	}
	if err != nil {
		return err
	}
	return p.await(ctx, func(done func(error)) error { return p.node.ImportGap(topic, advert, head, upTo, done) })
}
