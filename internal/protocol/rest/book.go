package rest

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
)

// Book is all of a node's ties, by the node at the other end.
type Book struct {
	Env   *env.Env
	Links *link.Table
	// OnEnd is told of a topic whose tie to a parent has turned out not to hold.
	OnEnd func(identity.Topic)

	peers map[identity.Node]*peer
}

type peer struct {
	node   identity.Node
	topics [2]map[*Ties]struct{}
}

func (p *peer) count() int { return len(p.topics[Parent]) + len(p.topics[Child]) }

// Ties returns a topic's, of which it has none yet.
func (b *Book) Ties(topic *identity.Topic) Ties { return Ties{book: b, topic: topic} }

func (b *Book) peer(node identity.Node) *peer {
	if b.peers == nil {
		b.peers = map[identity.Node]*peer{}
	}
	if b.peers[node] == nil {
		b.peers[node] = &peer{node: node, topics: [2]map[*Ties]struct{}{{}, {}}}
	}
	return b.peers[node]
}

// Worthwhile reports whether a link has so many subscriptions that those which end should rest instead.
// Otherwise subscribing again costs little, and is a round trip quicker than comparing.
func (ts *Ties) Worthwhile(l *link.Link) bool { return ts.book.Worthwhile(l) }

// Worthwhile is that of Ties.
func (b *Book) Worthwhile(l *link.Link) bool {
	count := l.Subscriptions
	if p := b.peers[l.Peer]; p != nil {
		count += p.count()
	}
	return l.Version >= 2 && count > b.Env.FewTopics
}

// item is a tie as both of its ends count it.
type item struct {
	ties     *Ties
	key, sum uint64
}

func (b *Book) items(role Role, node identity.Node) (items []item) {
	if p := b.peers[node]; p != nil {
		for ts := range p.topics[role] {
			t, _ := ts.Get(role, node)
			key := uint64(wire.KeyOf(*ts.topic))
			items = append(items, item{ts, key, wire.Mix(key, binary.BigEndian.Uint64(ts.topic.Key[8:]), t.Sum, uint64(t.Mode))})
		}
	}
	return items
}

func sumUp(buckets wire.Buckets, items []item) wire.Buckets {
	for _, x := range items {
		buckets.Add(x.key, x.sum)
	}
	return buckets
}

func (b *Book) endAll(node identity.Node, items []item) {
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(a.sum, b.sum) })
	for _, x := range items {
		x.ties.Drop(Parent, node)
		b.OnEnd(*x.ties.topic)
	}
}

// LinkUp asks a new neighbour which of this node's ties to it still hold.
func (b *Book) LinkUp(l *link.Link) {
	if l.Version < 2 {
		for _, x := range b.items(Child, l.Peer) {
			x.ties.Drop(Child, l.Peer)
		}
	}
	items := b.items(Parent, l.Peer)
	if l.Version < 2 || len(items) <= b.Env.FewTopics/2 {
		b.endAll(l.Peer, items)
		return
	}
	l.Send(&wire.RestDigest{Buckets: sumUp(wire.BucketsFor(len(items)), items)})
}

// OnDigest answers a child's.
func (b *Book) OnDigest(l *link.Link, digest *wire.RestDigest) {
	if l.Compared {
		return
	}
	l.Compared = true
	items := b.items(Child, l.Peer)
	own := sumUp(make(wire.Buckets, len(digest.Buckets)), items)
	list := &wire.RestList{Buckets: len(own), Differing: own.Differing(digest.Buckets)}
	for _, x := range items {
		if i := own.Index(x.key); own[i] != digest.Buckets[i] {
			list.Items = append(list.Items, x.sum)
		}
	}
	slices.Sort(list.Items)
	l.Send(list)
}

// OnList ends the ties that a parent turns out not to have.
func (b *Book) OnList(l *link.Link, list *wire.RestList) {
	differs := make(wire.Buckets, list.Buckets)
	for _, i := range list.Differing {
		differs[i] = 1
	}
	theirs := slices.Sorted(slices.Values(list.Items))
	b.endAll(l.Peer, slices.DeleteFunc(b.items(Parent, l.Peer), func(x item) bool {
		_, has := slices.BinarySearch(theirs, x.sum)
		return has || differs[differs.Index(x.key)] == 0
	}))
}

// Children returns how many subscriptions of a node rest at this one.
func (b *Book) Children(node identity.Node) int {
	if p := b.peers[node]; p != nil {
		return len(p.topics[Child])
	}
	return 0
}
