package testnet

import (
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

// These minimums catch a number that was given without its unit.
const (
	minBitsPerSecond = 8000
	minFlapEvery     = 10 * time.Millisecond
)

// Link is the state of a link.
type Link struct {
	A string `json:"a"`
	B string `json:"b"`
	// Cut, Stalled, Delay, BitsPerSecond and FlapEvery are the faults in force. Zero is none.
	Cut           bool          `json:"cut"`
	Stalled       bool          `json:"stalled"`
	Delay         time.Duration `json:"delay_ns"`
	BitsPerSecond int64         `json:"bits_per_second"`
	FlapEvery     time.Duration `json:"flap_every_ns"`
	// Connected says that both nodes take each other for a neighbour that answers.
	Connected bool `json:"connected"`
}

// link joins two nodes. The one that opens later dials, since it can know the other's identity. Leaves open last.
type link struct {
	listener, dialer *Node
	*proxy.Proxy
}

// Links returns the links, in the topology's order.
func (n *Network) Links() []Link {
	ids, peers := map[*Node]identity.Node{}, map[*Node][]hearsay.Peer{}
	for _, node := range n.nodes {
		status := node.Status()
		ids[node], peers[node] = status.ID, status.Peers
	}
	hears := func(a, b *Node) bool {
		return slices.ContainsFunc(peers[a], func(p hearsay.Peer) bool { return p.ID == ids[b] && p.Connected && !p.Stalled })
	}
	links := make([]Link, len(n.links))
	for i, l := range n.links {
		now := l.Shape()
		links[i] = Link{
			A: l.listener.name, B: l.dialer.name,
			Cut: now.Cut, Stalled: now.Stalled, Delay: now.Delay, BitsPerSecond: now.BitsPerSecond, FlapEvery: now.ResetEvery,
			Connected: hears(l.listener, l.dialer) && hears(l.dialer, l.listener),
		}
	}
	return links
}

// Cut closes the link between two nodes, with whatever is on its way, and keeps it closed until it is healed.
func (n *Network) Cut(a, b string) error {
	return n.setLink(a, b, func(s *proxy.Shape) { s.Cut = true })
}

// Stall stops the link's traffic in both directions, and closes nothing. Once healed, it goes on where it was.
func (n *Network) Stall(a, b string) error {
	return n.setLink(a, b, func(s *proxy.Shape) { s.Stalled = true })
}

// Delay makes the link's traffic take that long in each direction.
func (n *Network) Delay(a, b string, delay time.Duration) error {
	if delay < 0 {
		return fmt.Errorf("a delay of %v is negative; zero is none", delay)
	}
	return n.setLink(a, b, func(s *proxy.Shape) { s.Delay = delay })
}

// Throttle limits each direction of the link to that bandwidth, from 8,000 bit/s up.
// Zero is no limit. Traffic that exceeds it waits in a deep queue, as it does in a modem.
func (n *Network) Throttle(a, b string, bitsPerSecond int64) error {
	if bitsPerSecond != 0 && bitsPerSecond < minBitsPerSecond {
		return fmt.Errorf("a bandwidth of %d bit/s is too low; give at least %d, or zero for no limit", bitsPerSecond, minBitsPerSecond)
	}
	return n.setLink(a, b, func(s *proxy.Shape) { s.BitsPerSecond = bitsPerSecond })
}

// Flap closes the link's connection that often, with whatever is on its way, and lets
// the nodes connect again at once. The period is at least 10 ms, or zero for never.
func (n *Network) Flap(a, b string, every time.Duration) error {
	if every != 0 && every < minFlapEvery {
		return fmt.Errorf("a link cannot flap every %v; give at least %v, or zero for never", every, minFlapEvery)
	}
	return n.setLink(a, b, func(s *proxy.Shape) { s.ResetEvery = every })
}

// Partition cuts every link between the named nodes and the rest.
func (n *Network) Partition(names ...string) error {
	if err := n.checkNames(names...); err != nil {
		return err
	}
	for _, l := range n.links {
		if slices.Contains(names, l.listener.name) != slices.Contains(names, l.dialer.name) {
			n.reshape(l, func(s *proxy.Shape) { s.Cut = true })
		}
	}
	return nil
}

// Heal ends the faults of every link or, given names, of the links among those
// nodes. It does not wait for them to connect, and restarts no node.
func (n *Network) Heal(names ...string) error {
	if err := n.checkNames(names...); err != nil {
		return err
	}
	healed := false
	for _, l := range n.links {
		if len(names) == 0 || slices.Contains(names, l.listener.name) && slices.Contains(names, l.dialer.name) {
			n.reshape(l, func(s *proxy.Shape) { *s = proxy.Shape{} })
			healed = true
		}
	}
	if len(names) > 0 && !healed {
		return fmt.Errorf("the topology has no link among %q; name both ends of one, or no node to heal them all", names)
	}
	return nil
}

func (n *Network) setLink(a, b string, change func(*proxy.Shape)) error {
	if err := n.checkNames(a, b); err != nil {
		return err
	}
	for _, l := range n.links {
		if ends := [2]string{l.listener.name, l.dialer.name}; ends == [2]string{a, b} || ends == [2]string{b, a} {
			n.reshape(l, change)
			return nil
		}
	}
	return fmt.Errorf("the topology has no link between %s and %s", a, b)
}
