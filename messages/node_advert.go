package messages

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/pb"
)

// TopicKey is a topic's short form in a NodeAdvert. Two topics that share one
// cost a few idle links and nothing else.
type TopicKey uint64

// KeyOf returns the first eight bytes of topic's key.
func KeyOf(topic identity.Topic) TopicKey { return TopicKey(binary.BigEndian.Uint64(topic.Key[:])) }

// NodeAdvert says where a node listens, whom it reaches and what it carries.
// Together, the nodes' adverts are the map from which each works out its routes.
type NodeAdvert struct {
	Node      identity.Node
	Addresses []string
	Version   uint64
	Created   time.Time
	// Links are the neighbours that answer, in ascending order.
	Links []identity.Node
	// Follows and Holds are the topics that it wants events of and has events of, in ascending order.
	Follows, Holds []TopicKey
	// Busy says that the node cannot store, so routes should avoid it.
	Busy bool
	// Epoch is new at each start. A P2PMessage names it, so none can be replayed after a restart.
	Epoch uint64
	Sig   identity.Signature

	raw []byte
}

// Sign checks the advert and signs it as the node that holds key.
func (a *NodeAdvert) Sign(key identity.Key) error {
	a.Node = key.Node()
	if err := a.check(); err != nil {
		return err
	}
	body := &pb.NodeAdvert{
		Node: a.Node[:], Addresses: a.Addresses, Version: a.Version, Created: toNanos(a.Created),
		Follows: convert[uint64](a.Follows), Holds: convert[uint64](a.Holds), Busy: a.Busy, Epoch: a.Epoch,
	}
	for i := range a.Links {
		body.Links = append(body.Links, a.Links[i][:])
	}
	signed := kindNodeAdvert.sign(key, body)
	a.Sig = identity.Signature(signed.Sig)
	a.raw = pb.Marshal(&pb.Advert{Kind: &pb.Advert_Node{Node: signed}})
	return nil
}

// Bytes implements Advert.
func (a *NodeAdvert) Bytes() []byte { return a.raw }

func parseNodeAdvert(signed *pb.Signed, verify bool) (Advert, error) {
	var body pb.NodeAdvert
	if err := kindNodeAdvert.open(signed, maxNodeAdvertBytes, &body); err != nil {
		return nil, err
	}
	var f fields
	a := &NodeAdvert{
		Node: f.key("node", body.Node), Addresses: body.Addresses, Version: body.Version, Created: fromNanos(body.Created),
		Follows: convert[TopicKey](body.Follows), Holds: convert[TopicKey](body.Holds), Busy: body.Busy, Epoch: body.Epoch,
		Sig: f.signature(signed.Sig), raw: pb.Marshal(&pb.Advert{Kind: &pb.Advert_Node{Node: signed}}),
	}
	for _, link := range body.Links {
		a.Links = append(a.Links, f.key("link", link))
	}
	if f.err == nil {
		f.err = a.check()
	}
	if f.err == nil && verify {
		f.err = kindNodeAdvert.verify(identity.PublicKey(a.Node), signed.Body, signed.Sig)
	}
	if f.err != nil {
		return nil, f.err
	}
	return a, nil
}

func (a *NodeAdvert) check() error {
	var f fields
	f.require(len(a.Addresses) <= MaxAddresses, "%d addresses, and the limit is %d", len(a.Addresses), MaxAddresses)
	for _, addr := range a.Addresses {
		f.require(len(addr) <= MaxAddressBytes && isText(addr), "address %.80q is too long or not text", addr)
	}
	f.require(len(a.Links) <= MaxLinks, "%d links, and the limit is %d", len(a.Links), MaxLinks)
	f.require(len(a.Follows) <= MaxTopics && len(a.Holds) <= MaxTopics, "more than %d topics", MaxTopics)
	f.require(slices.IsSorted(a.Follows) && slices.IsSorted(a.Holds) &&
		slices.IsSortedFunc(a.Links, func(x, y identity.Node) int { return bytes.Compare(x[:], y[:]) }),
		"links or topics out of order")
	return f.err
}

func convert[To, From ~uint64](from []From) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}
