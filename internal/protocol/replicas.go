package protocol

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
)

const (
	// keepLease is how long one Keep lasts. It is renewed at a third of that.
	keepLease = 6 * second
	// widenEvery is how often a publish that still lacks replicas asks one more neighbour.
	widenEvery = second / 2
	// defaultReplicaWait applies to a batch with no deadline.
	defaultReplicaWait = 30 * second
)

// replicating is both sides of a publish that waits for neighbours to hold it.
type replicating struct {
	holders []*holder // neighbours that this node asked
	keepers []*keeper // neighbours that asked this node
}

type holder struct {
	link        *link
	askedAt     int64
	first, last uint64
}

type keeper struct {
	link    *link
	until   int64
	told    uint64
	relayed bool
}

func (t *topic) keeper(l *link) *keeper {
	for _, k := range t.keepers {
		if k.link == l {
			return k
		}
	}
	return nil
}

func (l *link) onKeep(id identity.Topic) {
	t, err := l.n.topicFor(l, id)
	if err != nil {
		return // the publish fails at its deadline, with the count that it reached
	}
	k := t.keeper(l)
	if k == nil {
		k = &keeper{link: l, relayed: !t.has(flagMember)}
		if t.keepers = append(t.keepers, k); k.relayed {
			l.relayed++
		}
	}
	k.until, k.told = l.n.now+keepLease, 0
	t.replan()
}

func (t *topic) dropKeeper(k *keeper) {
	if k.relayed {
		k.link.relayed--
	}
	t.keepers = slices.DeleteFunc(t.keepers, func(other *keeper) bool { return other == k })
	t.replan()
}

func (l *link) onKept(kept *wire.Kept) {
	if t := l.n.byTopic[kept.Topic]; t != nil {
		if i := slices.IndexFunc(t.holders, func(h *holder) bool { return h.link == l }); i >= 0 {
			t.holders[i].first, t.holders[i].last = kept.First, kept.Last
			t.touch()
		}
	}
}

func (t *topic) replicate() {
	for i := len(t.keepers) - 1; i >= 0; i-- {
		k := t.keepers[i]
		if t.when(k.until) {
			t.dropKeeper(k)
		} else if c := t.log.Chain(k.link.engine); c != nil && c.Synced.Seq > k.told {
			k.told = c.Synced.Seq
			k.link.send(&wire.Kept{Topic: t.id, First: c.HeldFrom, Last: k.told})
		}
	}
	asks := 0
	t.unreplicated = slices.DeleteFunc(t.unreplicated, func(b *batch) bool {
		held, deadline := t.replicasOf(b), b.since+defaultReplicaWait
		if !b.Deadline.IsZero() {
			deadline = nanos(b.Deadline)
		}
		switch {
		case held >= b.Replicas:
			t.answer(b, nil)
		case t.when(deadline):
			t.answer(b, fmt.Errorf("%w: %d of %d peers held the events in time (%d are connected); they are published and stay in this node's log, so do not publish them again",
				engine.ErrNotReplicated, held, b.Replicas, len(t.n.links)))
		default:
			asks = max(asks, b.Replicas+int((t.n.now-b.since)/widenEvery))
			return false
		}
		return true
	})
	if asks > 0 {
		t.askToKeep(asks)
		t.when(t.n.now + widenEvery)
	}
}

func (t *topic) replicasOf(b *batch) (held int) {
	head, tail := b.receipt.Events[0], b.receipt.Events[len(b.receipt.Events)-1]
	first, last := head.Run.First()+uint64(head.From), tail.Run.Prev.Seq+uint64(tail.To)
	for _, h := range t.holders {
		if h.first <= first && last <= h.last {
			held++
		}
	}
	return held
}

// askToKeep asks count neighbours, those that get the events anyway first.
func (t *topic) askToKeep(count int) {
	for _, children := range []bool{true, false} {
		for _, l := range t.n.links {
			if count == 0 || l.stalled || (t.child(l) != nil) != children {
				continue
			}
			count--
			i := slices.IndexFunc(t.holders, func(h *holder) bool { return h.link == l })
			if i < 0 {
				i, t.holders = len(t.holders), append(t.holders, &holder{link: l})
			}
			if h := t.holders[i]; t.n.now-h.askedAt > keepLease/3 {
				h.askedAt = t.n.now
				l.send(&wire.Keep{Topic: t.id})
			}
		}
	}
}
