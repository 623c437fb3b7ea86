package hearsay

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/internal/process/memory"
	"github.com/hearsay/hearsay/internal/protocol/roster"
	"github.com/hearsay/hearsay/internal/transport"
)

// An Option configures [Open]. Those that take a list add up when repeated.
// The zero value sets nothing.
type Option option.ForNode

func nodeOption(set func(*wiring.Config)) Option { return option.Make[Option](set) }

// Dir keeps the node's keys and events in a directory, which is created if need
// be. A publish that has returned then survives a crash or a power loss.
func Dir(path string) Option { return nodeOption(func(c *wiring.Config) { c.Dir = &path }) }

// Name is what people see of the node, here and on others, in place of the host's name: up to
// 64 bytes of printable text, with no ~. It is a label, and proves nothing.
//
// A node with no Name, and no [Dir], [Keys] or [Host] to keep its ID, is temporary:
// the others do not remember it once it has gone.
func Name(name string) Option {
	name, err := roster.CleanName(name)
	return nodeOption(func(c *wiring.Config) { c.PubSub.Name, c.Err = name, cmp.Or(c.Err, err) })
}

// Peers keeps the node connected to others, and redials them for ever. Each
// address is one of a node's [Node.Addrs]. Its own are skipped, so all can share one list.
func Peers(addrs ...string) Option {
	return nodeOption(func(c *wiring.Config) { c.Transport.Peers = append(c.Transport.Peers, addrs...) })
}

// Leaf makes a node that links only to its hubs, which are the full nodes that [Peers] names. It holds
// no map, relays nothing, and hears only of the topics that it uses, so its cost does not grow with the
// network. It uses one hub at a time, and moves to another when that one fails.
//
// It listens only if [Listen] says so. [Open] fails if it has no peer, or with [Discover], [MDNS],
// [DHT], [CircuitService] or [Bridge].
func Leaf() Option { return nodeOption(func(c *wiring.Config) { c.PubSub.Leaf = true }) }

// Listen listens on multiaddrs, such as /ip4/0.0.0.0/tcp/4001, in place of free
// TCP and QUIC ports on loopback. Whoever can reach them can join the network,
// unless [Allow] or [Secret] says otherwise.
func Listen(addrs ...string) Option {
	return nodeOption(func(c *wiring.Config) { c.Transport.Listen = append(c.Transport.Listen, addrs...) })
}

// NoListen makes a node that only dials.
func NoListen() Option { return nodeOption(func(c *wiring.Config) { c.Transport.NoListen = true }) }

// Announce tells peers these multiaddrs in place of the ones listened on.
func Announce(addrs ...string) Option {
	return nodeOption(func(c *wiring.Config) { c.Transport.Announce = append(c.Transport.Announce, addrs...) })
}

// WebSocketTLS gives the certificate for listening on a /tls/ws address. Its
// RootCAs, unless nil, replace the system's when the node dials such an address.
func WebSocketTLS(config *tls.Config) Option {
	return nodeOption(func(c *wiring.Config) { c.Transport.WebSocketTLS = config })
}

// invalidOption is an option that makes Open fail.
func invalidOption(why string) Option {
	return nodeOption(func(c *wiring.Config) { c.Err = fmt.Errorf("%w: %s", ErrInvalid, why) })
}

// Network keeps the node apart from those that give another name. It is no secret.
func Network(name string) Option {
	return nodeOption(func(c *wiring.Config) { c.Transport.Network = name })
}

// Allow lets only these nodes connect or be dialled. With none, [Open] fails
// rather than let everyone in.
func Allow(nodes ...identity.Node) Option {
	if len(nodes) == 0 {
		return invalidOption("the allow-list is empty; name a node, or leave out Allow to let any connect")
	}
	return nodeOption(func(c *wiring.Config) { c.Transport.Allow = append(c.Transport.Allow, nodes...) })
}

// Secret lets only nodes that hold the same bytes connect. It rules out QUIC.
// With fewer than 16 bytes, [Open] fails.
func Secret(secret []byte) Option {
	if len(secret) < transport.MinSecretBytes {
		return invalidOption(fmt.Sprintf("the network's secret has %d bytes; give at least %d, or leave out Secret", len(secret), transport.MinSecretBytes))
	}
	return nodeOption(func(c *wiring.Config) { c.Transport.Secret = secret })
}

// Discover connects to nodes learnt from peers, and remembers them in the data
// directory. Without it, [MDNS] or [DHT], a node dials only the peers it is given.
func Discover() Option { return nodeOption(func(c *wiring.Config) { c.Transport.Discover = true }) }

// MDNS finds nodes on the local network. The node must listen beyond loopback.
func MDNS() Option { return nodeOption(func(c *wiring.Config) { c.Transport.MDNS = true }) }

// DHT finds the members of the node's topics through the network's own Kademlia table.
func DHT() Option { return nodeOption(func(c *wiring.Config) { c.Transport.DHT = true }) }

// CircuitRelays makes a node behind NAT reachable through nodes that use [CircuitService].
func CircuitRelays(addrs ...string) Option {
	return nodeOption(func(c *wiring.Config) { c.Transport.Relays = append(c.Transport.Relays, addrs...) })
}

// CircuitService carries connections between nodes that cannot dial each other.
// Passing on events needs no option: every node does that.
func CircuitService() Option {
	return nodeOption(func(c *wiring.Config) { c.Transport.RelayService = true })
}

// Host runs the node on your own libp2p host, whose Ed25519 key becomes the
// node's. The node does not close it.
func Host(h host.Host) Option { return nodeOption(func(c *wiring.Config) { c.Transport.Host = h }) }

// Retention bounds what a node keeps: Bytes, Events and Age for each topic,
// RelayBytes for one that it only relays, TotalBytes for all, and its values and dedupe IDs. A zero field
// takes its default, which [engine.Retention] gives.
type Retention = engine.Retention

// Retain sets how much the node keeps. A reader that wants what is gone gets a [GapError].
func Retain(limits Retention) Option {
	return nodeOption(func(c *wiring.Config) { c.PubSub.Retention = limits })
}

// Memory is the node's budget in bytes, from which the sizes of its caches, queues and buffers follow:
// at least 32 MiB, and by default 256 MiB. Past it, work waits. With no [Dir] or [Store], the logs
// then keep three eighths of it; without this option they are bounded by [Retain] alone.
//
// The budget leaves the garbage collector room, but does not set its limit. A program that
// must stay within the budget also calls [runtime/debug.SetMemoryLimit], as `hearsay node` does.
func Memory(bytes int64) Option {
	if bytes < int64(memory.Least) {
		return invalidOption(fmt.Sprintf("a memory budget of %d bytes is too small; give at least 32 MiB, or leave out Memory", bytes))
	}
	return nodeOption(func(c *wiring.Config) { c.PubSub.Memory = memory.Budget(bytes) })
}

// Forever is a wait that never ends.
const Forever time.Duration = math.MaxInt64

// GapAfter is how long the node waits for events that it knows of, once no node that
// holds them can be reached, before it reports a gap and goes on. It may be [Forever].
// Without it the wait is a minute, and runs only while later events wait behind them.
// Longer rides out longer outages, and meanwhile holds up the readers that need the events.
func GapAfter(wait time.Duration) Option {
	return nodeOption(func(c *wiring.Config) { c.PubSub.GapAfter = wait })
}

// Keys replaces the data directory's keys, or new ones. A zero key replaces
// nothing. A publisher's key must stay with its store, which knows its last seq.
func Keys(node, publisher identity.Key) Option {
	return nodeOption(func(c *wiring.Config) { c.Transport.Key, c.PubSub.Key = node, publisher })
}

// Store keeps events in a store of your own. The node does not close it.
func Store(store engine.Store) Option {
	return nodeOption(func(c *wiring.Config) { c.PubSub.Store = store })
}

// Logger replaces go-log, whose subsystems for this module start with "hearsay/".
func Logger(log *slog.Logger) Option { return nodeOption(func(c *wiring.Config) { c.Log = log }) }
