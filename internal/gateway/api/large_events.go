package api

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/messages"
)

const (
	// A piece is a multiple of minPiece, which divides by three as base64 needs.
	minPiece = 3 << 10
	maxPiece = 32 * minPiece
)

// stallPatience is how long the readers of a large event may take none of it, while the memory for those is used up. Only tests change it.
var stallPatience = 5 * time.Second

// largeEvents holds one copy of each large payload that streams are sending, however many of them send it.
type largeEvents struct {
	limit    int64
	patience time.Duration
	limits   *limits.Tally
	// streams counts those that are open.
	streams atomic.Int64

	mu    sync.Mutex
	byKey map[largeKey]*largeEvent
	bytes int64
	// watching says that cutStalled is due.
	watching bool
}

// largeKey is an event's ID. A message of Local scope has none, and all its readers have the same bytes.
type largeKey struct {
	id    messages.ID
	local *byte
}

type largeEvent struct {
	key     largeKey
	data    []byte
	streams map[*stream]struct{}
	// movedAt is when one of them last got a piece out, in nanoseconds since 1970.
	movedAt atomic.Int64
}

func (e *largeEvent) moved() { e.movedAt.Store(time.Now().UnixNano()) }

// piece returns how much of a payload a stream encodes at a time. One that is longer is large. The more streams, the less.
func (l *largeEvents) piece() int {
	return int(min(max(l.limit/2/l.streams.Load()/minPiece, 1)*minPiece, maxPiece))
}

// hold returns the shared copy of a payload, which keeps no run in memory, until release.
func (l *largeEvents) hold(s *stream, id messages.ID, data []byte) *largeEvent {
	key := largeKey{id: id}
	if id.IsZero() {
		key.local = &data[0]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.byKey[key]
	if e == nil {
		e = &largeEvent{key: key, data: bytes.Clone(data), streams: map[*stream]struct{}{}}
		l.byKey[key], l.bytes = e, l.bytes+int64(len(data))
	}
	e.streams[s] = struct{}{}
	e.moved()
	l.watch()
	return e
}

func (l *largeEvents) release(s *stream, e *largeEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(e.streams, s)
	if len(e.streams) == 0 {
		delete(l.byKey, e.key)
		l.bytes -= int64(len(e.data))
	}
}

// awaitRoom waits until the copies are within their limit.
func (l *largeEvents) awaitRoom(ctx context.Context) error {
	for l.overdrawn() {
		if !task.Sleep(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

func (l *largeEvents) overdrawn() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytes > l.limit
}

// cutStalled ends the streams of the copies that have stood still longest, until the rest fit. It comes again for as long as they do not.
func (l *largeEvents) cutStalled() {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := l.bytes
	for _, e := range slices.SortedFunc(maps.Values(l.byKey), func(a, b *largeEvent) int { return cmp.Compare(a.movedAt.Load(), b.movedAt.Load()) }) {
		if left <= l.limit || time.Since(time.Unix(0, e.movedAt.Load())) < l.patience {
			break
		}
		left -= int64(len(e.data))
		for s := range e.streams {
			s.cutOff()
			l.limits.Note(limits.Memory, "closed the stream of the HTTP reader "+s.sub.Name()+
				", which had stopped reading within a large event while the memory for those was used up; have it resume from its last position, or raise the memory budget")
		}
	}
	l.watching = false
	l.watch()
}

func (l *largeEvents) watch() {
	if l.bytes > l.limit && !l.watching {
		l.watching = true
		time.AfterFunc(l.patience/5, l.cutStalled)
	}
}
