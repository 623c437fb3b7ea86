package protocol

import (
	"errors"
	"fmt"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// storage is the node's side of the dialogue with its store.
type storage struct {
	disk *journal.Disk
	// committing has been taken and is not yet durable.
	committing *journal.Commit
	// afterNext wait for the next commit, and afterThis for committing.
	afterNext, afterThis []func(error)
	dirtyReaders         []*Cursor
	awaiting             []*topic // served again when committing is durable, or makes room
	// roomErr, commitErr and damageErr each stop the node from taking events.
	roomErr, commitErr, damageErr error
	retained                      int64 // bytes in all logs
}

// Health says why the node cannot store events, or is nil.
func (n *Node) Health() error {
	switch {
	case n.commitErr != nil:
		return n.commitErr
	case n.damageErr != nil:
		return n.damageErr
	}
	return n.roomErr
}

// SetRoom takes the latest answer of the store's Room.
func (n *Node) SetRoom(err error) { n.setHealth(&n.roomErr, err) }

func (n *Node) setHealth(cause *error, err error) {
	// Topics act on the cause: a failed commit ends publishes that lack of room leaves waiting.
	if (*cause == nil) != (err == nil) {
		n.replanAll()
	}
	before := n.Health()
	*cause = err
	if after := n.Health(); (before == nil) != (after == nil) {
		if after != nil {
			n.cfg.Log.Error("cannot store events, so publishes are refused and peers are routed around this node", "err", after)
		} else {
			n.cfg.Log.Info("storing events again")
		}
		n.selfStale = true
	}
}

// Backlogged reports whether the store is so far behind that the caller should stop reading from peers.
func (n *Node) Backlogged() bool { return n.disk.Backlog() > maxBacklog && n.Health() == nil }

func (n *Node) hasCommit() bool {
	return n.committing != nil || n.disk.Dirty() || len(n.afterNext) > 0 || len(n.dirtyReaders) > 0
}

// TakeCommit returns the writes to store next, if there is a commit to make. The
// caller then reports the outcome to Committed. After a failure it gets the same writes again.
func (n *Node) TakeCommit() (writes []engine.Write, ok bool) {
	if !n.hasCommit() {
		return nil, false
	}
	if n.committing == nil {
		if n.Backlogged() {
			n.wakeAwaiting()
		}
		n.saveReaders()
		n.committing = n.disk.Take()
		n.afterThis, n.afterNext = n.afterNext, nil
	}
	return n.committing.Writes, true
}

// Committed takes the outcome of storing what TakeCommit returned.
func (n *Node) Committed(err error) {
	n.setHealth(&n.commitErr, err)
	waiting := n.afterThis
	if n.afterThis = nil; err != nil {
		waiting, n.afterNext = append(waiting, n.afterNext...), nil
	}
	for _, done := range waiting {
		n.call(func() { done(err) })
	}
	if err == nil {
		n.disk.Done(n.committing, func(l *journal.Log) { n.byTopic[l.Topic].touch() })
		n.committing = nil
	}
	n.wakeAwaiting()
}

func (n *Node) wakeAwaiting() {
	for _, t := range n.awaiting {
		t.awaitsCommit = false
		t.touch()
	}
	n.awaiting = nil
}

func (t *topic) awaitCommit() {
	if !t.awaitsCommit {
		t.awaitsCommit, t.n.awaiting = true, append(t.n.awaiting, t)
	}
}

// whenDurable calls done once all changes made so far are stored, or have failed to be.
func (n *Node) whenDurable(done func(error)) {
	if err := n.commitErr; err != nil {
		n.call(func() { done(err) })
		return
	}
	n.afterNext = append(n.afterNext, done)
}

// readFailed notes that the store did not give back what was written. It reports whether that is for good.
func (n *Node) readFailed(t *topic, err error) (damaged bool) {
	if n.refusals.Damaged++; isPowerOfTwo(n.refusals.Damaged) {
		n.cfg.Log.Error("cannot read the log", "topic", t.id, "err", err)
	}
	return errors.Is(err, engine.ErrDamaged)
}

// isPowerOfTwo thins out the log lines of a fault that repeats. Its counter has them all.
func isPowerOfTwo(count uint64) bool { return count&(count-1) == 0 }

func unconfirmed(err error) error {
	return fmt.Errorf("the events were signed but not confirmed as stored, so they may or may not be delivered: %w", err)
}
