package pubsub_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

func (n *node) request(request any) error {
	return n.router.Request(n.t.Context(), n.Engine(), request)
}

// entry returns the zero entry for a topic that the routing table lacks.
func (n *node) entry(topic identity.Topic) engine.RoutingEntry {
	for _, entry := range n.RoutingTable().Topics {
		if entry.TopicID == topic {
			return entry
		}
	}
	return engine.RoutingEntry{}
}

func startAdvert(advert *messages.TopicAdvert) messages.StartAdvertRequest {
	return messages.StartAdvertRequest{TopicCreateRequest: messages.TopicCreateRequest{Topic: advert.Topic, Advert: advert}}
}

func TestSubscribingMakesAParentAndAChildAndUnsubscribingEndsBoth(t *testing.T) {
	a := start(t)
	b := start(t, a.addr)
	await[messages.TopicSubscribed](b)
	parents, children := b.entry(chat).Parents, a.entry(chat).Children
	if !slices.Equal(parents, []identity.Node{a.router.Key().Node()}) || !slices.Equal(children, []identity.Node{b.router.Key().Node()}) {
		t.Fatalf("once subscribed, the parents are %v and the children %v", parents, children)
	}
	must(t, b.request(messages.UnsubscribeRequest{TopicRequest: messages.TopicRequest{Topic: chat}}))
	await[messages.TopicUnsubscribed](b)
	if parents, children := b.entry(chat).Parents, a.entry(chat).Children; len(parents)+len(children) > 0 {
		t.Fatalf("once unsubscribed, the parents are %v and the children %v", parents, children)
	}
}

func TestAnAdvertStartsAndStopsBeyondTheNeighbour(t *testing.T) {
	a := start(t)
	far := start(t, start(t, a.addr).addr)
	news, key, err := identity.NamedTopic("news")
	must(t, err)
	advert := &messages.TopicAdvert{Topic: news, Name: "news", Publisher: a.Engine().ID()}
	if err := a.request(startAdvert(advert)); !errors.Is(err, messages.ErrBadSignature) {
		t.Fatalf("an unsigned advert got %v", err)
	}
	must(t, advert.Sign(key))
	must(t, a.request(startAdvert(advert)))
	if got := await[messages.TopicAdvertReceived](far).Advert; got.Sig != advert.Sig || a.entry(news).Role != engine.RoleHolder {
		t.Fatalf("once started, the advert is %+v and the entry %+v", got, a.entry(news))
	}
	must(t, a.request(messages.StopAdvertRequest{TopicRequest: messages.TopicRequest{Topic: news}}))
	if got := await[messages.TopicAdvertReceived](far).Advert; got.State != messages.AdvertWithdrawn || a.entry(news).TopicID == news {
		t.Fatalf("once stopped, the advert is %+v and the entry %+v", got, a.entry(news))
	}
}

func TestAnEngineMessageBecomesASignedEvent(t *testing.T) {
	a := start(t)
	b := start(t, a.addr)
	must(t, a.request(startAdvert(grant(a.Engine().ID()))))
	answer, err := a.router.Ask(t.Context(), a.Engine(), messages.EngineMessage{Src: a.router.ID(), Dst: messages.ToTopic(chat), ID: 7, Body: []byte("hello")})
	must(t, err)
	must(t, answer.(engine.Receipt).Err)

	var items []engine.Item
	eventually(t, "the event", func() bool { items, _ = b.cursor.Read(1); return len(items) > 0 })
	event, err := messages.ParseEvent(items[0].Run.Event(0).Bytes())
	must(t, err)
	if m := event.Body; event.Publisher != a.Engine().ID() || event.Seq != 1 || m.Src != a.router.ID() || m.ID != 7 || string(m.Body) != "hello" {
		t.Fatalf("the event is %+v", event)
	}
}

func TestTheScopeSaysWhetherToAdvertise(t *testing.T) {
	a := start(t)
	b := start(t, a.addr)
	key := identity.NewKey()
	topic := identity.OwnedTopic(key)
	request := func(scope messages.Scope, id identity.Topic, state messages.AdvertState) error {
		advert := &messages.TopicAdvert{Topic: topic, Publisher: a.Engine().ID(), State: state}
		must(t, advert.Sign(key))
		return a.request(messages.StartAdvertRequest{TopicCreateRequest: messages.TopicCreateRequest{Topic: id, Scope: scope, Advert: advert}})
	}
	must(t, request(messages.ScopeLocal, topic, messages.AdvertActive))
	must(t, a.request(messages.StartAdvertRequest{TopicCreateRequest: messages.TopicCreateRequest{Topic: topic, Scope: messages.ScopeLocal}}))
	for what, err := range map[string]error{
		"another topic's advert": request(messages.ScopeLocal, chat, messages.AdvertActive),
		"a local revocation":     request(messages.ScopeLocal, topic, messages.AdvertRevoked),
		"an unknown scope":       request(9, topic, messages.AdvertActive),
	} {
		if !errors.Is(err, messages.ErrMalformed) {
			t.Errorf("%s got %v", what, err)
		}
	}
	if err := request(messages.ScopeDomain, topic, messages.AdvertActive); !errors.As(err, new(*messages.UnsupportedError)) {
		t.Errorf("a domain got %v", err)
	}

	must(t, a.request(startAdvert(grant(a.Engine().ID()))))
	if got := await[messages.TopicAdvertReceived](b).Topic; got != chat || len(a.TopicAdverts(topic)) > 0 || a.entry(topic).TopicID == topic {
		t.Fatalf("the peer first heard of %s; the local topic has the adverts %v and the entry %+v", got, a.TopicAdverts(topic), a.entry(topic))
	}
	must(t, request(messages.ScopeAny, topic, messages.AdvertActive))
	if got := await[messages.TopicAdvertReceived](b).Topic; got != topic {
		t.Fatalf("with scope Any, the peer heard of %s", got)
	}
}
