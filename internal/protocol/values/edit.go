package values

import (
	"maps"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/messages"
)

// edit is the changes that one job makes to a table. It touches nothing that the state machine does.
type edit struct {
	*view
	topic identity.Topic
	self  identity.Engine
	// headroom is what is left for other nodes' values, and changes the number of the last change.
	headroom int64
	changes  uint64

	// edited has the rows in the order that they were first changed, and changed has each change.
	edited  []*editedRow
	byKey   map[string]*editedRow
	changed []value.Row
	usage   usage
	// expiry is the earliest among the changed rows.
	expiry int64
	// verified are the grants that came with versions from elsewhere.
	verified map[string]*messages.TopicAdvert
	// refused says that there was no room for a version, and leftOut that a key had too many.
	refused, leftOut bool
}

type editedRow struct{ before, after value.Row }

func (e *edit) current(key string) (value.Row, error) {
	if edited := e.byKey[key]; edited != nil {
		return edited.after, nil
	}
	return e.stored(key)
}

// merge adds versions to a key, and applies the rules to it.
func (e *edit) merge(key string, news ...*value.Version) error {
	old, err := e.current(key)
	row, leftOut := old.With(e.rules, news...)
	e.leftOut = e.leftOut || leftOut > 0
	if err != nil || row.Same(old) {
		return err
	}
	growth := usageOf(row).bytes - usageOf(old).bytes
	// A new version's proof can be a little longer, and a full table must still take one in the place of another.
	const proofBytes = 1 << 10
	if growth > max(e.headroom, 0) && (growth > proofBytes || !old.HasValue() || len(row.Versions) > len(old.Versions)) && len(news) > 0 && news[0].Publisher != e.self {
		e.refused = true
		return nil
	}
	e.changes++
	row.Change, e.headroom = e.changes, e.headroom-growth
	e.changed, e.expiry = append(e.changed, row), min(e.expiry, expiryOf(row))
	e.replace(old, row)
	return nil
}

// mergeUnverified is merge for versions from another node or a file. If one is not valid, it returns why and merges no more.
func (e *edit) mergeUnverified(versions []*pb.Versions_Version) (invalid, err error) {
	e.verified = map[string]*messages.TopicAdvert{}
	for _, p := range versions {
		v, invalid := value.Verify(e.topic, p, e.secret, e.verified)
		if invalid != nil {
			return invalid, nil
		}
		if err := e.merge(v.Key, v); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// grants returns the verified ones, in a fixed order.
func (e *edit) grants() (list []*messages.TopicAdvert) {
	for _, raw := range slices.Sorted(maps.Keys(e.verified)) {
		list = append(list, e.verified[raw])
	}
	return list
}

// forget removes a row.
func (e *edit) forget(key string) error {
	old, err := e.current(key)
	e.replace(old, value.Row{Key: key})
	return err
}

func (e *edit) replace(old, row value.Row) {
	e.usage.add(usageOf(old), -1)
	e.usage.add(usageOf(row), 1)
	if e.byKey == nil {
		e.byKey = map[string]*editedRow{}
	}
	if e.byKey[row.Key] == nil {
		e.byKey[row.Key] = &editedRow{before: old}
		e.edited = append(e.edited, e.byKey[row.Key])
	}
	e.byKey[row.Key].after = row
}

// writes returns those of the rows and their indexes. One with a nil value deletes.
func (e *edit) writes() (writes []engine.Write) {
	for _, row := range e.edited {
		if key := e.indexKey(row.before); key != nil {
			writes = append(writes, engine.Write{Key: key})
		}
		if key := e.indexKey(row.after); key != nil {
			writes = append(writes, engine.Write{Key: key, Value: []byte{}})
		}
		w := engine.Write{Key: e.rowKey(row.after.Key)}
		if len(row.after.Versions) > 0 {
			w.Value = row.after.Marshal()
		}
		writes = append(writes, w)
	}
	return writes
}
