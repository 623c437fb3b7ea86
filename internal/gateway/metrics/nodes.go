package metrics

import (
	"slices"
	"time"

	"github.com/hearsay/hearsay"
)

func collectPeers(out sink, peers []hearsay.Peer) {
	states := map[string]uint64{"direct": 0, "relayed": 0, "stalled": 0, "down": 0, "circuit_relay": 0}
	for _, p := range peers {
		if state := stateOf(p); state != "" {
			states[state]++
		}
	}
	out.gauge("peers", "Neighbours, circuit relays, and peers that cannot be reached, whoever dialled.", "state").each(states)
}

// stateOf is empty for a peer that is connected and neither a neighbour nor a relay, such as a plain GossipSub peer.
func stateOf(p hearsay.Peer) string {
	switch {
	case p.Stalled:
		return "stalled"
	case p.Connected && p.Relayed:
		return "relayed"
	case p.Connected:
		return "direct"
	case p.CircuitRelay:
		return "circuit_relay"
	case p.Offline || !p.NextTry.IsZero():
		return "down"
	}
	return ""
}

func collectNodes(out sink, nodes []hearsay.KnownNode) {
	offline := slices.DeleteFunc(slices.Clone(nodes), func(node hearsay.KnownNode) bool { return node.Online })
	out.gauge("known_nodes", "Nodes that this one has known, at any distance, itself included.", "state").
		each(map[string]uint64{"online": uint64(len(nodes) - len(offline)), "offline": uint64(len(offline))})

	slices.SortStableFunc(offline, func(a, b hearsay.KnownNode) int { return a.Since.Compare(b.Since) })
	seconds := map[string]uint64{}
	for _, node := range offline[:min(len(offline), maxLabelled)] {
		seconds[node.Name] = secondsSince(node.Since)
	}
	out.gauge("node_offline_seconds", "How long a node has been offline, for those that have been longest.", "node").each(seconds)
}

func collectLeaves(out sink, s *hearsay.Status) {
	if s.Leaf {
		out.gauge("leaf_has_hub", "1 while this node, which is a leaf, has a hub that answers.").
			set(one(slices.ContainsFunc(s.Peers, func(p hearsay.Peer) bool { return p.ID == s.Hub && p.Connected && !p.Stalled })))
	}
	var online, offline uint64
	for _, node := range s.KnownNodes {
		if node.Leaf && slices.Contains(node.Links, s.ID) {
			online, offline = online+one(node.Online), offline+one(!node.Online)
		}
	}
	out.gauge("leaves", "Leaves that are linked to this node, or were last.", "state").each(map[string]uint64{"online": online, "offline": offline})
}

// secondsSince is 0 for the zero time, and for one that a clock has put in the future.
func secondsSince(at time.Time) uint64 {
	if at.IsZero() {
		return 0
	}
	return uint64(max(time.Since(at), 0) / time.Second)
}
