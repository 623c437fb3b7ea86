package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/transport"
)

// peerReportEvery is long enough that a peer which is only restarting goes unmentioned.
const peerReportEvery = 2 * time.Second

// reportPeers says once when a given peer cannot be reached, and once when it is back, until ctx ends.
func reportPeers(ctx context.Context, e *env, network *transport.Transport) {
	var down map[identity.Node]int // how many looks in a row have found each peer down
	for range task.Ticks(ctx, peerReportEvery) {
		before := down
		down = map[identity.Node]int{}
		for _, peer := range network.Peers() {
			switch {
			case peer.Configured && !peer.Neighbour && !peer.CircuitRelay:
				down[peer.ID] = before[peer.ID] + 1
				if down[peer.ID] == 2 {
					e.warnf("not connected to %s, and still trying: %s", peer.Addr, cmp.Or(peer.LastError, "no connection has lasted; see what that node logs"))
				}
			case before[peer.ID] >= 2:
				e.sayf("connected to %s", peer.Addr)
			}
		}
	}
}

// sayOwnAddresses names the addresses that the node skips, since on a copied data directory that is a surprise.
func sayOwnAddresses(e *env, f *nodeFlags, self identity.Node) {
	for _, addr := range slices.Concat(f.peers, f.relays) {
		if node, err := transport.ParsePeer(addr); err == nil && node == self {
			e.sayf("not dialling %s, which has this node's own ID", addr)
		}
	}
}
