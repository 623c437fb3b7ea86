package cli

import (
	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/gateway/web/demo"
)

func demoCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch five nodes get through a slow reader, a partition and a late join",
		Long: `Run five real nodes on loopback for a few seconds: readers at three speeds, a
partition with publishing on both sides, the heal, and a node that joins late.
Every result is measured in that run. The exit status is 1 if the checker objects.`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), e.stdout) },
	}
}
