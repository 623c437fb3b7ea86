package identity

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/mr-tron/base58"
)

// peerIDPrefix is what precedes an Ed25519 key in a libp2p peer ID: an identity
// multihash of 36 bytes, holding a protobuf of key type 1 and 32 bytes of key.
const peerIDPrefix = "\x00\x24\x08\x01\x12\x20"

// Node names a node, by the key of its Router. The same key secures its connections.
type Node PublicKey

// ParseNode reads the form that Node.String writes.
func ParseNode(text string) (Node, error) {
	const longest = 64
	if clean := strings.TrimSpace(text); len(clean) <= longest {
		raw, err := base58.Decode(clean)
		if key, ok := bytes.CutPrefix(raw, []byte(peerIDPrefix)); err == nil && ok && len(key) == len(Node{}) {
			return Node(key), nil
		}
	}
	return Node{}, fmt.Errorf("%w node identity %.80q: it must be the 52 characters, starting 12D3KooW, that `hearsay status` shows as id", ErrBadName, text)
}

// IsZero reports whether n names no node.
func (n Node) IsZero() bool { return n == Node{} }

// Router returns the identity of the node's Router engine.
func (n Node) Router() Engine { return Engine(n) }

// String returns the node's libp2p peer ID, as it stands after /p2p/ in an address.
func (n Node) String() string { return base58.Encode(append([]byte(peerIDPrefix), n[:]...)) }

// MarshalText implements encoding.TextMarshaler.
func (n Node) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Node) UnmarshalText(text []byte) (err error) {
	*n, err = ParseNode(string(text))
	return err
}
