package env

import (
	"cmp"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// Storage hands out the node's writes, one commit at a time, and knows whether they succeed.
type Storage struct {
	env *Env
	// committing has been taken and is not yet durable.
	committing *journal.Commit
	// afterNext wait for the next commit, and afterThis for committing.
	afterNext, afterThis []func(error)
	beforeNext           []func()
	// taken counts the commits that have been taken.
	taken uint64
	// reserved is the size of the runs that are being signed.
	reserved int
	// roomErr, commitErr and damageErr each stop the node from taking events.
	roomErr, commitErr, damageErr error
}

// Health says why the node cannot store events, or is nil.
func (s *Storage) Health() error { return cmp.Or(s.commitErr, s.damageErr, s.roomErr) }

// CommitErr is the error of the latest commit.
func (s *Storage) CommitErr() error { return s.commitErr }

// SetRoom takes the latest answer of the store's Room.
func (s *Storage) SetRoom(err error) { s.setHealth(&s.roomErr, err) }

// SetDamaged stops the node from taking events for good.
func (s *Storage) SetDamaged(err error) { s.setHealth(&s.damageErr, err) }

func (s *Storage) setHealth(cause *error, err error) {
	// Topics act on the cause: a failed commit ends publishes that lack of room leaves waiting.
	if (*cause == nil) != (err == nil) {
		s.env.Agenda.ReplanAll()
	}
	before := s.Health()
	*cause = err
	switch after := s.Health(); {
	case (before == nil) == (after == nil):
		return
	case after != nil:
		s.env.Log.Error("cannot store events, so publishes are refused and peers are routed around this node", "err", after)
	default:
		s.env.Log.Info("storing events again")
	}
	s.env.AdvertStale = true
}

// Backlogged reports whether the store is so far behind that the node should stop reading from peers.
// The commit under way does not count, so the network fills one while the disk syncs the other.
func (s *Storage) Backlogged() bool {
	return s.env.Disk.Backlog() > s.env.Memory.Commit() && s.Health() == nil
}

// HasRoom reports whether the next commit has room for another run of this node.
func (s *Storage) HasRoom() bool {
	return s.env.Disk.Backlog()+int64(s.reserved) <= s.env.Memory.Commit()
}

// Reserve takes room for a run that is being signed.
func (s *Storage) Reserve(bytes int) { s.reserved += bytes }

// Release undoes Reserve.
func (s *Storage) Release(bytes int) {
	if !s.HasRoom() && s.reserved == bytes {
		s.env.Agenda.touchAwaiting()
	}
	s.reserved -= bytes
}

// Committing reports whether a commit is under way.
func (s *Storage) Committing() bool { return s.committing != nil }

// HasCommit reports whether TakeCommit has something.
func (s *Storage) HasCommit() bool {
	return s.Committing() || s.env.Disk.Dirty() || len(s.afterNext)+len(s.beforeNext) > 0
}

// Next returns the number of the commit that takes the changes made so far.
func (s *Storage) Next() uint64 { return s.taken + 1 }

// Stored reports whether the commit with that number is durable.
func (s *Storage) Stored(commit uint64) bool {
	return commit < s.taken || commit == s.taken && !s.Committing()
}

// BeforeCommit calls save just before the next commit is taken, so that many changes cost one write.
func (s *Storage) BeforeCommit(save func()) { s.beforeNext = append(s.beforeNext, save) }

// TakeCommit returns the writes to store next, if there is a commit to make. The
// caller then reports the outcome to Committed. After a failure it gets the same writes again.
func (s *Storage) TakeCommit() (writes []engine.Write, ok bool) {
	if !s.HasCommit() {
		return nil, false
	}
	if s.committing == nil {
		if !s.HasRoom() {
			s.env.Agenda.touchAwaiting()
		}
		for _, save := range s.beforeNext {
			save()
		}
		s.committing, s.taken = s.env.Disk.Take(), s.taken+1
		s.afterThis, s.afterNext, s.beforeNext = s.afterNext, nil, nil
	}
	return s.committing.Writes, true
}

// Committed takes the outcome of storing what TakeCommit returned.
func (s *Storage) Committed(err error) {
	s.setHealth(&s.commitErr, err)
	if err != nil {
		s.FailWaiters(err)
	} else {
		s.answer(&s.afterThis, nil)
		s.env.Disk.Done(s.committing, func(l *journal.Log) { s.env.Agenda.byTopic[l.Topic].Touch() })
		s.committing = nil
	}
	s.env.Agenda.touchAwaiting()
}

// WhenDurable calls done once all changes made so far are stored, or have failed to be.
func (s *Storage) WhenDurable(done func(error)) {
	s.afterNext = append(s.afterNext, done)
	if s.commitErr != nil {
		s.answer(&s.afterNext, s.commitErr)
	}
}

// FailWaiters gives err to all who wait in WhenDurable.
func (s *Storage) FailWaiters(err error) {
	s.answer(&s.afterThis, err)
	s.answer(&s.afterNext, err)
}

func (s *Storage) answer(waiters *[]func(error), err error) {
	for _, done := range *waiters {
		s.env.Call(func() { done(err) })
	}
	*waiters = nil
}
