package value

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// Tables is a PubSub engine that keeps a table of each topic's values. One of the user's own may not be.
type Tables interface {
	// SetSecret gives it the secret of a private topic, without which it cannot read the keys. Nil takes that back.
	SetSecret(identity.Topic, *private.Invitation)
	// ViewValues has the node follow a topic, and returns its table with all that is durable in its log by now.
	// A node that has just started, begun to follow or been cut off first catches up with others, for as long as patience allows.
	ViewValues(ctx context.Context, topic identity.Topic, patience time.Duration) (View, error)
	// HeldValues returns the table as it is, and the events that it covers, and follows nothing. The view is nil if there is none that the node can read.
	HeldValues(ctx context.Context, topic identity.Topic) (View, []wire.Covered, error)
	// WatchValues is like ViewValues, and waits for nothing. It may leave out the keys that lack the prefix, which is as in View.Rows.
	// Wake is as in engine.CursorOptions.
	WatchValues(topic identity.Topic, prefix string, wake func()) (Watch, error)
}

// View is a table as it was at one moment, or later. Any goroutine may use it.
type View interface {
	// Row returns one key's.
	Row(key string) (Row, error)
	// Rows returns about maxBytes of those whose keys have the prefix and come after that key. There are none at the end.
	// The prefix is of whole segments. The order is that of the keys, except on a private topic, where it means nothing.
	Rows(prefix, after string, maxBytes int) ([]Row, error)
	// Doubt says why other nodes may have values that the table lacks, or is empty.
	Doubt() string
	// Room returns for how many more bytes of values the node has room.
	Room() int64
}

// Watch gives a table's values, and then its changes. Lag, Stop and Close are as for an engine.Cursor.
type Watch interface {
	// Read returns about maxBytes of news, and does not wait. After it returns none, wake is called when there may be more.
	Read(maxBytes int) (News, error)
	Lag() uint64
	Stop()
	Close()
}

// News is what a Watch gives at once, in this order.
type News struct {
	// Missed counts changes that the reader was too slow for. It goes on with the present rows of their keys.
	Missed uint64
	Rows   []Row
	// CaughtUp says that it has had every value, with Doubt as in a View.
	CaughtUp bool
	Doubt    string
}

// IsEmpty reports whether there is no news.
func (n *News) IsEmpty() bool { return n.Missed == 0 && len(n.Rows) == 0 && !n.CaughtUp }
