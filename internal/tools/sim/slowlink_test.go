package sim

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

// noise returns a payload that does not compress.
func (s *story) noise(size int) string {
	payload := make([]byte, size)
	_, _ = rand.NewChaCha8(s.seed()).Read(payload)
	return string(payload)
}

// backlog publishes about so many bytes at a, and lets them grow old enough to be skipped. It returns how many events they are.
func (s *story) backlog(t topic, bytes int) int {
	payloads := make([]string, bytes/1000)
	for i := range payloads {
		payloads[i] = s.noise(1000)
	}
	must(s.t, s.publish("a", t, payloads...))
	s.run(10 * second)
	return len(payloads)
}

// slow gives every cable a bandwidth and a deep queue, and shares out a round trip among them.
func (s *story) slow(rate int64, roundTrip time.Duration) {
	s.verify = false
	for _, c := range s.cables {
		c.rate, c.delay, c.queue = rate, roundTrip/time.Duration(2*len(s.cables)), 4<<20
	}
}

func (c *cable) carried() int { return c.ends[0].bytes + c.ends[1].bytes }

func atMost(t *testing.T, what string, got, limit float64) {
	t.Helper()
	t.Logf("%s: %.3f", what, got)
	if got > limit {
		t.Fatalf("and the limit is %.3f", limit)
	}
}

func TestABacklogCrossesRelaysOnceAtThePathsPace(t *testing.T) {
	for name, lacking := range map[string]bool{"fresh relays": false, "relays that have skipped it": true} {
		t.Run(name, func(t *testing.T) {
			const rate, bytes = 256 * kbit, 3_000_000
			s := tale(t, "a-r r-q q-c", nil)
			events := s.backlog(chat, bytes)
			if lacking {
				s.subscribe("q", fromNow)
				s.run(second)
			}
			s.slow(rate, 600*ms)
			c := s.subscribe("c", fromStart)
			took := s.until(10*time.Minute, "all arrive", func() bool { return len(c.got) == events })
			atMost(t, "time ÷ the link's", took.Seconds()/(bytes/rate), 1/0.85)
			for _, c := range s.cables {
				atMost(t, "bytes ÷ payload on "+c.String(), float64(c.carried())/bytes, 1.15)
			}
		})
	}
}

func TestARelayWaitsForItsSlowChild(t *testing.T) {
	const bytes = 12_000_000
	small := protocol.Config{Retention: engine.Retention{RelayBytes: 4 << 20}}
	s := tale(t, "a-r r-q q-c", map[string]protocol.Config{"r": small, "q": small})
	events := s.backlog(chat, bytes)
	s.slow(20_000*kbit, 30*ms)
	s.links["q-c"].rate = 1000 * kbit
	c := s.subscribe("c", fromStart)
	s.until(110*second, "all arrive", func() bool { return len(c.got) == events })
	for _, c := range s.cables {
		atMost(t, "bytes ÷ payload on "+c.String(), float64(c.carried())/bytes, 1.1)
	}
}

func TestBacklogsHoldUpNoOtherTopic(t *testing.T) {
	s := tale(t, "a-b", nil)
	var backlogs []topic
	for _, name := range numbered(1, 40) { // more than an outbox holds
		backlogs = append(backlogs, named(name))
		s.backlog(named(name), 600_000)
	}
	live := s.subscribe("b", fromNow)
	s.slow(256*kbit, 100*ms)
	s.run(30 * second)
	for _, topic := range backlogs {
		s.open("b", engine.CursorOptions{Topic: topic.id, Start: fromStart})
	}
	s.run(20 * second)
	for range 20 {
		s.say("a", "small")
		within(t, "a small event", live.expect("small"), second)
		s.run(500 * ms) // or the topic would want more than its share of the link, which is under 1 kB a second
	}
}

func TestTopicsShareALinkByBytes(t *testing.T) {
	s := tale(t, "a-b", nil)
	large, small := named("large"), named("small")
	s.backlog(large, 2_000_000)
	for range 400 {
		must(t, s.publish("a", small, s.noise(5000)))
	}
	s.slow(512*kbit, 100*ms)
	inLarge := s.open("b", engine.CursorOptions{Topic: large.id, Start: fromStart})
	inSmall := s.open("b", engine.CursorOptions{Topic: small.id, Start: fromStart})
	s.until(time.Minute, "half of the large runs arrive", func() bool { return len(inLarge.got) >= 1000 })
	if share := float64(5*len(inSmall.got)) / float64(len(inLarge.got)); share < 0.8 || share > 1.2 {
		t.Fatalf("the small runs had %.2f times as much of the link", share)
	}
}

func TestAnEventResumesAfterEachReset(t *testing.T) {
	for _, links := range []string{"a-c", "a-b b-c"} {
		s := tale(t, links, nil)
		c, large := s.subscribe("c", fromNow), s.noise(messages.MaxPayload)
		s.slow(512*kbit, 100*ms)
		s.run(30 * second)
		s.say("a", large)
		flapping, carried := s.cables[len(s.cables)-1], 0
		for resets := 0; len(c.got) == 0; resets++ {
			s.run(5 * second)
			carried += flapping.carried()
			flapping.reset()
			if resets > 6 {
				t.Fatalf("over %s, it has not arrived", links)
			}
		}
		c.expect(large)
		atMost(t, "bytes ÷ payload", float64(carried)/messages.MaxPayload, 1.15)
	}
}

func TestAnIdleLinkIsNearlySilentAndStillFailsOver(t *testing.T) {
	s := tale(t, "a-b b-d a-c c-d", nil)
	s.subscribe("a", fromNow)
	d := s.subscribe("d", fromNow)
	s.say("a", "before")
	d.expect("before")
	s.run(10 * time.Minute)
	used := s.used("d")[0]
	before := used.carried()
	s.run(time.Hour)
	atMost(t, "kB in an hour", float64(used.carried()-before)/1000, 15)

	used.stalled = true
	s.say("a", "after")
	within(t, "failover", d.expect("after"), 1750*ms)
	s.until(61*second, "the frozen link is closed", func() bool { return !used.ends[0].open && !used.ends[1].open })
}
