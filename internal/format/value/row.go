package value

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// MaxVersions is the most concurrent versions that a key keeps, and the most publishers whose versions a put names.
const MaxVersions = 32

// Row is the versions of one key that no other replaces. Its methods never modify it.
type Row struct {
	Key string
	// Versions has the winner first. It is empty for a key that has had no put.
	Versions []*Version
	// Change numbers the row's last change among those of its table.
	Change uint64
}

// HasValue reports whether the winner is a value, and not a deletion.
func (r Row) HasValue() bool { return len(r.Versions) > 0 && r.Versions[0].Gone == "" }

// HasRevoked reports whether any version is revoked.
func (r Row) HasRevoked() bool {
	return slices.ContainsFunc(r.Versions, func(v *Version) bool { return v.Gone == Revoked })
}

// Bytes returns about what the row takes in a store.
func (r Row) Bytes() (bytes int) {
	for _, v := range r.Versions {
		bytes += 64 + len(r.Key) + len(v.Proof) + len(v.Grant)
	}
	return bytes
}

// With returns the row once it also has the versions in news, and rules are applied. Past MaxVersions, it leaves out the last and counts them.
func (r Row) With(rules Rules, news ...*Version) (row Row, leftOut int) {
	var all []*Version
	for _, v := range slices.Concat(r.Versions, news) {
		if !slices.ContainsFunc(all, func(other *Version) bool { return other.ID == v.ID }) {
			all = append(all, v.judged(rules))
		}
	}
	r.Versions = slices.DeleteFunc(slices.Clone(all), func(v *Version) bool {
		return slices.ContainsFunc(all, func(other *Version) bool { return other != v && other.Replaces(v) })
	})
	if len(r.Versions) == 0 { // only a publisher that lies can close a circle
		r.Versions = all
	}
	slices.SortFunc(r.Versions, compare)
	leftOut = max(len(r.Versions)-MaxVersions, 0)
	r.Versions = r.Versions[:len(r.Versions)-leftOut]
	return r, leftOut
}

// Same reports whether both have the same versions, in the same state.
func (r Row) Same(other Row) bool {
	return slices.EqualFunc(r.Versions, other.Versions, func(a, b *Version) bool { return a.ID == b.ID && a.Gone == b.Gone })
}

// NextPut returns what a put of self needs in order to replace all of the row, and all that the row has replaced.
func (r Row) NextPut(self identity.Engine) *pb.Put {
	put := &pb.Put{Generation: 1}
	var all []*pb.Put_Replaced
	for _, v := range r.Versions {
		put.Generation = max(put.Generation, v.put.Generation, v.put.Generation+1) // the sum is 0 after the highest
		// A publisher that had lost its table can have several here, and its winner need not be its last.
		if i := indexOf(all, shortKey(v.Publisher)); i >= 0 {
			all[i].Seq, all[i].Generation = max(all[i].Seq, v.Seq), max(all[i].Generation, v.put.Generation)
		} else {
			all = append(all, &pb.Put_Replaced{Publisher: shortKey(v.Publisher), Seq: v.Seq, Generation: v.put.Generation})
		}
	}
	// What the versions say of others comes second, so that a false word cannot crowd out the versions themselves.
	direct := len(all)
	for _, v := range r.Versions {
		all = append(all, v.put.Replaces...)
	}
	slices.SortStableFunc(all[direct:], newestFirst)
	for _, next := range all {
		if next.Publisher != shortKey(self) && len(put.Replaces) < MaxVersions && indexOf(put.Replaces, next.Publisher) < 0 {
			put.Replaces = append(put.Replaces, next)
		}
	}
	slices.SortStableFunc(put.Replaces, newestFirst)
	return put
}

func indexOf(list []*pb.Put_Replaced, publisher uint64) int {
	return slices.IndexFunc(list, func(r *pb.Put_Replaced) bool { return r.Publisher == publisher })
}

func newestFirst(a, b *pb.Put_Replaced) int {
	return cmp.Or(cmp.Compare(b.Generation, a.Generation), cmp.Compare(b.Seq, a.Seq))
}

// Marshal encodes the row for the store.
func (r Row) Marshal() []byte {
	p := &pb.StoredValue{Change: r.Change}
	for _, v := range r.Versions {
		p.Versions = append(p.Versions, &pb.StoredValue_Version{Event: v.Proof, Id: v.ID[:], Grant: v.Grant, Gone: string(v.Gone)})
	}
	return pb.Marshal(p)
}

// Unmarshal undoes Marshal. It does not keep raw.
func Unmarshal(raw []byte, secret *private.Invitation) (Row, error) {
	var p pb.StoredValue
	d := wire.Decoder{Err: proto.Unmarshal(raw, &p)}
	row := Row{Change: p.Change}
	for _, stored := range p.Versions {
		v, err := Load(stored.Event, d.Key(stored.Id), stored.Grant, secret)
		if err != nil {
			return row, err
		}
		v.Gone, row.Key, row.Versions = Gone(stored.Gone), v.Key, append(row.Versions, v)
	}
	return row, d.Err
}
