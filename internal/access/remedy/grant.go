// Package remedy words the refusals that both the Router and PubSub can give, so that
// a user reads the same cause and remedy from either.
package remedy

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// NotGranted is the error for a publisher that no advert of an owned topic names.
func NotGranted(topic identity.Topic, publisher identity.Engine) error {
	return fmt.Errorf("%w: this node may not publish on that topic; on the node that owns it, call Node.Grant or run: hearsay topic grant %s %s",
		messages.ErrNotGranted, topic, publisher)
}

// Revoked is the error for a publisher whose grant has ended.
func Revoked(topic identity.Topic, publisher identity.Engine) error {
	return fmt.Errorf("%w: the owner of %s has revoked %s, and that is final; its node needs a new key: "+
		"stop it, delete keys/publisher.key in its data directory, start it, and have each owned topic that it publishes on granted again",
		messages.ErrNotGranted, topic, publisher)
}
