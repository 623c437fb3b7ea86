package store

import "github.com/cockroachdb/pebble/v2/vfs"

// zeros are written at once. A commit that is more than a quarter of them would gain less than writing twice costs.
var zeros [64 << 10]byte

// zeroer keeps zeros ahead of the small commits in a write-ahead log. A sync that makes a file longer must also
// write the file system's own records, and takes about twice as long as one that overwrites. Space that is only
// allocated would not help, since its first write changes those records too. Pebble takes zeros for the end of a log.
type zeroer struct {
	// length is where the zeros, or the old contents of a reused log, end. Synced is how much was written at the last sync.
	length, synced int64
}

// beforeSync is told how much of the file has been written.
func (z *zeroer) beforeSync(file vfs.File, written int64) error {
	commit := written - z.synced
	z.synced = written
	if written <= z.length || commit > int64(len(zeros))/4 {
		return nil
	}
	// A log that is seldom written stays small.
	n, err := file.WriteAt(zeros[:min(written, int64(len(zeros)))], written)
	z.length = written + int64(n)
	return err
}
