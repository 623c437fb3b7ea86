package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/text/units"
)

func nodesCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes [--json]",
		Short: "List the network's nodes, online or not, watch them, and retire one",
		Long: `List the nodes that the running node has known, at any distance. LAG is how many of a
node's events this one has heard of and lacks. BEHIND is how many of this node's events
it has yet to confirm, on the topics that it follows. A leaf knows only its hubs.`,
		Example: `  hearsay nodes
  hearsay nodes --json | jq -r '.nodes[] | select(.online | not) | .name'
  hearsay nodes forget shop-3`,
		Args: arguments(),
	}
	list := &cobra.Command{Use: "list [--json]", Short: "List the nodes, as `hearsay nodes` does", Args: arguments()}
	for _, lister := range []*cobra.Command{cmd, list} {
		listing(e, lister, (*api.Client).Nodes, func(l api.NodeList) []hearsay.KnownNode { return l.Nodes }, (*table).nodes, "no nodes")
	}
	cmd.AddCommand(list, nodesWatchCommand(e), &cobra.Command{
		Use:   "forget NODE",
		Short: "Retire an offline node, given its name or ID",
		Long: `Retire an offline node, given its name or ID. The running node then stops listing it,
counting its missing events as lag, and relying on its copies. Its events stay.
Other nodes are not told, and if it returns it is known again.`,
		Example:           "  hearsay nodes forget shop-3",
		Args:              arguments("NODE"),
		ValidArgsFunction: e.completeFirst(offlineNames),
		RunE: e.runOnNode(func(ctx context.Context, client *api.Client, args []string) error {
			return client.ForgetNode(ctx, args[0])
		}),
	})
	return cmd
}

func nodesWatchCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "watch [--json]",
		Short:   "Print a line for each node, and another whenever one comes or goes",
		Example: "  hearsay nodes watch",
		Args:    arguments(),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = interruptible(e.runOnNode(func(ctx context.Context, client *api.Client, _ []string) error {
		err := client.WatchNodes(ctx, func(node hearsay.KnownNode) error {
			if *asJSON {
				return e.printJSON(node)
			}
			return e.println(e.stdout.text(node.Name + " is " + nodeState(node)))
		})
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}))
	return cmd
}

func offlineNames(ctx context.Context, client *api.Client) (names []string, err error) {
	list, err := client.Nodes(ctx)
	for _, node := range list.Nodes {
		if !node.Online {
			names = append(names, node.Name)
		}
	}
	return names, err
}

func (t *table) nodes(nodes []hearsay.KnownNode) {
	t.row("NAME", "ID", "LAG", "BEHIND", "STATE")
	names := namesOf(nodes)
	for _, node := range nodes {
		state := nodeState(node)
		if node.Leaf && len(node.Links) > 0 && !node.Self {
			state = "leaf of " + names.list(node.Links) + "; " + state
		} else if node.Leaf {
			state = "leaf; " + state
		}
		t.row(node.Name, node.ID, node.Lag, node.Behind, state)
	}
}

func nodeState(node hearsay.KnownNode) string {
	switch {
	case node.Forgotten && node.Temporary:
		return "gone, and was temporary"
	case node.Forgotten:
		return "forgotten"
	case node.Self:
		return "this node, online since " + timeAndAge(node.Since)
	case node.Online && node.Temporary:
		return "temporary, online since " + timeAndAge(node.Since)
	case node.Online:
		return "online since " + timeAndAge(node.Since)
	case node.Reason == "":
		return "offline since " + timeAndAge(node.Since)
	}
	return "offline since " + timeAndAge(node.Since) + ": " + node.Reason
}

// timeAndAge is a time in the past, and how long ago that is.
func timeAndAge(at time.Time) string {
	return fmt.Sprintf("%s (%s ago)", at.Local().Format(time.DateTime), units.Age(time.Since(at)))
}
