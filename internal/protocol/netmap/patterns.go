package netmap

import (
	"maps"
	"slices"

	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"google.golang.org/protobuf/proto"
)

// patternGrace is how long after its start a node keeps a pattern for readers and leaves that have yet to return.
const patternGrace = 3600 * env.Second

// patterns are those in the node's advert. Each stands for the topics that it matches, which are then in no list.
// A pattern that is read is advertised only once it has matched more than a few.
type patterns struct {
	m          *Map
	advertised []wire.PatternUse
	// own are those that the node's readers and archive take whole.
	own []string
	// matched counts the listed topics of each that is read and not advertised.
	matched map[string]int
	// unclaimed are those of the advertised that nobody has read since the restart.
	unclaimed []wire.PatternUse
}

// useOf returns who reads a pattern.
func (ps *patterns) useOf(text string) (use wire.Use) {
	if _, found := slices.BinarySearch(ps.own, text); found {
		use = wire.Follows
	}
	if ps.m.Leaves.HasPattern(text) {
		use |= wire.LeavesFollow
	}
	return use
}

// stand reports whether the advertised patterns say all that a use of a topic does.
func (ps *patterns) stand(name string, use wire.Use) bool {
	var said wire.Use
	for _, p := range ps.advertised {
		if pattern.Covers(p.Pattern, name) {
			said |= p.Use | wire.Holds
		}
	}
	if said.Has(wire.LeavesFollow) {
		said |= wire.LeavesHold
	}
	return use&^said == 0
}

// noteListed counts a topic that has been given a place, and advertises a pattern that has had enough of those.
func (ps *patterns) noteListed(name string) {
	if name == "" || len(ps.advertised) == wire.MaxPatterns {
		return
	}
	var matching []string
	for _, text := range slices.AppendSeq(slices.Clip(ps.own), ps.m.Leaves.Patterns()) {
		if pattern.Covers(text, name) && !slices.ContainsFunc(ps.advertised, func(p wire.PatternUse) bool { return p.Pattern == text }) {
			matching = append(matching, text)
		}
	}
	slices.Sort(matching)
	for _, text := range slices.Compact(matching) {
		ps.matched[text]++
		if ps.matched[text] >= ps.m.env.FewTopics {
			delete(ps.matched, text)
			ps.set(append(slices.Clip(ps.advertised), wire.PatternUse{Pattern: text, Use: ps.useOf(text)}))
			return
		}
	}
}

// review takes out of the advert the patterns that are no longer read, and lists their topics instead.
func (ps *patterns) review() {
	e := ps.m.env
	maps.DeleteFunc(ps.matched, func(text string, _ int) bool { return ps.useOf(text) == 0 })
	ps.unclaimed = slices.DeleteFunc(ps.unclaimed, func(p wire.PatternUse) bool {
		return p.Use&^ps.useOf(p.Pattern) == 0 || e.Due(e.StartedAt+patternGrace)
	})
	var next []wire.PatternUse
	for _, p := range ps.advertised {
		if !slices.Contains(ps.unclaimed, p) {
			p.Use = ps.useOf(p.Pattern)
		}
		if p.Use != 0 {
			next = append(next, p)
		}
	}
	if !slices.Equal(next, ps.advertised) {
		ps.set(next)
		for _, id := range ps.m.carried() {
			ps.m.list(id)
		}
	}
}

func (ps *patterns) tick() {
	if e := ps.m.env; len(ps.unclaimed) > 0 && e.Due(e.StartedAt+patternGrace) {
		ps.review()
	}
}

func (ps *patterns) set(advertised []wire.PatternUse) {
	ps.advertised, ps.m.env.AdvertStale = advertised, true
	var stored pb.StoredPatterns
	for _, p := range advertised {
		stored.Patterns = append(stored.Patterns, &pb.StoredPatterns_Pattern{Text: p.Pattern, Use: uint32(p.Use)})
	}
	ps.m.env.Disk.Put([]byte{journal.KeyFollowed}, append([]byte{}, pb.Marshal(&stored)...))
}

func (ps *patterns) load() error {
	return ps.m.env.Disk.Scan([]byte{journal.KeyFollowed}, func(_, value []byte) error {
		var stored pb.StoredPatterns
		if proto.Unmarshal(value, &stored) != nil {
			return journal.Damaged("the patterns of the node's advert")
		}
		for _, p := range stored.Patterns {
			ps.advertised = append(ps.advertised, wire.PatternUse{Pattern: p.Text, Use: wire.Use(p.Use)})
		}
		ps.unclaimed = slices.Clone(ps.advertised)
		return nil
	})
}
