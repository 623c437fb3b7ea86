package cli

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

func peersCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "peers [--json]",
		Short: "List, add and remove the running node's peers",
		Example: `  hearsay peers
  hearsay peers add /ip4/192.0.2.7/tcp/4001/p2p/12D3KooW...`,
		Args: arguments(),
	}
	list := &cobra.Command{Use: "list [--json]", Short: "List the peers, as `hearsay peers` does", Args: arguments()}
	for _, lister := range []*cobra.Command{cmd, list} {
		listing(e, lister, (*api.Client).Peers, func(l api.PeerList) []hearsay.Peer { return l.Peers },
			(*table).peers, "no peers; add one with `hearsay peers add MULTIADDR`")
	}
	cmd.AddCommand(list, &cobra.Command{
		Use:     "add MULTIADDR",
		Short:   "Keep dialling a peer, until the node stops",
		Example: "  hearsay peers add /ip4/192.0.2.7/tcp/4001/p2p/12D3KooW...",
		Args:    arguments("MULTIADDR"),
		RunE: e.runOnNode(func(ctx context.Context, client *api.Client, args []string) error {
			return client.AddPeer(ctx, args[0])
		}),
	}, &cobra.Command{
		Use:               "remove ID",
		Short:             "Disconnect a peer and stop dialling it",
		Long:              "Disconnect a peer, given its name, ID or address, and stop dialling it.\nIt may still dial this node.",
		Example:           "  hearsay peers remove 12D3KooW...",
		Args:              arguments("ID"),
		ValidArgsFunction: e.completeFirst(peerIDs),
		RunE: e.runOnNode(func(ctx context.Context, client *api.Client, args []string) error {
			id := args[0]
			if strings.HasPrefix(id, "/") {
				id = path.Base(id)
			}
			return client.RemovePeer(ctx, id)
		}),
	})
	return cmd
}

func peerIDs(ctx context.Context, client *api.Client) (ids []string, err error) {
	list, err := client.Peers(ctx)
	for _, p := range list.Peers {
		ids = append(ids, p.ID.String())
	}
	return ids, err
}

func (t *table) peers(peers []hearsay.Peer) {
	t.row("PEER", "NAME", "ADDRESS", "RTT", "STATE")
	for _, p := range peers {
		rtt := "-"
		if p.RTT > 0 {
			rtt = p.RTT.Round(10 * time.Microsecond).String()
		}
		t.row(p.ID, cmp.Or(p.Name, "-"), cmp.Or(strings.TrimSuffix(p.Addr, "/p2p/"+p.ID.String()), "-"), rtt, peerState(p))
	}
}

func peerState(p hearsay.Peer) (state string) {
	down := "down"
	if p.Offline {
		down += " since " + timeAndAge(p.Since)
	}
	switch wait := time.Until(p.NextTry); {
	case p.Stalled:
		state = "stalled"
	case p.Connected && p.Relayed:
		state = "connected through a circuit relay"
	case p.Connected:
		state = "connected"
	case p.CircuitRelay:
		state = "circuit relay, carries only circuits"
	case wait > 0:
		state = fmt.Sprintf("%s, next try in %v", down, wait.Round(10*time.Millisecond))
	case p.Configured:
		state = down + ", trying now"
	case p.Offline:
		state = down
	default:
		state = "carries no events"
	}
	if p.Leaf {
		state = "leaf; " + state
	}
	if p.Protocol == 1 {
		state += ", with protocol 1"
	}
	if p.LastError != "" {
		state += "; last error: " + p.LastError
	}
	return state
}
