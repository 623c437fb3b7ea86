package workqueue

import (
	"cmp"
	"encoding/binary"

	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

const (
	// A node asks for up to maxBatch jobs at a time, and for more while its workers take them all within quickBatch.
	maxBatch   = 1024
	quickBatch = 50 * env.Millisecond
	// keepStock is how long it keeps jobs that no worker takes.
	keepStock = 250 * env.Millisecond
	// leaveFor is how long it leaves a job for the member whose share that is in.
	leaveFor = 20 * env.Millisecond
	// deniedFor is how long it does not offer a job again that another member had.
	deniedFor = env.Second
	// leastSpare is how many more jobs it offers than it wants, since others may have some.
	leastSpare = 4
)

// demand decides how many jobs a node asks for, and which. Each of the times above grows with the round trip to the arbiter.
type demand struct {
	topic *topiclog.Topic
	// batch is the stock that it aims at, of which taken have gone to workers since the last grant, at grantedAt.
	batch, taken int
	grantedAt    int64
	// spare is how many more it offers.
	spare int
	// Members that each prefer their own share seldom ask for the same job.
	share, shares uint32
	// memberLeftAt is when a member last stopped working. The jobs that were denied before then may be free.
	memberLeftAt int64
}

func newDemand(t *topiclog.Topic) demand { return demand{topic: t, batch: 1, spare: leastSpare} }

// want returns how many jobs to ask for.
func (d *demand) want(stock int, idle bool) int {
	if stock > d.batch/2 || !idle && (d.batch == 1 || d.taken == 0) {
		return 0
	}
	return d.batch - stock
}

// overstocked reports whether the stock should be given back, and then starts small again.
func (d *demand) overstocked(roundTrip int64) bool {
	if !d.topic.Due(d.grantedAt + keepStock + 2*roundTrip) {
		return false
	}
	d.batch = 1
	return true
}

// offer lists ready jobs, the oldest first, apart from those that mustWait. Short says that they are fewer than it wants.
func (d *demand) offer(b *backlog, mustWait func(*pending) bool, want int, roundTrip int64) (offer []work.Lock, short bool) {
	if want <= 0 {
		return nil, false
	}
	now, size := d.topic.Env.Now, min(want+d.spare, work.MaxOffer)
	next := b.endDelays(now)
	for j := b.ready.first; j != nil && len(offer) < size; j = j.inReady.next {
		if j.held || mustWait(j) {
			continue
		}
		var at int64
		if j.deniedAt >= d.memberLeftAt {
			at = j.deniedAt + deniedFor
		}
		if at <= now && !d.inShare(j.Lock) {
			j.leftAt = cmp.Or(j.leftAt, now)
			at = j.leftAt + leaveFor + 2*roundTrip
		}
		if at > now {
			next = min(next, at)
		} else {
			offer = append(offer, j.Lock)
		}
	}
	if len(offer) < want {
		d.topic.Due(next)
	}
	return offer, len(offer) < want
}

func (d *demand) inShare(job work.Lock) bool {
	return d.shares <= 1 || uint32(mix(cmp.Or(job.Key, job.Seq+binary.BigEndian.Uint64(job.Publisher[:])))>>32)%d.shares == d.share
}

// mix spreads a number's bits over its upper half.
func mix(n uint64) uint64 { return n * 0x9e3779b97f4a7c15 }

func (d *demand) onRuling(offered int, r *work.Ruling, roundTrip int64) {
	if r.Shares < d.shares {
		d.memberLeftAt = d.topic.Env.Now
		d.topic.Touch()
	}
	d.share, d.shares = r.Share, r.Shares
	switch denied := r.Examined - len(r.Granted); {
	case r.Examined == 0:
		return
	case r.Examined == offered && denied > 0:
		d.spare = min(2*max(d.spare, denied), work.MaxOffer)
	case denied < d.spare/4:
		d.spare = max(d.spare/2, leastSpare)
	}
	if len(r.Granted) == 0 {
		return
	}
	now := d.topic.Env.Now
	if d.taken >= (d.batch+1)/2 && now-d.grantedAt < quickBatch+2*roundTrip {
		d.batch = min(2*d.batch, maxBatch)
	} else if now-d.grantedAt > 2*quickBatch+4*roundTrip {
		d.batch = max(d.batch/2, 1)
	}
	d.taken, d.grantedAt = 0, now
}
