package parttest

import (
	"maps"
	"slices"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol/job"
)

// Store is an engine.Store in memory. It fails the test if it is read other than by a job or a start.
type Store struct {
	// Reads counts the scans that jobs have made.
	Reads int

	t               *testing.T
	rows            map[string][]byte
	starting, inJob bool
}

// NewStore returns an empty store.
func NewStore(t *testing.T) *Store { return &Store{t: t, rows: map[string][]byte{}} }

// Starting lets start read the store.
func (s *Store) Starting(start func()) {
	s.starting = true
	start()
	s.starting = false
}

// Do does a job, which may read the store, and its finish, which may not.
func (s *Store) Do(j *job.Job) {
	s.inJob = j.Kind == job.Read
	finish := j.Do()
	s.inJob = false
	finish()
}

// Await makes a call until it asks for no job.
func (s *Store) Await(call func() error) error {
	err := call()
	for ; job.Of(err) != nil; err = call() {
		s.Do(job.Of(err))
	}
	return err
}

// Room implements engine.Store.
func (*Store) Room() error { return nil }

// Scan implements engine.Store.
func (s *Store) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	if s.inJob {
		s.Reads++
	} else if !s.starting {
		s.t.Fatalf("a step read the store, at key %q", start)
	}
	for _, key := range slices.Sorted(maps.Keys(s.rows)) {
		if key >= string(start) && (end == nil || key < string(end)) && !visit([]byte(key), slices.Clone(s.rows[key])) {
			break
		}
	}
	return nil
}

// Commit implements engine.Store.
func (s *Store) Commit(writes []engine.Write) error {
	for _, w := range writes {
		switch {
		case !w.Delete:
			s.rows[string(w.Key)] = w.Value
		case w.End == nil:
			delete(s.rows, string(w.Key))
		default:
			maps.DeleteFunc(s.rows, func(key string, _ []byte) bool { return key >= string(w.Key) && key < string(w.End) })
		}
	}
	return nil
}
