package engine

import (
	"context"
	"errors"
	"io"

	"github.com/hearsay/hearsay/identity"
)

// ErrMisbehaved is wrapped by errors that only a peer's breach of the protocol can cause.
var ErrMisbehaved = errors.New("the peer broke the protocol")

// Network connects a node to its neighbours. It moves bytes and knows nothing of topics.
type Network interface {
	// Start begins to dial, accept and gossip, and reports to handler until Close.
	Start(handler NetworkHandler) error
	// Gossip spreads an advert to the whole network, at best effort. It does not block.
	Gossip(advert []byte)
	// Addrs returns the addresses at which peers can dial this node.
	Addrs() []string
	// Close ends every stream and returns once no handler call is running.
	Close() error
}

// NetworkHandler is the PubSub engine, as its Network sees it. Calls come from many goroutines.
type NetworkHandler interface {
	// Serve speaks the protocol on the one stream to an authenticated neighbour,
	// until the stream fails or ctx ends. Closing the stream must interrupt its
	// reads and writes. Calls for one peer never overlap. The Network opens
	// another stream afterwards if it can; after an error that wraps
	// ErrMisbehaved it first disconnects the peer and shuns it for a while.
	Serve(ctx context.Context, peer identity.Node, stream io.ReadWriteCloser) error
	// Gossiped takes an advert from a neighbour and says whether to pass it on.
	// An error that wraps ErrMisbehaved has the same effect as from Serve.
	Gossiped(from identity.Node, advert []byte) (forward bool, err error)
	// ConnectFailed reports a failed dial.
	ConnectFailed(peer identity.Node, addr string, err error)
}
