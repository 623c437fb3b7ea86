package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/api"
	"github.com/hearsay/hearsay/internal/units"
)

func exportCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "export TOPIC",
		Short: "Write a topic's signed history to standard output",
		Long: `Write the signed events that the running node now holds of a topic, as a JSON
object a line, for import and verify to read.`,
		Example: `  hearsay export chat > chat.jsonl
  hearsay export chat | hearsay --dir b import`,
		Args:              arguments("TOPIC"),
		ValidArgsFunction: e.completeFirst(topicNames),
		RunE: interruptible(func(cmd *cobra.Command, args []string) error {
			written := new(byteCount)
			if !e.stdout.terminal {
				defer e.showProgress(cmd.Context(), func(context.Context) string { return "exporting: " + units.Size(written.Load()) })()
			}
			return e.withNode(func(client *api.Client) error {
				history, err := client.Export(cmd.Context(), args[0], io.MultiWriter(e.stdout, written))
				if err != nil {
					return err
				}
				e.sayf("exported %s", describeHistory(history))
				status, err := client.Status(cmd.Context())
				follows := func(t hearsay.TopicStatus) bool {
					return t.TopicID == history.TopicID && t.Role == engine.RoleSubscriber
				}
				if err == nil && !slices.ContainsFunc(status.Topics, follows) {
					e.warnf("warning: this node does not follow the topic, so other nodes may have more of it; `hearsay sub --from start` fetches that")
				}
				return nil
			})
		}),
	}
}

func describeHistory(h hearsay.History) string {
	text := fmt.Sprintf("%s of %s from %s", units.Count(h.Events, "event"), cmp.Or(h.Name, h.TopicID.String()), units.Count(h.Publishers, "publisher"))
	if h.Missing > 0 {
		text += fmt.Sprintf(" (the history lacks %s before those)", units.Count(h.Missing, "event"))
	}
	return text
}
