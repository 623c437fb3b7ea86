package hearsay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/owner"
	"github.com/hearsay/hearsay/internal/node/hook"
	"github.com/hearsay/hearsay/internal/node/inside"
	"github.com/hearsay/hearsay/internal/process/logging"
	"github.com/hearsay/hearsay/internal/protocol/roster"
	"github.com/hearsay/hearsay/internal/runner"
	"github.com/hearsay/hearsay/internal/storage/datadir"
	"github.com/hearsay/hearsay/internal/storage/store"
	"github.com/hearsay/hearsay/internal/transport"
	"github.com/hearsay/hearsay/internal/transport/introduce"
	"github.com/hearsay/hearsay/router"
)

// routerStateFile is where the data directory keeps router.Config.State.
const routerStateFile = "patterns.json"

// Open starts a node. With no options it has new keys, keeps its events in
// memory, listens on loopback and has no peers. It does not wait for a peer.
// ctx bounds only this call.
func Open(ctx context.Context, options ...Option) (*Node, error) {
	config := hook.Apply(options)
	if config.Err != nil {
		return nil, config.Err
	}
	n := &Node{}
	for _, step := range []func(*hook.Config) error{n.openDir, n.loadKeys, n.openStore, n.listen, n.startEngines, n.startBridges} {
		err := ctx.Err()
		if err == nil {
			err = step(&config)
		}
		if err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	if config.Parts != nil {
		*config.Parts = hook.Parts{Dir: n.dir, Transport: n.transport, PubSub: n.pubsub, Limits: n.routerInsides.Limits()}
	}
	return n, nil
}

func (n *Node) openDir(c *hook.Config) (err error) {
	if c.Dir == nil {
		return nil
	}
	if n.dir, err = datadir.Open(*c.Dir); err == nil {
		n.closers = append(n.closers, n.dir.Close)
	}
	return err
}

func (n *Node) loadKeys(c *hook.Config) (err error) {
	if c.Transport.Host != nil && c.Transport.Key.IsZero() {
		if c.Transport.Key, err = transport.KeyOf(c.Transport.Host); err != nil {
			return err
		}
	}
	c.PubSub.Temporary = n.dir == nil && c.Transport.Key.IsZero() && c.PubSub.Name == ""
	if c.PubSub.Name == "" {
		host, _ := os.Hostname() // with none, the node goes by the end of its ID
		c.PubSub.Name = roster.NameFrom(host)
	}
	if c.Transport.Key, _, err = n.key("node", c.Transport.Key); err != nil {
		return err
	}
	// A directory with a key and no log has also lost the record of who used to dial it.
	lostLog := n.dir != nil && c.PubSub.Key.IsZero() && c.PubSub.Store == nil && !n.dir.HasLog()
	c.PubSub.Key, c.PubSub.NewKey, err = n.key("publisher", c.PubSub.Key)
	c.PubSub.NodeKey, c.PubSub.AwaitPeers = c.Transport.Key, lostLog || c.Transport.HasPeers()
	return err
}

// key returns the key that was given, or else the data directory's, or else a new one.
func (n *Node) key(name string, given identity.Key) (key identity.Key, fresh bool, err error) {
	switch {
	case !given.IsZero():
		return given, false, nil
	case n.dir != nil:
		return n.dir.Key(name)
	}
	return identity.NewKey(), true, nil
}

func (n *Node) openStore(c *hook.Config) error {
	if n.dir == nil || c.PubSub.Store != nil {
		return nil
	}
	c.Store.Log = logger(c, "store")
	s, err := store.Open(n.dir.LogPath(), c.Store)
	if err == nil {
		c.PubSub.Store, n.closers = s, append(n.closers, s.Close)
	}
	return err
}

func (n *Node) listen(c *hook.Config) (err error) {
	c.Transport.Log = logger(c, "transport")
	if n.transport, err = transport.New(c.Transport); err != nil {
		return err
	}
	c.PubSub.Network, n.closers = n.transport, append(n.closers, n.transport.Close)
	return nil
}

func (n *Node) startEngines(c *hook.Config) (err error) {
	c.PubSub.Log = logger(c, "pubsub")
	if n.pubsub, err = runner.New(c.PubSub); err != nil {
		return err
	}
	n.closers = append(n.closers, n.pubsub.Close)

	config := router.Config{Key: c.Transport.Key, PubSub: n.pubsub, Log: logger(c, "router")}
	if n.dir != nil {
		config.Save = func(state []byte) error { return n.dir.WriteFile(routerStateFile, state) }
		if config.State, err = n.dir.ReadFile(routerStateFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if n.router, err = router.New(config); err != nil {
		if len(config.State) > 0 {
			err = fmt.Errorf("starting the Router with the data directory's %s: %w", routerStateFile, err)
		}
		return err
	}
	n.closers = append(n.closers, func() error { n.router.Close(); return nil })

	if c.Transport.Discover || c.Transport.DHT {
		stop := introduce.Start(introduce.Config{
			Self: n.ID(), Source: n.pubsub, Transport: n.transport, Dir: n.dir, DHT: c.Transport.DHT, Log: c.Transport.Log,
		})
		n.closers = append(n.closers, func() error { stop(); return nil })
	}
	if n.routerInsides, err = inside.Of[inside.Router](n.router.Engine()); err != nil {
		return err
	}
	n.owner, err = owner.New(n.routerInsides, n.pubsub, n.dir)
	return err
}

func logger(c *hook.Config, part string) *slog.Logger {
	if c.Log != nil {
		return c.Log.With("part", part)
	}
	return logging.Logger(part)
}
