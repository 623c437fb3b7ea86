package journal

import (
	"slices"
	"strings"

	"github.com/RaduBerinde/btreemap"

	"github.com/hearsay/hearsay/engine"
)

// lazyBytes of changed rows wait for a commit that is made for another reason.
const lazyBytes = 64 << 10

// Rows are records that are too many to keep in memory, and can be read as soon as they are written. A change goes in
// the next commit, whole with the changes to the logs, and stays in memory until that is durable. With no store, all stay.
type Rows struct {
	disk   *Disk
	recent *btreemap.BTreeMap[string, *row]
	// changed are not in a commit yet.
	changed      []*row
	changedBytes int64
}

// row has a nil value if it has been deleted.
type row struct {
	key   string
	value []byte
}

func newRows(d *Disk) Rows {
	return Rows{disk: d, recent: btreemap.New[string, *row](16, strings.Compare)}
}

// Put sets a row or, given nil, deletes it. That alone starts no commit.
func (r *Rows) Put(key, value []byte) {
	changed := &row{string(key), value}
	if value == nil && !r.disk.Durable() {
		r.recent.Delete(changed.key)
		return
	}
	r.recent.ReplaceOrInsert(changed.key, changed)
	if r.disk.Durable() {
		r.changed, r.changedBytes = append(r.changed, changed), r.changedBytes+int64(len(key)+len(value))
	}
}

// DeleteAll deletes the rows whose keys have a prefix. Until that is durable, a Snapshot may still have them.
func (r *Rows) DeleteAll(prefix []byte) {
	for key := range r.recent.Clone().Ascend(btreemap.GE(string(prefix)), btreemap.LT(string(after(prefix)))) {
		r.recent.Delete(key)
	}
	r.disk.deleteRange(prefix, after(prefix))
}

// CommitSoon starts a commit if any row has changed.
func (r *Rows) CommitSoon() {
	if len(r.changed) > 0 {
		r.changedBytes = max(r.changedBytes, lazyBytes)
	}
}

func (r *Rows) isLatest(changed *row) bool {
	_, latest, _ := r.recent.Get(changed.key)
	return latest == changed
}

// take adds the changes to the next commit, and returns them.
func (r *Rows) take() (taken []*row) {
	taken = slices.DeleteFunc(r.changed, func(changed *row) bool { return !r.isLatest(changed) })
	for _, changed := range taken {
		r.disk.write(engine.Write{Key: []byte(changed.key), Value: changed.value, Delete: changed.value == nil})
	}
	r.changed, r.changedBytes = nil, 0
	return taken
}

// evict lets go of rows that have become durable.
func (r *Rows) evict(durable []*row) {
	for _, changed := range durable {
		if r.isLatest(changed) {
			r.recent.Delete(changed.key)
		}
	}
}

// Snapshot returns the rows as they are. It is cheap.
func (r *Rows) Snapshot() Snapshot { return Snapshot{r.disk.store, r.recent.Clone()} }

// Snapshot has each row as it was when it was taken, or later. It reads the store, so it is for jobs. Any goroutine may use it.
type Snapshot struct {
	store  engine.Store
	recent *btreemap.BTreeMap[string, *row]
}

// keyReader is a store that finds one key faster than a Scan does. One of the user's own may not be.
type keyReader interface {
	ReadKey(key []byte, use func(value []byte)) error
}

// Get calls use with a row's value, which it must not keep, if there is such a row.
func (s Snapshot) Get(key []byte, use func(value []byte)) error {
	if _, recent, ok := s.recent.Get(string(key)); ok || s.store == nil {
		if ok && recent.value != nil {
			use(recent.value)
		}
		return nil
	}
	if store, ok := s.store.(keyReader); ok {
		return store.ReadKey(key, use)
	}
	return s.store.Scan(key, append(key[:len(key):len(key)], 0), func(_, value []byte) bool {
		use(value)
		return false
	})
}

// Scan visits the rows whose keys have a prefix, in order from start, until visit returns false. It must not keep the value.
func (s Snapshot) Scan(prefix, start []byte, visit func(key string, value []byte) bool) error {
	from, end, more := max(string(prefix), string(start)), after(prefix), true
	// visitRecent visits those in memory, as far as a key of the store.
	visitRecent := func(before string) {
		for key, recent := range s.recent.Ascend(btreemap.GE(from), btreemap.LT(before)) {
			more = recent.value == nil || visit(key, recent.value)
			if !more {
				return
			}
		}
	}
	if s.store != nil {
		err := s.store.Scan([]byte(from), end, func(stored, value []byte) bool {
			key := string(stored)
			visitRecent(key)
			from = key
			if more && !s.recent.Has(key) {
				more = visit(key, value)
			}
			return more
		})
		if err != nil || !more {
			return err
		}
	}
	visitRecent(string(end))
	return nil
}
