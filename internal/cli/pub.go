package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

type pub struct {
	*env
	target
	options    api.PublishOptions
	attributes attributeFlags
	file       string
	receipts   bool

	topic  string
	client *api.Client
}

func pubCommand(e *env) *cobra.Command {
	p := &pub{env: e, options: api.PublishOptions{Timeout: defaultTimeout}}
	cmd := &cobra.Command{
		Use:        "pub TOPIC [MESSAGE]",
		SuggestFor: []string{"publish", "send"},
		Short:      "Publish a message, each line of standard input, or a file",
		Long: `Publish MESSAGE, or each line of standard input, or a file as one event. Empty
lines count, and a line's ending (LF or CRLF) is not part of its event. An event
holds at most 1 MiB.

Exit status 0 means that all of it is durable. With --peer it means that the peer
has stored it. After any other, run it again with the same --dedupe ID and input:
what was published is not published twice.`,
		Example: `  hearsay pub chat 'hello, world'
  tail -f app.log | hearsay pub logs.app
  hearsay pub sales '4.20' --key till.2.sale --header currency=EUR
  hearsay pub sales --dedupe till-2-monday < monday.csv
  hearsay pub images --file logo.png
  hearsay pub orders 'order 17' --replicas 2 --json
  hearsay pub chat hello --peer /ip4/192.0.2.7/tcp/4001/p2p/12D3KooW...`,
		Args:              arguments("TOPIC", "[MESSAGE]"),
		ValidArgsFunction: e.completeFirst(topicNames),
		RunE:              interruptible(p.run),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&p.file, "file", "", "publish this `file` as one event; - is standard input")
	p.attributes.register(cmd)
	flags.Var(singleFlag(&p.options.Dedupe), "dedupe", "make it safe to run this again: publish nothing that the node has had under this `ID` within a day")
	flags.BoolVar(&p.receipts, "json", false, "print each event's receipt, which makes each wait for the one before")
	flags.Var(countFlag(&p.options.Replicas), "replicas", "also wait until N peers hold the events")
	flags.Var(countFlag(&p.options.Copies), "copies", "also wait until N other nodes that follow the topic on disk, at any distance, have stored the events")
	flags.Var(durationFlag(&p.options.Timeout), "timeout", "fail after waiting this long for --replicas, --copies or --peer")
	flags.Var(durationFlag(&p.options.TTL), "ttl", "let the events expire after this long")
	flags.StringArrayVar(&p.options.Tags, "tag", nil, "advertise the topic with this `tag` (repeatable)")
	flags.BoolVar(&p.options.Local, "local", false, "reach only this node's present subscribers, and store nothing")
	p.register(cmd)
	cmd.SetFlagErrorFunc(flagHint(dashBeforeMessage))
	return cmd
}

func (p *pub) run(cmd *cobra.Command, args []string) (err error) {
	p.topic = args[0]
	if err := cmp.Or(checkTopic(p.topic), exclusive(cmd, "local", "peer"), exclusive(cmd, "local", "replicas"), exclusive(cmd, "local", "copies"),
		exclusive(cmd, "local", "dedupe"), checkDedupe(cmd, p.options.Dedupe)); err != nil {
		return err
	}
	p.options.Key, p.options.Headers, err = p.attributes.parse(cmd)
	if err != nil {
		return err
	}
	publish := p.publishLines
	if data, given, err := p.payloadOf(cmd, args[1:], "MESSAGE", p.file); err != nil {
		return err
	} else if given {
		publish = func(ctx context.Context) error { return p.publishOne(ctx, data) }
	}
	if p.temporary() {
		p.options.Replicas = max(p.options.Replicas, 1)
	}
	return p.withPeer(p.env, cmd, p.options.Timeout, func(client *api.Client) error {
		p.client = client
		return publish(cmd.Context())
	})
}

func (p *pub) publishOne(ctx context.Context, data []byte) error {
	receipt, err := p.client.Publish(ctx, p.topic, data, p.options)
	return p.reportReceipt(receipt, err, p.receipts)
}

// reportReceipt says what became of one event.
func (e *env) reportReceipt(receipt hearsay.Receipt, err error, asJSON bool) error {
	switch {
	case unknownOutcome(err):
		return fmt.Errorf("%w; the event may or may not have been published", verbatim(err))
	case err == nil && asJSON:
		return e.printJSON(receipt)
	case err == nil && receipt.Duplicate:
		e.sayf("it had been published before, as seq %d", receipt.Seq)
	}
	return err
}

func checkDedupe(cmd *cobra.Command, id string) error {
	switch err := retry.CheckID(id); {
	case !cmd.Flags().Changed("dedupe"):
	case err != nil:
		return usagef("--dedupe: %v", err)
	case cmd.Flags().Changed("peer"):
		return usagef("--dedupe needs a node that lasts, to remember the ID; leave out --peer, and run `hearsay node`")
	}
	return nil
}

// unknownOutcome reports whether a request that failed may have been carried out.
func unknownOutcome(err error) bool {
	return errors.Is(err, api.ErrLostNode) || errors.Is(err, context.Canceled)
}

// verbatim keeps env.report from replacing or silencing err, so that what is added to it is printed.
func verbatim(err error) error {
	if errors.Is(err, context.Canceled) {
		return errInterrupted
	} else if errors.Is(err, errReaderGone) {
		return errors.New(err.Error())
	}
	return err
}
