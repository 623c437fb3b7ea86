package wire

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

// The limits of a NodeAdvert.
const (
	// MaxAddresses is the most addresses in a NodeAdvert.
	MaxAddresses = 32
	// MaxAddressBytes is the longest address in a NodeAdvert.
	MaxAddressBytes = 512
	// MaxLinks is the most neighbours of one node.
	MaxLinks = 256
	// MaxTopics is the most topics in each of a NodeAdvert's Follows and Holds.
	MaxTopics = 8192
	// MaxPatterns is the most in its Patterns.
	MaxPatterns = 16
	// MaxQueues is the most in its Queues.
	MaxQueues = 512
	// MaxNameBytes is the longest name of a node.
	MaxNameBytes = 64

	maxPatternBytes    = 255
	maxNodeAdvertBytes = 192 << 10
)

// NodeAdvert announces a node's addresses, neighbours and topics.
// Together, the nodes' adverts form the network map from which each works out its routes.
type NodeAdvert struct {
	Node      identity.Node
	Addresses []string
	Version   uint64
	Created   time.Time
	// Links are the neighbours whose links have not stalled, in ascending order.
	Links []identity.Node
	// Follows are the topics whose events the node wants, and Holds the other topics
	// of which it has events. Both are in ascending order.
	Follows, Holds []TopicKey
	// Uses has one for each of Follows and then Holds, or is empty if those lists say it all.
	Uses []Use
	// Patterns and the node's TopicLists name further topics.
	Patterns []PatternUse
	// Hub says that it has leaves, or has had some.
	Hub bool
	// Queues are the keys of its work queues, in ascending order. It is a member of each on some of the topics that it follows.
	Queues []QueueKey
	// Busy says that the node cannot store events just now, so routes should avoid it.
	Busy bool
	// Epoch is random, and new each time the node starts. A P2PMessage names its
	// destination's epoch, so it cannot be replayed after a restart.
	Epoch uint64
	// Protocol is the newest version that the node speaks, or 0 for version 1.
	Protocol uint32
	// Name is a label for people. Any node can claim any name.
	Name string
	// Publisher is the node's PubSub engine. Trust it only if that engine's own advert names this node.
	Publisher identity.Engine
	// Temporary says that the node will not return once it has gone.
	Temporary bool
	// Stores says that the node keeps the topics that it follows on disk, and gives receipts.
	Stores bool
	Sig    identity.Signature

	raw []byte
}

// Sign checks the advert and signs it as the node that holds key.
func (a *NodeAdvert) Sign(key identity.Key) error {
	a.Node = key.Node()
	if err := a.check(); err != nil {
		return err
	}
	body := &pb.NodeAdvert{
		Node: a.Node[:], Addresses: a.Addresses, Version: a.Version, Created: record.ToNanos(a.Created),
		Follows: convertSlice[uint64](a.Follows), Holds: convertSlice[uint64](a.Holds), Busy: a.Busy, Epoch: a.Epoch, Protocol: a.Protocol,
		Name: []byte(a.Name), Publisher: record.OptionalBytes(a.Publisher), Temporary: a.Temporary, Stores: a.Stores, Queues: joinKeys(a.Queues), Hub: a.Hub,
	}
	for _, use := range a.Uses {
		body.Uses = append(body.Uses, byte(use))
	}
	for _, p := range a.Patterns {
		body.Patterns = append(body.Patterns, append([]byte{byte(p.Use)}, p.Pattern...))
	}
	for i := range a.Links {
		body.Links = append(body.Links, a.Links[i][:])
	}
	signed := record.NodeAdvert.Sign(key, body)
	a.Sig = identity.Signature(signed.Sig)
	a.raw = pb.Marshal(&pb.Advert{Kind: &pb.Advert_Node{Node: signed}})
	return nil
}

// SetTopics fills in Follows, Holds and Uses from a list in order of key.
func (a *NodeAdvert) SetTopics(topics []TopicUse) {
	var following, holding []Use
	plain := true
	for _, t := range topics {
		plain = plain && (t.Use == Follows || t.Use == Holds)
		if t.Use.Wants() {
			a.Follows, following = append(a.Follows, t.Key), append(following, t.Use)
		} else {
			a.Holds, holding = append(a.Holds, t.Key), append(holding, t.Use)
		}
	}
	if !plain {
		a.Uses = slices.Concat(following, holding)
	}
}

// Topics undoes SetTopics. A use that contradicts its list counts as absent, since a node of version 1 goes by the list.
func (a *NodeAdvert) Topics() []TopicUse {
	topics := make([]TopicUse, 0, len(a.Follows)+len(a.Holds))
	for i, key := range slices.Concat(a.Follows, a.Holds) {
		use := Holds
		if i < len(a.Follows) {
			use = Follows
		}
		if len(a.Uses) > 0 && a.Uses[i] != 0 && a.Uses[i].Wants() == use.Wants() {
			use = a.Uses[i]
		}
		topics = append(topics, TopicUse{key, use})
	}
	slices.SortStableFunc(topics, CompareUses)
	return topics
}

// Profile returns what the advert says of the node itself.
func (a *NodeAdvert) Profile() *Profile {
	return &Profile{Node: a.Node, Publisher: a.Publisher, Name: a.Name, Epoch: a.Epoch, Protocol: a.Protocol, Temporary: a.Temporary, Stores: a.Stores, Queues: a.Queues}
}

// Bytes implements Advert.
func (a *NodeAdvert) Bytes() []byte { return a.raw }

func decodeNodeAdvert(signed *pb.Signed) (*NodeAdvert, error) {
	var body pb.NodeAdvert
	if err := record.NodeAdvert.Open(signed, maxNodeAdvertBytes, &body); err != nil {
		return nil, err
	}
	var d Decoder
	a := &NodeAdvert{
		Node: d.Key(body.Node), Addresses: body.Addresses, Version: body.Version, Created: record.FromNanos(body.Created),
		Follows: convertSlice[TopicKey](body.Follows), Holds: convertSlice[TopicKey](body.Holds), Busy: body.Busy, Epoch: body.Epoch, Protocol: body.Protocol,
		Temporary: body.Temporary, Stores: body.Stores, Hub: body.Hub,
		Sig: d.signature(signed.Sig), raw: pb.Marshal(&pb.Advert{Kind: &pb.Advert_Node{Node: signed}}),
	}
	// A version 1 relay forwards these fields unread. If a bad value made the advert
	// invalid, we would disconnect that relay for it, so a bad value counts as absent.
	if name := string(body.Name); isNodeName(name) {
		a.Name = name
	}
	if len(body.Publisher) == len(a.Publisher) {
		a.Publisher = identity.Engine(body.Publisher)
	}
	a.Queues = splitQueueKeys(body.Queues)
	if len(body.Uses) == len(a.Follows)+len(a.Holds) {
		for _, use := range body.Uses {
			a.Uses = append(a.Uses, Use(use))
		}
	}
	for _, raw := range body.Patterns[:min(len(body.Patterns), MaxPatterns)] {
		if len(raw) > 1 && len(raw) <= 1+maxPatternBytes {
			a.Patterns = append(a.Patterns, PatternUse{string(raw[1:]), Use(raw[0])})
		}
	}
	for _, link := range body.Links {
		a.Links = append(a.Links, d.Key(link))
	}
	if d.Err != nil {
		return nil, d.Err
	}
	return a, a.check()
}

func (a *NodeAdvert) check() error {
	switch {
	case len(a.Addresses) > MaxAddresses:
		return record.Malformed("%d addresses, and the limit is %d", len(a.Addresses), MaxAddresses)
	case !isNodeName(a.Name):
		return record.Malformed("name %.80q is too long or not text", a.Name)
	case len(a.Links) > MaxLinks:
		return record.Malformed("%d links, and the limit is %d", len(a.Links), MaxLinks)
	case max(len(a.Follows), len(a.Holds)) > MaxTopics:
		return record.Malformed("more than %d topics", MaxTopics)
	case !slices.IsSorted(a.Follows) || !slices.IsSorted(a.Holds) ||
		!slices.IsSortedFunc(a.Links, func(x, y identity.Node) int { return bytes.Compare(x[:], y[:]) }):
		return record.Malformed("links or topics out of order")
	}
	for _, addr := range a.Addresses {
		if len(addr) > MaxAddressBytes || !record.IsText(addr) {
			return record.Malformed("address %.80q is too long or not text", addr)
		}
	}
	return nil
}

func isNodeName(name string) bool { return len(name) <= MaxNameBytes && record.IsText(name) }

func convertSlice[To, From ~uint64](from []From) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}

func joinKeys(keys []QueueKey) (joined []byte) {
	for _, key := range keys {
		joined = binary.BigEndian.AppendUint64(joined, uint64(key))
	}
	return joined
}

// splitQueueKeys undoes joinKeys. It returns none unless they are whole, in order, and at most MaxQueues.
func splitQueueKeys(joined []byte) (keys []QueueKey) {
	for ; len(joined) > 0 && len(joined)%8 == 0; joined = joined[8:] {
		keys = append(keys, QueueKey(binary.BigEndian.Uint64(joined)))
	}
	if len(keys) > MaxQueues || !slices.IsSorted(keys) {
		return nil
	}
	return keys
}
