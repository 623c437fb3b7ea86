package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/text/units"
)

func topicCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topic",
		Short: "Create, join, grant, revoke, list, forget and delete topics",
		Long: `A named topic, such as chat, needs no creating and is open to the whole network.
An owned topic takes events only from the publishers that its owner grants. A private
topic is an owned one that only invited nodes can read.`,
		Example: `  news=$(hearsay topic create)
  hearsay topic grant "$news" "$(hearsay --dir b status --json | jq -r .publisher)"
  hearsay --dir b pub "$news" hello`,
	}
	cmd.AddCommand(topicCreateCommand(e), topicJoinCommand(e), topicInvitationCommand(e),
		topicGrantCommand(e), topicRevokeCommand(e), topicListCommand(e), topicForgetCommand(e), topicDeleteCommand(e))
	return cmd
}

func topicCreateCommand(e *env) *cobra.Command {
	var tags []string
	var private bool
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Make an owned topic, and print its identity",
		Long:    "Make an owned topic, and print its identity. Its key stays in the data directory,\nand only this node may publish on it until it grants others.",
		Example: "  hearsay topic create --tag alerts\n  plans=$(hearsay topic create --private)",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("an owned topic has no name, and a named one needs no creating; leave out %.40q, or just publish on it", args[0])
			}
			return nil
		},
		RunE: e.runOnNode(func(ctx context.Context, client *api.Client, _ []string) error {
			topic, err := client.CreateTopic(ctx, tags, private)
			if err != nil {
				return err
			} else if private {
				e.sayf("`hearsay topic invitation` prints the secret that lets another node read it")
			}
			return e.println(topic)
		}),
	}
	cmd.Flags().BoolVar(&private, "private", false, "encrypt its payloads, so that only nodes with its invitation can read them")
	cmd.Flags().StringArrayVar(&tags, "tag", nil, "advertise the topic with this `tag` (repeatable)")
	return cmd
}

func topicGrantCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:               "grant TOPIC PUBLISHER",
		Short:             "Let another node publish on a topic that this one owns",
		Long:              "Let another node publish on a topic that this one owns. PUBLISHER is what\n`hearsay status` shows as publisher on that node.",
		Example:           "  hearsay topic grant topic:o... engine:...",
		Args:              arguments("TOPIC", "PUBLISHER"),
		ValidArgsFunction: e.completeFirst(topicNames),
		RunE: e.runOnNode(func(ctx context.Context, client *api.Client, args []string) error {
			return client.Grant(ctx, args[0], args[1])
		}),
	}
}

func topicRevokeCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke TOPIC PUBLISHER [--last-seq N]",
		Short: "End a publisher's grant for good",
		Long: `End a publisher's grant for good. Its events up to --last-seq stand. That can be
left out while this node follows the topic, and is then the last event it has.`,
		Example:           "  hearsay topic revoke topic:o... engine:... --last-seq 1200",
		Args:              arguments("TOPIC", "PUBLISHER"),
		ValidArgsFunction: e.completeFirst(topicNames),
	}
	lastSeq := cmd.Flags().Uint64("last-seq", 0, "the `seq` of the publisher's last event that stands")
	cmd.RunE = e.runOnNode(func(ctx context.Context, client *api.Client, args []string) error {
		if !cmd.Flags().Changed("last-seq") {
			lastSeq = nil
		}
		last, err := client.Revoke(ctx, args[0], args[1], lastSeq)
		if err == nil {
			e.sayf("revoked; its events up to seq %d stand", last)
		}
		return err
	})
	return cmd
}

func topicListCommand(e *env) *cobra.Command {
	return listing(e, &cobra.Command{
		Use:     "list [--json]",
		Short:   "List the topics that the node has heard of",
		Long:    "List the topics that the node has heard of. A leaf hears only of those that it uses.",
		Example: "  hearsay topic list",
		Args:    arguments(),
	}, (*api.Client).Topics, func(l api.TopicList) []hearsay.Topic { return l.Topics },
		(*table).topics, "no topics; publish on one, or make one with `hearsay topic create`")
}

func (t *table) topics(topics []hearsay.Topic) {
	columns := 4
	if slices.ContainsFunc(topics, func(topic hearsay.Topic) bool { return topic.Rule != nil }) {
		columns++
	}
	row := func(cells ...any) { t.row(cells[:columns]...) }
	row("TOPIC", "KIND", "PUBLISHERS", "TAGS", "RULE")
	for _, topic := range topics {
		kind := "named"
		if topic.Mine {
			kind = "mine"
		} else if topic.ID.Owned {
			kind = "owned"
		}
		if topic.Joined && !topic.Mine {
			kind = "private, joined"
		} else if topic.Private {
			kind = "private, " + kind
		}
		var rule []string
		if topic.Rule != nil {
			rule = append(rule, topic.Rule.String())
		}
		row(cmp.Or(topic.Name, topic.ID.String()), kind, len(topic.Publishers), joined(topic.Tags), joined(rule))
	}
}

func topicForgetCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "forget NAME",
		Short: "Drop this node's log of a named topic",
		Long: `Drop this node's log of a named topic that has no readers, which frees its place and its
disk. Other nodes keep theirs, and if this one publishes on it again it goes on from its
last seq. What status shows as unconfirmed may be held nowhere else, and is dropped too.
It is refused while a rule archives the topic, or asks for copies that some events lack.`,
		Example:           "  hearsay topic forget dev.42.temp",
		Args:              arguments("NAME"),
		ValidArgsFunction: e.completeFirst(topicNames),
		RunE: e.runOnNode(func(ctx context.Context, client *api.Client, args []string) error {
			dropped, err := client.ForgetTopic(ctx, args[0])
			if err != nil {
				return err
			}
			e.sayf("dropped %s", units.Count(dropped.Events, "event"))
			if dropped.Unconfirmed > 0 {
				e.warnf("no other node was known to hold %d of them", dropped.Unconfirmed)
			}
			return nil
		}),
	}
}

func topicDeleteCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:               "delete TOPIC",
		Short:             "End a topic that this node owns, on every node and for good",
		Example:           "  hearsay topic delete topic:o...",
		Args:              arguments("TOPIC"),
		ValidArgsFunction: e.completeFirst(topicNames),
		RunE: e.runOnNode(func(ctx context.Context, client *api.Client, args []string) error {
			return client.DeleteTopic(ctx, args[0])
		}),
	}
}
