package values

import (
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// Load takes the tables from the store, at a node's start. It reads none of their rows.
func Load(disk *journal.Disk, ofLog func(id uint64) *Keeper) error {
	return disk.Scan([]byte{journal.KeyTable}, func(id, raw []byte) error {
		var p pb.StoredTable
		if len(id) != 8 || proto.Unmarshal(raw, &p) != nil || ofLog(binary.BigEndian.Uint64(id)) == nil {
			return journal.Damaged("the table of values of log %x", id)
		}
		k := ofLog(binary.BigEndian.Uint64(id))
		k.makeParts()
		t := &k.table
		t.next, t.changes, t.revocations, t.expiry, t.fetched = p.Next, p.Changes, p.Revocations, p.Expiry, p.Fetched
		t.usage = usage{p.Keys, p.Deletions, p.Conflicts, p.Bytes, p.DeletionBytes, p.Revoked}
		t.coverage.forgotten, t.coverage.lacksForgotten = p.Forgotten, p.LacksForgotten
		k.Shared.usage.add(t.usage, 1)
		return disk.Scan(journal.NumberedKey(journal.KeyCoverage, k.Topic.Log.ID), t.coverage.load)
	})
}

// save puts the table's state among the rows, so that it goes in the same commit as they do.
func (t *table) save() {
	u, c := &t.usage, &t.coverage
	c.save()
	t.unsaved = false
	t.topic.Env.Disk.Rows.Put(journal.NumberedKey(journal.KeyTable, t.topic.Log.ID), pb.Marshal(&pb.StoredTable{
		Next: t.next, Changes: t.changes, Revocations: t.revocations, Expiry: t.expiry, Fetched: t.fetched, Forgotten: c.forgotten, LacksForgotten: c.lacksForgotten,
		Keys: u.keys, Deletions: u.deletions, Conflicts: u.conflicts, Bytes: u.bytes, DeletionBytes: u.deletionBytes, Revoked: u.revoked,
	}))
}
