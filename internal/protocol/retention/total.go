package retention

import (
	"iter"

	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

// turnShare is the part of its size that the largest topic gives up before all are compared again.
const turnShare = 64

// Total keeps all of a node's topics together within Retention.TotalBytes. It takes nothing from those
// with a limit of their own. The others share what those leave, or a quarter of the total if that is more.
type Total struct {
	Env *env.Env
	// All yields the retention of each topic.
	All iter.Seq[*Retention]

	// WakeLarger, unless nil, has the largest topic that is not loaded loaded, if that has over so many bytes, and reports whether there is one.
	WakeLarger func(bytes int64, onlyRelayed bool) bool

	// largest is trimmed until it has given up owed more bytes.
	largest *Retention
	owed    int64
	// relaysFirst says that largest was picked among the relayed topics.
	relaysFirst bool
	// waking says that there is no largest until one has been loaded.
	waking bool
	// reserved is the bytes of the topics that have a limit of their own.
	reserved int64
	// relayedUnloaded is those of the relayed topics that are not loaded.
	relayedUnloaded int64
}

// CountUnloaded adds the bytes of a topic that is not loaded, which may be negative.
func (n *Total) CountUnloaded(bytes int64, own, ownLimit bool) {
	if ownLimit {
		n.reserved += bytes
	} else if !own {
		n.relayedUnloaded += bytes
	}
}

// Recount tells the total what the topic now holds under a limit of its own.
func (r *Retention) Recount() {
	var bytes int64
	if t := r.Topic; t.HasOwnLimit() && !t.Removed {
		_, bytes = t.Size()
	}
	if r.Total != nil {
		r.Total.reserved += bytes - r.reserved
		r.reserved = bytes
	}
}

// shared returns the bytes that the topics with no limit of their own may have.
func (n *Total) shared() int64 {
	return max(n.Env.Retention.TotalBytes-n.reserved, n.Env.Retention.TotalBytes/4)
}

// excess returns how far they are over that, which is negative while there is room.
func (n *Total) excess() int64 { return n.Env.Disk.Bytes - n.reserved - n.shared() }

// Enforce takes from the largest topics until all fit.
func (n *Total) Enforce() {
	disk := n.Env.Disk
	for n.excess() > 0 {
		if n.owed <= 0 || !n.canTrim(n.largest) {
			n.pickLargest()
		}
		r := n.largest
		if r == nil {
			return
		}
		t, before := r.Topic, disk.Bytes
		log := t.Fills.OldestIn(t.Log)
		e, err := r.oldest(log)
		if e != nil {
			if log == t.Log {
				t.SetFlag(topiclog.Shallow, !t.Has(topiclog.Own))
			}
			t.Touch()
			err = r.trimOldest(log, e, env.Never)
		}
		n.owed -= before - disk.Bytes
		if t.StartRead(err) || e == nil && n.canTrim(r) { // otherwise it has turned out to be held, and another gives way
			return
		}
	}
}

// wouldTrim reports whether so many more bytes on a topic would have to be taken from that topic itself.
func (n *Total) wouldTrim(r *Retention, bytes int64) bool {
	if n.excess()+bytes <= 0 || r.Topic.HasOwnLimit() {
		return false
	}
	if n.largest == nil || !n.canTrim(n.largest) || n.largest != r && r.Topic.Log.Bytes > n.largest.Topic.Log.Bytes {
		n.pickLargest()
	}
	switch {
	case n.relaysFirst || n.waking:
		return false
	case n.largest == nil:
		return true
	}
	// The largest take turns, so one that is nearly as large is next.
	return r.Topic.Log.Bytes+bytes >= n.largest.Topic.Log.Bytes-2*n.largest.Topic.Log.Bytes/turnShare
}

func (n *Total) canTrim(r *Retention) bool {
	t := r.Topic
	log := t.Fills.OldestIn(t.Log)
	onlyEntry := log.Bytes == n.Env.Disk.Bytes-n.reserved && log.End-log.First == 1 // their last one stays
	return !t.Removed && log.First < log.Synced && !onlyEntry && !t.HasOwnLimit() && (log != t.Log || !r.isHeld())
}

// pickLargest looks only among relayed topics while those have more than a quarter.
func (n *Total) pickLargest() {
	relayed, most := n.relayedUnloaded, int64(0)
	for r := range n.All {
		if !r.Topic.Has(topiclog.Own) {
			relayed += r.Topic.Log.Bytes
		}
	}
	n.relaysFirst = relayed > n.shared()/4
	n.largest, n.owed = nil, 0
	for r := range n.All {
		if _, bytes := r.Topic.Size(); bytes > most && n.canTrim(r) && (!n.relaysFirst || !r.Topic.Has(topiclog.Own)) {
			n.largest, n.owed, most = r, max(bytes/turnShare, 1), bytes
		}
	}
	n.waking = n.WakeLarger != nil && n.WakeLarger(2*most, n.relaysFirst)
	if n.waking {
		n.largest, n.owed = nil, 0
	}
}
