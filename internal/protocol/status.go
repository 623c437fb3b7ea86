package protocol

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/rules"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// PrepareTable returns a job that makes Table's answer exact, or nil. Without it, Table may understate the age of unconfirmed events.
func (n *Node) PrepareTable() error {
	var reads job.Batch
	for _, t := range n.topics.all {
		_, err := t.copies.UnconfirmedSince()
		reads.Add(err)
	}
	return reads.Err()
}

// InMemory returns about how many bytes of the logs are in memory.
func (n *Node) InMemory() int64 { return n.env.Disk.InMemory() }

// Table returns a snapshot of the node.
func (n *Node) Table() engine.PubSubRoutingTable {
	table := engine.PubSubRoutingTable{Topics: []engine.RoutingEntry{}, Neighbours: []engine.Neighbour{}, Nodes: len(n.Map.Current().Nodes()), Refusals: n.env.Refusals}
	table.KnownNodes, table.Limits, table.DedupeIDs = n.KnownNodes(), n.env.Limits.List(), n.Dedupe.Len()
	if err := n.Storage.Health(); err != nil {
		table.StoreError = err.Error()
	}
	for _, l := range n.Map.Links.All {
		table.Neighbours = append(table.Neighbours, engine.Neighbour{Node: l.Peer, Stalled: l.Stalled})
	}
	for _, t := range n.topics.all {
		// A topic that a neighbour has merely asked about is not one that this node carries.
		if t.Listing() != topiclog.Unlisted || t.tree.Parents.Len()+t.readers.Len() > 0 {
			table.Topics = append(table.Topics, t.report())
		}
	}
	slices.SortFunc(table.Topics, func(a, b engine.RoutingEntry) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.TopicID.Key[:], b.TopicID.Key[:]))
	})
	return table
}

func (t *topic) report() engine.RoutingEntry {
	r := engine.RoutingEntry{
		TopicID: t.ID, Role: engine.RoleHolder, Adverts: t.Map.Directory.Topic(t.ID), Counters: t.Counters,
		Parents: []identity.Node{}, Children: []identity.Node{}, Heads: []messages.Ref{},
		Awaited: t.recovery.AllAwaited(), Publishers: t.heard.Progress(), Refused: t.tree.Refused, Unconfirmed: t.copies.Unconfirmed().Len(),
	}
	r.Events, r.Bytes = t.Size()
	r.Values = t.values.Status()
	r.Spacing = time.Duration(t.Spacing.Now(t.Env.Now)).Truncate(time.Millisecond).Seconds()
	r.UnconfirmedSince, _ = t.copies.UnconfirmedSince()
	r.Name, r.Rule = t.Name, rules.Shown(t.Rule)
	for _, l := range t.Map.Links.All {
		from, to := t.tree.Flows(l)
		if from {
			r.Parents, r.Role = append(r.Parents, l.Peer), engine.RoleRelay
		}
		if to {
			r.Children = append(r.Children, l.Peer)
		}
	}
	if t.HasReaders() {
		r.Role = engine.RoleSubscriber
	}
	for _, lag := range t.heard.Lags() {
		r.Lag += lag
	}
	for _, c := range t.Log.Chains {
		if c.Synced.Seq > 0 {
			r.Heads = append(r.Heads, c.Synced.Ref())
		}
		if c.Fork.Seq > 0 {
			r.Forks = append(r.Forks, c.Fork)
		}
	}
	topiclog.SortRefs(r.Heads)
	topiclog.SortRefs(r.Forks)
	return r
}

// KnownNodes lists this node and those that it has known, by name.
func (n *Node) KnownNodes() (list []engine.KnownNode) {
	n.Map.Current()
	known := n.Map.Roster
	lag, behind := map[identity.Node]uint64{}, map[identity.Node]uint64{}
	for _, t := range n.topics.all {
		for publisher, events := range t.heard.Lags() {
			lag[n.Map.NodeOf(publisher)] += events
		}
		for follower, events := range t.copies.Behind {
			behind[follower] += events
		}
	}
	for _, k := range known.All() {
		list = append(list, engine.KnownNode{
			ID: k.ID, Name: known.Name(k.ID), Publisher: k.Publisher, Self: k.ID == n.env.Self,
			Online: k.Online, Since: time.Unix(0, k.Since), Reason: k.Reason, Neighbour: k.Neighbour, Temporary: k.Temporary,
			Links: slices.DeleteFunc(append([]identity.Node{}, k.Links...), func(id identity.Node) bool { return known.Get(id) == nil }),
			Lag:   lag[k.ID], Behind: behind[k.ID],
		})
	}
	slices.SortFunc(list, func(a, b engine.KnownNode) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.ID[:], b.ID[:]))
	})
	return list
}
