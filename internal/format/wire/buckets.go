package wire

import "slices"

const (
	// MaxBuckets is the most in Buckets.
	MaxBuckets = 1 << 14
	// perBucket balances the sums that are always sent against the items that each difference costs.
	perBucket = 16
)

// Buckets sum up a set, so that two nodes that have nearly the same one need only exchange a few of its parts.
// An item counts in the bucket that its key picks. The node that sends them chooses how many there are.
type Buckets []uint64

// BucketsFor returns empty buckets for about so many items.
func BucketsFor(items int) Buckets { return make(Buckets, min(items/perBucket+1, MaxBuckets)) }

// Index returns the bucket of a key.
func (b Buckets) Index(key uint64) uint32 { return uint32(key % uint64(len(b))) }

// Add counts an item.
func (b Buckets) Add(key, item uint64) { b[b.Index(key)] += item }

// Differing lists the buckets in which other, which has as many, differs.
func (b Buckets) Differing(other Buckets) (indexes []uint32) {
	for i := range b {
		if b[i] != other[i] {
			indexes = append(indexes, uint32(i))
		}
	}
	return indexes
}

// Mix folds numbers into one, with the finishing step of SplitMix64. It is for noticing change, and resists no attack.
func Mix(numbers ...uint64) (x uint64) {
	for _, n := range numbers {
		x += n + 0x9e3779b97f4a7c15
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		x ^= x >> 31
	}
	return x
}

func (d *Decoder) buckets(sums []uint64) Buckets {
	d.require(len(sums) <= MaxBuckets, "too many buckets")
	return sums
}

// chosenBuckets checks some indexes into so many buckets.
func (d *Decoder) chosenBuckets(count uint32, indexes []uint32) (int, []uint32) {
	beyond := func(i uint32) bool { return i >= count }
	d.require(count <= MaxBuckets && len(indexes) <= int(count) && !slices.ContainsFunc(indexes, beyond), "there is no such bucket")
	return int(count), indexes
}
