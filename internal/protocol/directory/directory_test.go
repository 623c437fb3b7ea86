package directory_test

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/messages"
)

var owned = identity.OwnedTopic(identity.KeyFromSeed([32]byte{1}))

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func add(d *directory.Directory, advert wire.Advert) directory.Result {
	_, result := d.Add(advert, 0, false)
	return result
}

func key(advert wire.Advert) wire.AdvertKey { return directory.ListingOf(advert).Key }

func TestOnlyAHigherRankReplaces(t *testing.T) {
	d, publisher := directory.New(), identity.Engine{7}
	var newest *messages.TopicAdvert
	for _, step := range []struct {
		version uint64
		state   messages.AdvertState
		rank    uint64
		want    directory.Result
	}{
		{5, messages.AdvertActive, 5, directory.Added},
		{5, messages.AdvertWithdrawn, 5, directory.Stale},
		{4, messages.AdvertActive, 4, directory.Stale},
		{math.MaxUint64, messages.AdvertActive, 1<<63 - 1, directory.Added},
		{1, messages.AdvertRevoked, 1<<63 + 1, directory.Added},
		{math.MaxUint64, messages.AdvertActive, 1<<63 - 1, directory.Stale},
		{2, messages.AdvertRevoked, 1<<63 + 2, directory.Added},
	} {
		advert := &messages.TopicAdvert{Topic: owned, Publisher: publisher, Version: step.version, State: step.state}
		sum := sha256.Sum256(slices.Concat([]byte("t"), owned.Bytes(), publisher[:]))
		want := wire.Listing{Key: wire.AdvertKey(sum[:16]), Rank: step.rank}
		equal(t, "Lacks", d.Lacks(want), step.want == directory.Added)
		listing, result := d.Add(advert, 0, false)
		equal(t, "listing", listing, want)
		if equal(t, "result", result, step.want); result == directory.Added {
			newest = advert
		}
		equal(t, "Grant", d.Grant(owned, publisher), newest)
	}
}

func TestAFullDirectoryTakesOnlyUpdatesAndUrgentAdverts(t *testing.T) {
	for limit, advert := range map[int]func(i int, version uint64) wire.Advert{
		directory.MaxNodes: func(i int, version uint64) wire.Advert { return &wire.NodeAdvert{Node: id(i), Version: version} },
		directory.MaxAdverts: func(i int, version uint64) wire.Advert {
			return &messages.EngineAdvert{Engine: identity.Engine{byte(i >> 16), byte(i >> 8), byte(i)}, Version: version}
		},
	} {
		d := directory.New()
		for i := range limit {
			if add(d, advert(i, 1)) != directory.Added {
				t.Fatalf("advert %d of %d was refused", i, limit)
			}
		}
		equal(t, "one more", add(d, advert(limit, 1)), directory.Full)
		equal(t, "an update", add(d, advert(0, 2)), directory.Added)
		_, result := d.Add(advert(limit, 1), 0, true)
		equal(t, "an urgent one", result, directory.Added)
	}
}

func TestBytesAreBounded(t *testing.T) {
	large := wire.NodeAdvert{Version: 1, Created: time.Unix(1, 0)}
	for i := range wire.MaxTopics {
		large.Follows = append(large.Follows, wire.TopicKey(i+1))
	}
	if err := large.Sign(identity.KeyFromSeed([32]byte{2})); err != nil {
		t.Fatal(err)
	}
	large.Follows = nil // which spares the index
	// The directory verifies nothing, so copies can share the bytes. Urgent ones pass the bound on nodes.
	d, fit := directory.New(), directory.MaxBytes/len(large.Bytes())
	copyFor := func(i int, version uint64) *wire.NodeAdvert {
		advert := large
		advert.Node, advert.Version = id(i), version
		return &advert
	}
	for i := range fit {
		d.Add(copyFor(i, 1), 0, true)
	}
	d.Add(&wire.NodeAdvert{Node: id(fit), Version: 1}, 0, true)
	equal(t, "an update that grows", add(d, copyFor(fit, 2)), directory.Full)
	equal(t, "one of the same size", add(d, copyFor(0, 2)), directory.Added)
	equal(t, "one that shrinks", add(d, &wire.NodeAdvert{Node: id(0), Version: 3}), directory.Added)
	equal(t, "growth into that room", add(d, copyFor(fit, 2)), directory.Added)
}

func TestANamedTopicKeepsTheSameAdvertsInAnyOrder(t *testing.T) {
	named, _, _ := identity.NamedTopic("chat")
	var adverts []*messages.TopicAdvert
	for i := range 45 {
		adverts = append(adverts, &messages.TopicAdvert{Topic: named, Publisher: identity.Engine(id(i)), Version: uint64(1 + i/10)})
	}
	slices.SortFunc(adverts, func(a, b *messages.TopicAdvert) int {
		if a.Version != b.Version {
			return int(b.Version) - int(a.Version)
		}
		x, y := key(a), key(b)
		return slices.Compare(y[:], x[:])
	})
	falling, rising := directory.New(), directory.New()
	for i, advert := range adverts {
		equal(t, "is taken", add(falling, advert) == directory.Added, i < 32)
		equal(t, "a higher one", add(rising, adverts[len(adverts)-1-i]), directory.Added)
	}
	for i, advert := range adverts {
		equal(t, "is kept", []bool{falling.Get(key(advert)) != nil, rising.Get(key(advert)) != nil}, []bool{i < 32, i < 32})
	}
}

func TestSweepDropsWhatHasLongBeenDead(t *testing.T) {
	const lapse = int64(10 * time.Minute)
	other := identity.OwnedTopic(identity.KeyFromSeed([32]byte{2}))
	self := &wire.NodeAdvert{Node: id(0), Version: 3, Holds: []wire.TopicKey{wire.KeyOf(owned)}}
	deletion := &messages.TopicAdvert{Topic: other, Version: 4, State: messages.AdvertDeleted}
	live := []wire.Advert{
		self, deletion,
		&messages.EngineAdvert{Engine: identity.Engine{1}, Node: id(0), Version: 5},
		&messages.TopicAdvert{Topic: owned, Publisher: identity.Engine{1}, Version: 6},
	}
	dead := []wire.Advert{
		&wire.NodeAdvert{Node: id(1), Version: 1},
		&messages.EngineAdvert{Engine: identity.Engine{2}, Node: id(1), Version: 1},
		&messages.TopicAdvert{Topic: other, Publisher: identity.Engine{1}, Version: 1},
	}
	pinned := &wire.NodeAdvert{Node: id(2), Version: 1}
	all := slices.Concat(live, []wire.Advert{pinned}, dead)
	var want uint64
	for _, advert := range live {
		l := directory.ListingOf(advert)
		want += (binary.BigEndian.Uint64(l.Key[:8]) ^ l.Rank) * (binary.BigEndian.Uint64(l.Key[8:]) | 1)
	}
	fill := func() *directory.Directory {
		d := directory.New()
		for _, advert := range all {
			add(d, advert)
		}
		d.Pin(key(pinned), true)
		return d
	}
	kept := func(d *directory.Directory) []wire.Advert {
		return slices.DeleteFunc(slices.Clone(all), func(a wire.Advert) bool { return d.Get(key(a)) == nil })
	}

	alone := func(d *directory.Directory) directory.Scene { return directory.Scene{Graph: d.Graph(self, nil)} }

	d := fill()
	digest, _ := d.Sweep(alone(d), lapse, false)
	equal(t, "digest", digest.All, want)
	equal(t, "kept for 10 minutes", kept(d), all)
	d.Sweep(alone(d), lapse+1, false)
	equal(t, "kept for longer", kept(d), all[:len(live)+1])

	d = fill()
	d.Sweep(alone(d), int64(3*time.Second), true)
	equal(t, "kept when room is short", kept(d), []wire.Advert{self, live[2], live[3], pinned})

	d = fill()
	equal(t, "offers while all are young", len(d.Offers(d.Listings(), alone(d), 0)), len(all))
	equal(t, "later offers", len(d.Offers(d.Listings(), alone(d), lapse)), len(live)+1)
	back := directory.Scene{Graph: d.Graph(self, []identity.Node{id(1)})}
	_, revived := d.Sweep(back, lapse, false)
	equal(t, "revived", revived, []wire.AdvertKey{key(dead[0]), key(dead[1])})
	_, revived = d.Sweep(back, lapse, false)
	equal(t, "revived again", revived, nil)
}
