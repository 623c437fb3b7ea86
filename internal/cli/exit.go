package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// interruptGrace is how long a command may take to stop after a signal.
	interruptGrace = 2 * time.Second
)

var errInterrupted = errors.New("interrupted")

// usageError is a command line that cannot be right, whatever the state of the node.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// failure is an error from a command's own work. Any other is cobra's, and about usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// markFailures tells failures from wrong usage, in cmd and all below it.
func markFailures(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := run(cmd, args); err != nil {
				return failure{err}
			}
			return nil
		}
	} else if cmd.Run == nil { // cobra would print the help and exit 0
		cmd.Args, cmd.RunE, cmd.SuggestionsMinimumDistance = cobra.ArbitraryArgs, needSubcommand, 2
	}
	for _, child := range cmd.Commands() {
		markFailures(child)
	}
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		cmd.PrintErrln(cmd.UsageString())
		return usagef("name a command")
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return usagef("there is no command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return usagef("there is no command %q", args[0])
}

// report prints what went wrong, and returns the exit status.
func (e *env) report(cmd *cobra.Command, err error) int {
	if err == nil || errors.Is(err, errReaderGone) {
		return 0
	}
	_, failed := errors.AsType[failure](err)
	_, misused := errors.AsType[usageError](err)
	if errors.Is(err, context.Canceled) {
		err = errInterrupted
	}
	e.warnf("%v", err)
	switch {
	case misused || !failed:
		e.sayf("Run '%s --help' for usage.", cmd.CommandPath())
		return exitUsage
	case errors.Is(err, hearsay.ErrBadName), errors.Is(err, hearsay.ErrBadAddress), errors.Is(err, hearsay.ErrInvalid) && !errors.Is(err, hearsay.ErrInvalidHistory):
		return exitUsage
	}
	return exitFailure
}

// interruptible lets a signal end a command that may be stuck on standard input or
// output, which no context reaches. The process exits right after, and takes it along.
func interruptible(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		result := make(chan error, 2)
		stop := context.AfterFunc(cmd.Context(), func() {
			time.AfterFunc(interruptGrace, func() { result <- errInterrupted })
		})
		defer stop()
		go func() { result <- run(cmd, args) }()
		return <-result
	}
}
