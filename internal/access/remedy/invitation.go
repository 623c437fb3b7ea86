package remedy

import (
	"errors"
	"fmt"

	"github.com/hearsay/hearsay/identity"
)

// ErrNoInvitation means that a topic is private and this node has no invitation to it.
var ErrNoInvitation = errors.New("the topic is private")

// NoInvitation wraps ErrNoInvitation with the remedy.
func NoInvitation(id identity.Topic) error {
	return fmt.Errorf("%w and this node lacks its secret; get the invitation to %s from a member, and give it to `hearsay topic join` or Node.JoinTopic", ErrNoInvitation, id)
}
