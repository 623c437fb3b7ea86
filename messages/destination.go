package messages

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/record"
)

// DestinationKind says what a DestinationIdentity names.
type DestinationKind uint8

// The kinds of destination. Messages to a Relay or a Domain get an UnsupportedError.
const (
	DestinationEngine DestinationKind = iota + 1
	DestinationNode
	DestinationTopic
	DestinationRelay
	DestinationDomain
)

// DestinationIdentity is where a message goes. It can be compared and used as a map key.
type DestinationIdentity struct {
	kind  DestinationKind
	owned bool
	key   identity.PublicKey
}

// ToEngine addresses an engine, on this node or another.
func ToEngine(e identity.Engine) DestinationIdentity {
	return DestinationIdentity{kind: DestinationEngine, key: identity.PublicKey(e)}
}

// ToNode addresses a node.
func ToNode(n identity.Node) DestinationIdentity {
	return DestinationIdentity{kind: DestinationNode, key: identity.PublicKey(n)}
}

// ToTopic addresses a topic's subscribers.
func ToTopic(t identity.Topic) DestinationIdentity {
	return DestinationIdentity{kind: DestinationTopic, owned: t.Owned, key: t.Key}
}

// ToRelay addresses a relay service.
func ToRelay(r identity.Relay) DestinationIdentity {
	return DestinationIdentity{kind: DestinationRelay, key: identity.PublicKey(r)}
}

// ToDomain addresses a domain.
func ToDomain(d identity.Domain) DestinationIdentity {
	return DestinationIdentity{kind: DestinationDomain, key: identity.PublicKey(d)}
}

// Kind says what d names. It is 0 for the zero value.
func (d DestinationIdentity) Kind() DestinationKind { return d.kind }

// Engine returns the engine that d names, if it names one.
func (d DestinationIdentity) Engine() (identity.Engine, bool) {
	return identity.Engine(d.key), d.kind == DestinationEngine
}

// Node returns the node that d names, if it names one.
func (d DestinationIdentity) Node() (identity.Node, bool) {
	return identity.Node(d.key), d.kind == DestinationNode
}

// Topic returns the topic that d names, if it names one.
func (d DestinationIdentity) Topic() (identity.Topic, bool) {
	return identity.Topic{Key: d.key, Owned: d.owned}, d.kind == DestinationTopic
}

// String returns the text form of the identity that d names.
func (d DestinationIdentity) String() string {
	switch d.kind {
	case DestinationEngine:
		return identity.Engine(d.key).String()
	case DestinationNode:
		return identity.Node(d.key).String()
	case DestinationTopic:
		return identity.Topic{Key: d.key, Owned: d.owned}.String()
	case DestinationRelay:
		return identity.Relay(d.key).String()
	case DestinationDomain:
		return identity.Domain(d.key).String()
	}
	return "no destination"
}

func (d DestinationIdentity) bytes() []byte {
	if topic, ok := d.Topic(); ok {
		return append([]byte{byte(d.kind)}, topic.Bytes()...)
	}
	return append([]byte{byte(d.kind)}, d.key[:]...)
}

func decodeDestination(f *record.Fields, raw []byte) DestinationIdentity {
	switch {
	case len(raw) == 0 || raw[0] == 0 || raw[0] > byte(DestinationDomain):
		f.Require(false, "destination of no known kind")
		return DestinationIdentity{}
	case raw[0] == byte(DestinationTopic):
		return ToTopic(f.Topic(raw[1:]))
	}
	return DestinationIdentity{kind: DestinationKind(raw[0]), key: f.Key("destination", raw[1:])}
}
