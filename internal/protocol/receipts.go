package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
)

const (
	// A publisher asks for receipts in rounds, each follower for all its topics at once. The first comes
	// after firstRound. While there is more to ask they grow apart, up to slowestRound, until a quiet of roundsRest.
	firstRound   = 300 * millisecond
	slowestRound = 10 * second
	roundsRest   = 60 * second
	// maxAsked is the most followers in one round, and maxVolunteered the most publishers that are owed a receipt.
	maxAsked       = 1024
	maxVolunteered = 1024
)

// receiptExchange asks followers for receipts of this node's events, and gives publishers theirs.
type receiptExchange struct {
	n *Node
	// The next round is at dueAt, and at least spacing after the last one that asked anybody.
	dueAt, askedAt, spacing int64
	// holders counts the accounts in all topics' ledgers.
	holders int
	owed    topicLists[identity.Engine]
}

// topicLists gathers the topics for one request or receipt to each of several, in the order that they came.
type topicLists[K comparable] struct {
	order  []K
	topics map[K][]identity.Topic
}

// add reports false if there are already lists for most others.
func (l *topicLists[K]) add(to K, topic identity.Topic, most int) bool {
	if l.topics[to] == nil {
		if len(l.order) >= most {
			return false
		}
		if l.topics == nil {
			l.topics = map[K][]identity.Topic{}
		}
		l.order = append(l.order, to)
	}
	l.topics[to] = append(l.topics[to], topic)
	return true
}

// drain visits the lists, in parts that fit a receipt, and empties them.
func (l *topicLists[K]) drain(visit func(K, []identity.Topic)) {
	for _, to := range l.order {
		for topics := range slices.Chunk(l.topics[to], wire.MaxReceiptTopics) {
			visit(to, topics)
		}
	}
	*l = topicLists[K]{}
}

// askSoon is for when there may be something new to ask, or somebody.
func (x *receiptExchange) askSoon() {
	x.dueAt = min(x.dueAt, max(x.n.now+firstRound, x.askedAt+x.spacing))
}

func (x *receiptExchange) tick() {
	n := x.n
	x.owed.drain(func(publisher identity.Engine, topics []identity.Topic) {
		if node := n.nodeOf(publisher); n.graph.Reaches(node) && n.directory.Node(node).Protocol >= 2 {
			x.sign(n.graph.Path(node), publisher, topics)
		}
	})
	if n.due(x.dueAt) {
		x.askRound()
	}
}

func (x *receiptExchange) askRound() {
	n, next := x.n, int64(never)
	var asks topicLists[identity.Node]
	for _, t := range n.topics {
		next = min(next, t.copies.visit(func(node identity.Node) bool { return asks.add(node, t.id, maxAsked) }))
	}
	if len(asks.order) > 0 {
		if n.now-x.askedAt > roundsRest {
			x.spacing = firstRound
		}
		x.askedAt, x.spacing = n.now, min(2*x.spacing, slowestRound)
	}
	x.dueAt = max(next, x.askedAt+x.spacing)
	asks.drain(func(node identity.Node, topics []identity.Topic) {
		n.sendAlong(n.graph.Path(node), &wire.ReceiptRequest{Publisher: n.engine, Topics: topics})
	})
}

// answer gives a receipt for those of the topics that the node follows. The request came by the reverse of path.
func (x *receiptExchange) answer(path []identity.Node, request *wire.ReceiptRequest) {
	x.sign(path, request.Publisher, slices.DeleteFunc(slices.Clone(request.Topics), func(id identity.Topic) bool {
		t := x.n.byTopic[id]
		return t == nil || !t.follows()
	}))
}

// volunteer owes a topic's publishers a receipt that they have not asked for.
func (x *receiptExchange) volunteer(t *topic) {
	for _, c := range t.log.Chains {
		if c.Publisher != x.n.engine && x.n.graph.Reaches(x.n.nodeOf(c.Publisher)) {
			x.owed.add(c.Publisher, t.id, maxVolunteered)
		}
	}
}

func (x *receiptExchange) sign(path []identity.Node, publisher identity.Engine, topics []identity.Topic) {
	n := x.n
	receipt := &wire.Receipt{Publisher: publisher}
	for _, id := range topics {
		if t := n.byTopic[id]; t != nil {
			receipt.Topics = append(receipt.Topics, t.copies.receiptFor(publisher))
		}
	}
	if len(receipt.Topics) > 0 && n.advert.Stores && n.Health() == nil {
		receipt.Sign(n.cfg.NodeKey)
		n.sendAlong(path, receipt)
	}
}

func (x *receiptExchange) take(receipt *wire.Receipt) {
	n := x.n
	if advert := n.directory.Node(receipt.Node); advert == nil || !advert.Stores || receipt.Publisher != n.engine {
		n.refusals.Unasked++
		return
	}
	for _, part := range receipt.Topics {
		if t := n.byTopic[part.Topic]; t != nil {
			t.copies.take(receipt.Node, part)
		}
	}
	x.askSoon()
}
