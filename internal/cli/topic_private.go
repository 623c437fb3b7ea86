package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

func topicJoinCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "join [FILE]",
		Short: "Take an invitation to a private topic, and print the topic's identity",
		Long: `Take an invitation from FILE or standard input, and print its topic's identity.
The node can then read the topic and reply to requests on it. To publish, it also
needs the owner's grant. Joining again is harmless.`,
		Example: `  plans=$(hearsay topic join plans.invitation)
  hearsay sub "$plans" --from start`,
		Args: func(cmd *cobra.Command, args []string) error {
			for _, arg := range args {
				if private.Resembles(arg) {
					return usagef("an invitation is a secret, and other users can see a command's arguments; give it on standard input or in a file")
				} else if identity.IsTopicIdentity(arg) {
					return usagef("that is a topic, and joining takes its invitation; run `hearsay topic invitation` on a member, and give what it prints on standard input or in a file")
				}
			}
			return arguments("[FILE]")(cmd, args)
		},
		RunE: interruptible(func(cmd *cobra.Command, args []string) error {
			invitation, err := e.readInvitation(cmd.Context(), cmp.Or(append(args, "-")...))
			if err != nil {
				return fmt.Errorf("cannot read the invitation: %w", err)
			}
			return e.withNode(func(client *api.Client) error {
				topic, err := client.JoinTopic(cmd.Context(), string(invitation))
				if err != nil {
					return err
				}
				return e.println(topic)
			})
		}),
	}
}

func (e *env) readInvitation(ctx context.Context, path string) ([]byte, error) {
	file, err := e.open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if fd := int(file.Fd()); isTerminal(file) {
		echoing, err := term.GetState(fd)
		if err != nil {
			return nil, err
		}
		// An interrupt ends the process in mid-read.
		defer context.AfterFunc(ctx, func() { _ = term.Restore(fd, echoing) })()
		e.sayf("paste the invitation and press Enter; it is not shown")
		return term.ReadPassword(fd)
	}
	text, err := io.ReadAll(io.LimitReader(file, api.MaxInvitationBytes+1))
	if len(text) > api.MaxInvitationBytes {
		err = usagef("the input is far longer than one; give only what `hearsay topic invitation` prints")
	}
	return text, err
}

func topicInvitationCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:               "invitation TOPIC",
		Short:             "Print the invitation to a private topic that this node made or joined",
		Example:           "  hearsay topic invitation topic:o... | ssh other hearsay topic join",
		Args:              arguments("TOPIC"),
		ValidArgsFunction: e.completeFirst(topicNames),
		RunE: e.runOnNode(func(ctx context.Context, client *api.Client, args []string) error {
			invitation, err := client.Invitation(ctx, args[0])
			if err != nil {
				return err
			}
			return e.println(invitation)
		}),
	}
}
