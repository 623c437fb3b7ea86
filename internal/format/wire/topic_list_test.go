package wire_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/wire"
)

func signedList(topics int) *wire.TopicList {
	l := &wire.TopicList{Number: wire.MaxLists - 1, Version: 1<<64 - 1}
	for i := range wire.TopicKey(topics) {
		l.Topics = append(l.Topics, wire.TopicUse{Key: i<<58 | 1, Use: wire.Use(i)})
	}
	l.Sign(sender)
	return l
}

func TestTheFullestListComesBackAsItWent(t *testing.T) {
	want := signedList(wire.MaxListTopics)
	if got, err := wire.ParseAdvert(want.Bytes(), nil); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%+v came back as %+v, %v", want, got, err)
	}
}

func TestTheFullestAdvertKeepsItsUsesPatternsAndQueues(t *testing.T) {
	want := &wire.NodeAdvert{
		Addresses: slices.Repeat([]string{strings.Repeat("x", wire.MaxAddressBytes)}, wire.MaxAddresses), Links: make([]identity.Node, wire.MaxLinks),
		Patterns: slices.Repeat([]wire.PatternUse{{Pattern: strings.Repeat("x", 255), Use: wire.LeavesFollow}}, wire.MaxPatterns), Hub: true,
	}
	var topics []wire.TopicUse
	for i := range wire.TopicKey(wire.MaxTopics) {
		topics = append(topics, wire.TopicUse{Key: i << 50, Use: wire.LeavesFollow | wire.HasValues}, wire.TopicUse{Key: i<<50 | 1, Use: wire.LeavesHold})
	}
	want.SetTopics(topics)
	for i := range wire.QueueKey(wire.MaxQueues) {
		want.Queues = append(want.Queues, i<<55|2)
	}
	if err := want.Sign(sender); err != nil {
		t.Fatal(err)
	}
	advert, err := wire.ParseAdvert(want.Bytes(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := advert.(*wire.NodeAdvert); !slices.Equal(got.Topics(), topics) || !slices.Equal(got.Patterns, want.Patterns) || !slices.Equal(got.Queues, want.Queues) || !got.Hub {
		t.Fatalf("an advert of %d bytes lost some of what it said", len(want.Bytes()))
	}
}

// FuzzLoadTopics needs no signatures, since LoadAdvert checks all else. It takes each body for a list's, and then for a node's.
func FuzzLoadTopics(f *testing.F) {
	node := sender.Node()
	f.Add(pb.Marshal(&pb.TopicList{Node: node[:], Number: 1, Version: 2, Topics: []byte("12345678\x01abcdefgh\x02")}))
	f.Add(pb.Marshal(&pb.NodeAdvert{Node: node[:], Follows: []uint64{2}, Holds: []uint64{1, 3}, Uses: []byte{8, 16, 1}, Patterns: [][]byte{[]byte("\x01logs.>"), {1}}}))
	f.Fuzz(func(t *testing.T, body []byte) {
		signed := &pb.Signed{Body: body, Sig: make([]byte, 64)}
		if advert, err := wire.LoadAdvert(pb.Marshal(&pb.Advert{Kind: &pb.Advert_List{List: signed}})); err == nil {
			l := advert.(*wire.TopicList)
			if l.Number >= wire.MaxLists || len(l.Topics) > wire.MaxListTopics || len(body) > record.MaxSmallBytes || !slices.IsSortedFunc(l.Topics, wire.CompareUses) {
				t.Fatalf("%+v was taken", l)
			}
		}
		if advert, err := wire.LoadAdvert(pb.Marshal(&pb.Advert{Kind: &pb.Advert_Node{Node: signed}})); err == nil {
			a, seen := advert.(*wire.NodeAdvert), &wire.NodeAdvert{}
			seen.SetTopics(a.Topics())
			if !slices.Equal(seen.Follows, a.Follows) || !slices.Equal(seen.Holds, a.Holds) {
				t.Fatalf("by the uses %v, version 1 and version 2 differ on what is followed: %v and %v", a.Uses, a.Follows, seen.Follows)
			}
		}
	})
}
