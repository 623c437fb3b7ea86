package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// arguments requires the arguments that are named, apart from those in brackets.
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > len(names) && len(names) > 0 && names[len(names)-1] == "[MESSAGE]":
			return usagef("unexpected argument %.40q; put quotes around a message that has spaces", args[len(names)])
		case len(args) > len(names):
			return usagef("unexpected argument %.40q", args[len(names)])
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return usagef("%s is missing", names[len(args)])
		}
		return nil
	}
}

// dashHint adds a remedy to the error for a flag that may have been meant as text, such as -5.
func dashHint(remedy string) func(*cobra.Command, error) error {
	return func(_ *cobra.Command, err error) error {
		if errors.As(err, new(*pflag.NotExistError)) || errors.As(err, new(*pflag.InvalidSyntaxError)) {
			return fmt.Errorf("%w; %s", err, remedy)
		}
		return err
	}
}

const dashBeforeMessage = "if that is the message, put -- before it"
