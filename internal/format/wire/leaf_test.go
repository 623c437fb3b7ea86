package wire_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
)

var (
	hubProfile  = &wire.Profile{Node: sender.Node(), Name: "office", Epoch: 1, Protocol: 2, Stores: true}
	leafProfile = &wire.Profile{Node: sender.Node(), Publisher: sender.Engine(), Name: "shop", Epoch: 3, Protocol: 2, Temporary: true, Leaf: true, Queues: []wire.QueueKey{4, 1 << 63}}
	leafFrames  = []wire.Frame{
		&wire.Welcome{Hub: hubProfile, Buckets: wire.Buckets{0, 1 << 63}, Refusal: "no room"},
		&wire.Reach{Nodes: 50},
		&wire.Interest{Standby: true},
		&wire.Interest{Selectors: []wire.Selector{}}, // which ends the earlier ones, where nil keeps them
		&wire.Interest{
			Leaf: leafProfile, Compares: true, Buckets: 3, Cleared: []uint32{2}, Topics: []wire.LeafTopic{{Topic: chat, Use: wire.Follows | wire.Publishes}, {Topic: chat}},
			Selectors: []wire.Selector{{Topic: chat}, {Pattern: "logs.>", Owned: true, Tags: []string{"red"}, Publishers: []identity.Engine{sender.Engine(), {1}}}},
		},
		&wire.Routed{Path: direct, Body: &wire.Lookup{}},
		&wire.Routed{Path: direct, Body: &wire.Lookup{Subject: wire.Subject{Topic: chat}, All: true, Sum: 5}},
		&wire.Routed{Path: direct, Body: &wire.Found{}},
		&wire.Routed{Path: direct, Body: &wire.Found{
			Subject: wire.Subject{Key: far}, All: true, Partial: true, Sum: 6, Base: 7,
			Nodes: []wire.FoundNode{{Profile: hubProfile, Use: wire.Holds}, {Profile: leafProfile, Since: -8, Offline: true, Reason: "it has gone silent"}},
		}},
		&wire.Cut{Topic: chat, PublisherOffline: true, PublisherJustLeft: true},
	}
	restFrames = []wire.Frame{
		&wire.Heads{Topic: chat, Sum: 1<<63 + 1},
		&wire.Rest{Topic: chat, ID: 1, Sum: 3},
		&wire.Rest{Topic: chat, ID: 1, Sum: 3, FromParent: true},
		&wire.Wake{Topic: chat},
		&wire.RestDigest{Buckets: wire.Buckets{0, 1 << 63}},
		&wire.RestList{Buckets: 2, Differing: []uint32{1}, Items: []uint64{4, 1 << 63}},
		&wire.Digest{Buckets: wire.Buckets{0, 1 << 63}},
	}
)

func TestEveryFieldOfTheFramesOfLeavesAndOfRestSurvives(t *testing.T) {
	for _, want := range slices.Concat(leafFrames, restFrames) {
		if got, err := reader(t, encode(want)).Read(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%#v came back as %#v, %v", want, got, err)
		}
	}
}

// The limits on a frame's bytes and fields must leave room for all that its own limits allow.
func TestTheFullestFramesOfLeavesAndOfRestAreTaken(t *testing.T) {
	long := strings.Repeat("x", 255)
	named := *leafProfile
	named.Name, named.Stores = long[:wire.MaxNameBytes], true
	for _, want := range []wire.Frame{
		&wire.Interest{
			Leaf: &named, Buckets: wire.MaxBuckets, Cleared: make([]uint32, wire.MaxBuckets),
			Topics:    slices.Repeat([]wire.LeafTopic{{Topic: chat, Use: wire.Follows}}, 2*wire.MaxLeafTopics),
			Selectors: slices.Repeat([]wire.Selector{{Pattern: long, Tags: slices.Repeat([]string{long}, wire.MaxSelectorTerms/wire.MaxSelectors)}}, wire.MaxSelectors),
		},
		&wire.Routed{Path: direct, Body: &wire.Found{
			Nodes: slices.Repeat([]wire.FoundNode{{Profile: &named, Use: wire.Follows, Since: 1, Offline: true, Reason: strings.Repeat("x", wire.MaxRefusal)}}, wire.MaxFound),
		}},
		&wire.RestList{Buckets: wire.MaxBuckets, Differing: make([]uint32, wire.MaxBuckets), Items: make([]uint64, wire.MaxRestItems)},
	} {
		if got, err := reader(t, encode(want)).Read(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("the fullest %T changed, or was refused: %v", want, err)
		}
	}
}

func TestFramesThatMustKeepTheirOrderShareALane(t *testing.T) {
	for name, frames := range map[string][]wire.Frame{
		"a parent's": {&wire.Heads{Topic: chat}, &wire.Rest{Topic: chat, FromParent: true}, &wire.Wake{Topic: chat}},
		"a child's":  {&wire.Subscribe{TopicRequest: request}, &wire.Rest{Topic: chat}, &wire.RestDigest{}},
		"a leaf's":   {&wire.Interest{}, &wire.Digest{}, &wire.Offer{}},
		"a hub's":    {&wire.Welcome{}, &wire.Digest{}, &wire.Offer{}},
	} {
		for _, frame := range frames[1:] {
			if wire.LaneOf(frame) != wire.LaneOf(frames[0]) {
				t.Errorf("%s %T can overtake its %T", name, frame, frames[0])
			}
		}
	}
}
