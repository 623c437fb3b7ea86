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
	cmd.RunE = e.runOnNode(func(ctx context.Context, client *api.Client, _ []string) error {
		list, err := fetch(client, ctx)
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
	return cmd
}
