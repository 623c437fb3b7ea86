package protocol

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// Durables is the durable readers and work queues of all topics, and what each subscribes to.
type Durables struct {
	env      *env.Env
	topics   *topics
	patterns map[string][]byte
}

// List lists them, by name and then topic.
func (d *Durables) List() (list []engine.DurableInfo) {
	for _, s := range d.topics.all.Items {
		list = append(list, s.readers.Durables(s.id())...)
		if s.loaded != nil {
			list = append(list, s.loaded.queues.List()...)
		}
	}
	slices.SortFunc(list, func(a, b engine.DurableInfo) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.Topic.Bytes(), b.Topic.Bytes()))
	})
	return list
}

// Remove removes the reader of that name from a topic or, if that is zero, from all and with its patterns.
// It calls done once that is stored.
func (d *Durables) Remove(name string, id identity.Topic, done func(error)) error {
	var found []*slot
	for _, s := range d.topics.all.Items {
		has, open := s.readers.HasDurable(name)
		if !has && s.loaded != nil {
			has, open = s.loaded.queues.Has(name)
		}
		switch {
		case !has || !id.IsZero() && id != s.id():
		case open:
			return fmt.Errorf("%w: %q; stop it before removing it", engine.ErrDurableInUse, name)
		default:
			found = append(found, s)
		}
	}
	if id.IsZero() && d.patterns[name] != nil {
		d.setPatterns(name, nil)
	} else if len(found) == 0 {
		return fmt.Errorf("%w: %.80q; `hearsay durable list` or Node.Durables has their names", engine.ErrUnknownDurable, name)
	}
	for _, s := range found {
		s.readers.RemoveDurables(s.id(), name)
		if s.loaded != nil {
			s.loaded.queues.Remove(name)
		}
		s.Wake()
	}
	d.env.Storage.WhenDurable(done)
	return nil
}

// Patterns returns what SavePatterns has stored.
func (d *Durables) Patterns() map[string][]byte { return maps.Clone(d.patterns) }

// SavePatterns stores what a durable reader subscribes to or, given nil, removes that.
func (d *Durables) SavePatterns(name string, value []byte, done func(error)) error {
	if err := d.env.Storage.Health(); err != nil && value != nil {
		return err
	}
	d.setPatterns(name, value)
	d.env.Storage.WhenDurable(done)
	return nil
}

func (d *Durables) setPatterns(name string, value []byte) {
	key := append([]byte{journal.KeyPatterns}, name...)
	if value == nil {
		delete(d.patterns, name)
		d.env.Disk.Delete(key)
		return
	}
	d.patterns[name] = value
	d.env.Disk.Put(key, value)
}

func (d *Durables) load() error {
	return d.env.Disk.Scan([]byte{journal.KeyPatterns}, func(name, value []byte) error {
		d.patterns[string(name)] = bytes.Clone(value)
		return nil
	})
}
