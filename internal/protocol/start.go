package protocol

import (
	"cmp"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/rest"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/internal/protocol/values"
	"github.com/hearsay/hearsay/messages"
	"google.golang.org/protobuf/proto"
)

// load takes the topics from the store, at a node's start. Of one that was not loaded when it stopped, it reads only the stub and the durable readers.
func (ts *topics) load() error {
	disk := ts.node.env.Disk
	unloaded := map[uint64]bool{}
	ties := map[identity.Topic]*pb.StoredRest{}
	err := disk.ScanByTopic(journal.KeyRest, func(id identity.Topic, _, value []byte) bool {
		var p pb.StoredRest
		d := wire.Decoder{Err: proto.Unmarshal(value, &p)}
		if p.Log == 0 {
			ties[id] = &p
			disk.Delete(stubKey(id))
		} else {
			unloaded[p.Log] = true
			ts.loadStub(&d, id, &p)
		}
		return d.Err == nil
	})
	if err != nil {
		return err
	}
	logs, err := disk.Load(func(id uint64) bool { return unloaded[id] })
	if err := cmp.Or(err, ts.loadLogs(logs), ts.loadRecords()); err != nil {
		return err
	}
	var d wire.Decoder
	for _, t := range ts.loaded.Items {
		t.Ties.Load(&d, rest.Parent, ties[t.ID].GetParents())
		t.Ties.Load(&d, rest.Child, ties[t.ID].GetChildren())
		t.Map.SetUse(&t.Place, t.use())
	}
	if d.Err != nil {
		return journal.Damaged("the resting subscriptions")
	}
	return nil
}

func (ts *topics) loadStub(d *wire.Decoder, id identity.Topic, p *pb.StoredRest) {
	e, m := ts.node.env, ts.node.Map
	for _, raw := range p.Adverts {
		advert, err := wire.LoadAdvert(raw)
		if a, ok := advert.(*messages.TopicAdvert); ok {
			m.Directory.Add(a, e.Now, false)
			p.Name = cmp.Or(a.Name, p.Name) // so that the two share it
		}
		d.Err = cmp.Or(d.Err, err)
	}
	s := ts.addSlot(id)
	s.stub = stubFrom(d, p)
	s.readers.Detach(s)
	s.Ties.Load(d, rest.Parent, p.Parents)
	s.Ties.Load(d, rest.Child, p.Children)
	if s.has(topiclog.Followed) {
		s.stub.followUntil = e.Now + topiclog.SubscriberGrace
	}
	if p.Settings != ts.settings {
		s.stub.wakeAt = e.Now
	}
	if s.has(topiclog.Own) {
		ts.own++
	}
	e.Disk.Bytes += s.stub.bytes
	m.SetUse(&s.Place, wire.Use(p.Use))
	ts.loader.add(s)
}

func (ts *topics) loadLogs(logs []*journal.Log) error {
	fills := map[*topic][]*journal.Log{}
	for _, log := range logs { // a topic's fills come right after its main log
		if s := ts.slots[log.Topic]; s == nil {
			ts.add(log)
		} else if s.loaded == nil {
			return journal.Damaged("the stub of %s", log.Topic)
		} else {
			fills[s.loaded] = append(fills[s.loaded], log)
		}
	}
	keepers := map[uint64]*values.Keeper{}
	for _, t := range ts.loaded.Items {
		if err := t.Fills.Load(fills[t]); err != nil {
			return err
		}
		keepers[t.Log.ID] = &t.values
		if ts.node.Map.Upgraded { // the first release stored puts like any other event
			t.SetFlag(topiclog.MayHavePuts, true)
		}
	}
	return values.Load(ts.node.env.Disk, func(id uint64) *values.Keeper { return keepers[id] })
}

func (ts *topics) loadRecords() error {
	disk := ts.node.env.Disk
	scan := func(kind byte, load func(s *slot, subject, value []byte) bool) error {
		return disk.ScanByTopic(kind, func(id identity.Topic, subject, value []byte) bool {
			return ts.slots[id] != nil && load(ts.slots[id], subject, value)
		})
	}
	return cmp.Or(
		scan(journal.KeyReader, func(s *slot, name, value []byte) bool { return s.readers.LoadDurable(name, value) }),
		scan(journal.KeyQueue, func(s *slot, name, value []byte) bool { return s.loaded != nil && s.loaded.queues.Load(name, value) }),
		scan(journal.KeyQueueAddition, func(s *slot, subject, value []byte) bool {
			return s.loaded != nil && s.loaded.queues.LoadAddition(subject, value)
		}),
		scan(journal.KeyHeard, func(s *slot, _, value []byte) bool { return s.loaded != nil && s.loaded.heard.Load(value) }),
		scan(journal.KeyHolder, func(s *slot, node, value []byte) bool { return s.loaded == nil || s.loaded.copies.Load(node, value) }),
		disk.ScanByTopic(journal.KeyHead, func(id identity.Topic, _, value []byte) bool {
			var p pb.Mark
			d := wire.Decoder{Err: proto.Unmarshal(value, &p)}
			ts.parked[id] = d.Mark(&p)
			return d.Err == nil
		}),
	)
}
