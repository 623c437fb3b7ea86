package retention

import (
	"iter"

	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

// turnShare is the part of its size that the largest topic gives up before all are compared again.
const turnShare = 64

// Total keeps all of a node's topics together within Retention.TotalBytes.
type Total struct {
	Env *env.Env
	// All yields the retention of each topic.
	All iter.Seq[*Retention]

	// largest is trimmed until it has given up owed more bytes.
	largest *Retention
	owed    int64
}

// Enforce takes from the largest topics until all fit.
func (n *Total) Enforce() {
	disk := n.Env.Disk
	for disk.Bytes > n.Env.Retention.TotalBytes {
		if n.owed <= 0 || !n.canTrim(n.largest.Topic) {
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
		if t.StartRead(err) || e == nil {
			return
		}
	}
}

// wouldTrim reports whether so many more bytes on a topic would have to be taken from that topic itself.
func (n *Total) wouldTrim(r *Retention, bytes int64) bool {
	if n.Env.Disk.Bytes+bytes <= n.Env.Retention.TotalBytes {
		return false
	}
	if n.largest == nil || n.largest.Topic.Removed || n.largest != r && r.Topic.Log.Bytes > n.largest.Topic.Log.Bytes {
		n.pickLargest()
	}
	// The largest take turns, so one that is nearly as large is next.
	return n.largest != nil && r.Topic.Log.Bytes+bytes >= n.largest.Topic.Log.Bytes-2*n.largest.Topic.Log.Bytes/turnShare
}

func (n *Total) canTrim(t *topiclog.Topic) bool {
	log := t.Fills.OldestIn(t.Log)
	onlyEntry := log.Bytes == n.Env.Disk.Bytes && log.End-log.First == 1 // the node's last one stays
	return !t.Removed && log.First < log.Synced && !onlyEntry
}

// pickLargest looks only among relayed topics while those have more than a quarter.
func (n *Total) pickLargest() {
	var relayed, most int64
	for r := range n.All {
		if !r.Topic.Has(topiclog.Own) {
			relayed += r.Topic.Log.Bytes
		}
	}
	spareOwn := relayed > n.Env.Retention.TotalBytes/4
	n.largest, n.owed = nil, 0
	for r := range n.All {
		if _, bytes := r.Topic.Size(); bytes > most && n.canTrim(r.Topic) && (!spareOwn || !r.Topic.Has(topiclog.Own)) {
			n.largest, n.owed, most = r, max(bytes/turnShare, 1), bytes
		}
	}
}
