package transport

import (
	"crypto/ed25519"
	"fmt"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/hearsay/hearsay/identity"
)

// KeyOf returns the key of a libp2p host, which must be Ed25519.
func KeyOf(h Host) (identity.Key, error) {
	private := h.Peerstore().PrivKey(h.ID())
	if private == nil || private.Type() != crypto.Ed25519 {
		return identity.Key{}, fmt.Errorf("the libp2p host %s has no Ed25519 key; build it with libp2p.Identity and a key from crypto.GenerateEd25519Key", h.ID())
	}
	raw, err := private.Raw()
	if err != nil {
		return identity.Key{}, fmt.Errorf("read the libp2p host's key: %w", err)
	}
	return identity.KeyFromSeed([ed25519.SeedSize]byte(raw)), nil
}

func hostKey(key identity.Key) (crypto.PrivKey, error) {
	seed := key.Seed()
	return crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed[:]))
}

// nodeOf returns the node that id names. Only an Ed25519 key names one.
func nodeOf(id peer.ID) (identity.Node, bool) {
	node, err := identity.ParseNode(id.String())
	return node, err == nil
}

func idOf(node identity.Node) peer.ID {
	id, _ := peer.Decode(node.String()) // every Node is written as a valid peer ID
	return id
}
