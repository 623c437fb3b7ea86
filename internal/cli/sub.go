package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/local/match"
)

type sub struct {
	*env
	target
	options api.SubscribeOptions
	timeout time.Duration
	raw     bool
}

func subCommand(e *env) *cobra.Command {
	s := &sub{env: e}
	cmd := &cobra.Command{
		Use:        "sub TOPIC... [--from start|now|latest|DURATION|TIME] [--count N] [--timeout D] [--json]",
		SuggestFor: []string{"subscribe", "listen"},
		Short:      "Print a topic's events",
		Long: `Print the payload of each event, one a line. TOPIC is a name, an identity, or a
pattern in which * is one segment and a final > is one or more. Any node can
publish on a named topic and use any tag; --publisher reads only those you name.

It says "subscribed" on standard error once it is in place, and misses nothing
published after that. Events that it has to wait for, and events that can no longer
be had, are reported there too.
With --from latest it prints each key, a tab and its value, says "caught up", and
prints each change. A key with no tab has lost its value. --json has conflicts too.

It ends after --count events or after --timeout, with exit status 1 if the count
was not reached.`,
		Example: `  hearsay sub chat
  hearsay sub 'logs.>' --from 10m --json
  hearsay sub sensors --key '*.temp'
  hearsay sub --tag news --publisher engine:...
  hearsay sub orders --durable billing | ./bill
  hearsay sub jobs --queue workers --count 1
  hearsay sub metrics --max-events 100 --overflow drop-oldest
  hearsay sub chat --from start --peer /ip4/192.0.2.7/tcp/4001/p2p/12D3KooW...`,
		ValidArgsFunction: e.completeFirst(topicNames),
		RunE:              interruptible(s.run),
	}
	flags, o := cmd.Flags(), &s.options
	flags.SortFlags = false
	flags.StringVar(&o.From, "from", "", "`where` to begin: start, now, latest for the values, a duration ago such as 10m, or a time (default now)")
	flags.StringVar(&o.After, "after", "", "begin right after this `position`, from an event's JSON")
	flags.Var(countFlag(&o.Count), "count", "end after N events")
	flags.Var(durationFlag(&s.timeout), "timeout", "end after this long")
	flags.BoolVar(&o.JSON, "json", false, "print each event, gap and fork as a JSON object")
	flags.BoolVar(&s.raw, "raw", false, "print no newline after a payload")
	flags.StringArrayVar(&o.Tags, "tag", nil, "read the topics advertised with this `tag` (repeatable; TOPIC can then be left out)")
	flags.StringArrayVar(&o.Publishers, "publisher", nil, "read only the events signed by this `publisher`, as its node's status shows it (repeatable; TOPIC can then be left out)")
	flags.StringArrayVar(&o.Keys, "key", nil, "read only the events whose key is this `pattern` (repeatable)")
	flags.BoolVar(&o.SkipOwn, "skip-own", false, "leave out the events that this node published")
	flags.StringVar(&o.Durable, "durable", "", "keep the position under this `name`, and go on from it next time")
	flags.StringVar(&o.Group, "group", "", "share the events with this node's other readers of this `name`; add --durable to keep its place while it has none")
	flags.StringVar(&o.Queue, "queue", "", "share the events, from the first, with the workers of this `name` on any nodes, and keep their place")
	flags.Var(durationFlag(&o.AckWait), "ack-wait", "take an event back if it has not been printed after this long")
	registerAttempts(cmd, o)
	flags.Var(countFlag(&o.MaxUnacked), "max-unacked", "take at most N events ahead of those printed (default 4096, or 32 in a group or a queue)")
	flags.Var(countFlag(&o.MaxEvents), "max-events", "let at most N events wait in the node; needs --overflow")
	flags.Var(sizeFlag(&o.MaxBytes), "max-bytes", "let at most this much wait in the node; needs --overflow")
	flags.StringVar(&o.Overflow, "overflow", "", "the `policy` past that bound: drop-oldest, reject-new or disconnect")
	flags.StringVar(&o.Name, "name", "", "the subscription's `name` in status and receipts")
	s.register(cmd)
	completeFlag(cmd, "from", "start", "now", "latest")
	completeFlag(cmd, "overflow", "drop-oldest", "reject-new", "disconnect")
	return cmd
}

func (s *sub) check(cmd *cobra.Command) error {
	o := &s.options
	for _, name := range []string{"from", "after", "durable", "group", "queue"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	for _, publisher := range o.Publishers {
		if _, err := identity.ParseEngine(publisher); err != nil {
			return usagef("--publisher: %v", err)
		}
	}
	if _, err := match.NewKeys(o.Keys); err != nil {
		return usagef("--key: %v", err)
	}
	switch bounded := o.MaxEvents > 0 || o.MaxBytes > 0; {
	case len(o.Topics)+len(o.Tags)+len(o.Publishers) == 0:
		return usagef("TOPIC is missing")
	case bounded != (o.Overflow != ""):
		return usagef("a bound needs both --max-events or --max-bytes, and --overflow drop-oldest, reject-new or disconnect")
	case s.temporary() && (o.Durable != "" || o.Group != "" || o.Queue != "" || o.After != ""):
		return usagef("--queue, --durable, --group and --after need a node that lasts; leave out --peer, and run `hearsay node`")
	case o.Queue != "" && o.From != "" && !strings.EqualFold(o.From, "start"):
		return usagef("a queue starts at the first event that is retained, on every node; leave out --from")
	}
	if o.From != "" && !api.IsLatest(o.From) {
		start, err := api.ParseFrom(o.From, time.Now())
		if err != nil {
			return usagef("--from: %v", err)
		} else if !start.Time.IsZero() { // the node may be in another time zone
			o.From = start.Time.Format(time.RFC3339Nano)
		}
	}
	return cmp.Or(checkAttempts(o), exclusive(cmd, "from", "after"), exclusive(cmd, "json", "raw"))
}

func (s *sub) run(cmd *cobra.Command, args []string) error {
	s.options.Topics = args
	if s.options.Durable != "" {
		s.options.Wait = min(s.timeout/2, api.HandoverWait) // so that a refusal comes before the timeout
	}
	if err := s.check(cmd); err != nil {
		return err
	}
	ctx, cancel := s.whileWanted(cmd.Context(), s.timeout)
	defer cancel()
	return s.with(s.env, cmd, func(client *api.Client) error {
		p := &printer{
			env: s.env, client: client, names: publisherNames{client: client}, count: s.options.Count, acks: s.options.Durable+s.options.Group+s.options.Queue != "", durable: s.options.Durable+s.options.Queue != "",
			style: payloadStyle{terminal: s.stdout.terminal, json: s.options.JSON, raw: s.raw},
		}
		// Only JSON tells a deletion from an empty value.
		p.fromJSON = api.IsLatest(s.options.From) && !s.options.JSON
		s.options.JSON = s.options.JSON || p.fromJSON
		ctx, cancel := p.untilFinished(ctx)
		defer cancel()
		s.warnOfDurable(ctx, client)
		var err error
		p.sub, err = s.subscribe(ctx, s.env, client, s.options)
		if err != nil {
			return beforeSubscribing(ctx, err)
		}
		defer p.sub.Close()
		defer p.reportWaits(ctx)()
		if !s.stdout.terminal {
			defer s.showProgress(ctx, p.catchUp)()
		}
		return p.outcome(ctx, p.print(ctx))
	})
}
