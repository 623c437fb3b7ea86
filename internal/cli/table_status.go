package cli

import (
	"context"
	"strings"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

// tableStatus returns that of a topic's values. It is nil if there are none, or the node does not answer.
func tableStatus(ctx context.Context, client *api.Client, topic identity.Topic) *engine.Values {
	status, _ := client.StatusExcerpt(ctx, api.Excerpt{Include: topic.String()}) // it only adds to what the command's own request reports
	for _, t := range status.Topics {
		if t.TopicID == topic {
			return t.Values
		}
	}
	return nil
}

// whyTableLacksValues returns the node's doubt if its table is incomplete or still being fetched. Being offline is neither.
func whyTableLacksValues(ctx context.Context, client *api.Client, topic identity.Topic) string {
	if table := tableStatus(ctx, client, topic); table != nil && (table.Incomplete || strings.Contains(table.Doubt, "being fetched")) {
		return table.Doubt
	}
	return ""
}
