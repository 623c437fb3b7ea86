package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/local/match"
	"github.com/hearsay/hearsay/internal/text/units"
)

type get struct {
	*env
	target
	style         payloadStyle
	onlyConflicts bool
	timeout       time.Duration
}

func getCommand(e *env) *cobra.Command {
	g := &get{env: e}
	cmd := &cobra.Command{
		Use:   "get TOPIC KEY|PATTERN [--json]",
		Short: "Print a key's value, or those of a pattern",
		Long: `Print a key's value. For a pattern, in which * is one segment and a final > is one
or more, print each key, a tab and its value, in order of key. The exit status
is 1 if there is none.

A node that has not been following the topic first fetches its values, and
follows it from then on. Conflicts are reported on standard error, and so is any
reason why the node cannot know that its values are current.`,
		Example: `  hearsay get prices fruit.apple
  hearsay get prices 'fruit.*' --json
  hearsay get prices '>' --conflicts --json
  hearsay get config shop.3 --raw > shop-3.toml`,
		Args:              arguments("TOPIC", "KEY|PATTERN"),
		ValidArgsFunction: e.completeFirst(topicNames),
		RunE:              interruptible(g.run),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&g.style.json, "json", false, "print each value as a JSON object, with its headers and conflicts")
	flags.BoolVar(&g.style.raw, "raw", false, "print no newline after the value")
	flags.BoolVar(&g.onlyConflicts, "conflicts", false, "print only the values that have conflicts")
	flags.Var(durationFlag(&g.timeout), "timeout", "fail after this long; the node goes on fetching")
	g.register(cmd)
	return cmd
}

func (g *get) run(cmd *cobra.Command, args []string) error {
	topic, pattern, isPattern := args[0], args[1], strings.ContainsAny(args[1], "*>")
	_, err := match.NewKeys([]string{pattern})
	if err := cmp.Or(checkTopic(topic), err, exclusive(cmd, "json", "raw")); err != nil {
		return err
	} else if isPattern && g.style.raw {
		return usagef("--raw is for one key; give no pattern, or use --json")
	}
	g.style.terminal = g.stdout.terminal
	ctx, cancel := g.whileWanted(cmd.Context(), g.timeout)
	defer cancel()
	err = g.with(g.env, cmd, func(client *api.Client) error {
		if err := g.awaitPeer(ctx, g.env, cmp.Or(g.timeout, defaultTimeout)); err != nil {
			return err
		}
		stopProgress := g.showProgress(ctx, func(ctx context.Context) string { return fetchProgress(ctx, client, topic) })
		list, err := client.Values(ctx, topic, pattern, g.onlyConflicts)
		stopProgress()
		if err != nil {
			return err
		}
		defer list.Close()
		return g.print(list, isPattern)
	})
	switch cause := context.Cause(ctx); {
	case err == nil || !errors.Is(err, ctx.Err()):
	case errors.Is(cause, errTimeUp):
		return errors.New("timed out; `hearsay status` shows how many values the node has fetched")
	case errors.Is(cause, errReaderGone):
		return cause
	}
	return err
}

func (g *get) print(list *api.Subscription, withKeys bool) error {
	out, conflicts := bufio.NewWriterSize(g.stdout, outputBuffer), 0
	for {
		line, notice, err := list.Next()
		var value api.Event
		if err == nil && notice == nil && !g.style.json {
			err = json.Unmarshal(line, &value)
			line = value.Data()
		}
		if err != nil || notice != nil {
			if err := cmp.Or(out.Flush(), err); err != nil {
				return err
			}
			g.warnOfValues(conflicts, notice)
			return nil
		}
		if withKeys && !g.style.json {
			_, _ = out.WriteString(value.Key + "\t") // a key is printable, and Flush reports a failure
		}
		_, _ = out.Write(g.style.append(out.AvailableBuffer(), line))
		conflicts += min(len(value.Conflicts), 1)
	}
}

func (g *get) warnOfValues(conflicts int, last *api.Notice) {
	if conflicts > 0 {
		g.warnf("warning: conflicts on %s; --json shows the other versions, and a put settles a key", units.Count(conflicts, "key"))
	}
	if last.CaughtUp != nil && last.CaughtUp.Doubt != "" {
		g.warnf("warning: this may not be current: %s", last.CaughtUp.Doubt)
	}
}

func fetchProgress(ctx context.Context, client *api.Client, topic string) string {
	id, _, _ := private.ParseTopic(topic) // it has been checked
	if table := tableStatus(ctx, client, id); table != nil {
		return "fetching: " + units.Count(table.Keys, "value") + " so far"
	}
	return ""
}
