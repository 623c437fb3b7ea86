package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

// put is the commands put and del.
type put struct {
	*env
	target
	options    api.PublishOptions
	attributes attributeFlags
	asJSON     bool
}

func putCommand(e *env) *cobra.Command {
	p := &put{env: e}
	cmd := &cobra.Command{
		Use:        "put TOPIC KEY [VALUE]",
		SuggestFor: []string{"set"},
		Short:      "Give a key a value",
		Long: `Publish VALUE, a file, or else all of standard input as an event with that key,
and make it the key's value. It replaces the versions that this node has, and
works with no peer. Puts that did not know of each other are a conflict, which
every node decides alike and get reports. It warns if the node's table is
incomplete or still being fetched.

Exit status 0 means that it is durable. With --peer it means that the peer has
stored it.`,
		Example: `  hearsay put prices fruit.apple 0.40
  hearsay put config shop.3 --file shop-3.toml
  hearsay put locks door.1 open --ttl 5m`,
		Args: arguments("TOPIC", "KEY", "[VALUE]"),
	}
	file := cmd.Flags().String("file", "", "take the value from this `file`; - is standard input")
	cmd.Flags().Var(durationFlag(&p.options.TTL), "ttl", "let the value expire after this long")
	p.registerOn(cmd)
	cmd.SetFlagErrorFunc(flagHint("if that is the value, put -- before TOPIC"))
	cmd.RunE = interruptible(func(cmd *cobra.Command, args []string) error {
		if err := p.check(cmd, args); err != nil {
			return err
		}
		data, err := e.wholePayload(cmd, args[2:], "VALUE", *file)
		if err != nil {
			return err
		}
		return p.publish(cmd, func(client *api.Client) (hearsay.Receipt, error) {
			return client.Put(cmd.Context(), args[0], data, p.options)
		})
	})
	return cmd
}

func delCommand(e *env) *cobra.Command {
	p := &put{env: e}
	cmd := &cobra.Command{
		Use:        "del TOPIC KEY",
		SuggestFor: []string{"delete", "rm"},
		Short:      "Leave a key with no value",
		Long: `Publish a deletion of the key's value. It replaces the versions that this node has.
A put that it did not know of wins over it, so it warns if the node's table is
incomplete or still being fetched.`,
		Example: `  hearsay del prices fruit.apple`,
		Args:    arguments("TOPIC", "KEY"),
	}
	p.registerOn(cmd)
	cmd.RunE = interruptible(func(cmd *cobra.Command, args []string) error {
		if err := p.check(cmd, args); err != nil {
			return err
		}
		return p.publish(cmd, func(client *api.Client) (hearsay.Receipt, error) {
			return client.Delete(cmd.Context(), args[0], p.options)
		})
	})
	return cmd
}

func (p *put) registerOn(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	p.options.Timeout = defaultTimeout
	p.attributes.registerHeader(cmd)
	flags.Var(singleFlag(&p.options.Dedupe), "dedupe", "make it safe to run this again: publish nothing that the node has had under this `ID` within a day")
	flags.BoolVar(&p.asJSON, "json", false, "print the receipt")
	flags.Var(countFlag(&p.options.Replicas), "replicas", "also wait until N peers hold the event")
	flags.Var(countFlag(&p.options.Copies), "copies", "also wait until N other nodes that follow the topic on disk, at any distance, have stored the event")
	flags.Var(durationFlag(&p.options.Timeout), "timeout", "fail after waiting this long for --replicas, --copies or --peer")
	p.register(cmd)
	cmd.ValidArgsFunction = p.completeFirst(topicNames)
}

func (p *put) check(cmd *cobra.Command, args []string) (err error) {
	if args[1] == "" {
		return usagef("KEY is empty; give one, such as fruit.apple")
	}
	p.attributes.key = args[1]
	p.options.Key, p.options.Headers, err = p.attributes.parse(cmd)
	return cmp.Or(checkTopic(args[0]), err, checkDedupe(cmd, p.options.Dedupe))
}

func (p *put) publish(cmd *cobra.Command, send func(*api.Client) (hearsay.Receipt, error)) error {
	if p.temporary() {
		p.options.Replicas = max(p.options.Replicas, 1)
	}
	return p.withPeer(p.env, cmd, p.options.Timeout, func(client *api.Client) error {
		receipt, err := send(client)
		if err == nil {
			if why := whyTableLacksValues(cmd.Context(), client, receipt.TopicID); why != "" {
				p.warnf("warning: other nodes may have a value of %s that this did not replace: %s", p.options.Key, why)
			}
		}
		return p.reportReceipt(receipt, err, p.asJSON)
	})
}
