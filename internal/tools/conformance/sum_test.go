package conformance

import (
	"fmt"
	"math"
	"strconv"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/causal"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/heard"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	links "github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/parttest"
	"github.com/hearsay/hearsay/internal/protocol/rest"
	"github.com/hearsay/hearsay/internal/protocol/roster"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/internal/protocol/tree"
)

func sumVectors() []vector {
	mix := func(numbers ...uint64) object { return object{"kind": "mix", "numbers": each(numbers, number)} }
	// Each set has as many buckets as Hearsay chooses for it, since some of its code takes no other count.
	set := func(kind string, size int, item func(i int, seed []byte) object) object {
		items := []object{}
		for i := range size {
			items = append(items, item(i, hash(fmt.Append(nil, kind, i))))
		}
		return object{"kind": kind, "count": decimal(size/16 + 1), "items": items}
	}
	advert := func(i int, seed []byte) object {
		return object{"key": packed(seed[:16]), "rank": decimal(uint64(i)<<63 + noon)}
	}
	topic := func(i int, seed []byte) object {
		return object{"topic": packed(join([]byte{byte(i % 2)}, seed)), "use": decimal(7*i + 1)}
	}
	tie := func(i int, seed []byte) object {
		return object{"topic": packed(join([]byte{byte(i % 2)}, seed)), "sum": decimal(math.MaxUint64 - 2*uint64(i)), "mode": decimal([]wire.SubscribeMode{wire.Feed, wire.Watch, wire.Feed}[i%3])}
	}
	log := func(tops ...object) object { return object{"kind": "log", "items": append([]object{}, tops...)} }
	top := func(publisher signer, seq uint64, id []byte) object {
		return object{"publisher": packed(publisher.public), "seq": decimal(seq), "id": packed(id)}
	}
	return []vector{
		valid("a mix of 0, which is SplitMix64's first number from that seed", mix(0)),
		valid("a mix of several", mix(1, 2, math.MaxUint64)),
		valid("the same in another order", mix(math.MaxUint64, 2, 1)),
		valid("no adverts", set("adverts", 0, advert)),
		valid("one advert", set("adverts", 1, advert)),
		valid("adverts in three buckets", set("adverts", 32, advert)),
		valid("a leaf with no topics", set("topics", 0, topic)),
		valid("a leaf with one topic", set("topics", 1, topic)),
		valid("a leaf's topics in three buckets", set("topics", 32, topic)),
		valid("one tie", set("ties", 1, tie)),
		valid("ties in three buckets", set("ties", 32, tie)),
		valid("an empty log", log()),
		valid("a log with one publisher", log(top(alice, 3, hash([]byte("3"))))),
		valid("a log with three, one of which has no event", log(top(alice, 3, hash([]byte("3"))), top(bob, 1<<62-1, hash([]byte("last"))), top(sender, 0, make([]byte, 32)))),
	}
}

func unsigned(text string) uint64 { return must(strconv.ParseUint(text, 10, 64)) }

func (o object) topic() identity.Topic { return must(identity.TopicFromBytes(o.bytes("topic"))) }

func judgeSum(in object) (object, error) {
	if in.text("kind") == "mix" {
		return object{"mix": decimal(wire.Mix(each(in["numbers"].([]string), unsigned)...))}, nil
	}
	items := in["items"].([]object)
	switch in.text("kind") {
	case "adverts":
		_, _, l := neighbour()
		l.Adverts.Start(heldAdverts(each(items, func(o object) wire.Listing {
			return wire.Listing{Key: wire.AdvertKey(o.bytes("key")), Rank: o.number("rank")}
		})))
		return object{"buckets": each(sent[*wire.Digest](l).Buckets, number)}, nil
	case "topics":
		buckets := make(wire.Buckets, in.number("count"))
		for _, o := range items {
			wire.LeafTopic{Topic: o.topic(), Use: wire.Use(o.number("use"))}.AddTo(buckets)
		}
		return object{"buckets": each(buckets, number)}, nil
	case "ties":
		return sumOfTies(items), nil
	}
	return object{"sum": decimal(sumOfLog(items))}, nil
}

// sumOfTies has a node hold each at both ends, so that it sends them as a child and lists them as a parent.
func sumOfTies(items []object) object {
	e, table, l := neighbour()
	book := &rest.Book{Env: e, Links: table}
	for _, o := range items {
		ties := new(book.Ties(new(o.topic())))
		for _, role := range []rest.Role{rest.Parent, rest.Child} {
			ties.Set(role, l.Peer, o.number("sum"), wire.SubscribeMode(o.number("mode")))
		}
	}
	book.LinkUp(l)
	buckets := sent[*wire.RestDigest](l).Buckets
	book.OnDigest(l, &wire.RestDigest{Buckets: wire.Buckets{0}})
	return object{"buckets": each(buckets, number), "items": each(sent[*wire.RestList](l).Items, number)}
}

func sumOfLog(tops []object) uint64 {
	topic := &topiclog.Topic{Log: &journal.Log{}}
	for _, o := range tops {
		chain := &journal.Chain{Publisher: identity.Engine(o.bytes("publisher"))}
		chain.Synced.Seq = o.number("seq")
		copy(chain.Synced.Head.ID[:], o.bytes("id"))
		topic.Log.Chains = append(topic.Log.Chains, chain)
	}
	return tree.New(&causal.Gate{Topic: topic}, &heard.Heads{Topic: topic}).Sum()
}

// neighbour returns a node's link of version 2, on which it compares even a single tie.
func neighbour() (*env.Env, *links.Table, *links.Link) {
	key := identity.KeyFromSeed([32]byte{1})
	e := env.New(env.Config{Key: key, NodeKey: key, FewTopics: 1}, noon)
	table, peer := links.NewTable(e, directory.New(), roster.New(e.Self, noon)), parttest.Ann
	return e, table, must(table.Add(peer.Node(), peer.Hello()))
}

// sent returns the last frame of a kind that waited on a link.
func sent[F wire.Frame](l *links.Link) (last F) {
	var frames parttest.Outbox
	l.FillOutbox(&frames)
	for _, frame := range frames {
		if f, ok := frame.(F); ok {
			last = f
		}
	}
	return last
}

// heldAdverts is a link.Adverts that offers none.
type heldAdverts []wire.Listing

func (h heldAdverts) Held() []wire.Listing                 { return h }
func (heldAdverts) Offers([]wire.Listing) []wire.AdvertKey { return nil }
