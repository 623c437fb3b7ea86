package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/text/units"
	"github.com/hearsay/hearsay/internal/tools/bench"
)

func benchCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a network of real nodes in this process",
		Long: `Start real libp2p nodes in this process, over loopback TCP, each dialling its ring
neighbour and four at random. All subscribe, and the first few publish. Order and
completeness are checked as events arrive, and the clock stops at the last delivery.
A node's own events do not count as deliveries. Flat out, latency measures queues;
give --rate to measure the path, and compare it with the events a second achieved.
The exit status is 1 if any event is lost.`,
		Example: `  hearsay bench --nodes 16 --events 1000000 --size 256
  hearsay bench --events 500 --rate 100 --json`,
		Args: arguments(),
	}
	w, flags := bench.Workload{}, cmd.Flags()
	flags.IntVar(&w.Nodes, "nodes", 16, "how many nodes")
	flags.IntVar(&w.Events, "events", 300_000, "how many events, over all publishers")
	size := int64(256)
	flags.Var(sizeFlag(&size), "size", "the size of each payload")
	flags.IntVar(&w.Publishers, "publishers", 1, "how many of the nodes publish")
	flags.IntVar(&w.Topics, "topics", 1, "how many topics the events are spread over")
	flags.Float64Var(&w.Rate, "rate", 0, "events a second, over all publishers (default flat out)")
	flags.BoolVar(&w.Durable, "durable", false, "give each node a temporary data directory")
	flags.Var(sizeFlag(&w.Memory), "memory", fmt.Sprintf("the memory budget of each node (default %s, or %s with --durable)",
		units.Size(bench.MinMemory), units.Size(bench.DurableMemory)))
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w.Size = int(min(size, math.MaxInt32))
		if err := w.Check(); err != nil {
			return usagef("--%v", err)
		}
		r, err := bench.Run(cmd.Context(), bench.Hearsay(), w)
		peak := bench.PeakResident()
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = e.printJSON(struct {
				bench.Result
				PeakResident int64 `json:"peak_resident,omitempty"`
			}{r, peak})
		default:
			table := e.newTable()
			table.row("deliveries a second", fmt.Sprintf("%.0f (%d in %.2f s)", r.DeliveriesPerS, r.Delivered, r.Seconds))
			table.row("events a second", fmt.Sprintf("%.0f", r.EventsPerS))
			table.row("wire over payload", fmt.Sprintf("%.2f (all streams, before encryption)", r.WirePerPayload))
			table.row("latency", fmt.Sprintf("%.2f ms median, %.2f ms 99th percentile", r.P50, r.P99))
			table.row("memory budget", units.Size(r.Memory)+" for each node")
			if peak > 0 {
				table.row("peak resident memory", fmt.Sprintf("%s for all %d nodes", units.Size(peak), r.Nodes))
			}
			table.row("lost", r.Lost)
			err = table.flush()
		}
		if err == nil && r.Lost > 0 {
			err = fmt.Errorf("%d deliveries were lost or came too late", r.Lost)
		}
		return err
	}
	return cmd
}
