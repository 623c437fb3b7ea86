package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/api"
	"github.com/hearsay/hearsay/internal/units"
)

// shownHeads is how many of a topic's heads, or of its awaited ranges, are listed for people.
const shownHeads = 5

func statusCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [--json]",
		Short: "Show the running node's identity, peers, topics and readers",
		Example: `  hearsay status
  hearsay status --json | jq -r '.addrs[0]'`,
		Args: arguments(),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return e.withNode(func(client *api.Client) error {
			status, err := client.Status(cmd.Context())
			if err != nil {
				return err
			} else if *asJSON {
				return e.printJSON(status)
			}
			t := e.newTable()
			t.status(&status)
			return t.flush()
		})
	}
	return cmd
}

func (t *table) status(s *hearsay.Status) {
	t.row("id", s.ID)
	t.row("publisher", s.Publisher)
	for _, addr := range s.Addrs {
		t.row("addr", addr)
	}
	t.row("network", fmt.Sprintf("%s reachable, %s in, %s out", units.Count(s.Nodes, "node"), units.Size(s.Traffic.In), units.Size(s.Traffic.Out)))
	if c, r := s.Traffic.SavedByCompression, s.Traffic.SavedByResuming; c+r > 0 {
		t.row("saved", fmt.Sprintf("%s by compressing, %s by resuming", units.Size(c), units.Size(r)))
	}
	if r := s.Refusals; r != (hearsay.Status{}).Refusals {
		t.row("refused", counters("invalid", r.Invalid, "not granted", r.NotGranted, "replayed", r.Replayed, "unordered", r.Unordered,
			"unasked", r.Unasked, "over limit", r.OverLimit, "unroutable", r.Unroutable, "damaged", r.Damaged))
	}
	for _, b := range s.Bridges {
		state := units.Count(b.Peers, "GossipSub peer")
		if b.Standby {
			state += ", standing by"
		}
		t.row("bridge", fmt.Sprintf("%s (%s): %s", b.Topic, state, counters("in", b.In, "out", b.Out, "spared", b.Spared,
			"dropped in", b.DroppedIn, "dropped out", b.DroppedOut, "overflow in", b.OverflowIn, "overflow out", b.OverflowOut)))
	}
	if s.Exposed {
		t.row("warning", "anyone who can reach this node may join; see --secret-file and --allow")
	}
	if s.StoreError != "" {
		t.row("error", s.StoreError)
	}
	if len(s.Peers) > 0 {
		t.row()
		t.peers(s.Peers)
	}
	for i := range s.Topics {
		t.row()
		t.topicStatus(&s.Topics[i])
	}
	if len(s.Subscriptions) > 0 {
		t.row()
		t.row("SUBSCRIPTION", "TOPICS", "READERS", "DELIVERED", "READ", "QUEUED", "DROPPED", "EXPIRED", "MISSED", "UNACKED")
		for _, sub := range s.Subscriptions {
			t.row(sub.Name, joined(sub.Topics), sub.Readers, sub.Delivered, sub.Read, sub.Queued, sub.Dropped, sub.Expired, sub.Missed, sub.Unacked)
		}
	}
	if len(s.Durables) > 0 {
		t.row()
		t.durables(s.Durables)
	}
}

func (t *table) topicStatus(s *hearsay.TopicStatus) {
	t.row("topic", fmt.Sprintf("%s (%s)", cmp.Or(s.Name, s.TopicID.String()), s.Role))
	t.row("  retains", fmt.Sprintf("%s in %s", units.Count(s.Events, "event"), units.Size(s.Bytes)))
	t.row("  parents", joined(s.Parents))
	t.row("  children", joined(s.Children))
	for _, head := range s.Heads[:min(len(s.Heads), shownHeads)] {
		t.row("  head", fmt.Sprintf("%s seq %d", head.Publisher, head.Seq))
	}
	if more := len(s.Heads) - shownHeads; more > 0 {
		t.row("", fmt.Sprintf("and %d more, which --json lists", more))
	}
	for _, a := range s.Awaited[:min(len(s.Awaited), shownHeads)] {
		t.row("  awaits", describeAwaited(a, time.Now()))
	}
	if more := len(s.Awaited) - shownHeads; more > 0 {
		t.row("", fmt.Sprintf("and %d more, which --json lists", more))
	}
	for _, fork := range s.Forks {
		t.row("  fork", fmt.Sprintf("%s seq %d", fork.Publisher, fork.Seq))
	}
	c := s.Counters
	t.row("  counters", counters("published", s.Published, "received", c.Received, "sent", c.Sent, "duplicates", c.Duplicates,
		"trimmed", c.Trimmed, "missed", c.Missed, "repairs", c.Repairs, "lag", s.Lag))
}

// counters lists those of the names and values, in turn, whose value is not zero.
func counters(pairs ...any) string {
	var texts []string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != uint64(0) {
			texts = append(texts, fmt.Sprint(pairs[i], " ", pairs[i+1]))
		}
	}
	return cmp.Or(strings.Join(texts, ", "), "-")
}
