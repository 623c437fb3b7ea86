package cli

import (
	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/gateway/api"
)

func requestCommand(e *env) *cobra.Command {
	var to target
	timeout := defaultTimeout
	cmd := &cobra.Command{
		Use:   "request TOPIC [MESSAGE]",
		Short: "Publish a request, and print the first reply",
		Long: `Publish MESSAGE, a file, or else all of standard input as one event, and print the
first reply. The exit status is 1 if none comes in time.`,
		Example: `  hearsay request time now
  hearsay request thumbnails --file photo.jpg --raw --timeout 30s > small.jpg`,
		Args:              arguments("TOPIC", "[MESSAGE]"),
		ValidArgsFunction: e.completeFirst(topicNames),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	file := flags.String("file", "", "send this `file`; - is standard input")
	flags.Var(durationFlag(&timeout), "timeout", "wait this long for a reply")
	raw := flags.Bool("raw", false, "print no newline after the reply")
	to.register(cmd)
	cmd.SetFlagErrorFunc(flagHint(dashBeforeMessage))
	cmd.RunE = interruptible(func(cmd *cobra.Command, args []string) error {
		if err := checkTopic(args[0]); err != nil {
			return err
		}
		data, given, err := e.payloadOf(cmd, args, *file)
		if err == nil && !given {
			if isTerminal(e.stdin) {
				e.sayf("type the request, and end with Ctrl-D")
			}
			data, err = e.readPayload("-")
		}
		if err != nil {
			return err
		}
		return to.with(e, cmd, func(client *api.Client) error {
			if err := to.awaitPeer(cmd.Context(), e, timeout); err != nil {
				return err
			}
			reply, err := client.Request(cmd.Context(), args[0], data, timeout)
			if err == nil {
				_, err = e.stdout.Write(payloadStyle{terminal: e.stdout.terminal, raw: *raw}.append(nil, reply.Data))
			}
			return err
		})
	})
	return cmd
}
