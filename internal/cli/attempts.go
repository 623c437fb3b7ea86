package cli

import (
	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/gateway/api"
)

func registerAttempts(cmd *cobra.Command, o *api.SubscribeOptions) {
	cmd.Flags().Var(countFlag(&o.MaxAttempts), "max-attempts", "give up on an event after N failed deliveries; needs --dead-letter")
	cmd.Flags().StringVar(&o.DeadLetter, "dead-letter", "", "publish such an event on this `topic`")
}

func checkAttempts(o *api.SubscribeOptions) error {
	if (o.MaxAttempts > 0) != (o.DeadLetter != "") {
		return usagef("--max-attempts and --dead-letter go together, so that no event is dropped; give both")
	}
	return nil
}
