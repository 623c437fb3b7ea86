package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
)

// shownLeaves is the most leaves that status lists among the peers.
const shownLeaves = 20

// nodeNames has those of the known nodes.
type nodeNames map[identity.Node]string

func namesOf(nodes []hearsay.KnownNode) nodeNames {
	names := make(nodeNames, len(nodes))
	for _, node := range nodes {
		names[node.ID] = node.Name
	}
	return names
}

func (n nodeNames) list(nodes []identity.Node) string {
	var names []string
	for _, id := range nodes {
		names = append(names, cmp.Or(n[id], id.String()))
	}
	slices.Sort(names)
	return joinedFirst(names)
}

// joinedFirst is joined, for a list that may be too long for a line.
func joinedFirst(items []string) string {
	const most = 20
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", joined(items[:most]), len(items)-most)
	}
	return joined(items)
}

// leafStatus adds a row on a leaf's hub, or on the leaves that a full node knows.
func (t *table) leafStatus(s *hearsay.Status, names nodeNames) {
	switch {
	case s.Leaf && s.Hub.IsZero():
		t.row("hub", "none; this node is a leaf, and keeps what it publishes until it has one")
		return
	case s.Leaf:
		t.row("hub", cmp.Or(names[s.Hub], s.Hub.String())+"; this node is a leaf")
		return
	}
	type tally struct{ online, offline int }
	var own, others tally
	for _, node := range s.KnownNodes {
		of := &others
		if slices.Contains(node.Links, s.ID) {
			of = &own
		}
		if node.Leaf && node.Online {
			of.online++
		} else if node.Leaf {
			of.offline++
		}
	}
	if own != (tally{}) {
		t.row("leaves", fmt.Sprintf("%d online and %d offline, of this hub", own.online, own.offline))
	}
	if others != (tally{}) {
		t.row("leaves", fmt.Sprintf("%d online and %d offline, of other hubs", others.online, others.offline))
	}
}

// somePeers lists the peers, less the leaves if those are many.
func (t *table) somePeers(peers []hearsay.Peer) {
	full := slices.DeleteFunc(slices.Clone(peers), func(p hearsay.Peer) bool { return p.Leaf })
	leaves := len(peers) - len(full)
	if leaves <= shownLeaves {
		t.peers(peers)
		return
	}
	t.peers(full)
	t.row(fmt.Sprintf("and %d leaves, which `hearsay peers` lists", leaves))
}
