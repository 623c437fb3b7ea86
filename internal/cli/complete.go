package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/gateway/api"
)

func completeFlag(cmd *cobra.Command, name string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// completeFirst completes a command's first argument from what the running node lists.
func (e *env) completeFirst(list func(context.Context, *api.Client) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
		defer cancel()
		_ = e.withNode(func(client *api.Client) error {
			names, err := list(ctx, client)
			for _, name := range names {
				if len(args) == 0 && strings.HasPrefix(name, typed) && plainWord(name) {
					choices = append(choices, name)
				}
			}
			return err
		})
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
}

// plainWord keeps out names that a shell would expand: any peer can name a topic.
func plainWord(name string) bool {
	return !strings.ContainsFunc(name, isControl) && !strings.ContainsAny(name, " \t`$\\'\"(){}[]<>|&;*?!#~")
}

func topicNames(ctx context.Context, client *api.Client) (names []string, err error) {
	list, err := client.Topics(ctx)
	for _, t := range list.Topics {
		names = append(names, cmp.Or(t.Name, t.ID.String()))
	}
	return names, err
}
