package journal

import (
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/memory"
	"github.com/hearsay/hearsay/internal/protocol/job"
)

// Disk gathers the changes to all of a node's logs into commits.
type Disk struct {
	// Bytes is what all the logs retain.
	Bytes int64
	Rows  Rows

	store  engine.Store // only read; nil keeps everything in memory
	loaded cache
	// chargesMemory says that the logs are in memory and under a budget, so that retention counts what a run takes there.
	chargesMemory bool

	next  Commit
	dirty []*Log

	// Recent entries stay in memory, oldest first out, so that live traffic never reads the store.
	recent      []recentEntry
	recentBytes int64
	cacheBytes  int64
}

type recentEntry struct {
	log  *Log
	pos  uint64
	size int64
}

// Commit is a set of writes for the store, and what follows once they are durable.
type Commit struct {
	Writes []engine.Write

	bytes int64
	ends  []logEnd
	rows  []*row
}

type logEnd struct {
	log *Log
	end uint64
}

// NewDisk returns the disk for store, which may be nil. It keeps cacheBytes of the latest stored entries in memory.
func NewDisk(store engine.Store, budget memory.Budget, cacheBytes int64) *Disk {
	d := &Disk{store: store, loaded: cache{limit: budget.Cache()}, chargesMemory: store == nil && budget != 0, cacheBytes: cacheBytes}
	d.Rows = newRows(d)
	return d
}

// Charge returns what retention counts for a run of so many bytes and events.
func (d *Disk) Charge(bytes, events int) int64 {
	if d.chargesMemory {
		return int64(bytes+spanOverhead) + decodedBytes(bytes, events)
	}
	return int64(bytes + spanOverhead)
}

// InMemory returns about how many bytes of the logs are in memory.
func (d *Disk) InMemory() int64 {
	if d.store == nil {
		return d.Bytes
	}
	return d.recentBytes + d.loaded.bytes
}

// Durable reports whether there is a store.
func (d *Disk) Durable() bool { return d.store != nil }

// Put adds a write to the next commit.
func (d *Disk) Put(key, value []byte) { d.write(engine.Write{Key: key, Value: value}) }

// Delete adds a deletion to the next commit.
func (d *Disk) Delete(key []byte) { d.write(engine.Write{Key: key, Delete: true}) }

func (d *Disk) deleteRange(start, end []byte) {
	d.write(engine.Write{Key: start, End: end, Delete: true})
}

func (d *Disk) write(w engine.Write) {
	if d.store != nil {
		d.next.Writes = append(d.next.Writes, w)
		d.next.bytes += int64(len(w.Key) + len(w.Value))
	}
}

// Scan visits the stored keys that start with prefix, and stops at the first error. It is for a node's start, and for jobs.
func (d *Disk) Scan(prefix []byte, visit func(key, value []byte) error) error {
	if d.store == nil {
		return nil
	}
	var failure error
	err := d.store.Scan(prefix, after(prefix), func(key, value []byte) bool {
		failure = visit(key[len(prefix):], value)
		return failure == nil
	})
	if err != nil {
		return err
	}
	return failure
}

// ScanByTopic is Scan for the keys of one kind that TopicKey made. A record that visit refuses is damaged.
func (d *Disk) ScanByTopic(kind byte, visit func(topic identity.Topic, subject, value []byte) (ok bool)) error {
	return d.Scan([]byte{kind}, func(key, value []byte) error {
		var decoder wire.Decoder
		split := min(len(identity.Topic{}.Bytes()), len(key))
		if topic := decoder.Topic(key[:split]); decoder.Err != nil || !visit(topic, key[split:], value) {
			return Damaged("the record %c %x", kind, key)
		}
		return nil
	})
}

// Backlog returns the bytes that wait for the next commit.
func (d *Disk) Backlog() int64 { return d.next.bytes + d.Rows.changedBytes }

// Dirty reports whether there is anything to commit.
func (d *Disk) Dirty() bool {
	return len(d.dirty) > 0 || len(d.next.Writes) > 0 || d.Rows.changedBytes >= lazyBytes
}

// Take returns all changes since the last Take. Commits must be stored, and passed to Done, in order.
func (d *Disk) Take() *Commit {
	for _, l := range d.dirty {
		d.save(l)
		d.next.ends = append(d.next.ends, logEnd{l, l.End})
	}
	d.next.rows = d.Rows.take()
	commit := d.next
	clear(d.dirty)
	d.next, d.dirty = Commit{}, d.dirty[:0]
	return &commit
}

// Done records that commit is durable, and calls synced for each log in it.
func (d *Disk) Done(commit *Commit, synced func(*Log)) {
	// Eviction comes first, so that what this commit shows to readers is still in memory when they come for it.
	for d.recentBytes > d.cacheBytes {
		oldest := d.recent[0]
		if oldest.pos >= oldest.log.Synced && !oldest.log.dropped {
			break
		}
		oldest.log.evictThrough(oldest.pos)
		d.recentBytes -= oldest.size
		d.recent[0], d.recent = recentEntry{}, d.recent[1:]
	}
	d.Rows.evict(commit.rows)
	for _, e := range commit.ends {
		if !e.log.dropped {
			e.log.syncTo(e.end)
			synced(e.log)
		}
	}
}

// read returns the job that puts answers from l's records in the cache.
func (d *Disk) read(ask func(storedLog) []answer, l *Log) error {
	stored := storedLog{d.store, keys(l.ID), l}
	return &job.Job{Kind: job.Read, Do: func() func() {
		answers := ask(stored)
		return func() { d.loaded.add(answers, len(l.Chains)) }
	}}
}

// RetryFailedReads has the store asked again for what it failed to read, unless that was damaged.
func (d *Disk) RetryFailedReads() { d.loaded.forgetFailures() }
