package value

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

var topic, _, _ = identity.NamedTopic("prices")

// writer is a publisher, and the row that its node has.
type writer struct {
	key  identity.Key
	prev messages.Ref
	row  Row
}

func (w *writer) put(t *testing.T, at int64, put *pb.Put) *Version {
	t.Helper()
	attributes, _ := messages.NewAttributes("k", nil)
	m := messages.EngineMessage{Dst: messages.ToTopic(topic), ID: 1, Attributes: record.WithPut(attributes, put)}
	run, err := messages.SealRun(w.key, messages.RunHeader{Topic: topic, Prev: w.prev, Time: max(at, w.prev.Time+1)}, []messages.EngineMessage{m})
	if err != nil {
		t.Fatal(err)
	}
	v, err := Verify(topic, &pb.Versions_Version{Event: run.Event(0).Bytes()}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	w.prev = run.Head().Ref
	w.row, _ = w.row.With(Rules{}, v)
	return v
}

func (w *writer) next(t *testing.T, at int64) *Version {
	return w.put(t, at, w.row.NextPut(w.key.Engine()))
}

func newWriters(count int) (writers []*writer) {
	for i := range count {
		writers = append(writers, &writer{key: identity.KeyFromSeed([32]byte{byte(i), 1})})
	}
	return writers
}

func rowOf(versions ...*Version) (row Row) {
	for _, v := range versions {
		row, _ = row.With(Rules{}, v)
	}
	return row
}

func TestARowIsTheVersionsThatNoOtherHadInAnyOrder(t *testing.T) {
	for seed := range uint64(40) {
		random, writers := rand.New(rand.NewPCG(seed, 0)), newWriters(4)
		var all []*Version
		had := map[messages.ID]bool{}
		for range 25 {
			w := writers[random.IntN(len(writers))]
			for i := 0; i < random.IntN(4) && len(all) > 0; i++ {
				w.row, _ = w.row.With(Rules{}, all[random.IntN(len(all))])
			}
			for _, v := range w.row.Versions {
				had[v.ID] = true
			}
			all = append(all, w.next(t, 1+random.Int64N(1000)))
		}
		want := rowOf(all...)
		for _, v := range all {
			if held := slices.Contains(want.Versions, v); held == had[v.ID] {
				t.Fatalf("seed %d: a version that another had: %v, is in the row: %v", seed, had[v.ID], held)
			}
		}
		for range 5 {
			random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			if !rowOf(all...).Same(want) {
				t.Fatalf("seed %d: the row depends on the order", seed)
			}
		}
	}
}

func TestAPutReplacesAVersionFromMoreWritersAgoThanItCanName(t *testing.T) {
	var all []*Version
	for i, w := range newWriters(3 * MaxVersions) {
		w.row = rowOf(all...)
		all = append(all, w.next(t, int64(1+i)))
	}
	last := all[len(all)-1]
	if put, _, _ := record.CutPut(last.Body.Attributes); len(put) > record.MaxPutBytes || len(last.put.Replaces) != MaxVersions {
		t.Fatalf("it names %d versions in %d bytes", len(last.put.Replaces), len(put))
	}
	for i, old := range all[:len(all)-1] {
		if !rowOf(old, last).Same(rowOf(last)) {
			t.Fatalf("version %d is not replaced", i)
		}
	}
}

func TestTheLargestPutFitsItsLimit(t *testing.T) {
	put := &pb.Put{Generation: math.MaxUint64}
	for range MaxVersions {
		put.Replaces = append(put.Replaces, &pb.Put_Replaced{Publisher: 1, Seq: math.MaxUint64, Generation: math.MaxUint64})
	}
	if v := newWriters(1)[0].put(t, 1, put); v.Key != "k" {
		t.Fatalf("the key is %q", v.Key)
	}
}

func TestNobodyCanLockAKey(t *testing.T) {
	writers := newWriters(2)
	liar, honest := writers[0], writers[1]
	lock := liar.put(t, 1<<61, &pb.Put{Generation: math.MaxUint64, Replaces: []*pb.Put_Replaced{{Publisher: shortKey(honest.key.Engine()), Seq: math.MaxUint64}}})
	honest.row = rowOf(lock)
	if next := honest.next(t, 1); !rowOf(next, lock).Same(rowOf(next)) {
		t.Fatal("the next put does not replace it")
	}
}

func TestAPutReplacesEveryVersionOfAPublisherThatHadLostItsTable(t *testing.T) {
	writers := newWriters(2)
	forgetful, other := writers[0], writers[1]
	other.row = rowOf(forgetful.put(t, 1, &pb.Put{Generation: 3}), forgetful.put(t, 2, &pb.Put{Generation: 1}))
	if next := other.next(t, 3); !other.row.Same(rowOf(next)) {
		t.Fatalf("%d versions are left", len(other.row.Versions))
	}
}

func TestTheHighestGenerationDoesNotDependOnTheOrder(t *testing.T) {
	writers := newWriters(2)
	x1, x2 := writers[0].put(t, 1, &pb.Put{Generation: math.MaxUint64}), writers[0].next(t, 2)
	writers[1].row = rowOf(x2)
	if y := writers[1].next(t, 3); !rowOf(y, x2, x1).Same(rowOf(y)) || !rowOf(x1, x2, y).Same(rowOf(y)) {
		t.Fatal("an earlier version is left")
	}
}

func TestALaterRevocationCanLetAVersionStand(t *testing.T) {
	w := newWriters(1)[0]
	w.next(t, 1)
	for lastSeq, want := range []Gone{Revoked, ""} {
		revocation := &messages.TopicAdvert{State: messages.AdvertRevoked, LastSeq: uint64(lastSeq)}
		w.row, _ = w.row.With(Rules{Revoked: map[identity.Engine]*messages.TopicAdvert{w.key.Engine(): revocation}})
		if got := w.row.Versions[0].Gone; got != want {
			t.Fatalf("after a revocation at seq %d it is %q", lastSeq, got)
		}
	}
}

func TestTheLargestRowFitsAPage(t *testing.T) {
	const grantBytes = 4 << 10 // more than any
	if MaxVersions*(MaxProofBytes+grantBytes) > wire.MaxVersionsBytes {
		t.Fatal("a holder could be disconnected for serving it")
	}
}

func TestARowKeepsTheBestOfTooManyConflicts(t *testing.T) {
	var all []*Version
	for i, w := range newWriters(MaxVersions + 3) {
		all = append(all, w.next(t, int64(1+i)))
	}
	row, leftOut := Row{}.With(Rules{}, all...)
	if leftOut != 3 || len(row.Versions) != MaxVersions || row.Versions[0] != all[len(all)-1] {
		t.Fatalf("it keeps %d and leaves out %d", len(row.Versions), leftOut)
	}
	settler := &writer{key: identity.NewKey(), row: row}
	if next := settler.next(t, 100); !rowOf(append(all, next)...).Same(rowOf(next)) || !rowOf(next, all[0]).Same(rowOf(next)) {
		t.Fatal("the next put does not settle them all")
	}
}
