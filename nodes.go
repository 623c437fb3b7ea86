package hearsay

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
)

// KnownNode is a node of the network, online or not. See [engine.KnownNode].
type KnownNode = engine.KnownNode

// Nodes lists this node and those that it has known, at any distance, by name.
// With a data directory it remembers them across restarts. A leaf knows only its hubs.
// Other hubs are asked for their leaves, for which the first call in some minutes waits up to a second.
func (n *Node) Nodes() []KnownNode {
	nodes, _ := n.parts().PubSub.KnownNodes()
	return nodes
}

// askForLeavesEvery keeps a watch told of other hubs' leaves, which ends some minutes after the last look.
const askForLeavesEvery = time.Minute

// WatchNodes yields each known node, and then each one that comes online, goes offline, is renamed
// or is forgotten, until ctx ends or the node closes. A slow loop holds nothing up: it gets each node's
// latest state, and a later Since tells it of an outage that it did not see.
func (n *Node) WatchNodes(ctx context.Context) iter.Seq[KnownNode] {
	return func(yield func(KnownNode) bool) {
		var before []KnownNode
		again := time.NewTicker(askForLeavesEvery)
		defer again.Stop()
		for {
			now, changed := n.parts().PubSub.KnownNodes()
			for _, news := range changes(before, now) {
				if !yield(news) {
					return
				}
			}
			before = now
			select {
			case <-changed:
			case <-again.C:
			case <-n.Router().Engine().Done():
				return
			case <-ctx.Done():
				return
			}
		}
	}
}

func changes(before, now []KnownNode) (news []KnownNode) {
	unseen := make(map[identity.Node]KnownNode, len(before))
	for _, k := range before {
		unseen[k.ID] = k
	}
	for _, k := range now {
		if was := unseen[k.ID]; was.Online != k.Online || !was.Since.Equal(k.Since) || was.Name != k.Name {
			news = append(news, k)
		}
		delete(unseen, k.ID)
	}
	for _, k := range before {
		if _, gone := unseen[k.ID]; gone {
			k.Online, k.Forgotten = false, true
			news = append(news, k)
		}
	}
	return news
}

// ForgetNode retires an offline node, given its ID or its name as [Node.Nodes] has it. This node then no longer
// lists it, counts its missing events as lag, or relies on its copies. Other nodes are not told, and
// if it returns it is known again. It fails with [ErrUnknownNode], or with [ErrInUse] if the node is online.
func (n *Node) ForgetNode(ctx context.Context, node string) error {
	node = strings.TrimSpace(node)
	if id, err := identity.ParseNode(node); err == nil {
		return n.parts().PubSub.ForgetNode(ctx, id)
	}
	nodes := n.Nodes()
	if i := slices.IndexFunc(nodes, func(k KnownNode) bool { return k.Name == node }); i >= 0 {
		return n.parts().PubSub.ForgetNode(ctx, nodes[i].ID)
	}
	var alike []string
	for _, k := range nodes {
		if name, _, _ := strings.Cut(k.Name, "~"); strings.EqualFold(name, node) && len(alike) < 5 {
			alike = append(alike, k.Name)
		}
	}
	if len(alike) > 0 {
		return fmt.Errorf("%w: %.80q is not a whole name; give one of these: %s", ErrUnknownNode, node, strings.Join(alike, ", "))
	}
	return fmt.Errorf("%w: %.80q; `hearsay nodes` lists those that are known", ErrUnknownNode, node)
}
