package tree

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

// KeepLease is how long one Keep lasts.
const KeepLease = 6 * env.Second

// Keepers are the neighbours that have asked this node to hold their events, for a publish that waits for replicas.
type Keepers struct {
	topic *topiclog.Topic
	all   []*keeper
}

type keeper struct {
	link  *link.Link
	until int64
	// told is the last seq that it has been told is held.
	told uint64
	// relayed says that it counts in its link's Relayed.
	relayed bool
}

func (ks *Keepers) get(l *link.Link) *keeper {
	if i := slices.IndexFunc(ks.all, func(k *keeper) bool { return k.link == l }); i >= 0 {
		return ks.all[i]
	}
	return nil
}

// Keep starts or renews a neighbour's lease.
func (ks *Keepers) Keep(l *link.Link) {
	k := ks.get(l)
	if k == nil {
		k = &keeper{link: l, relayed: !ks.topic.Has(topiclog.Own)}
		ks.all = append(ks.all, k)
		if k.relayed {
			l.Relayed++
		}
	}
	k.until, k.told = ks.topic.Env.Now+KeepLease, 0
	ks.topic.Replan()
}

func (ks *Keepers) remove(k *keeper) {
	if k.relayed {
		k.link.Relayed--
	}
	ks.all = slices.DeleteFunc(ks.all, func(other *keeper) bool { return other == k })
	ks.topic.Replan()
}

// update ends the leases that have run out, and tells the others what has become durable.
func (ks *Keepers) update() {
	t := ks.topic
	for _, k := range slices.Backward(ks.all) {
		if t.Due(k.until) {
			ks.remove(k)
		} else if c := t.Log.Chain(k.link.Publisher); c != nil && c.Synced.Seq > k.told {
			k.told = c.Synced.Seq
			k.link.Send(&wire.Kept{Topic: t.ID, First: c.HeldFrom, Last: k.told})
		}
	}
}
