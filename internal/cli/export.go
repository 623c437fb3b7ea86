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
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/text/units"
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
				if why := whyTableLacksValues(cmd.Context(), client, history.TopicID); why != "" {
					e.warnf("warning: the file may lack some values: %s", why)
				}
				if mayLackEvents(cmd.Context(), client, history.TopicID) {
					e.warnf("warning: this node does not follow the topic, so its other publishers may have more of it; subscribe to it with `--from start` to fetch that")
				}
				return nil
			})
		}),
	}
}

// mayLackEvents reports whether a topic has other publishers and the node does not follow it.
func mayLackEvents(ctx context.Context, client *api.Client, id identity.Topic) bool {
	status, err := client.StatusExcerpt(ctx, api.Excerpt{Include: id.String()})
	follows := func(t hearsay.TopicStatus) bool { return t.TopicID == id && t.Role == engine.RoleSubscriber }
	if err != nil || slices.ContainsFunc(status.Topics, follows) {
		return false
	}
	list, err := client.Topics(ctx)
	return err == nil && slices.ContainsFunc(list.Topics, func(t hearsay.Topic) bool {
		return t.ID == id && slices.ContainsFunc(slices.Concat(t.Publishers, t.Revoked), func(p identity.Engine) bool { return p != status.Publisher })
	})
}

func describeHistory(h hearsay.History) string {
	text := fmt.Sprintf("%s of %s from %s", units.Count(h.Events, "event"), cmp.Or(h.Name, h.TopicID.String()), units.Count(h.Publishers, "publisher"))
	if h.Values > 0 {
		text += ", and " + units.Count(h.Values, "value")
	}
	if h.Missing > 0 {
		text += fmt.Sprintf(" (the history lacks %s)", units.Count(h.Missing, "other event"))
	}
	return text
}
