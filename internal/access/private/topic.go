package private

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
)

// ParseTopic reads a topic's name or identity. The name is empty for an identity.
// An invitation given in their place is refused, and the error does not quote it.
func ParseTopic(text string) (id identity.Topic, name string, err error) {
	if Resembles(text) {
		return id, "", fmt.Errorf("%w topic: that is an invitation, which is a secret; give it to `hearsay topic join` on standard input, and use the identity that it prints", identity.ErrBadName)
	}
	if identity.IsTopicIdentity(text) {
		id, err = identity.ParseTopic(text)
		return id, "", err
	}
	name, err = identity.CleanName(text)
	if err != nil {
		return id, "", err
	}
	id, _, err = identity.NamedTopic(name)
	return id, name, err
}
