package protocol

import (
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// forkQuiet is how long after one fork of a topic the same publisher's next
// goes unrecorded. Two live copies of a key fork at every run.
const forkQuiet = 60 * second

// checkFork compares a run with what the log holds under the same seqs. A fork
// does not stop the run: nodes go on by seq, so that every dep can still be met.
func (t *topic) checkFork(c *journal.Chain, run *messages.Run) {
	fork := messages.Conflict(c.Top.Head, run)
	if last := run.Last(); fork == nil && last < c.Top.Seq && last > c.Floor.Seq && t.forkIsNews(c, last) {
		if held := t.otherRunAt(c, run); held != nil {
			fork = messages.Conflict(run.Head(), held)
		}
	}
	if fork != nil {
		t.recordFork(fork)
	}
}

// otherRunAt returns the log's run that holds run's last seq, unless it is the same run.
func (t *topic) otherRunAt(c *journal.Chain, run *messages.Run) *messages.Run {
	var entries []*journal.Entry
	var held *messages.Run
	pos, err := t.log.Find(c, run.Last())
	if err == nil {
		entries, err = t.log.Entries(pos)
	}
	if err == nil && entries[0].Kind == journal.Events && entries[0].Spans[0].To.Head.Ref != run.Head().Ref {
		held, err = t.log.Run(entries[0])
	}
	if err != nil {
		t.n.readFailed(t, err)
	}
	return held
}

func (t *topic) forkIsNews(c *journal.Chain, seq uint64) bool {
	return c.Fork.Seq == 0 || seq > c.Fork.Seq && t.n.now-t.forkAt > forkQuiet
}

// recordFork puts a proof in the log, where readers and children find it, and tells the parents.
func (t *topic) recordFork(fork *messages.Fork) {
	c := t.log.Chain(fork.Head.Publisher)
	if c == nil || !t.forkIsNews(c, fork.Head.Seq) || t.n.Health() != nil {
		return
	}
	t.n.cfg.Log.Error("fork: "+fork.String(), "topic", t.id)
	before := t.log.Bytes
	t.forkPos = t.log.End
	t.log.AppendFork(c, fork, t.n.now)
	t.n.retained += t.log.Bytes - before
	t.forkAt = t.n.now
	for _, p := range t.parents {
		p.link.send(fork)
	}
	t.touch()
}

// repeatFork sends the latest proof to a child that returns, whose feed may start after it.
func (t *topic) repeatFork(l *link) {
	if t.forkAt == 0 || t.forkPos < t.log.First {
		return
	}
	var fork *messages.Fork
	entries, err := t.log.Entries(t.forkPos)
	if err == nil {
		fork, err = t.log.Fork(entries[0])
	}
	if err != nil {
		t.n.readFailed(t, err)
		return
	}
	l.send(fork)
}
