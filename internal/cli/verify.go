package cli

import (
	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
)

func verifyCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check an exported history, with no node or network",
		Long: `Check an exported history, from FILE or standard input: every signature and grant,
each publisher's chain, causal order, and that the file is whole. It cannot tell
whether the file's maker left out the latest events.`,
		Example: "  hearsay verify chat.jsonl",
		Args:    arguments("[FILE]"),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = interruptible(func(cmd *cobra.Command, args []string) error {
		history, err := e.readHistory(cmd.Context(), args, "verifying", hearsay.Verify)
		if err != nil {
			return err
		} else if *asJSON {
			return e.printJSON(history)
		}
		return e.println("valid: " + describeHistory(history))
	})
	return cmd
}
