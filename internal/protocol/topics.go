package protocol

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/receipts"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/internal/protocol/values"
	"github.com/hearsay/hearsay/messages"
)

// topics is all of a node's topics.
type topics struct {
	node *Node
	all  []*topic
	byID map[identity.Topic]*topic
	// own counts those with the flag Own.
	own int
	// parked is this node's last event on each topic whose log it has dropped, since a publisher must never start a topic's seq again.
	parked map[identity.Topic]wire.Mark
}

// each yields one part of every topic.
func each[Part any](ts *topics, part func(*topic) Part) iter.Seq[Part] {
	return func(yield func(Part) bool) {
		for _, t := range ts.all {
			if !yield(part(t)) {
				return
			}
		}
	}
}

func (ts *topics) copiesOf(id identity.Topic) *receipts.Copies {
	if t := ts.byID[id]; t != nil {
		return &t.copies
	}
	return nil
}

func (ts *topics) add(log *journal.Log) *topic {
	t := newTopic(ts.node, log)
	ts.all, ts.byID[t.ID] = append(ts.all, t), t
	if t.Has(topiclog.Own) {
		ts.own++
	}
	return t
}

func (ts *topics) create(id identity.Topic) *topic {
	e := ts.node.env
	t := ts.add(e.Disk.NewLog((e.Random.Uint64()|1<<63)&^topiclog.FillBits, id))
	if mark, ok := ts.parked[id]; ok {
		t.Log.Skip(mark, mark.Time)
		delete(ts.parked, id)
		e.Disk.Delete(journal.TopicKey(journal.KeyHead, id, nil))
	}
	return t
}

func (ts *topics) remove(t *topic, why error) {
	if c := t.Log.Chain(t.Env.Publisher); c != nil && c.Top.Seq > 0 && !t.Deleted {
		ts.parked[t.ID] = c.Top
		t.Env.Disk.Put(journal.TopicKey(journal.KeyHead, t.ID, nil), pb.Marshal(wire.MarkProto(c.Top)))
	}
	t.close(why)
	if t.Has(topiclog.Own) {
		ts.own--
	}
	delete(ts.byID, t.ID)
	ts.all = slices.DeleteFunc(ts.all, func(other *topic) bool { return other == t })
}

func (ts *topics) checkNotDeleted(id identity.Topic) error {
	if id.Owned && ts.node.Map.Directory.Grant(id, identity.Engine{}) != nil {
		return fmt.Errorf("%w: %s; create a new one", engine.ErrTopicDeleted, id)
	}
	return nil
}

func (ts *topics) load() error {
	disk := ts.node.env.Disk
	logs, err := disk.Load()
	if err != nil {
		return err
	}
	fills := map[*topic][]*journal.Log{}
	for _, log := range logs { // a topic's fills come right after its main log
		if t := ts.byID[log.Topic]; t != nil {
			fills[t] = append(fills[t], log)
		} else {
			ts.add(log)
		}
	}
	keepers := map[uint64]*values.Keeper{}
	for _, t := range ts.all {
		if err := t.Fills.Load(fills[t]); err != nil {
			return err
		}
		keepers[t.Log.ID] = &t.values
		if ts.node.Map.Upgraded { // the first release stored puts like any other event
			t.SetFlag(topiclog.MayHavePuts, true)
		}
	}
	scan := func(kind byte, load func(t *topic, subject, value []byte) bool) error {
		return disk.ScanByTopic(kind, func(id identity.Topic, subject, value []byte) bool {
			return ts.byID[id] != nil && load(ts.byID[id], subject, value)
		})
	}
	return cmp.Or(
		values.Load(disk, func(id uint64) *values.Keeper { return keepers[id] }),
		scan(journal.KeyReader, func(t *topic, name, value []byte) bool { return t.readers.LoadDurable(name, value) }),
		scan(journal.KeyQueue, func(t *topic, name, value []byte) bool { return t.queues.Load(name, value) }),
		scan(journal.KeyQueueAddition, func(t *topic, subject, value []byte) bool { return t.queues.LoadAddition(subject, value) }),
		scan(journal.KeyHeard, func(t *topic, _, value []byte) bool { return t.heard.Load(value) }),
		scan(journal.KeyHolder, func(t *topic, node, value []byte) bool { return t.copies.Load(node, value) }),
		disk.ScanByTopic(journal.KeyHead, func(id identity.Topic, _, value []byte) bool {
			var p pb.Mark
			d := wire.Decoder{Err: proto.Unmarshal(value, &p)}
			ts.parked[id] = d.Mark(&p)
			return d.Err == nil
		}),
	)
}

// The rest are for the map, which describes them in [netmap.Topics].

func (ts *topics) Len() int { return len(ts.all) }

func (ts *topics) Advertise(a *wire.NodeAdvert) {
	var relayed []wire.TopicKey
	for _, t := range ts.all {
		key := wire.KeyOf(t.ID)
		t.Listed = t.Listing()
		switch {
		case t.Listed == topiclog.ListedFollows:
			a.Follows = append(a.Follows, key)
		case t.Listed == topiclog.ListedHolds && t.Has(topiclog.Own):
			a.Holds = append(a.Holds, key)
		case t.Listed == topiclog.ListedHolds:
			relayed = append(relayed, key)
		}
		if t.Has(topiclog.HasValues) && len(a.Values) < wire.MaxValueTopics { // the others are asked too, only later
			a.Values = append(a.Values, key)
		}
	}
	a.Queues = ts.node.queues.Keys()
	// A relay's copies are the ones to leave out, since it passes events on without being listed.
	a.Holds = append(a.Holds, relayed[:min(len(relayed), max(wire.MaxTopics-len(a.Holds), 0))]...)
}

func (ts *topics) IsOwn(id identity.Topic) bool {
	return ts.byID[id] != nil && ts.byID[id].Has(topiclog.Own)
}

func (ts *topics) Heed(a *messages.TopicAdvert) {
	if t := ts.byID[a.Topic]; t != nil {
		t.Heed(a)
	}
	ts.node.archive.note(a)
}

func (ts *topics) ForgetNode(id identity.Node, publisher identity.Engine) {
	for _, t := range ts.all {
		t.copies.Forget(id)
		t.heard.ForgetNode(id, publisher)
	}
}

func (ts *topics) MapChanged() {
	ts.node.receipts.AskSoon()
	ts.node.env.Agenda.ReplanAll()
}
