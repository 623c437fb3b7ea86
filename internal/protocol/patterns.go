package protocol

import (
	"bytes"
	"maps"

	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// Patterns returns what SavePatterns has stored.
func (n *Node) Patterns() map[string][]byte { return maps.Clone(n.patterns) }

// SavePatterns stores what a durable reader subscribes to or, given nil, removes that.
func (n *Node) SavePatterns(name string, value []byte, done func(error)) error {
	if err := n.Health(); err != nil && value != nil {
		return err
	}
	n.setPatterns(name, value)
	n.whenDurable(done)
	return nil
}

func (n *Node) setPatterns(name string, value []byte) {
	key := append([]byte{journal.KeyPatterns}, name...)
	if value == nil {
		delete(n.patterns, name)
		n.disk.Delete(key)
		return
	}
	n.patterns[name] = value
	n.disk.Put(key, value)
}

func (n *Node) loadPatterns(name, value []byte) error {
	n.patterns[string(name)] = bytes.Clone(value)
	return nil
}
