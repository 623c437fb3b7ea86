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

func TestPubSubRefusesToAdvertiseALocalTopic(t *testing.T) {
	a := start(t)
	request := startAdvert(grant(a.Engine().ID()))
	request.Scope = messages.ScopeLocal
	if err := a.request(request); !errors.Is(err, messages.ErrMalformed) || len(a.TopicAdverts(chat)) > 0 {
		t.Fatalf("got %v, and the adverts %v", err, a.TopicAdverts(chat))
	}
}
