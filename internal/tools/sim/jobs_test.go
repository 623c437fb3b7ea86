package sim

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

// The stories here are of decisions that must wait for a read or a signature.

func TestACutThatNeedsRoomForAPublisherWaitsForTheStore(t *testing.T) {
	s := tale(t, "a-b cron-a", map[string]protocol.Config{"a": forgetful(engine.Retention{Age: second}), "b": {CacheBytes: 1, ForgetAfter: time.Minute, GapAfter: second}})
	s.verify = false
	s.links["a-b"].sever()
	s.subscribe("a", fromStart)
	s.cron("cron", 30*second, numbered(1, 6))
	b := s.named["b"]
	b.do(func() {
		for i := range messages.MaxPublishers {
			p := identity.Engine{1, byte(i >> 8), byte(i)}
			head := messages.Head{Ref: messages.Ref{Publisher: p, Seq: 1, Time: s.now}}
			must(t, b.core.Imports.Gap(chat.id, &messages.TopicAdvert{Topic: chat.id, Publisher: p}, head, 1, func(error) {}))
		}
	})
	s.run(2 * time.Minute)
	in := s.subscribe("b", fromNow)
	s.named["cron"].crash()
	s.run(2 * second)
	s.links["a-b"].heal()
	s.run(30 * second)
	s.say("a", "after")
	s.until(5*second, "b to read on", func() bool { return slices.Contains(in.got, "after") })
}

func TestAPublishByIdentityEndsWhateverVersionAnAdvertHas(t *testing.T) {
	s := tale(t, "a-b", nil)
	a, b := s.named["a"], s.named["b"]
	advert := &messages.TopicAdvert{Topic: chat.id, Name: chat.name, Publisher: a.cfg.Key.Engine(), Version: math.MaxUint64}
	must(t, advert.Sign(chat.key))
	a.adverts[chat.id] = advert
	in := s.subscribe("a", fromStart)
	s.say("a", "1")
	s.run(2 * second)
	batch := engine.Batch{Messages: []messages.EngineMessage{{Dst: messages.ToTopic(chat.id), ID: 1, Body: []byte("2")}}}
	calls := 0
	b.do(func() {
		must(t, b.try(func() error {
			calls++
			if calls > 2 {
				t.Fatal("the publish asks for one signature after another")
			}
			return b.core.Publish(retry.Batch{Batch: batch}, func(r engine.Receipt) { must(t, r.Err) })
		}))
	})
	in.expect("1", "2")
}

func TestAForkIsFoundBehindAnotherRunThatWaitsForARead(t *testing.T) {
	s := tale(t, "a-b", map[string]protocol.Config{"b": {CacheBytes: 1}})
	in := s.subscribe("b", fromStart)
	for _, payload := range numbered(1, 4) {
		s.say("a", payload)
	}
	in.expect(numbered(1, 4)...)
	first := in.items[0].Run
	forked := s.forge("a", chat, messages.RunHeader{Prev: first.Head().Ref}, "another 2")
	a, b := s.named["a"], s.named["b"]
	b.crash()
	b.start()
	s.subscribe("b", fromNow)
	s.run(10 * second)
	b.do(func() {
		b.receive(a.id, entryOf(first, nil))
		b.receive(a.id, entryOf(forked, nil))
	})
	s.run(second)
	equal(t, "forks known to b", len(s.entry("b").Forks), 1)
}

func TestManyBacklogsAtOnceAreReadFromTheStoreAboutOnce(t *testing.T) {
	for _, c := range []struct{ topics, runs, runBytes int }{{100, 32, 16 << 10}, {100, 2, 256 << 10}} {
		t.Run(fmt.Sprint(c.runBytes), func(t *testing.T) {
			s := tale(t, "a-b", map[string]protocol.Config{"a": {CacheBytes: 1}})
			s.verify = false
			s.links["a-b"].sever()
			body := []string{s.noise(c.runBytes)}
			for range c.runs {
				for i := range c.topics {
					s.named["a"].send(named(fmt.Sprint("t", i)), 0, body, func(engine.Receipt) {})
				}
				s.run(second)
			}
			read := 0
			s.named["a"].store.corrupt = func(_, value []byte) []byte {
				read += len(value)
				return value
			}
			var readers []*inbox
			for i := range c.topics {
				readers = append(readers, s.open("b", engine.CursorOptions{Topic: named(fmt.Sprint("t", i)).id, Start: fromStart}))
			}
			s.links["a-b"].rate = 10 << 20
			s.links["a-b"].heal()
			s.until(time.Minute, "all backlogs", func() bool {
				return !slices.ContainsFunc(readers, func(in *inbox) bool { return len(in.got) < c.runs })
			})
			times := float64(read) / float64(c.topics*c.runs*c.runBytes)
			t.Logf("the backlogs were read %.2f times", times)
			if times < 0.9 || times > 1.5 {
				t.Fail()
			}
		})
	}
}
