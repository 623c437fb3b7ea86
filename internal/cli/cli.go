// Package cli is the hearsay command. Each command has a file, and is listed in
// commands.go. All but node and verify work through the public HTTP API.
//
// Data goes to standard output and all else to standard error. The exit status is
// 0 for success, 1 for failure and 2 for wrong usage. Control characters are
// escaped on a terminal, and nowhere else.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/process/logging"
)

// Main runs the command that os.Args names, and returns its exit status. An empty
// version is taken from the build.
func Main(version string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	// A closed pipe becomes an error, so that each command can say what it means.
	// Unlike ignoring the signal, this is not inherited by the programs that reply runs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	e := newEnv(os.Stdin, os.Stdout, os.Stderr)
	command, err := newRoot(e, version).ExecuteContextC(ctx)
	return e.report(command, err)
}

// Tree returns every command with its flags, to be inspected and not run.
func Tree() *cobra.Command {
	root := newRoot(newEnv(os.Stdin, os.Stdout, os.Stderr), "")
	root.InitDefaultVersionFlag()
	return root
}

func newRoot(e *env, version string) *cobra.Command {
	var logLevel string
	root := &cobra.Command{
		Use:   "hearsay",
		Short: "Peer-to-peer publish and subscribe",
		Long: `Hearsay is peer-to-peer publish and subscribe. Every subscriber gets every event,
once, in causal order, signed by its publisher, or is told exactly what it missed.`,
		Example: `  hearsay node               # in one terminal
  hearsay sub chat           # in a second
  hearsay pub chat hello     # in a third`,
		Version:       describeBuild(version),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("dir") && e.dirFlag == "" {
				return usagef("--dir is empty; name a directory, or leave it out")
			}
			if cmd.Flags().Changed("log-level") {
				return logging.SetLevel(logLevel)
			}
			return nil
		},
	}
	root.SetOut(e.stdout)
	root.SetErr(e.stderr)
	root.SetVersionTemplate("hearsay {{.Version}}\n")
	root.PersistentFlags().StringVar(&e.dirFlag, "dir", "", "the node's data `directory` (default $"+dirVariable+", or the user's usual place)")
	root.PersistentFlags().StringVar(&logLevel, "log-level", "", "log at this `level` and above: debug, info, warn or error")
	_ = root.MarkPersistentFlagDirname("dir")
	completeFlag(root, "log-level", "debug", "info", "warn", "error")
	root.AddCommand(commands(e)...)
	root.InitDefaultCompletionCmd()
	root.SetFlagErrorFunc(flagHint(""))
	markFailures(root)
	return root
}

func describeBuild(version string) string {
	if build, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(version, build.Main.Version)
	}
	return fmt.Sprintf("%s (%s, %s/%s)", cmp.Or(version, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
