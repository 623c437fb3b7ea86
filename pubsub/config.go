package pubsub

import (
	"log/slog"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
)

// Config is what a PubSub engine is made from.
type Config struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Key signs the engine's events. It must stay with Store, which holds the seq it has reached.
	Key identity.Key
	// NodeKey is the Router's key, which also secures Network's connections.
	NodeKey identity.Key
	// Name is what people see of the node: up to 64 bytes of printable text, with no ~. It may be empty.
	Name string
	// Temporary says that NodeKey is not kept, so other nodes need not remember this one.
	Temporary bool
	// Leaf makes a node that holds no map and relays nothing. Its neighbours must be full nodes, which are its hubs.
	Leaf bool
	// Store keeps the logs. With none they are kept in memory. The engine does not close it.
	Store engine.Store
	// Network reaches peers. With none the node is alone. The engine starts it and closes it.
	Network engine.Network
	// Retention bounds what the logs keep.
	Retention engine.Retention
	// GapAfter is how long the node waits for events that it knows of, once no node
	// that holds them can be reached, before it reports a gap and goes on. The largest
	// Duration is for ever. Zero is a minute, which runs only while later events wait.
	GapAfter time.Duration
	// Rules replace Retention and GapAfter for the topics that they match, and may archive them.
	Rules []engine.Rule
	// NewKey says that Key has never signed an event. Otherwise the first publish on
	// each topic asks the topic's holders for events of this key that Store lacks, as
	// an old backup would.
	NewKey bool
	// AwaitPeers says that peers are expected, so that publish waits a few seconds for
	// one to ask. A store that has met peers waits for them anyway.
	AwaitPeers bool
	// Log defaults to the go-log subsystem hearsay/pubsub.
	Log *slog.Logger
}
