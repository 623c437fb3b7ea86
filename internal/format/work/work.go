// Package work is what the Router, the PubSub engine and the members of a work queue say to each other about jobs:
// which are done, and how the others' deliveries have gone. A job is an event that its reader must acknowledge.
// spec/queues.md has the rules among nodes.
package work

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// Ref names a job within its topic.
type Ref struct {
	Publisher identity.Engine
	Seq       uint64
}

// Range returns the job's seq as a range.
func (r Ref) Range() seqs.Range { return seqs.Range{First: r.Seq, Last: r.Seq} }

// Compare orders refs by publisher, and then by seq.
func Compare(a, b Ref) int {
	return cmp.Or(bytes.Compare(a.Publisher[:], b.Publisher[:]), cmp.Compare(a.Seq, b.Seq))
}

// Ledger is a cursor whose durable reader counts acknowledgements one by one. One of a PubSub engine of the user's own may not be.
type Ledger interface {
	// Progress returns the events beyond the reader's position that are acknowledged, and the tries of others.
	Progress() (Set, map[Ref]Tries)
	// AckAhead acknowledges events beyond one that is not.
	AckAhead(identity.Engine, seqs.Range)
	// Passed says that the position has moved past a publisher's events up to seq.
	Passed(publisher identity.Engine, seq uint64)
	// SetTries stores a job's tries or, given the zero value, forgets them.
	SetTries(Ref, Tries)
}

// Queues is a PubSub engine that has work queues.
type Queues interface {
	// OpenQueue makes the node a member of a topic's queue, until RemoveDurable, and opens it for the node's workers.
	OpenQueue(context.Context, QueueOptions) (Queue, error)
}

// QueueOptions say which queue to open.
type QueueOptions struct {
	Topic          identity.Topic
	Name, Selector string
	// Key is the same on the nodes that share the jobs.
	Key wire.QueueKey
	// Wants, unless nil, says which events are jobs. The others count as done. Any goroutine may call it.
	Wants func(publisher identity.Engine, key string) bool
	// Unordered treats every job as if it had no key.
	Unordered bool
	// Wake is as for an engine.Cursor.
	Wake func()
}

// KeyOf returns the key of a queue that takes only those keys and publishers, which are in order.
func KeyOf(name string, keys []string, publishers []identity.Engine) wire.QueueKey {
	text := []byte(name + "\x00" + strings.Join(keys, " ") + "\x00")
	for _, publisher := range publishers {
		text = append(text, publisher[:]...)
	}
	sum := sha256.Sum256(text)
	return wire.QueueKey(binary.BigEndian.Uint64(sum[:]))
}

// Job is what a queue gives a worker: one event, with its tries so far, or a gap or a fork.
type Job struct {
	engine.Item
	Ref   Ref
	Tries Tries
	// Turn tells apart the times that one node's workers have taken the same job.
	Turn uint64
}

// Queue is one topic's queue, as the workers of one node have it.
type Queue interface {
	// Take returns a job that no other node has, or nil. After that, Wake is called when there may be one.
	Take() (*Job, error)
	// Begin stores what a job's tries are to be if the node stops before Done or Return.
	Begin(Ref, Tries)
	// Done and Return end a job that was taken. One that is returned goes to any node's worker.
	// Done also shows that the gaps and forks before it were seen. Until then they come again when the queue is next opened.
	Done(*Job)
	Return(Ref, Tries)
	// IsDone reports whether a job is known to have been done by a worker that no longer has it, or on another node.
	IsDone(Ref) bool
	// SetWorking says whether any worker of this node responds, and OthersWork reports that of other nodes.
	SetWorking(bool)
	OthersWork() bool
	// Lag counts the jobs that are not known to be done.
	Lag() uint64
	// Sync waits for the store.
	Sync(context.Context) error
	// Flush waits until what is done is stored and, for a second or so, until other members know.
	Flush(context.Context) error
	// Stop makes Take return io.EOF. Close also gives back the jobs that the node holds: each with its tries from Begin if it had that, and otherwise unchanged.
	Stop()
	Close()
}
