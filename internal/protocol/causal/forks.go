package causal

import (
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// forkQuiet is how long after one fork of a topic the same publisher's next
// goes unrecorded. Two live copies of a key fork at every run.
const forkQuiet = 60 * env.Second

// maxUncheckedBytes bounds the repeated runs that wait to be compared. Further ones are only counted as replayed.
const maxUncheckedBytes = 2 << 20

// Forks catches publishers that signed two events under one seq. A fork does
// not stop a run: nodes go on by seq, so that every dep can still be met.
type Forks struct {
	Topic *topiclog.Topic
	// OnFork is given each proof that enters the log.
	OnFork func(*messages.Fork)

	// The latest proof since the node's start was recorded at that time and position.
	at  int64
	pos uint64
	// unchecked are the runs that wait for reads, to be compared with the log's.
	unchecked      []*messages.Run
	uncheckedBytes int
}

// check compares a run with what the log holds under the same seqs, now or after a read.
func (fs *Forks) check(run *messages.Run) {
	done := fs.compare(run)
	if !done && fs.uncheckedBytes < maxUncheckedBytes {
		fs.unchecked, fs.uncheckedBytes = append(fs.unchecked, run), fs.uncheckedBytes+len(run.Bytes())
	}
}

// compare is not done if it has had to start a read.
func (fs *Forks) compare(run *messages.Run) (done bool) {
	t := fs.Topic
	c, last := t.Log.Chain(run.Publisher()), run.Last()
	if c == nil {
		return true
	}
	fork := messages.Conflict(c.Top.Head, run)
	if fork == nil && last < c.Top.Seq && last > c.Floor.Seq && fs.isNews(c, last) {
		var held journal.Body
		e, err := t.Log.EntryOf(c, last)
		if err == nil && e.Kind == journal.Events && e.Spans[0].To.Head.Ref != run.Head().Ref {
			held, err = t.Log.Body(e)
		}
		switch {
		case t.StartRead(err):
			return false
		case err != nil:
			t.ReadFailed(err)
		case held.Run != nil:
			fork = messages.Conflict(run.Head(), held.Run)
		}
	}
	if fork != nil {
		fs.Record(fork)
	}
	return true
}

// Update finishes the checks that waited for reads.
func (fs *Forks) Update() {
	for len(fs.unchecked) > 0 && fs.compare(fs.unchecked[0]) {
		fs.uncheckedBytes -= len(fs.unchecked[0].Bytes())
		fs.unchecked[0], fs.unchecked = nil, fs.unchecked[1:]
	}
}

func (fs *Forks) isNews(c *journal.Chain, seq uint64) bool {
	return c.Fork.Seq == 0 || seq > c.Fork.Seq && fs.Topic.Env.Now-fs.at > forkQuiet
}

// Record puts a verified proof in the log, where readers and children find it.
func (fs *Forks) Record(fork *messages.Fork) {
	t := fs.Topic
	c := t.Log.Chain(fork.Head.Publisher)
	if c == nil || !fs.isNews(c, fork.Head.Seq) || t.Env.Storage.Health() != nil {
		return
	}
	t.Env.Log.Error("fork: "+fork.String(), "topic", t.ID)
	fs.at, fs.pos = t.Env.Now, t.Log.End
	t.Log.AppendFork(c, fork, t.Env.Now)
	fs.OnFork(fork)
	t.Touch()
}

// Latest returns the latest proof since the node's start, or nil. The error is that of reading it.
func (fs *Forks) Latest() (*messages.Fork, error) {
	log := fs.Topic.Log
	if fs.pos < log.First {
		return nil, nil
	}
	e, err := log.Entry(fs.pos)
	if err != nil {
		return nil, err
	}
	body, err := log.Body(e)
	return body.Fork, err
}

// Idle reports whether no run waits to be compared.
func (fs *Forks) Idle() bool { return len(fs.unchecked) == 0 }
