package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	madns "github.com/multiformats/go-multiaddr-dns"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/memory"
	"github.com/hearsay/hearsay/internal/process/openfiles"
)

// DefaultNetwork is the name of the network that a node joins unless told otherwise.
const DefaultNetwork = "hearsay"

// Config says who a node is, where it listens and whom it dials.
type Config struct {
	// Key secures the node's connections and names it. With Host it may be zero.
	Key identity.Key
	// Listen holds multiaddrs, all of which must bind. Empty means loopback TCP
	// and QUIC on free ports.
	Listen []string
	// NoListen makes a node that only dials.
	NoListen bool
	// Leaf makes a node that runs no GossipSub, and listens only on what Listen holds.
	Leaf bool
	// Peers holds multiaddrs ending in /p2p/ID, which are redialled for ever.
	// The node's own is skipped, here and in Relays.
	Peers []string
	// Host is a libp2p host to use in place of our own. It is not closed. Its
	// listeners, limits and address book stay its owner's, so it may reach a peer
	// at any address it knows.
	Host Host
	// Network keeps separate networks apart. Empty means DefaultNetwork.
	Network string
	// Memory sizes the windows of its streams.
	Memory memory.Budget
	// Log defaults to the subsystem hearsay/transport.
	Log *slog.Logger

	// Allow, unless empty, lists the only nodes that may connect or be dialled.
	// A relay that is named in Relays or in a peer's address may connect too, but
	// only to carry circuits.
	Allow []identity.Node
	// Secret, unless empty, is what every node of the network must hold, byte for
	// byte, before any handshake. It rules out QUIC.
	Secret []byte
	// Announce, unless empty, holds the multiaddrs that peers are told in place
	// of the listeners'.
	Announce []string
	// Discover lets Suggest add connections.
	Discover bool
	// MDNS announces the node on the local network and connects to those it hears.
	// The node must listen beyond loopback.
	MDNS bool
	// DHT joins the network's Kademlia table and lets SetTopics add connections.
	DHT bool
	// RelayService carries circuits for other nodes, with no limit on time or bytes.
	RelayService bool
	// Relays holds multiaddrs, ending in /p2p/ID, of circuit relays through which
	// this node can be reached.
	Relays []string
	// WebSocketTLS holds the certificate for listening on /tls/ws. Its RootCAs,
	// unless nil, replace the system's when such an address is dialled.
	WebSocketTLS *tls.Config

	// Tests replace these.
	timing   timing
	files    int // how many open files connections may use
	resolver network.MultiaddrDNSResolver
}

// MinSecretBytes is the shortest secret that a user may give.
const MinSecretBytes = 16

var networkName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// check fills in defaults and refuses settings that contradict each other.
func (c *Config) check() error {
	c.timing = cmp.Or(c.timing, usualTiming)
	c.files = cmp.Or(c.files, openfiles.Current().Peers)
	if c.resolver == nil {
		c.resolver = swarm.ResolverFromMaDNS{Resolver: madns.DefaultResolver}
	}
	c.Network = cmp.Or(c.Network, DefaultNetwork)
	c.Allow = slices.Clone(c.Allow) // it is read for as long as the node runs
	if !networkName.MatchString(c.Network) {
		return fmt.Errorf("%w network name %.80q: use at most 64 lower-case letters, digits, dots, dashes and underscores, starting with a letter or digit", identity.ErrBadName, c.Network)
	}
	if c.NoListen && len(c.Listen) > 0 {
		return errors.New("listen addresses were given to a node that must not listen; drop one or the other")
	}
	c.NoListen = c.NoListen || c.Leaf && len(c.Listen) == 0
	if c.Host == nil {
		if c.Key.IsZero() {
			return errors.New("the node has no key; give it a key or a libp2p host")
		}
		return nil
	}
	if len(c.Listen) > 0 || len(c.Secret) > 0 {
		return errors.New("listen addresses and a network secret cannot be applied to your own libp2p host; set them when you build it")
	}
	if c.WebSocketTLS != nil {
		return errors.New("TLS settings for WebSocket cannot be applied to your own libp2p host; set them when you build it")
	}
	key, err := KeyOf(c.Host)
	if err != nil {
		return err
	}
	if !c.Key.IsZero() && c.Key.Node() != key.Node() {
		return fmt.Errorf("the libp2p host is %s but the node's key is that of %s; build the host with the node's key", key.Node(), c.Key.Node())
	}
	c.Key = key
	return nil
}

// checkDialable says why this node cannot dial addr. A user's host may have any transport.
func (c *Config) checkDialable(text string, addr ma.Multiaddr) error {
	if c.Host != nil {
		return nil
	}
	if err := checkDialable(text, addr); err != nil {
		return err
	}
	return c.checkSecret(text, addr)
}

func (c *Config) checkSecret(text string, addr ma.Multiaddr) error {
	if len(c.Secret) > 0 && has(addr, ma.P_QUIC_V1) {
		return badAddress(text, "QUIC cannot be used with a network secret; use a TCP address, or an allow-list in place of the secret")
	}
	return nil
}
