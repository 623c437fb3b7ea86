package api

import (
	"net/http"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
)

// PeerList is the node's peers.
type PeerList struct {
	Peers []hearsay.Peer `json:"peers"`
}

func (s *Server) peers(*call) (any, error) { return PeerList{s.node.Status().Peers}, nil }

func (s *Server) addPeer(c *call) (any, error) {
	addr := c.required("addr")
	if c.err != nil {
		return nil, c.err
	}
	return done{}, s.node.AddPeer(addr)
}

func (s *Server) removePeer(c *call) (any, error) {
	text := c.required("id")
	if c.err != nil {
		return nil, c.err
	}
	id, err := identity.ParseNode(text)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(s.node.Status().Peers, func(p hearsay.Peer) bool { return p.ID == id }) {
		return nil, refuse(http.StatusNotFound, "unknown_peer", "%s is not a peer of this node; `hearsay peers` lists them", id)
	}
	s.node.RemovePeer(id)
	return done{}, nil
}
