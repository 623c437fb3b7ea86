package netmap

import (
	"bytes"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

const (
	maxKept = 1 << 15
	// Others cannot use up that room. Past maxKeptForPeers, nothing is stored that this node did not
	// ask for; past maxKeptForOwners, nothing that it did not issue. Its peers then remind it after a restart.
	maxKeptForOwners = maxKept / 2
	maxKeptForPeers  = maxKept / 8
)

// Kept is the topic adverts that outlive a restart: those that this node issued,
// its own grants, and the revocations and deletions of topics that it carries.
type Kept struct {
	m    *Map
	keys map[wire.AdvertKey]bool
}

// Issue spreads and keeps an advert that this node's user gave.
func (k *Kept) Issue(a *messages.TopicAdvert) error {
	replaced := func(old *messages.TopicAdvert) bool {
		return k.has(old) && (old.Publisher == a.Publisher || a.State == messages.AdvertDeleted && old.State < messages.AdvertRevoked)
	}
	if len(k.keys) >= maxKept && !slices.ContainsFunc(k.m.Directory.Topic(a.Topic), replaced) {
		return k.m.env.Limits.Refuse(limits.Adverts, "a node keeps at most %d adverts, one for each grant and each deleted topic; "+
			"delete a topic that has many grants, or create topics on another node", maxKept)
	}
	k.m.Adverts.Announce(a)
	if newest := k.m.Directory.Grant(a.Topic, a.Publisher); newest != nil {
		k.keep(newest)
	}
	return nil
}

// KeepFinal keeps a revocation or deletion, if there is room. There is more for the node's own topics.
func (k *Kept) KeepFinal(a *messages.TopicAdvert, own bool) {
	if len(k.keys) < maxKeptForPeers || len(k.keys) < maxKeptForOwners && own {
		k.keep(a)
	}
}

// Release stops keeping those of a topic's adverts that are no longer needed.
func (k *Kept) Release(id identity.Topic, needless func(*messages.TopicAdvert) bool) {
	for _, a := range k.m.Directory.Topic(id) {
		if k.has(a) && needless(a) {
			key := directory.ListingOf(a).Key
			k.m.Directory.Pin(key, false)
			delete(k.keys, key)
			k.m.env.Disk.Delete(journal.TopicKey(journal.KeyAdvert, id, a.Publisher[:]))
		}
	}
}

// update keeps a new advert if it replaces a kept one, or lets this node publish on an owned topic.
func (k *Kept) update(a *messages.TopicAdvert) {
	if k.has(a) || a.Topic.Owned && a.Publisher == k.m.env.Publisher && len(k.keys) < maxKeptForPeers {
		k.keep(a)
	}
}

func (k *Kept) has(a *messages.TopicAdvert) bool { return k.keys[directory.ListingOf(a).Key] }

func (k *Kept) keep(a *messages.TopicAdvert) {
	k.pin(directory.ListingOf(a).Key)
	k.m.env.Disk.Put(journal.TopicKey(journal.KeyAdvert, a.Topic, a.Publisher[:]), a.Bytes())
}

func (k *Kept) pin(key wire.AdvertKey) {
	k.m.Directory.Pin(key, true)
	k.keys[key] = true
}

func (k *Kept) load() error {
	return k.m.env.Disk.Scan([]byte{journal.KeyAdvert}, func(key, value []byte) error {
		advert, err := wire.LoadAdvert(bytes.Clone(value))
		if err != nil {
			return journal.Damaged("advert %x", key)
		}
		listing, _ := k.m.Directory.Add(advert, k.m.env.Now, true)
		k.pin(listing.Key)
		return nil
	})
}
