package cli

import (
	"os"

	"github.com/spf13/cobra"
)

// Tree returns every command with its flags, to be inspected and not run.
func Tree() *cobra.Command {
	root := newRoot(newEnv(os.Stdin, os.Stdout, os.Stderr), "")
	root.InitDefaultVersionFlag()
	return root
}
