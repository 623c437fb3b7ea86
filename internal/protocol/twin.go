package protocol

import "github.com/hearsay/hearsay/internal/format/wire"

// twinAfter is how often one other life of this node must overtake its advert to be taken
// as running. One that has ended can do so a few times, as its adverts arrive by different ways.
const twinAfter = 8

// twin watches for a second running node with this node's key. The two keep replacing
// each other's advert, however far apart they are.
type twin struct {
	epoch     uint64
	overtaken uint64
}

// noteOvertaken takes an advert of this node that is newer than any that it knew.
func (n *Node) noteOvertaken(a *wire.NodeAdvert) {
	if a.Epoch != n.twin.epoch {
		n.twin = twin{epoch: a.Epoch}
	}
	if n.twin.overtaken++; n.twin.overtaken >= twinAfter && isPowerOfTwo(n.twin.overtaken) {
		n.cfg.Log.Error("another running node has this node's ID; stop the one that runs on a copied data directory, and start it on an empty one", "addrs", a.Addresses)
	}
}
