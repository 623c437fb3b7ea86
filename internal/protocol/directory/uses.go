package directory

import (
	"cmp"
	"iter"
	"slices"
	"unique"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// NodeUse is what one node's adverts say that it does with a topic.
type NodeUse struct {
	Node unique.Handle[identity.Node]
	Use  wire.Use
}

// uses is an index of the topics in nodes' adverts and lists.
type uses struct {
	byKey map[wire.TopicKey][]NodeUse
	// patterns are the adverts that have any.
	patterns []*wire.NodeAdvert
	changes  Changes
}

// Changes are the topics whose Uses may be other than before.
type Changes struct {
	Keys []wire.TopicKey
	// Patterns are those that have come or gone.
	Patterns []string
}

func listed(advert wire.Advert) (identity.Node, []wire.TopicUse, []wire.PatternUse) {
	switch a := advert.(type) {
	case *wire.NodeAdvert:
		return a.Node, a.Topics(), a.Patterns
	case *wire.TopicList:
		return a.Node, a.Topics, nil
	}
	return identity.Node{}, nil, nil
}

// replace takes an advert in place of another with the same key. Either may be nil.
func (u *uses) replace(old, next wire.Advert) {
	oldNode, gone, gonePatterns := listed(old)
	nextNode, come, comePatterns := listed(next)
	if len(gone)+len(come) > 0 {
		u.replaceTopics(unique.Make(cmp.Or(oldNode, nextNode)), gone, come)
	}
	if len(gonePatterns) > 0 {
		u.patterns = slices.DeleteFunc(u.patterns, func(a *wire.NodeAdvert) bool { return a.Node == oldNode })
	}
	if len(comePatterns) > 0 {
		u.patterns = append(u.patterns, next.(*wire.NodeAdvert))
	}
	for _, p := range slices.Concat(gonePatterns, comePatterns) {
		if slices.Contains(gonePatterns, p) != slices.Contains(comePatterns, p) && !slices.Contains(u.changes.Patterns, p.Pattern) {
			u.changes.Patterns = append(u.changes.Patterns, p.Pattern)
		}
	}
}

// replaceTopics walks two lists that are in order of key.
func (u *uses) replaceTopics(node unique.Handle[identity.Node], gone, come []wire.TopicUse) {
	for len(gone)+len(come) > 0 {
		switch {
		case len(gone) > 0 && len(come) > 0 && gone[0] == come[0]:
			gone, come = gone[1:], come[1:]
		case len(come) == 0 || len(gone) > 0 && gone[0].Key <= come[0].Key:
			removeFrom(u.byKey, gone[0].Key, NodeUse{node, gone[0].Use})
			u.changes.Keys, gone = append(u.changes.Keys, gone[0].Key), gone[1:]
		default:
			u.byKey[come[0].Key] = append(u.byKey[come[0].Key], NodeUse{node, come[0].Use})
			u.changes.Keys, come = append(u.changes.Keys, come[0].Key), come[1:]
		}
	}
}

// noteName is for a topic whose name has just become known, so that patterns can match it.
func (u *uses) noteName(key wire.TopicKey) {
	if len(u.patterns) > 0 {
		u.changes.Keys = append(u.changes.Keys, key)
	}
}

// of yields each use of a topic. A node may have several.
func (u *uses) of(key wire.TopicKey, name string) iter.Seq[NodeUse] {
	return func(yield func(NodeUse) bool) {
		for _, use := range u.byKey[key] {
			if use.Use != 0 && !yield(use) {
				return
			}
		}
		for _, a := range u.patterns {
			for _, p := range a.Patterns {
				if p.Use != 0 && pattern.Covers(p.Pattern, name) && !yield(NodeUse{unique.Make(a.Node), p.Use}) {
					return
				}
			}
		}
	}
}

// Uses returns one for each node that carries a topic, reachable or not, in order of key.
func (d *Directory) Uses(topic identity.Topic) []NodeUse {
	all := slices.SortedFunc(d.uses.of(wire.KeyOf(topic), d.Name(topic)), func(a, b NodeUse) int { return CompareNodes(a.Node.Value(), b.Node.Value()) })
	merged := all[:0]
	for _, use := range all {
		if n := len(merged); n > 0 && merged[n-1].Node == use.Node {
			merged[n-1].Use |= use.Use
		} else {
			merged = append(merged, use)
		}
	}
	return merged
}

// HasChanges reports whether TakeChanges has any.
func (d *Directory) HasChanges() bool {
	return len(d.uses.changes.Keys)+len(d.uses.changes.Patterns) > 0
}

// TakeChanges returns those since the last call.
func (d *Directory) TakeChanges() Changes {
	changes := d.uses.changes
	d.uses.changes = Changes{}
	return changes
}
