package workqueue

import (
	"encoding/binary"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// smallRecord is the most ranges and tries that are written whole with every commit.
const smallRecord = 64

// record keeps a queue's progress in the store. A commit writes only what it adds, until
// those additions outweigh the whole, so its cost does not grow with the jobs that wait.
type record struct {
	progress *progress
	// These have been added since the last commit.
	done, ackedGaps work.Set
	tries           map[work.Ref]struct{}
	// additions counts the records that follow the whole one, and added their ranges and tries.
	additions, added int
	// rewrite says that additions will not do: there is no whole record yet, or something has been taken out.
	rewrite, unsaved bool
}

func newRecord(p *progress) record {
	return record{progress: p, done: work.Set{}, ackedGaps: work.Set{}, tries: map[work.Ref]struct{}{}, rewrite: true}
}

// load takes the whole record, and then each addition in turn. It reports whether that is intact.
func (r *record) load(raw []byte, whole bool) (intact bool) {
	var stored pb.StoredQueue
	p, d := r.progress, wire.Decoder{Err: proto.Unmarshal(raw, &stored)}
	if whole {
		p.selector, p.key = stored.Selector, wire.QueueKey(stored.Key)
	} else {
		r.additions++
	}
	maps.Copy(p.tries, work.DecodeTries(&d, stored.Tries, 0, p.topic.Env.Now+int64(work.MaxDelay)))
	done := work.DecodeSet(&d, stored.Done)
	forEachOf(done, p.tries, func(job work.Ref) { delete(p.tries, job) })
	for publisher, jobs := range done {
		p.done.add(publisher, jobs, maxOwnRanges)
	}
	for publisher, jobs := range work.DecodeSet(&d, stored.Told) {
		p.ackedGaps.add(publisher, jobs, maxRanges)
	}
	p.position, _ = messages.ParsePosition(stored.Position) // with none, it reads from the start
	return d.Err == nil
}

func (r *record) noteDone(jobs work.Set) {
	if r.saveSoon() {
		r.done.AddAll(jobs)
	}
}

func (r *record) noteAckedGaps(jobs work.Set) {
	if r.saveSoon() {
		r.ackedGaps.AddAll(jobs)
	}
}

func (r *record) noteTries(job work.Ref) {
	if r.saveSoon() {
		r.tries[job] = struct{}{}
	}
}

func (r *record) rewriteSoon() {
	r.rewrite = true
	r.saveSoon()
}

// saveSoon puts the record in the next commit, and reports whether that needs to know what was added.
func (r *record) saveSoon() bool {
	e := r.progress.topic.Env
	if !r.unsaved && e.Disk.Durable() {
		r.unsaved = true
		e.Storage.BeforeCommit(r.save)
	}
	// While the store fails, no commit is taken and the additions would grow without end.
	r.rewrite = r.rewrite || e.Storage.CommitErr() != nil
	return r.unsaved && !r.rewrite
}

func (r *record) save() {
	p := r.progress
	r.unsaved = false
	if p.removed {
		return
	}
	r.added += 1 + r.done.Ranges() + r.ackedGaps.Ranges() + len(r.tries)
	stored, key, tries := &pb.StoredQueue{Position: p.position.String()}, r.wholeKey(), map[work.Ref]work.Tries{}
	if size := p.done.ranges + p.ackedGaps.ranges + len(p.tries); r.rewrite || size <= smallRecord || r.added > size {
		r.deleteAdditions()
		maps.Copy(tries, p.tries)
		maps.Copy(tries, p.ifStopped)
		forEachOf(p.claims.tried, tries, func(job work.Ref) { delete(tries, job) })
		stored.Selector, stored.Key, stored.Done, stored.Told = p.selector, uint64(p.key), p.done.Proto(), p.ackedGaps.Proto()
	} else {
		key = r.additionKey(r.additions)
		r.additions++
		for job := range r.tries {
			if t, ok := p.ifStopped[job]; ok {
				tries[job] = t
			} else if t, ok := p.tries[job]; ok {
				tries[job] = t
			}
		}
		stored.Done, stored.Told = r.done.Proto(), r.ackedGaps.Proto()
	}
	stored.Tries = work.TriesProto(tries, 0)
	p.topic.Env.Disk.Put(key, pb.Marshal(stored))
	r.done, r.ackedGaps, r.tries, r.rewrite = work.Set{}, work.Set{}, map[work.Ref]struct{}{}, false
}

func (r *record) wholeKey() []byte {
	return journal.TopicKey(journal.KeyQueue, r.progress.topic.ID, []byte(r.progress.name))
}

func (r *record) additionKey(number int) []byte {
	return journal.TopicKey(journal.KeyQueueAddition, r.progress.topic.ID, append(binary.BigEndian.AppendUint64(nil, uint64(number)), r.progress.name...))
}

func (r *record) deleteAdditions() {
	for number := range r.additions {
		r.progress.topic.Env.Disk.Delete(r.additionKey(number))
	}
	r.additions, r.added = 0, 0
}

func (r *record) delete() {
	r.deleteAdditions()
	r.progress.topic.Env.Disk.Delete(r.wholeKey())
}
