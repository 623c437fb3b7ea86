package router_test

import (
	"errors"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

func TestEveryFieldReachesEveryKindOfDestination(t *testing.T) {
	n := start(t)
	far := n.peer().peer()
	sender := n.plainClient()
	topic, _ := sender.create()
	for place, at := range map[string]node{"here": n, "two links away": far} {
		receiver := at.client(64, router.EngineOptions{NodeMessages: true})
		check(t, receiver.request(messages.TopicSubRequest{TopicRequest: topic, Start: messages.Start{Time: time.Now()}}))
		if at != n {
			n.awaitRoute(receiver.address())
		}
		for _, dst := range []messages.DestinationIdentity{
			messages.ToTopic(topic.Topic), receiver.address(), messages.ToNode(at.key.Node()), messages.ToEngine(at.Engine().ID()),
		} {
			m := messages.EngineMessage{
				Dst: dst, ID: 7, ReplyTo: 6, Expiry: time.Unix(0, time.Now().Add(time.Hour).UnixNano()), Body: []byte(place),
				TPrefs:   messages.TransportPrefs{Ordering: messages.Unordered, Reliability: messages.Unreliable},
				Protocol: messages.Protocol{Name: "greeting", Version: 3},
			}
			check(t, m.Sign(sender.Key()))
			check(t, sender.post(m).Err)
			equal(t, "the message to "+dst.String(), receiver.expect(place), m)

			id, err := n.Send(within(t), sender.Engine, text(dst, "bare"))
			check(t, err)
			got := receiver.expect("bare")
			equal(t, "what the Router filled in", []any{got.Src, got.ID, id != 0}, []any{sender.ID(), id, true})
		}
		receiver.Close()
	}
}

func TestRefusedMessages(t *testing.T) {
	n := start(t)
	remote := n.peer().plainClient()
	n.awaitRoute(remote.address())
	c := n.plainClient()
	for name, test := range map[string]struct {
		spoil func(*messages.EngineMessage)
		want  error
	}{
		"no destination":  {func(m *messages.EngineMessage) { m.Dst = messages.DestinationIdentity{} }, messages.ErrMalformed},
		"another's Src":   {func(m *messages.EngineMessage) { m.Src = remote.ID() }, messages.ErrMalformed},
		"expired":         {func(m *messages.EngineMessage) { m.Expiry = time.Now().Add(-time.Second) }, messages.ErrExpired},
		"too large":       {func(m *messages.EngineMessage) { m.Body = make([]byte, messages.MaxPayload+1) }, messages.ErrTooLarge},
		"altered":         {func(m *messages.EngineMessage) { m.ID = 1; check(t, m.Sign(c.Key())); m.ID = 2 }, messages.ErrBadSignature},
		"unknown engine":  {func(m *messages.EngineMessage) { m.Dst = messages.ToEngine(identity.NewKey().Engine()) }, messages.ErrNoRoute},
		"unknown node":    {func(m *messages.EngineMessage) { m.Dst = messages.ToNode(identity.NewKey().Node()) }, messages.ErrNoRoute},
		"nobody for node": {func(m *messages.EngineMessage) { m.Dst = messages.ToNode(n.key.Node()) }, messages.ErrNoRoute},
		"Local, far away": {func(m *messages.EngineMessage) { m.RPrefs.Scope = messages.ScopeLocal }, messages.ErrNoRoute},
		"relay":           {func(m *messages.EngineMessage) { m.Dst = messages.ToRelay(identity.Relay{1}) }, errors.ErrUnsupported},
		"domain":          {func(m *messages.EngineMessage) { m.Dst = messages.ToDomain(identity.Domain{1}) }, errors.ErrUnsupported},
		"domain scope":    {func(m *messages.EngineMessage) { m.RPrefs.Scope = messages.ScopeDomain }, errors.ErrUnsupported},
		"onion":           {func(m *messages.EngineMessage) { m.TPrefs.Security = messages.OnionRouting }, errors.ErrUnsupported},
		"mixnet":          {func(m *messages.EngineMessage) { m.TPrefs.Security = messages.Mixnet }, errors.ErrUnsupported},
	} {
		m := text(remote.address(), name)
		test.spoil(&m)
		if err := c.send(m); !errors.Is(err, test.want) {
			t.Errorf("%s: got error %v, want %v", name, err, test.want)
		}
	}
	good := text(remote.address(), "in a bad batch")
	for _, batch := range []engine.Batch{
		{},
		{Messages: []messages.EngineMessage{good, text(c.address(), "")}},
		{Messages: []messages.EngineMessage{good}, Replicas: 1},
	} {
		refused(t, c.post(batch).Err, messages.ErrMalformed)
	}
	check(t, c.post(engine.Batch{Messages: []messages.EngineMessage{text(remote.address(), "1"), text(remote.address(), "2")}}).Err)
	remote.expect("1", "2")
	equal(t, "refusals", n.Stats().Refusals, router.Refusals{Expired: 1, Unroutable: 4})
}

func TestEngineThatLeavesHasNoRoute(t *testing.T) {
	n := start(t)
	peer := n.peer()
	leaving, near, far := n.plainClient(), n.plainClient(), peer.plainClient()
	peer.awaitRoute(leaving.address())
	n.Unregister(leaving.ID())
	refused(t, near.send(text(leaving.address(), "")), messages.ErrNoRoute)
	eventually(t, "the peer knows", func() bool { return errors.Is(far.send(text(leaving.address(), "")), messages.ErrNoRoute) })
	equal(t, "its mail", leaving.Pending(), 0)
}

func TestFullMailboxRefusesAMessage(t *testing.T) {
	n := start(t)
	peer := n.peer()
	full, near, far := n.client(1, router.EngineOptions{}), n.plainClient(), peer.plainClient()
	check(t, near.send(text(full.address(), "fits")))
	refused(t, near.send(text(full.address(), "")), messages.ErrBusy)
	peer.awaitRoute(full.address())
	check(t, far.send(text(full.address(), "")))
	eventually(t, "both are counted", func() bool { return n.Stats().Refusals.MailboxFull == 2 })
	full.expect("fits")
}

func TestP2PMessage(t *testing.T) {
	n := start(t)
	c, source := n.plainClient(), identity.NewKey()
	_, epoch, err := n.pubsub.Locate(messages.ToNode(n.key.Node()))
	check(t, err)
	wrap := func(seq uint64, body string, change func(*messages.P2PMessage)) *messages.P2PMessage {
		m := &messages.P2PMessage{Dst: n.key.Node(), Message: text(c.address(), body), Seq: seq, Epoch: epoch}
		m.Message.Src, m.Message.ID = source.Engine(), seq
		if change != nil {
			change(m)
		}
		check(t, m.Sign(source))
		return m
	}
	second := wrap(2, "second", nil)
	check(t, c.post(second).Err)
	check(t, c.post(wrap(1, "overtaken", nil)).Err)

	forged, altered := wrap(3, "forged", nil), wrap(4, "altered", nil)
	forged.Sig[0]++
	altered.Bytes()[len(altered.Bytes())-1]++
	for _, m := range []*messages.P2PMessage{forged, altered, {Dst: n.key.Node()}, nil} {
		refused(t, c.post(m).Err, messages.ErrBadSignature)
	}
	refused(t, c.post(second).Err, messages.ErrMalformed)
	refused(t, c.post(wrap(5, "earlier run", func(m *messages.P2PMessage) { m.Epoch++ })).Err, messages.ErrMalformed)
	refused(t, c.post(wrap(6, "elsewhere", func(m *messages.P2PMessage) { m.Dst = source.Node() })).Err, messages.ErrNoRoute)
	refused(t, c.post(wrap(7, "no event", func(m *messages.P2PMessage) { m.Message.Dst = messages.ToTopic(newTopic().Topic) })).Err, messages.ErrNoRoute)
	refused(t, c.post(wrap(8, "late", func(m *messages.P2PMessage) { m.Message.Expiry = time.Now().Add(-time.Second) })).Err, messages.ErrExpired)

	relabelled := wrap(9, "as signed", nil)
	relabelled.Message.Body = []byte("as changed")
	check(t, c.post(relabelled).Err)
	c.expect("second", "overtaken", "as signed")
	equal(t, "refusals", n.Stats().Refusals, router.Refusals{Invalid: 4, Replayed: 2, Unroutable: 2, Expired: 1})
}
