package messages_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/place"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

var (
	publisher, author  = identity.KeyFromSeed([32]byte{1}), identity.KeyFromSeed([32]byte{2})
	chat, chatKey, _   = identity.NamedTopic("chat")
	first              = messages.RunHeader{Topic: chat, Time: 1000}
	errUnsupportedKind = new(*messages.UnsupportedError)
)

func init() { _ = flag.Set("rapid.seed", "1") }

func plain(payloads ...string) (msgs []messages.EngineMessage) {
	for i, payload := range payloads {
		msgs = append(msgs, messages.EngineMessage{Src: author.Engine(), Dst: messages.ToTopic(chat), ID: uint64(i + 1), Body: []byte(payload)})
	}
	return msgs
}

func signRun(t testing.TB, header messages.RunHeader, msgs []messages.EngineMessage) *messages.Run {
	t.Helper()
	run, err := messages.SealRun(publisher, header, msgs)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func Example() {
	topic, _, _ := identity.NamedTopic("chat")
	run, _ := messages.SealRun(identity.NewKey(), messages.RunHeader{Topic: topic, Time: time.Now().UnixNano()}, []messages.EngineMessage{
		{Dst: messages.ToTopic(topic), ID: 1, Body: []byte("one signature")},
		{Dst: messages.ToTopic(topic), ID: 2, Body: []byte("for both")},
	})
	event, err := messages.ParseEvent(run.Event(1).Bytes()) // verifies it without the rest of its run
	fmt.Println(event.Seq, string(event.Body.Body), err)
	// Output: 2 for both <nil>
}

func TestEveryFieldSurvivesARunAndEachEventVerifiesAlone(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		msgs := plain(rapid.SliceOfN(rapid.StringN(1, 40, -1), 1, 90).Draw(rt, "payloads")...)
		for i := range msgs {
			switch m := &msgs[i]; rapid.IntRange(0, 12).Draw(rt, "field") {
			case 0:
				m.ID, m.ReplyTo = 1<<63, 7
			case 1:
				m.Expiry = time.Unix(0, 123456789)
			case 2:
				m.Protocol = messages.Protocol{Name: "json", Version: 2}
			case 3:
				m.Src, m.TPrefs = publisher.Engine(), messages.TransportPrefs{Ordering: messages.Unordered, Reliability: messages.Unreliable}
			case 4:
				if err := m.Sign(author); err != nil {
					rt.Fatal(err)
				}
			}
		}
		dep := messages.Ref{Publisher: author.Engine(), Seq: 9, ID: messages.ID{9}, Time: 9}
		prev := messages.Ref{Publisher: publisher.Engine(), Seq: 1 << 40, ID: messages.ID{5}, Time: 5}
		run, err := messages.ParseRun(signRun(t, messages.RunHeader{Topic: chat, Time: 10, Prev: prev, Deps: []messages.Ref{dep}, Seen: []messages.Ref{dep}}, msgs).Bytes())
		if err != nil {
			rt.Fatal(err)
		}
		deps := []messages.Ref{prev, dep}
		for i, want := range msgs {
			event, err := messages.ParseEvent(run.Event(i).Bytes())
			if err != nil {
				rt.Fatalf("event %d: %v", i, err)
			}
			if !reflect.DeepEqual(run.Message(i), want) || !reflect.DeepEqual(event, run.Event(i)) || !bytes.Equal(run.Payload(i), want.Body) {
				rt.Fatalf("event %d is %+v, want %+v", i, event, want)
			}
			if event.Seq != prev.Seq+uint64(i)+1 || !reflect.DeepEqual(event.Deps, deps) || !reflect.DeepEqual(run.DepsOf(i), deps) {
				rt.Fatalf("event %d has seq %d and deps %v", i, event.Seq, event.Deps)
			}
			deps = []messages.Ref{{Publisher: publisher.Engine(), Seq: event.Seq, ID: event.ID, Time: 10}}
		}
	})
}

// Whichever byte changes, the record is refused, or still says exactly what was signed.
func TestNoChangeToASignedRecordPasses(t *testing.T) {
	run := signRun(t, first, plain("a", "", "ccc"))
	advert := &messages.TopicAdvert{Topic: chat, Name: "chat", Tags: []string{"x"}, Publisher: publisher.Engine()}
	node := &wire.NodeAdvert{Addresses: []string{"/ip4/127.0.0.1"}, Links: []identity.Node{author.Node()}, Follows: []wire.TopicKey{1}}
	p2p := &messages.P2PMessage{Dst: author.Node(), Message: plain("hi")[0], Seq: 1}
	if err := errors.Join(advert.Sign(chatKey), node.Sign(publisher), p2p.Sign(publisher)); err != nil {
		t.Fatal(err)
	}
	parseAdvert := func(raw []byte) error {
		advert, err := wire.ParseAdvert(raw, nil)
		if advert == nil && err == nil {
			return messages.ErrLaterVersion
		}
		return err
	}
	engineAdvert := messages.NewEngineAdvert(author, publisher.Node(), time.Unix(1, 0))
	for name, record := range map[string]struct {
		raw   []byte
		parse func([]byte) error
	}{
		"run":                 {run.Bytes(), func(raw []byte) error { _, err := messages.ParseRun(raw); return err }},
		"event":               {run.Event(1).Bytes(), func(raw []byte) error { _, err := messages.ParseEvent(raw); return err }},
		"p2p":                 {p2p.Bytes(), func(raw []byte) error { _, err := messages.ParseP2PMessage(raw); return err }},
		"topic advert":        {advert.Bytes(), parseAdvert},
		"node advert":         {node.Bytes(), parseAdvert},
		"engine advert":       {engineAdvert.Bytes(), parseAdvert},
		"topic advert alone":  {advert.Bytes(), func(raw []byte) error { _, err := messages.ParseTopicAdvert(raw); return err }},
		"engine advert alone": {engineAdvert.Bytes(), func(raw []byte) error { _, err := messages.ParseEngineAdvert(raw); return err }},
		"subscribe": {
			(&wire.Subscribe{TopicRequest: messages.TopicRequest{Topic: chat}, ID: 1, Have: []messages.Ref{run.Head().Ref}}).Sign(author),
			func(raw []byte) error { _, err := wire.ParseSubscribe(raw, author.Engine()); return err },
		},
		"unsubscribe": {
			(&wire.Unsubscribe{TopicRequest: messages.TopicRequest{Topic: chat}, ID: 1}).Sign(author),
			func(raw []byte) error { _, err := wire.ParseUnsubscribe(raw, author.Engine()); return err },
		},
	} {
		if err := record.parse(record.raw); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		random := rand.New(rand.NewPCG(1, 1))
		for i := range record.raw {
			changed := bytes.Clone(record.raw)
			changed[i] ^= 1 << random.IntN(8)
			if record.parse(changed) == nil || record.parse(record.raw[:i]) == nil {
				t.Errorf("%s passes with byte %d changed, or cut there", name, i)
			}
		}
	}
}

func TestTheLargestPayloadFitsBesideADepOnEveryPublisher(t *testing.T) {
	header := first
	for i := range messages.MaxPublishers {
		header.Deps = append(header.Deps, messages.Ref{Publisher: identity.Engine{byte(i), byte(i >> 8)}, Seq: 1 << 61, ID: messages.ID{1}, Time: 1})
	}
	msgs := plain(string(make([]byte, messages.MaxPayload)))
	if _, err := messages.ParseRun(signRun(t, header, msgs).Bytes()); err != nil {
		t.Fatal(err)
	}
	msgs[0].Body = append(msgs[0].Body, 0)
	if _, err := messages.SealRun(publisher, first, msgs); !errors.Is(err, messages.ErrTooLarge) {
		t.Fatalf("one byte more: %v", err)
	}
}

func TestWhatIsNotProvidedGetsATypedError(t *testing.T) {
	for feature, change := range map[string]func(*messages.EngineMessage){
		"onion routing":  func(m *messages.EngineMessage) { m.TPrefs.Security = messages.OnionRouting },
		"mixnet":         func(m *messages.EngineMessage) { m.TPrefs.Security = messages.Mixnet },
		"Relay routing":  func(m *messages.EngineMessage) { m.Dst = messages.ToRelay(identity.Relay{1}) },
		"Domain routing": func(m *messages.EngineMessage) { m.RPrefs.Scope = messages.ScopeDomain },
	} {
		m := plain("x")[0]
		change(&m)
		if err := m.Check(); !errors.Is(err, errors.ErrUnsupported) || !errors.As(err, errUnsupportedKind) || (*errUnsupportedKind).Feature != feature {
			t.Errorf("%s: %v", feature, err)
		}
	}
}

func TestAMessageCannotLeaveIfLocalOrWronglySigned(t *testing.T) {
	local, altered := plain("x"), plain("x")
	local[0].RPrefs.Scope = messages.ScopeLocal
	_ = altered[0].Sign(author)
	altered[0].ReplyTo++
	if _, err := messages.SealRun(publisher, first, local); !errors.Is(err, messages.ErrMalformed) {
		t.Errorf("local: %v", err)
	}
	if _, err := messages.SealRun(publisher, first, altered); !errors.Is(err, messages.ErrBadSignature) {
		t.Errorf("altered: %v", err)
	}
}

func TestANamedTopicsAdvertCannotLieOrRevoke(t *testing.T) {
	for name, advert := range map[string]messages.TopicAdvert{
		"another name": {Name: "news", Publisher: author.Engine()},
		"revoked":      {Name: "chat", Publisher: author.Engine(), State: messages.AdvertRevoked},
		"deleted":      {Name: "chat", State: messages.AdvertDeleted},
		"control tag":  {Name: "chat", Publisher: author.Engine(), Tags: []string{"\x1b[2J"}},
	} {
		if advert.Topic = chat; !errors.Is(advert.Sign(chatKey), messages.ErrMalformed) {
			t.Errorf("%s was signed", name)
		}
	}
}

func TestOnlyTwoDifferentEventsMakeAFork(t *testing.T) {
	one, other := signRun(t, first, plain("a", "b")), signRun(t, first, plain("a", "B", "c"))
	next := signRun(t, messages.RunHeader{Topic: chat, Time: 2000, Prev: one.Head().Ref}, plain("c"))
	if messages.Conflict(one.Head(), one) != nil || messages.Conflict(one.Head(), next) != nil || messages.Conflict(next.Head(), one) != nil {
		t.Error("a chain conflicts with itself")
	}
	for _, fork := range []*messages.Fork{messages.Conflict(one.Head(), other), messages.Conflict(signRun(t, first, plain("x", "y")).Head(), next)} {
		if proof, err := messages.ParseFork(fork.Bytes()); err != nil || proof.Head.Seq != 2 {
			t.Errorf("%v, %v", proof, err)
		}
	}
	if _, err := messages.ParseFork((&messages.Fork{Head: one.Head(), Run: one}).Bytes()); err == nil {
		t.Error("a false accusation passes")
	}
}

func TestAPositionSurvivesAFileAndNotASlip(t *testing.T) {
	position := place.Seal[messages.Position](place.Place{Log: 1 << 63, Entry: 2, Seq: 3, Count: 4, Since: 5, ByTime: true})
	text := position.String()
	if got, err := messages.ParsePosition("\ufeff" + text + "\r\n"); err != nil || got != position {
		t.Errorf("%v, %v", got, err)
	}
	for _, slip := range []string{"", "x", text[1:], text[:len(text)-2], text[:14] + "_" + text[15:]} {
		if _, err := messages.ParsePosition(slip); !errors.Is(err, messages.ErrMalformed) {
			t.Errorf("%q: %v", slip, err)
		}
	}
}

func BenchmarkVerify(b *testing.B) {
	payloads := make([]string, 1000)
	for i := range payloads {
		payloads[i] = string(make([]byte, 256))
	}
	raw := signRun(b, first, plain(payloads...)).Bytes()
	b.SetBytes(int64(len(raw)))
	for b.Loop() {
		if _, err := messages.ParseRun(raw); err != nil {
			b.Fatal(err)
		}
	}
}
