package messages

import "github.com/hearsay/hearsay/identity"

// A local engine gets these if it registers with router.EngineOptions.Notifications.

// TopicSubscribed says that a peer accepted this node's subscription.
type TopicSubscribed struct {
	TopicRequest
	Peer identity.Node
}

// TopicUnsubscribed says that a peer confirmed the end of this node's subscription.
type TopicUnsubscribed struct {
	TopicRequest
	Peer identity.Node
}

// TopicAdvertReceived says that a new advert came from a peer.
type TopicAdvertReceived struct{ TopicCreateRequest }

// NodeConnected says that a neighbour's stream is up.
type NodeConnected struct{ Node identity.Node }

// NodeDisconnected says that a neighbour's stream has ended.
type NodeDisconnected struct{ Node identity.Node }

// NodeConnectFailed says that a dial failed. The node keeps trying.
type NodeConnectFailed struct {
	Node identity.Node
	Addr string
	Err  error
}
