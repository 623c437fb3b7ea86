package netmap

import (
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/job"
)

// twinAfter is how often adverts of this node from one other start must overtake its own for that to be taken
// as a second running node. A start that has ended can do so a few times, as its adverts arrive by different ways.
const twinAfter = 8

// OwnAdvert is what the node says of itself.
type OwnAdvert struct {
	// Latest goes to no other node if this one is a leaf, which gives its hubs only the Profile.
	Latest  *wire.NodeAdvert
	Profile *wire.Profile

	m     *Map
	addrs []string
	// epoch tells this start of the node from others.
	epoch uint64
	// version is the highest that any advert of this node has had.
	version   uint64
	renewedAt int64
	signing   bool
	// overtaken counts the higher versions that came from the start with twinEpoch.
	overtaken, twinEpoch uint64
}

// SetAddrs sets the addresses in the advert. Those that it has no room for are left out.
func (o *OwnAdvert) SetAddrs(addrs []string) {
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(addr string) bool { return len(addr) > wire.MaxAddressBytes })
	addrs = addrs[:min(len(addrs), wire.MaxAddresses)]
	if !slices.Equal(addrs, o.addrs) {
		o.addrs, o.m.env.AdvertStale = addrs, true
	}
}

// renew returns the job that signs and spreads a new advert, or nil if it would say nothing new.
func (o *OwnAdvert) renew() *job.Job {
	e := o.m.env
	a := &wire.NodeAdvert{
		Addresses: o.addrs, Created: time.Unix(0, e.Now), Busy: e.Storage.Health() != nil, Epoch: o.epoch, Protocol: wire.Version,
		Name: e.Name, Publisher: e.Publisher, Temporary: e.Temporary, Stores: e.Disk.Durable() && !e.Temporary,
	}
	a.Queues = o.m.topics.Queues()
	if !e.Leaf {
		for _, l := range o.m.Links.All {
			if !l.Stalled {
				a.Links = append(a.Links, l.Peer)
			}
		}
		a.SetTopics(o.m.topicsForAdvert())
		a.Patterns, a.Hub = o.m.patterns.advertised, o.m.isHub
	}
	e.AdvertStale = false
	if old := o.Latest; old != nil && old.Version == o.version && saySame(old, a) {
		return nil
	}
	o.version, o.renewedAt, o.signing = max(o.version+1, uint64(e.Now)), e.Now, true
	a.Version = o.version
	key := e.NodeKey
	return &job.Job{Kind: job.Crypto, Do: func() func() {
		err := a.Sign(key)
		if err != nil { // only an address can be at fault
			a.Addresses = nil
			_ = a.Sign(key)
		}
		return func() {
			if err != nil {
				e.Log.Error("leaving this node's addresses out of its advert", "err", err)
				o.addrs = nil
			}
			o.Latest, o.Profile, o.signing = a, a.Profile(), false
			o.Profile.Leaf = e.Leaf
			if !e.Leaf {
				o.m.Adverts.Announce(a)
			}
		}
	}}
}

// saySame compares the fields that can change while a node runs.
func saySame(a, b *wire.NodeAdvert) bool {
	return a.Busy == b.Busy && a.Hub == b.Hub && slices.Equal(a.Addresses, b.Addresses) && slices.Equal(a.Links, b.Links) && slices.Equal(a.Queues, b.Queues) &&
		slices.Equal(a.Follows, b.Follows) && slices.Equal(a.Holds, b.Holds) && slices.Equal(a.Uses, b.Uses) && slices.Equal(a.Patterns, b.Patterns)
}

// supersede takes an advert of this node from a peer. If that is from before a restart and has
// a higher version, the node signs a higher one still, so that peers replace it.
func (o *OwnAdvert) supersede(a *wire.NodeAdvert) {
	if a.Version <= o.version || a.Version >= 1<<63 {
		return
	}
	o.version, o.m.env.AdvertStale = a.Version, true
	if a.Epoch != o.twinEpoch {
		o.twinEpoch, o.overtaken = a.Epoch, 0
	}
	if env.Count(&o.overtaken) && o.overtaken >= twinAfter {
		o.m.env.Log.Error("another running node has this node's ID; stop the one that runs on a copied data directory, and start it on an empty one", "addrs", a.Addresses)
	}
}
