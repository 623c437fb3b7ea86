package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/gateway/api"
)

// listing makes cmd print one of the node's lists, as a table or as JSON.
func listing[L, T any](e *env, cmd *cobra.Command, fetch func(*api.Client, context.Context) (L, error),
	items func(L) []T, rows func(*table, []T), whenEmpty string,
) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return e.withNode(func(client *api.Client) error {
			list, err := fetch(client, cmd.Context())
			switch {
			case err != nil:
				return err
			case *asJSON:
				return e.printJSON(list)
			case len(items(list)) == 0:
				e.sayf("%s", whenEmpty)
				return nil
			}
			t := e.newTable()
			rows(t, items(list))
			return t.flush()
		})
	}
	return cmd
}
