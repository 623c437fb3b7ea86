// Package hook is what the options of package hearsay set. Hearsay's own commands
// and test tools use it to reach what the public API leaves out:
//
//	var parts hook.Parts
//	node, err := hearsay.Open(ctx, hearsay.Dir(path), hook.Make[hearsay.Option](func(c *hook.Config) { c.Parts = &parts }))
package hook

import (
	"log/slog"

	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/runner"
	"github.com/hearsay/hearsay/internal/storage/datadir"
	"github.com/hearsay/hearsay/internal/storage/store"
	"github.com/hearsay/hearsay/internal/transport"
)

// Config is what a node is opened from.
type Config struct {
	// Dir is nil for a node in memory.
	Dir       *string
	Log       *slog.Logger
	Transport transport.Config
	PubSub    runner.Config
	// Bridge names the topics to bridge.
	Bridge []string
	// Err is why an option was refused.
	Err error

	// Store opens the data directory's store. Its FS can be a storetest disk.
	Store store.Options
	// Parts, unless nil, is filled in when the node has opened.
	Parts *Parts
}

// Parts are the insides of a node, which closes them.
type Parts struct {
	// Dir is nil for a node in memory.
	Dir       *datadir.Dir
	Transport *transport.Transport
	PubSub    *runner.PubSub
	// Limits counts toward those in the node's Status.
	Limits *limits.Tally
}
