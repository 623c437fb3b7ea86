package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol"
)

// known returns what one node knows of another, or nothing.
func (s *story) known(name, other string) engine.KnownNode {
	for _, k := range s.table(name).KnownNodes {
		if k.ID == s.named[other].id {
			return k
		}
	}
	return engine.KnownNode{}
}

func (s *story) forgetNode(name, other string) (err error) {
	n := s.named[name]
	n.do(func() { err = n.core.ForgetNode(s.named[other].id, func(err error) { must(s.t, err) }) })
	s.run(second)
	return err
}

func TestANodeRemembersWhoIsOfflineSinceWhenAndWhy(t *testing.T) {
	s := tale(t, "office-hub hub-shop shop-till", nil)
	till := s.known("office", "till")
	equal(t, "the till's name", till.Name, "till")
	equal(t, "its publisher", till.Publisher, s.named["till"].cfg.Key.Engine())
	equal(t, "whether it is online", till.Online, true)
	wantError(t, s.forgetNode("office", "till"), engine.ErrInUse)

	cut := s.time()
	s.links["hub-shop"].sever()
	s.run(time.Hour)
	for range 2 {
		for name, reason := range map[string]string{"shop": "its link to hub is down", "till": "it is behind shop, which went offline"} {
			k := s.known("office", name)
			equal(t, name+" being online", k.Online, false)
			equal(t, "the reason", k.Reason, reason)
			within(t, "its time, from the cut", k.Since.Sub(cut).Abs(), 5*second)
		}
		s.named["office"].crash()
		s.named["office"].start()
		s.run(time.Minute)
	}

	must(t, s.forgetNode("office", "till"))
	s.named["office"].crash()
	s.named["office"].start()
	wantError(t, s.forgetNode("office", "till"), engine.ErrUnknownNode)
	s.links["hub-shop"].heal()
	s.until(time.Minute, "the till is known again", func() bool { return s.known("office", "till").Online })
}

func TestATemporaryNodeLeavesNoTrace(t *testing.T) {
	s := tale(t, "a-b b-visitor", map[string]protocol.Config{"visitor": {Temporary: true}})
	equal(t, "a temporary node's name having its ID", strings.HasPrefix(s.known("a", "visitor").Name, "visitor~"), true)
	s.named["visitor"].crash()
	s.run(time.Minute)
	for _, name := range []string{"a", "b"} {
		equal(t, "the nodes that "+name+" knows", len(s.table(name).KnownNodes), 2)
	}
}

func TestLagOutlastsItsSourceAndARestart(t *testing.T) {
	s := tale(t, "a-b b-c", nil)
	c := s.subscribe("c", fromStart)
	s.say("a", "first")
	c.expect("first")
	s.links["a-b"].sever()
	for range 50 {
		s.backlog(chat, 10_000)
	}
	s.links["a-b"].rate = 4000
	s.links["a-b"].heal()
	s.until(time.Minute, "c hears of the backlog", func() bool { return progressOf(s.entry("c"), s.named["a"]).Heard == 501 })
	heardAt := progressOf(s.entry("c"), s.named["a"]).HeardAt
	s.run(5 * second)
	s.named["a"].crash()
	s.run(time.Hour)
	for range 2 {
		entry := s.entry("c")
		p := progressOf(entry, s.named["a"])
		if p.Name != "a" || p.Heard != 501 || !p.HeardAt.Equal(heardAt) || entry.Lag < 400 || entry.Lag != p.Heard-p.Held || s.known("c", "a").Lag != entry.Lag {
			t.Fatalf("the lag is %d, and the publisher %+v", entry.Lag, p)
		}
		s.named["c"].crash()
		s.named["c"].start()
		s.subscribe("c", fromStart)
		s.run(time.Minute)
	}
	must(t, s.forgetNode("c", "a"))
	s.run(time.Minute)
	equal(t, "the lag once its source is retired", s.entry("c").Lag, 0)
}
