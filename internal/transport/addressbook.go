package transport

import (
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	ma "github.com/multiformats/go-multiaddr"
)

type certifiedPeerstore interface {
	peerstore.Peerstore
	peerstore.CertifiedAddrBook
}

// addressBook decides where libp2p may dial. libp2p tries every address it has
// heard for a peer; this shows it only those that we are dialling just now, and
// those that mayDialLearnt lets through. Unlike a gater, it acts before names are resolved.
type addressBook struct {
	certifiedPeerstore
	mayDialLearnt func(peer.ID, ma.Multiaddr) bool

	mu   sync.Mutex
	lent map[*peer.AddrInfo]struct{} // an entry for each dial in progress
}

func newAddressBook(mayDialLearnt func(peer.ID, ma.Multiaddr) bool) (*addressBook, error) {
	store, err := pstoremem.NewPeerstore()
	if err != nil {
		return nil, err
	}
	return &addressBook{certifiedPeerstore: store, mayDialLearnt: mayDialLearnt, lent: map[*peer.AddrInfo]struct{}{}}, nil
}

// lend makes the addresses dialable until takeBack is called.
func (b *addressBook) lend(to peer.AddrInfo) (takeBack func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent[&to] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.lent, &to)
	}
}

func (b *addressBook) Addrs(id peer.ID) []ma.Multiaddr {
	addrs := slices.DeleteFunc(b.certifiedPeerstore.Addrs(id), func(addr ma.Multiaddr) bool { return !b.mayDialLearnt(id, addr) })
	b.mu.Lock()
	defer b.mu.Unlock()
	for to := range b.lent {
		if to.ID == id {
			addrs = append(addrs, to.Addrs...)
		}
	}
	return addrs
}
