package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

var (
	chat      = named("chat")
	fromStart = messages.Start{Beginning: true}
	fromNow   = messages.Start{}
)

// fewPlaces is how many topics a node has room for in a story that is cramped.
const fewPlaces = 100

var cramped = map[string]protocol.Config{"": {MaxTopics: fewPlaces}}

// story is a small world for a test that reads as its own specification.
type story struct {
	*world
	named map[string]*node
	links map[string]*cable
}

// tale starts durable nodes joined as in "a-b b-c". Configs are by name, or under "" for the rest.
func tale(t *testing.T, links string, configs map[string]protocol.Config) *story {
	s := &story{world: newWorld(t, 1), named: map[string]*node{}, links: map[string]*cable{}}
	s.verbose = *oneSeed != 0
	for link := range strings.FieldsSeq(links) {
		names := strings.Split(link, "-")
		for _, name := range names {
			if s.named[name] == nil {
				cfg, ok := configs[name]
				if !ok {
					cfg = configs[""]
				}
				s.named[name] = s.add(name, true, cfg).start()
			}
		}
		if len(names) == 2 {
			s.links[link] = s.connect(s.named[names[0]], s.named[names[1]])
		}
	}
	s.run(second)
	return s
}

// publish waits for the receipt.
func (s *story) publish(name string, t topic, payloads ...string) error {
	s.t.Helper()
	var receipt *engine.Receipt
	s.named[name].send(t, 0, payloads, func(r engine.Receipt) { receipt = &r })
	for deadline := s.now + int64(30*second); receipt == nil && s.now < deadline; {
		s.run(5 * ms)
	}
	if receipt == nil {
		s.t.Fatal("no receipt")
	}
	return receipt.Err
}

func (s *story) say(name string, payloads ...string) {
	s.t.Helper()
	must(s.t, s.publish(name, chat, payloads...))
}

func numbered(from, to int) (payloads []string) {
	for i := from; i <= to; i++ {
		payloads = append(payloads, fmt.Sprint(i))
	}
	return payloads
}

// inbox writes down what a reader gets: payloads, "gap 1-5 retention", "fork 3" or "error ...".
type inbox struct {
	s      *story
	cursor *protocol.Cursor
	got    []string
	items  []engine.Item
	pause  time.Duration
}

func (s *story) open(name string, options engine.CursorOptions) *inbox {
	s.t.Helper()
	in := &inbox{s: s}
	var err error
	in.cursor, err = s.named[name].follow(options, func() time.Duration { return in.pause }, func(_ *protocol.Cursor, item engine.Item, err error) {
		in.items = append(in.items, item)
		switch {
		case err != nil:
			in.got = append(in.got, "error "+err.Error())
		case item.Fork != nil:
			in.got = append(in.got, fmt.Sprint("fork ", item.Fork.Head.Seq))
		case item.Gap != nil && item.Gap.Publisher.IsZero():
			in.got = append(in.got, fmt.Sprintf("gap of %d %s", item.Gap.Count, item.Gap.Reason))
		case item.Gap != nil:
			in.got = append(in.got, fmt.Sprintf("gap %d-%d %s", item.Gap.First, item.Gap.Last, item.Gap.Reason))
		}
		for i := item.From; i < item.To; i++ {
			in.got = append(in.got, string(item.Run.Payload(i)))
		}
	})
	must(s.t, err)
	return in
}

func (s *story) subscribe(name string, start messages.Start) *inbox {
	s.t.Helper()
	return s.open(name, engine.CursorOptions{Topic: chat.id, Start: start})
}

// expect waits for exactly these, and returns how long they took.
func (in *inbox) expect(want ...string) time.Duration {
	s := in.s
	s.t.Helper()
	start := s.now
	for len(in.got) < len(want) && s.now-start < int64(60*second) {
		s.run(10 * ms)
	}
	took := time.Duration(s.now - start)
	s.run(100 * ms)
	if !slices.Equal(in.got, want) {
		s.t.Fatalf("got  %.600s\nwant %.600s", strings.Join(in.got, ", "), strings.Join(want, ", "))
	}
	in.got = nil
	return took
}

func (s *story) table(name string) engine.PubSubRoutingTable { return s.named[name].table() }

// entry returns the node's only topic, or nothing.
func (s *story) entry(name string) engine.RoutingEntry {
	if topics := s.table(name).Topics; len(topics) > 0 {
		return topics[0]
	}
	return engine.RoutingEntry{}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func within(t *testing.T, what string, took, limit time.Duration) {
	t.Helper()
	t.Logf("%s took %v of simulated time", what, took)
	if took > limit {
		t.Fatalf("and the limit is %v", limit)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func (s *story) time() time.Time { return time.Unix(0, s.now) }
