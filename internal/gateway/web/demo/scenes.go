package demo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/testnet"
)

const chat = "chat"

func (s *show) threeSpeeds() {
	s.say("\nThree speeds")
	rows := []struct {
		name, pattern string
		depth         int
		*reader
	}{{"fast", "logs.error", 100, nil}, {"wild", "logs.*", 100, nil}, {"slow", "logs.error", 4, nil}}
	for i, row := range rows {
		rows[i].reader = s.subscribe("c", row.pattern, hearsay.MaxEvents(row.depth, hearsay.DropOldest))
	}
	fast, wild, slow := s.follow(rows[0].reader), s.follow(rows[1].reader), rows[2].reader
	errs, infos := uint64(s.publish("a", "logs.error", 20)), uint64(s.publish("a", "logs.info", 5))
	s.await("the logs reach c", func() bool {
		return fast.got.Load() >= errs && wild.got.Load() >= errs+infos && slow.Stats().Delivered >= errs
	})
	if s.err != nil {
		return
	}
	s.say("  a published %d to logs.error and %d to logs.info. On c, slow has not been reading.\n", errs, infos)
	const columns = "    %-6v  %-10v  %5v  %9v  %7v  %6v"
	s.say(columns, "reader", "pattern", "depth", "delivered", "dropped", "queued")
	for _, row := range rows {
		stats := row.Stats()
		s.say(columns, row.name, row.pattern, stats.MaxEvents, stats.Delivered, stats.Dropped, stats.Queued)
	}
	s.follow(slow)
	s.await("slow has read its queue", func() bool { return slow.got.Load()+slow.gapped.Load() >= errs })
	var kept []string
	for len(slow.payloads) > 0 {
		kept = append(kept, <-slow.payloads)
	}
	s.say("\n  When slow reads, it is told that it lost %d, and gets events %s.", slow.gapped.Load(), strings.Join(kept, ", "))
}

func (s *show) partitionAndHeal() {
	names := []string{"a", "b", "c", "d"}
	var readers []*reader
	for _, name := range names {
		readers = append(readers, s.follow(s.subscribe(name, chat)))
	}
	awaitCounts := func(what string, counts ...int) {
		s.await(what, func() bool {
			return slices.EqualFunc(readers, counts, func(r *reader, count int) bool { return r.got.Load() >= uint64(count) })
		})
	}
	tally := func() string {
		var parts []string
		for i, r := range readers {
			parts = append(parts, fmt.Sprintf("%s %d", names[i], r.got.Load()))
		}
		return strings.Join(parts, ", ")
	}

	s.say("\nPartition\n\n    a --- b  x  c --- d     e\n")
	s.do(func() error { return s.network.Cut("b", "c") })
	left, right := s.publish("a", chat, 300), s.publish("d", chat, 200)
	awaitCounts("each side has its own events", left, left, right, right)
	s.say("  With the link cut, a published %d to %s and d published %d.", left, chat, right)
	s.say("  Received: %s.", tally())

	s.say("\nHeal")
	began, all := time.Now(), left+right
	s.do(func() error { return s.network.Heal("b", "c") })
	awaitCounts("both sides have all the events", all, all, all, all)
	s.say("  The nodes redialled and caught up in %d ms.", time.Since(began).Milliseconds())
	s.say("  Received: %s.", tally())
}

func (s *show) lateJoiner() {
	s.say("\nLate joiner\n\n    a     b --- c --- d --- e\n")
	s.stop("a")
	began := time.Now()
	s.on("e", func(node *testnet.Node) error { return node.Restart(s.ctx) })
	late := s.follow(s.subscribe("e", chat, hearsay.FromStart()))
	s.settle()
	took := time.Since(began)
	s.await("e has counted its events", func() bool { return late.got.Load() == late.Stats().Read })
	s.say("  a has stopped. e starts, asks for %s from the start, and has %d events in %d ms.", chat, late.got.Load(), took.Milliseconds())
}
