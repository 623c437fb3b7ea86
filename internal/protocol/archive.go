package protocol

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/messages"
)

// archiveRetry is how long an archive that has no room for a topic waits before it tries again.
const archiveRetry = 10 * env.Second

// archive makes each advertised topic that a rule archives one of the node's own, which then follows by its rule.
type archive struct {
	topics *topics
	// heard are the adverts of this step. They wait for its end, since making room may drop a topic that is being worked on.
	heard []*messages.TopicAdvert
	// reviewAt is when all known adverts are next looked at. Until then, single ones are not.
	reviewAt int64
}

// note takes an advert that is news.
func (a *archive) note(advert *messages.TopicAdvert) {
	if a.reviewAt == env.Never && a.lacks(advert) {
		a.heard = append(a.heard, advert)
	}
}

// review is for when the rules have changed.
func (a *archive) review() { a.reviewAt = 0 }

func (a *archive) lacks(advert *messages.TopicAdvert) bool {
	ts := a.topics
	return !ts.IsOwn(advert.Topic) && ts.node.env.Rules.For(advert.Topic, advert.Name).Archive && ts.checkNotDeleted(advert.Topic) == nil
}

func (a *archive) update() {
	n, adverts := a.topics.node, a.heard
	a.heard = nil
	if n.env.Due(a.reviewAt) {
		a.reviewAt = env.Never
		if n.env.Rules.Archives() {
			adverts = n.Map.Directory.Topic(identity.Topic{})
		}
	}
	for _, advert := range adverts {
		if a.lacks(advert) && !a.adopt(advert) {
			return
		}
	}
}

// adopt reports false if the advert's topic and the rest must wait for a review.
func (a *archive) adopt(advert *messages.TopicAdvert) bool {
	ts, e := a.topics, a.topics.node.env
	if ts.loader.crowded() {
		a.reviewAt = e.Now + hurriedIdle
		return false
	}
	t, err := ts.forOwnUse(advert.Topic, toRead)
	switch load := job.Of(err); {
	case load != nil:
		e.Start(load.Then(func() { a.note(advert) }))
	case err != nil:
		e.Limits.Note(limits.Topics, fmt.Sprintf("some topics are not archived, since a node reads at most %d beside those that it publishes on; "+
			"archive fewer here, and the rest on another node", e.MaxTopics))
		a.reviewAt = e.Now + archiveRetry
		return false
	default:
		t.Heed(advert)
	}
	return true
}
