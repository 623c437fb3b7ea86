package cli

import (
	"cmp"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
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
	asJSON := flags.Bool("json", false, "print the reply as a JSON object, with its headers and who sent it")
	var attributes attributeFlags
	attributes.register(cmd)
	to.register(cmd)
	cmd.SetFlagErrorFunc(flagHint(dashBeforeMessage))
	cmd.RunE = interruptible(func(cmd *cobra.Command, args []string) error {
		key, headers, err := attributes.parse(cmd)
		if err := cmp.Or(checkTopic(args[0]), exclusive(cmd, "json", "raw"), err); err != nil {
			return err
		}
		data, err := e.wholePayload(cmd, args[1:], "MESSAGE", *file)
		if err != nil {
			return err
		}
		return to.with(e, cmd, func(client *api.Client) error {
			if err := to.awaitPeer(cmd.Context(), e, timeout); err != nil {
				return err
			}
			reply, err := client.Request(cmd.Context(), args[0], data, api.PublishOptions{Timeout: timeout, Key: key, Headers: headers})
			if err == nil && *asJSON {
				return e.printJSON(replyJSON(reply))
			}
			if err == nil {
				_, err = e.stdout.Write(payloadStyle{terminal: e.stdout.terminal, raw: *raw}.append(nil, reply.Data))
			}
			return err
		})
	})
	return cmd
}

// replyJSON has the fields of an event's JSON, as far as a reply has them.
func replyJSON(reply hearsay.Reply) map[string]any {
	object := map[string]any{"from": reply.From}
	if reply.Headers != nil {
		object["headers"] = reply.Headers
	}
	if utf8.Valid(reply.Data) {
		object["data"] = string(reply.Data)
	} else {
		object["data_base64"] = reply.Data
	}
	return object
}
