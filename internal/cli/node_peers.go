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

// outage is how many looks in a row have found a peer down, and the reasons that have been given for it.
type outage struct {
	looks int
	said  []string
}

// maxReasons is the most that are given for one outage. The first dial may fail before the peer has said why.
const maxReasons = 3

// reportPeers says why a given peer cannot be reached, and once when it is back, until ctx ends.
func reportPeers(ctx context.Context, e *env, network *transport.Transport) {
	var down map[identity.Node]outage
	for range task.Ticks(ctx, peerReportEvery) {
		before := down
		down = map[identity.Node]outage{}
		for _, peer := range network.Peers() {
			switch o := before[peer.ID]; {
			case peer.Configured && !peer.Neighbour && !peer.CircuitRelay:
				o.looks++
				isNews := len(o.said) == 0 || peer.LastError != "" && len(o.said) < maxReasons && !slices.Contains(o.said, peer.LastError)
				if o.looks >= 2 && isNews {
					o.said = append(o.said, peer.LastError)
					e.warnf("not connected to %s, and still trying: %s", peer.Addr, cmp.Or(peer.LastError, "no connection has lasted; see what that node logs"))
				}
				down[peer.ID] = o
			case len(o.said) > 0:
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
