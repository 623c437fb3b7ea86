package hearsay

import (
	"errors"
	"slices"
	"sync"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/owner"
	"github.com/hearsay/hearsay/internal/gateway/bridge"
	"github.com/hearsay/hearsay/internal/node/inside"
	"github.com/hearsay/hearsay/internal/runner"
	"github.com/hearsay/hearsay/internal/storage/datadir"
	"github.com/hearsay/hearsay/internal/transport"
	"github.com/hearsay/hearsay/router"
)

// Node is one member of a network.
type Node struct {
	dir       *datadir.Dir
	transport *transport.Transport
	pubsub    *runner.PubSub
	router    *router.Router
	// routerInsides is what the Router does not export.
	routerInsides inside.Router
	owner         *owner.Owner
	bridges       []*bridge.Bridge

	closers   []func() error // in order of opening
	closeOnce sync.Once
	closeErr  error
}

// Close stores what Publishers have accepted, ends every subscription, and stops
// the node. It does not wait for peers to have the events; [Replicas] does. A node
// with a data directory goes on following the topics that it had open when it
// next starts. Closing again returns the same result.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		for _, closer := range slices.Backward(n.closers) {
			n.closeErr = errors.Join(n.closeErr, closer())
		}
	})
	return n.closeErr
}

// ID returns the node's identity, which ends its addresses.
func (n *Node) ID() identity.Node { return n.router.Engine().Key().Node() }

// PublisherID returns the identity that signs the node's events, and that an owner grants.
func (n *Node) PublisherID() identity.Engine { return n.pubsub.Engine().ID() }

// Router returns the node's Router, with which engines of your own register.
func (n *Node) Router() *router.Router { return n.router }
