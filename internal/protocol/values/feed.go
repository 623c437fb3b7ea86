package values

import "github.com/hearsay/hearsay/internal/format/value"

// feed keeps a table's latest changes for as long as a watch has yet to get them, and there is room.
type feed struct {
	table   *table
	watches []*Watch
	// recent are the last changes, up to the table's latest.
	recent []value.Row
	// lastEdit is how many of them the latest edit with changes made.
	lastEdit int
}

func (f *feed) add(changed []value.Row) {
	if len(f.watches) == 0 || len(changed) == 0 {
		return
	}
	f.lastEdit = len(changed)
	for _, row := range changed {
		f.recent, f.table.shared.changesBytes = append(f.recent, row), f.table.shared.changesBytes+memoryOf(row)
	}
}

// memoryOf counts a row's bytes twice, since it also holds them decoded.
func memoryOf(row value.Row) int64 { return int64(2*row.Bytes() + 512*len(row.Versions)) }

// after returns the changes that follow one, or false if the first of them has been let go.
func (f *feed) after(change uint64) (rows []value.Row, ok bool) {
	count := f.table.changes - change
	if count > uint64(len(f.recent)) {
		return nil, false
	}
	return f.recent[len(f.recent)-int(count):], true
}

// update lets go of what it can, or must, and wakes the watches that have news.
func (f *feed) update() {
	t, slowest := f.table, f.table.changes
	for _, w := range f.watches {
		if w.begun {
			slowest = min(slowest, w.at)
		}
	}
	// The last edit's changes stay whatever their size, or no reader could keep up.
	for len(f.recent) > 0 && (f.recent[0].Change <= slowest || len(f.recent) > f.lastEdit && t.shared.changesBytes > t.topic.Env.Memory.Changes()) {
		t.shared.changesBytes -= memoryOf(f.recent[0])
		f.recent[0], f.recent = value.Row{}, f.recent[1:]
	}
	for _, w := range f.watches {
		w.prompt()
	}
}

func (f *feed) fail(why error) {
	for _, w := range f.watches {
		w.err = why
		w.prompt()
	}
	f.watches = nil
	f.update()
}
