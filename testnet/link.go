package testnet

import (
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
)

// Link is the state of a link.
type Link struct {
	A string `json:"a"`
	B string `json:"b"`
	// Cut, Stalled and Delay are the faults in force.
	Cut     bool          `json:"cut"`
	Stalled bool          `json:"stalled"`
	Delay   time.Duration `json:"delay_ns"`
	// Connected says that both nodes take each other for a neighbour that answers.
	Connected bool `json:"connected"`
}

// link joins two nodes. The one that opens later dials, since it can know the other's identity.
type link struct {
	listener, dialer *Node
	*proxy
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
		now, _ := l.conditions()
		links[i] = Link{
			A: l.listener.name, B: l.dialer.name, Cut: now.cut, Stalled: now.stalled, Delay: now.delay,
			Connected: hears(l.listener, l.dialer) && hears(l.dialer, l.listener),
		}
	}
	return links
}

// Cut closes the link between two nodes, with whatever is on its way, and keeps it closed until it is healed.
func (n *Network) Cut(a, b string) error {
	return n.setLink(a, b, func(c *conditions) { c.cut = true })
}

// Stall stops the link's traffic in both directions, and closes nothing. Once healed, it goes on where it was.
func (n *Network) Stall(a, b string) error {
	return n.setLink(a, b, func(c *conditions) { c.stalled = true })
}

// Delay makes the link's traffic take that long in each direction.
func (n *Network) Delay(a, b string, delay time.Duration) error {
	if delay < 0 {
		return fmt.Errorf("a delay of %v is negative; zero is none", delay)
	}
	return n.setLink(a, b, func(c *conditions) { c.delay = delay })
}

// Partition cuts every link between the named nodes and the rest.
func (n *Network) Partition(names ...string) error {
	if err := n.checkNames(names...); err != nil {
		return err
	}
	for _, l := range n.links {
		if slices.Contains(names, l.listener.name) != slices.Contains(names, l.dialer.name) {
			l.set(func(c *conditions) { c.cut = true })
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
			l.set(func(c *conditions) { c.cut, c.stalled, c.delay = false, false, 0 })
			healed = true
		}
	}
	if len(names) > 0 && !healed {
		return fmt.Errorf("the topology has no link among %q; name both ends of one, or no node to heal them all", names)
	}
	return nil
}

func (n *Network) setLink(a, b string, change func(*conditions)) error {
	if err := n.checkNames(a, b); err != nil {
		return err
	}
	for _, l := range n.links {
		if ends := [2]string{l.listener.name, l.dialer.name}; ends == [2]string{a, b} || ends == [2]string{b, a} {
			l.set(change)
			return nil
		}
	}
	return fmt.Errorf("the topology has no link between %s and %s", a, b)
}
