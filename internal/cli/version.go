package cli

import "github.com/spf13/cobra"

func versionCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  arguments(),
		RunE:  func(cmd *cobra.Command, _ []string) error { return e.println("hearsay " + cmd.Root().Version) },
	}
}
