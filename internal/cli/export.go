package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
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
				if err == nil {
					e.sayf("exported %s", describeHistory(history))
				}
				return err
			})
		}),
	}
}

func describeHistory(h hearsay.History) string {
	text := fmt.Sprintf("%s of %s from %s", units.Count(h.Events, "event"), cmp.Or(h.Name, h.Topic.String()), units.Count(h.Publishers, "publisher"))
	if h.Missing > 0 {
		text += fmt.Sprintf(" (the history lacks %s before those)", units.Count(h.Missing, "event"))
	}
	return text
}
