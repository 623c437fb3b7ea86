package engine

import (
	"errors"
	"time"

	"github.com/hearsay/hearsay/identity"
)

// Errors about what a node is asked to forget.
var (
	// ErrUnknownNode means that no known node has that name or ID.
	ErrUnknownNode = errors.New("no such node")
	// ErrInUse means that a node is online, or a topic has readers or publishes under way.
	ErrInUse = errors.New("in use")
)

// KnownNode is a node that is on the map of the network, or has been.
type KnownNode struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	ID identity.Node `json:"id"`
	// Name is the label that it gave itself, which proves nothing. One that is missing, shared
	// or a temporary node's ends in ~ and the end of the ID.
	Name string `json:"name"`
	// Publisher signs its events. It is zero if that is not known.
	Publisher identity.Engine `json:"publisher,omitzero"`
	// Self says that it is the node that was asked.
	Self bool `json:"self,omitzero"`
	// Online says that a chain of links leads to it, and Since when that last changed.
	Online bool      `json:"online"`
	Since  time.Time `json:"since"`
	// Reason says why it is offline, if that is known.
	Reason string `json:"reason,omitempty"`
	// Neighbour says that it has a link to this node, or had one until it went offline.
	Neighbour bool `json:"neighbour,omitzero"`
	// Temporary says that it cannot return, so it is known only while it is online.
	Temporary bool `json:"temporary,omitzero"`
	// Leaf says that it holds no map, and that its Links are its hubs.
	Leaf bool `json:"leaf,omitzero"`
	// Forgotten is set only by a watch, on a node that is known no more.
	Forgotten bool `json:"forgotten,omitzero"`
	// Links are the neighbours that it last had, less the temporary ones.
	Links []identity.Node `json:"links"`
	// Lag is the number of its events that this node has heard of and lacks. Behind is
	// the number of this node's, on topics that it follows on disk, that it has not confirmed.
	Lag    uint64 `json:"lag"`
	Behind uint64 `json:"behind"`
}
