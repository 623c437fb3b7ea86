package values

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/protocol/job"
)

// Watch gives a table's values and then its changes, each once. It goes through the keys in their stored order, and meanwhile gives
// the changes to those that it has passed. So when it comes to the end, the reader has every value as it then is.
type Watch struct {
	keeper *Keeper
	prefix string
	// It begins once the table has caught up, and has applied the log up to position end.
	end   uint64
	begun bool
	// at is the last change that it has given, or passed over.
	at uint64

	// scanning says that the rows beyond the key after are yet to be looked at.
	scanning bool
	after    string
	// since is a change that the reader has had all rows as of, so the scan leaves out those with none later.
	since uint64
	// afterGap says that the reader has missed changes, so the scan also gives the rows with no value.
	afterGap bool
	// page has the scan's next rows as they were at change at, once they are read.
	page *page
	// caughtUp says that the reader has been told of the scan's end.
	caughtUp bool

	wake    func()
	waiting bool
	err     error
}

type page struct {
	rows []value.Row
	err  error
}

// Watch opens a watch on the keys with a prefix.
func (k *Keeper) Watch(prefix string, wake func()) *Watch {
	k.Want()
	w := &Watch{keeper: k, prefix: prefix, end: k.Topic.Log.Synced, scanning: true, wake: wake}
	k.table.feed.watches = append(k.table.feed.watches, w)
	return w
}

// Read returns the next news. Beside that it may return a job, which the caller must do and finish before it calls again.
func (w *Watch) Read(maxBytes int) (news value.News, next *job.Job, err error) {
	t := &w.keeper.table
	if w.err == nil && !w.begun {
		var ready value.View
		ready, w.err = w.keeper.View(w.end, true)
		w.begun, w.at = ready != nil, t.changes
	}
	if w.page != nil {
		news.Rows = w.takePage()
	}
	if w.err != nil || !w.begun {
		w.waiting = true
		return value.News{}, nil, w.err
	}
	changed, ok := t.feed.after(w.at)
	switch {
	case !ok && len(news.Rows) > 0:
		return news, nil, nil
	case !ok:
		news.Missed = t.changes - w.at
		w.restart()
	}
	for ; len(changed) > 0 && maxBytes > 0; changed = changed[1:] {
		row := changed[0]
		if strings.HasPrefix(row.Key, w.prefix) && w.hasPassed(row.Key) {
			news.Rows, maxBytes = append(news.Rows, row), maxBytes-row.Bytes()
		}
		w.at = row.Change
	}
	switch {
	case len(changed) > 0:
	case w.scanning:
		return news, w.readPage(max(maxBytes, 1)), nil
	case !w.caughtUp:
		w.caughtUp, news.CaughtUp, news.Doubt = true, true, w.keeper.doubt()
	}
	w.waiting = news.IsEmpty()
	return news, nil, nil
}

func (w *Watch) hasPassed(key string) bool {
	if !w.scanning {
		return true
	}
	secret := w.keeper.Shared.Secrets[w.keeper.Topic.ID]
	return positionOf(key, secret) <= positionOf(w.after, secret)
}

// restart goes through the keys again, for those whose changes have been let go.
func (w *Watch) restart() {
	if !w.scanning {
		w.since = w.at
	}
	w.at, w.scanning, w.afterGap, w.after, w.caughtUp = w.keeper.table.changes, true, true, "", false
}

func (w *Watch) readPage(maxBytes int) *job.Job {
	v, prefix, after := w.keeper.table.view(), w.prefix, w.after
	return &job.Job{Kind: job.Read, Do: func() func() {
		rows, err := v.Rows(prefix, after, maxBytes)
		return func() { w.page = &page{rows, err} }
	}}
}

// takePage leaves out a row that the store has newer than it was asked for, since its changes are yet to be given.
func (w *Watch) takePage() []value.Row {
	rows := w.page.rows
	w.err, w.scanning, w.page = cmp.Or(w.err, w.page.err), len(rows) > 0, nil
	if w.scanning {
		w.after = rows[len(rows)-1].Key
	}
	return slices.DeleteFunc(rows, func(row value.Row) bool {
		return row.Change > w.at || row.Change <= w.since || !row.HasValue() && !w.afterGap
	})
}

func (w *Watch) prompt() {
	t := &w.keeper.table
	if w.waiting && (w.err != nil || w.begun && w.at < t.changes || !w.begun && (t.locked() || t.next >= w.end && w.keeper.catchUp.ended)) {
		w.waiting = false
		t.topic.Env.Call(w.wake)
	}
}

// Lag returns how many changes it has yet to give.
func (w *Watch) Lag() uint64 {
	if !w.begun || w.err != nil {
		return 0
	}
	return w.keeper.table.changes - w.at
}

// Stop makes Read return io.EOF. Close does the same.
func (w *Watch) Stop() {
	f := &w.keeper.table.feed
	w.err, w.waiting = cmp.Or(w.err, io.EOF), false
	f.watches = slices.DeleteFunc(f.watches, func(other *Watch) bool { return other == w })
	w.keeper.askedAt = w.keeper.Topic.Env.Now
	w.keeper.Topic.Touch()
}
