package router

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// This file narrows a subscription to some publishers. An advert only says where to
// look for them, since it can name anyone. The signature on each run decides.

// maxFilterPublishers is the most publishers that a subscription can name.
const maxFilterPublishers = 256

// publisherFilter is the publishers that a reader asked for, in order. An empty one allows all.
type publisherFilter []identity.Engine

func newPublisherFilter(publishers []identity.Engine) (publisherFilter, error) {
	byKey := func(a, b identity.Engine) int { return bytes.Compare(a[:], b[:]) }
	filter := slices.Compact(slices.SortedFunc(slices.Values(publishers), byKey))
	switch {
	case len(filter) > maxFilterPublishers:
		return nil, fmt.Errorf("%w: a subscription names at most %d publishers, and this one %d; split it, or grant them an owned topic and read that",
			messages.ErrMalformed, maxFilterPublishers, len(filter))
	case slices.Contains(filter, identity.Engine{}):
		return nil, fmt.Errorf("%w: a publisher to read is missing; `hearsay status` on its node shows it, as does Node.PublisherID", messages.ErrMalformed)
	}
	return filter, nil
}

func (p publisherFilter) allows(publisher identity.Engine) bool {
	return len(p) == 0 || slices.Contains(p, publisher)
}

// takes reports whether the inbox's readers want a publisher's events.
func (in *inbox) takes(publisher identity.Engine) bool {
	return publisherFilter(in.options.Publishers).allows(publisher) && (!in.options.SkipOwn || publisher != in.router.publisher)
}

func (in *inbox) takesOwn() bool { return in.takes(in.router.publisher) }

// ignores reports whether item is a gap or a fork of a publisher that was not asked for.
// A gap that names no publisher may hide wanted events, so it is never ignored.
func (in *inbox) ignores(item engine.Item) bool {
	var publisher identity.Engine
	if item.Gap != nil {
		publisher = item.Gap.Publisher
	} else if item.Fork != nil {
		publisher = item.Fork.Head.Publisher
	}
	return !publisher.IsZero() && !publisherFilter(in.options.Publishers).allows(publisher)
}
