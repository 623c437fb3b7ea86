package api

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
)

// PeerList is the node's peers.
type PeerList struct {
	Peers []hearsay.Peer `json:"peers"`
}

func handlePeers(c *call) (any, error) { return PeerList{c.node.Status().Peers}, nil }

func handleAddPeer(c *call, addr string) (any, error) {
	return done{}, c.node.AddPeer(addr)
}

func handleRemovePeer(c *call, text string) (any, error) {
	peers := c.node.Status().Peers
	i := slices.IndexFunc(peers, func(p hearsay.Peer) bool { return p.Name == text })
	if id, err := identity.ParseNode(text); err == nil { // a name cannot pass for another's ID
		i = slices.IndexFunc(peers, func(p hearsay.Peer) bool { return p.ID == id })
	} else if i < 0 {
		return nil, fmt.Errorf("%w, and no peer has that name; `hearsay peers` lists them", err)
	}
	if i < 0 {
		return nil, refuse(http.StatusNotFound, "unknown_peer", "%s is not a peer of this node; `hearsay peers` lists them", text)
	}
	c.node.RemovePeer(peers[i].ID)
	return done{}, nil
}
