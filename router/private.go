package router

import (
	"errors"
	"fmt"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/messages"
)

// ErrNoInvitation means that a topic is private and this node has no invitation to it.
var ErrNoInvitation = errors.New("the topic is private")

func (r *Router) secret(id identity.Topic) *private.Invitation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.secrets[id]
}

// privacy returns the secret of a private topic, or nil for another. It fails with
// ErrNoInvitation, or with messages.ErrUnknownTopic if no advert says which the topic is.
func (r *Router) privacy(t *topic) (*private.Invitation, error) {
	if !t.id.Owned {
		return nil, nil
	}
	r.mu.Lock()
	secret, public, known := r.secrets[t.id], t.public, t.known
	r.mu.Unlock()
	if secret != nil || public {
		return secret, nil
	}
	adverts := r.pubsub.TopicAdverts(t.id)
	if known != nil {
		adverts = append(adverts[:len(adverts):len(adverts)], known)
	}
	if len(adverts) == 0 {
		return nil, messages.ErrUnknownTopic
	}
	var err error
	for _, advert := range adverts {
		if advert.State == messages.AdvertDeleted {
			return nil, fmt.Errorf("%w: %s; create a new one", engine.ErrTopicDeleted, t.id)
		} else if advert.Private {
			err = noInvitation(t.id)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t.public = err == nil
	return nil, err
}

func noInvitation(id identity.Topic) error {
	return fmt.Errorf("%w and this node lacks its secret; get the invitation to %s from a member, and give it to `hearsay topic join` or Node.JoinTopic", ErrNoInvitation, id)
}

// sealed returns a topic's messages as they may leave the node.
func (r *Router) sealed(t *topic, msgs []messages.EngineMessage) ([]messages.EngineMessage, error) {
	secret, err := r.privacy(t)
	if errors.Is(err, messages.ErrUnknownTopic) {
		// PubSub must not be the one to refuse: the grant of a private topic could reach it first.
		err = remedy.NotGranted(t.id, r.publisher)
	}
	if secret == nil {
		return msgs, err
	}
	return secret.SealEvents(r.publisher, msgs), nil
}

// unlock readies a feed for events that it has read, and fails if it cannot open them.
func (f *feed) unlock(events engine.Slice) (err error) {
	if f.secret != nil {
		return nil
	}
	if f.secret, err = f.inbox.router.privacy(f.topic); err == nil || errors.Is(err, ErrNoInvitation) {
		return err
	}
	// The adverts are gone or yet to come, so the events must speak for themselves.
	if events.Run.Message(events.From).Protocol.Name == messages.SealedProtocol {
		return noInvitation(f.topic.id)
	}
	return nil
}

// open decrypts a private topic's events and gives them to add, with a gap in the place of any that cannot be read.
func (f *feed) open(s span, add func(span)) {
	s.opened, s.secret = f.secret.OpenEvents(s.item.Run, s.from, s.to), f.secret
	for from := s.from; from < s.to; {
		readable, to := s.content(from) != nil, from+1
		for to < s.to && readable == (s.content(to) != nil) {
			to++
		}
		part := s.cut(from, to)
		if from = to; !readable {
			f.count(countMissed, part.len())
			part = part.gap(messages.GapUnreadable)
		}
		add(part)
	}
}

// openReply opens m if it is a sealed reply, and returns the topic whose secret did that.
func (r *Router) openReply(from identity.Node, m *messages.EngineMessage) (topic identity.Topic, ok bool) {
	topic, sealed := private.ReplyTopic(m)
	if !sealed {
		return topic, true
	}
	secret := r.secret(topic)
	return topic, secret != nil && secret.OpenReply(from, m)
}
