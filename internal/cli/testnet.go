package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/gateway/web/playground"
	"github.com/hearsay/hearsay/internal/text/units"
)

// maxWaitingLines is how many waiting subscribers are named before the verdict.
const maxWaitingLines = 10

func testnetCommand(e *env) *cobra.Command {
	var plan playground.Plan
	var port int
	cmd := &cobra.Command{
		Use:   "testnet [--nodes N] [--topology T] [--leaves N]",
		Short: "Run a network on this machine, with a page from which to break it",
		Long: `Run real nodes on loopback until SIGINT or SIGTERM, and print a link to their
playground. There you can publish, cut, throttle, flap and heal links, stop and
start nodes, and slow down subscribers, while a checker judges every delivery.

Each node's name and data directory are printed, one node a line. Give a directory
to any other command as --dir. They are all removed at the end, and the last line
gives the checker's verdict.`,
		Example: `  hearsay testnet
  hearsay testnet --nodes 12 --topology random
  hearsay testnet --nodes 2 --leaves 4`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("dir") {
				return usagef("testnet makes a temporary directory for each node; leave out --dir, and set TMPDIR to choose where")
			}
			if port > math.MaxUint16 {
				return usagef("--port is %d; give one from 1 to %d", port, math.MaxUint16)
			}
			plan.Shape = strings.ToLower(plan.Shape)
			if err := plan.Check(); err != nil {
				return usageError{err}
			}
			return runTestnet(cmd.Context(), e, plan, port)
		},
	}
	cmd.Flags().IntVar(&plan.Nodes, "nodes", 6, "how many nodes")
	cmd.Flags().IntVar(&plan.Leaves, "leaves", 0, "how many leaves to add, each with two of the nodes as its hubs")
	cmd.Flags().StringVar(&plan.Shape, "topology", "ring", "how they are linked: "+strings.Join(playground.Shapes(), ", "))
	cmd.Flags().Var(countFlag(&port), "port", "the page's `port` on loopback (default any free one)")
	cmd.Flags().BoolVar(&plan.JudgeGaps, "judge-gaps", false, "count a gap as a broken promise if its events could have been fetched or waited for")
	completeFlag(cmd, "topology", playground.Shapes()...)
	return cmd
}

func runTestnet(ctx context.Context, e *env, plan playground.Plan, port int) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP) // closing the terminal also cleans up
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("cannot serve the page: %w; give --port a free port, or leave it out", err)
	}
	network, err := playground.Open(ctx, plan)
	if err != nil {
		return errors.Join(err, listener.Close())
	}

	nodes, table := network.State(playground.FirstTopic).Nodes, e.newTable()
	for _, node := range nodes {
		table.row(node.Name, node.Dir)
	}
	_ = table.flush() // the network is of use with nobody reading its output
	err = network.Serve(ctx, listener, func(link string) {
		e.sayf("playground at %s", link)
		e.sayf("or, in another terminal: hearsay --dir %s pub %s hello", nodes[0].Dir, playground.FirstTopic)
		e.sayf("ready")
	})
	e.sayf("stopping")
	verdict := network.Finish()
	err = errors.Join(err, network.Close())
	if len(verdict.Broken) > 0 {
		return errors.Join(err, fmt.Errorf("the checker objects:\n%w\n%s", verdict.Broken, verdictLine(verdict)))
	}
	for _, missing := range verdict.Missing[:min(len(verdict.Missing), maxWaitingLines)] {
		e.sayf("%s", missing.Detail)
	}
	if len(verdict.Missing) > maxWaitingLines {
		e.sayf("and more")
	}
	for _, ended := range verdict.Ended {
		e.sayf("%s", ended)
	}
	e.sayf("%s", verdictLine(verdict))
	return err
}

// verdictLine uses the words of the page's badge.
func verdictLine(v playground.Verdict) string {
	finding := "in order and complete"
	switch {
	case v.Violations > 0:
		finding = units.Count(v.Violations, "promise") + " broken"
	case len(v.Missing) > 0:
		finding = "in order, some waiting"
	case v.Gapped > 0:
		finding = "in order, with gaps"
	case len(v.Ended) > 0:
		finding = "in order, some ended"
	}
	return fmt.Sprintf("checker: %s; %s published from the page, %d delivered, %d in gaps", finding, units.Count(v.Acknowledged, "event"), v.Delivered, v.Gapped)
}
