package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hearsay/hearsay/internal/cli/settings"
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

// flagSynonyms are flags that people bring from elsewhere, and ours for the same thing.
var flagSynonyms = map[string]string{"queue": "group", "since": "from", "form": "from", "config": "dir"}

// flagHint names the flag that an unknown one was meant to be. If none is near it
// adds remedy, unless empty, since the flag may have been meant as text, such as -5.
func flagHint(remedy string) func(*cobra.Command, error) error {
	return func(cmd *cobra.Command, err error) error {
		unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
		if isUnknown {
			near := unknown.GetSpecifiedShortnames() // all of "-dir"
			if name := unknown.GetSpecifiedName(); near == "" {
				near = cmp.Or(flagSynonyms[name], settings.Nearest(cmd.Flags(), name))
			}
			if cmd.Flags().Lookup(near) != nil {
				return fmt.Errorf("%w; did you mean --%s?", err, near)
			}
		}
		if remedy != "" && (isUnknown || errors.As(err, new(*pflag.InvalidSyntaxError))) {
			return fmt.Errorf("%w; %s", err, remedy)
		}
		return err
	}
}

const dashBeforeMessage = "if that is the message, put -- before it"
