package mqtt

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hearsay/hearsay/engine"
)

// keyPrefix starts the sessions' keys in the node's store. Those of its logs start with a lower-case letter.
const keyPrefix = 'M'

// store keeps the sessions' records beside the node's logs. The writes that come during one commit share the next.
type store struct {
	disk    engine.Store
	running sync.WaitGroup

	mu   sync.Mutex
	next *commit
	busy bool
}

// commit has at most one write for each session.
type commit struct {
	writes map[string]engine.Write
	done   chan struct{}
	err    error
}

func (s *store) each(visit func(key string, value []byte)) error {
	err := s.disk.Scan([]byte{keyPrefix}, []byte{keyPrefix + 1}, func(key, value []byte) bool {
		visit(string(key[1:]), value)
		return true
	})
	if err != nil {
		return fmt.Errorf("cannot read the sessions of MQTT clients: %w", err)
	}
	return nil
}

// write sets a session's record or, given nil, removes it.
func (s *store) write(key string, value []byte) *commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &commit{writes: map[string]engine.Write{}, done: make(chan struct{})}
	}
	s.next.writes[key] = engine.Write{Key: append([]byte{keyPrefix}, key...), Value: value, Delete: value == nil}
	if !s.busy {
		s.busy = true
		s.running.Go(s.run)
	}
	return s.next
}

func (s *store) run() {
	for {
		s.mu.Lock()
		c := s.next
		s.next, s.busy = nil, c != nil
		s.mu.Unlock()
		if c == nil {
			return
		}
		c.err = s.disk.Commit(slices.Collect(maps.Values(c.writes)))
		close(c.done)
	}
}

// wait returns when every write has ended. None may start meanwhile.
func (s *store) wait() { s.running.Wait() }

// wait returns once the commit is durable. A nil one is.
func (c *commit) wait() error {
	if c == nil {
		return nil
	}
	<-c.done
	return c.err
}
