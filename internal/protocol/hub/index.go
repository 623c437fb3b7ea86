package hub

import (
	"bytes"
	"iter"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
)

// Index is the topics and selectors of the leaves that a hub speaks for: those that are present, or just were.
type Index struct {
	byTopic map[identity.Topic]*users
	byKey   map[wire.TopicKey]tally
	// selecting are the leaves that have selectors, and patterns counts those with each plain one.
	selecting []*Leaf
	patterns  map[string]int
}

// users are the leaves of one topic, in order of key.
type users struct{ leaves []*Leaf }

// tally counts the uses of all the topics with one short key, since adverts cannot tell those apart.
type tally struct{ all, following, valued int32 }

func (t *tally) add(use wire.Use, count int32) {
	if use != 0 {
		t.all += count
	}
	if use.Has(wire.Follows) {
		t.following += count
	}
	if use.Has(wire.HasValues) {
		t.valued += count
	}
}

func newIndex() Index {
	return Index{byTopic: map[identity.Topic]*users{}, byKey: map[wire.TopicKey]tally{}, patterns: map[string]int{}}
}

func byKey(a, b *Leaf) int { return directory.CompareNodes(a.Node, b.Node) }

func (x *Index) setUse(f *Leaf, id identity.Topic, was, now wire.Use) {
	u := x.byTopic[id]
	if u == nil {
		u = &users{}
		x.byTopic[id] = u
	}
	key := wire.KeyOf(id)
	uses := x.byKey[key]
	uses.add(was, -1)
	uses.add(now, 1)
	x.byKey[key] = uses
	if uses.all == 0 {
		delete(x.byKey, key)
	}
	switch i, found := slices.BinarySearchFunc(u.leaves, f, byKey); {
	case now != 0 && !found:
		u.leaves = slices.Insert(u.leaves, i, f)
	case now == 0 && found:
		u.leaves = slices.Delete(u.leaves, i, i+1)
	}
	if len(u.leaves) == 0 {
		delete(x.byTopic, id)
	}
}

// countSelectors adds a leaf's selectors or removes them, and reports whether Patterns has changed.
func (x *Index) countSelectors(f *Leaf, add bool) (changed bool) {
	if len(f.selectors) == 0 {
		return false
	}
	i, _ := slices.BinarySearchFunc(x.selecting, f, byKey)
	change := 1
	if add {
		x.selecting = slices.Insert(x.selecting, i, f)
	} else {
		x.selecting, change = slices.Delete(x.selecting, i, i+1), -1
	}
	before := len(x.patterns)
	for _, text := range pattern.Plain(f.selectors) {
		x.patterns[text] += change
		if x.patterns[text] == 0 {
			delete(x.patterns, text)
		}
	}
	return len(x.patterns) != before
}

// Use returns what the hub's adverts should say of a topic on its leaves' account.
func (x *Index) Use(id identity.Topic) (use wire.Use) {
	uses := x.byKey[wire.KeyOf(id)]
	if uses.all == 0 {
		return 0
	}
	if uses.valued > 0 {
		use = wire.HasValues
	}
	if uses.following > 0 {
		return use | wire.LeavesFollow
	}
	return use | wire.LeavesHold
}

// Of yields the leaves that use a topic and are present, in order of key.
func (x *Index) Of(id identity.Topic) iter.Seq[*Leaf] {
	return func(yield func(*Leaf) bool) {
		if u := x.byTopic[id]; u != nil {
			for _, f := range u.leaves {
				if f.present && !yield(f) {
					return
				}
			}
		}
	}
}

// Topics returns them all, in order of key.
func (x *Index) Topics() []identity.Topic {
	return slices.SortedFunc(maps.Keys(x.byTopic), func(a, b identity.Topic) int { return bytes.Compare(a.Key[:], b.Key[:]) })
}

// Patterns yields those that leaves read whole, in no order.
func (x *Index) Patterns() iter.Seq[string] { return maps.Keys(x.patterns) }

// HasPattern reports whether one is among Patterns.
func (x *Index) HasPattern(text string) bool { return x.patterns[text] > 0 }
