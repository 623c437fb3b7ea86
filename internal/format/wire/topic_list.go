package wire

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

// The limits of a TopicList.
const (
	// MaxListTopics is the most topics in one. A change costs the whole list, so it is short.
	MaxListTopics = 48
	// MaxLists is the most that one node has.
	MaxLists = 1 << 14

	listedBytes = 9
)

// TopicList is an advert that names some more of a node's topics. A topic stays in its
// list, so a node with very many signs and spreads only the few lists that change.
type TopicList struct {
	Node    identity.Node
	Number  uint32
	Version uint64
	// Topics are in ascending order of key.
	Topics []TopicUse

	raw []byte
}

// Sign signs the list as the node that holds key.
func (l *TopicList) Sign(key identity.Key) {
	l.Node = key.Node()
	body := &pb.TopicList{Node: l.Node[:], Number: l.Number, Version: l.Version}
	for _, t := range l.Topics {
		body.Topics = append(binary.BigEndian.AppendUint64(body.Topics, uint64(t.Key)), byte(t.Use))
	}
	l.raw = pb.Marshal(&pb.Advert{Kind: &pb.Advert_List{List: record.TopicList.Sign(key, body)}})
}

// Bytes implements Advert.
func (l *TopicList) Bytes() []byte { return l.raw }

func decodeTopicList(signed *pb.Signed) (*TopicList, error) {
	var body pb.TopicList
	if err := record.TopicList.Open(signed, record.MaxSmallBytes, &body); err != nil {
		return nil, err
	}
	var d Decoder
	l := &TopicList{Node: d.Key(body.Node), Number: body.Number, Version: body.Version, raw: pb.Marshal(&pb.Advert{Kind: &pb.Advert_List{List: signed}})}
	d.require(body.Number < MaxLists, "a list of topics has too high a number")
	for raw := range slices.Chunk(d.packed(body.Topics, listedBytes, MaxListTopics), listedBytes) {
		l.Topics = append(l.Topics, TopicUse{TopicKey(binary.BigEndian.Uint64(raw)), Use(raw[8])})
	}
	d.require(slices.IsSortedFunc(l.Topics, CompareUses), "a list of topics is out of order")
	return l, d.Err
}

// CompareUses orders by key.
func CompareUses(a, b TopicUse) int { return cmp.Compare(a.Key, b.Key) }
