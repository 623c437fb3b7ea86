package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
)

// This file checks a trial's nodes for what they tell an operator.

func (n *node) table() (table engine.PubSubRoutingTable) {
	n.do(func() {
		n.core.WatchLeaves()
		must(n.w.t, n.try(n.core.PrepareTable))
		table = n.core.Table()
	})
	return table
}

func (n *node) entry(topic identity.Topic) engine.RoutingEntry {
	for _, entry := range n.table().Topics {
		if entry.TopicID == topic {
			return entry
		}
	}
	return engine.RoutingEntry{}
}

func progressOf(entry engine.RoutingEntry, publisher *node) engine.PublisherProgress {
	for _, p := range entry.Publishers {
		if p.Publisher == publisher.cfg.Key.Engine() {
			return p
		}
	}
	return engine.PublisherProgress{}
}

// overstatedCopies fails if a publisher counts more events as confirmed than any other node has. It is for
// the moment that the crashed nodes have restarted, and so have only what their stores had.
func (tr *trial) overstatedCopies() error {
	if !tr.lossless {
		return nil
	}
	for _, t := range tr.topics {
		entries := map[*node]engine.RoutingEntry{}
		for _, n := range tr.nodes {
			entries[n] = n.entry(t.id)
		}
		for _, p := range tr.nodes {
			var confirmed uint64
			for _, head := range entries[p].Heads {
				if head.Publisher == p.cfg.Key.Engine() {
					confirmed = head.Seq - entries[p].Unconfirmed
				}
			}
			holds := func(n *node) bool { // of a topic that is not loaded, only the total is shown
				return n != p && (progressOf(entries[n], p).Held >= confirmed || entries[n].Unloaded && entries[n].Events >= confirmed)
			}
			if confirmed > 0 && !slices.ContainsFunc(tr.nodes, holds) {
				return fmt.Errorf("%s counts %d events on %s as confirmed, and no other node has as many", p.name, confirmed, t.name)
			}
		}
	}
	return nil
}

// settled waits until the nodes show that all is well, once every reader has all that is due to it.
func (tr *trial) settled() error {
	if tr.staysBad { // a link may be down at any moment
		return nil
	}
	const limit = 11 * time.Minute // the longest wait before a follower is asked again
	for start := tr.now; ; tr.run(max(second, time.Duration(tr.now-start)/2)) {
		err := tr.falseAlarms()
		if err == nil || tr.now-start > int64(limit) {
			return err
		}
	}
}

func (tr *trial) falseAlarms() (err error) {
	for _, n := range tr.nodes {
		table := n.table()
		known := len(tr.nodes)
		if n.cfg.Leaf {
			known = 1 + len(n.cables)
		}
		if online := slices.DeleteFunc(table.KnownNodes, func(k engine.KnownNode) bool { return !k.Online }); len(online) != known {
			err = errors.Join(err, fmt.Errorf("%s shows %d of %d nodes online", n.name, len(online), known))
		}
		for _, entry := range table.Topics {
			if entry.Lag > 0 && tr.lossless {
				err = errors.Join(err, fmt.Errorf("%s, a %s, shows a lag of %d: %+v", n.name, entry.Role, entry.Lag, entry.Publishers))
			}
			if entry.Unconfirmed > 0 && tr.lossless && tr.archived(entry.TopicID, n) {
				err = errors.Join(err, fmt.Errorf("%s shows %d events as unconfirmed that a follower has", n.name, entry.Unconfirmed))
			}
		}
	}
	return err
}

// archived reports whether a node other than publisher reads the topic from its start.
func (tr *trial) archived(topic identity.Topic, publisher *node) bool {
	return slices.ContainsFunc(tr.nodes, func(n *node) bool {
		return n != publisher && slices.ContainsFunc(tr.members[n].readers, func(r *reader) bool { return r.topic.id == topic && r.fromStart })
	})
}

// tellTopics tells how each node stands, for a trial that is stuck.
func (tr *trial) tellTopics() {
	names := func(ids []identity.Node) (list []string) {
		for _, id := range ids {
			list = append(list, tr.byID[id].name)
		}
		return list
	}
	for _, n := range tr.nodes {
		for _, e := range n.table().Topics {
			tr.tell("%s is a %s of %.12s (%s) with %d events, from %v to %v; unloaded: %v", n.name, e.Role, e.TopicID, e.Name, e.Events, names(e.Parents), names(e.Children), e.Unloaded)
		}
	}
}
