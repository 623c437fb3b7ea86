package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/api"
)

// listing makes cmd print one of the node's lists, as a table or as JSON.
func listing[T any](e *env, cmd *cobra.Command, fetch func(*api.Client, context.Context) ([]T, error), rows func(*table, []T), whenEmpty string) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return e.withNode(func(client *api.Client) error {
			items, err := fetch(client, cmd.Context())
			switch {
			case err != nil:
				return err
			case *asJSON:
				return e.printJSON(items)
			case len(items) == 0:
				e.sayf("%s", whenEmpty)
				return nil
			}
			t := e.newTable()
			rows(t, items)
			return t.flush()
		})
	}
	return cmd
}
