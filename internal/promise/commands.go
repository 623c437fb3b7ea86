package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hearsay/hearsay/internal/cli/settings"
)

// configured is the command whose flags are also variables, and keys of the config file.
const configured = "node"

func commandFacts(root *cobra.Command) facts {
	f := facts{}
	for queue := []*cobra.Command{root}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		cmd := queue[0]
		var required []string
		describe := func(flag *pflag.Flag) {
			subject := cmd.CommandPath() + " --" + flag.Name
			f.add(subject, "%s, by default %q", flag.Value.Type(), flag.DefValue)
			if flag.Shorthand != "" {
				f.add(subject, "also -%s", flag.Shorthand)
			}
			if flag.NoOptDefVal != "" && flag.Value.Type() != "bool" {
				f.add(subject, "alone means %q", flag.NoOptDefVal)
			}
			if cmd.PersistentFlags().Lookup(flag.Name) != nil {
				f.add(subject, "also for the commands below")
			}
			if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil {
				required = append(required, flag.Name)
			}
		}
		cmd.LocalFlags().VisitAll(describe)
		f.add(cmd.CommandPath(), "command%s", needing(required))
		for _, alias := range cmd.Aliases {
			f.add(cmd.CommandPath(), "also %s", alias)
		}
		if cmd.Name() == configured && cmd.Parent() == root {
			cmd.Flags().VisitAll(func(flag *pflag.Flag) {
				f.add("setting "+flag.Name, "variable %s", settings.Variable(flag.Name))
			})
		}
	}
	return f
}

// needing goes on the line of a command or a route, so that one more thing that callers must give is a change.
func needing(required []string) string {
	if len(required) == 0 {
		return ""
	}
	return ", needing " + bracket(required)
}
