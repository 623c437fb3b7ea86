package netmap

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
)

// version1Linger is how long after a node of version 1 has left the map this node's advert still has all that such a one needs.
const version1Linger = 600 * env.Second

// SetUse has the node say what it does with a topic: on the map or, if it is a leaf, to its hub.
func (m *Map) SetUse(t *Topic, use wire.Use) {
	if !m.env.Leaf {
		use &^= wire.Publishes | wire.HasQueue
	}
	if t.Use == use {
		return
	}
	t.Use = use
	if m.env.Leaf {
		m.Hubs.SetUse(t.ID, m.Routes.Use(t.ID))
		return
	}
	m.list(t.ID)
	m.watcher.KeyChanged(wire.Subject{Topic: t.ID})
}

// SetSelectors says which topics the node takes up as they appear.
func (m *Map) SetSelectors(selectors []wire.Selector) {
	if m.env.Leaf {
		m.Hubs.SetSelectors(selectors)
		return
	}
	m.patterns.own = pattern.Plain(selectors)
	m.patterns.review()
}

// useOf returns the node's use of a topic together with its leaves', and with that of any other that has its short key.
func (m *Map) useOf(id identity.Topic) wire.Use {
	use := m.Routes.useOfKey(wire.KeyOf(id)) | m.Leaves.Use(id)
	if use.ByLeaves() { // it is a carrier anyway, so its first event of the topic need change no advert
		use &^= wire.Holds
	}
	return use
}

// list brings what the node says of a topic up to date.
func (m *Map) list(id identity.Topic) {
	key, use, name := wire.KeyOf(id), m.useOf(id), m.Directory.Name(id)
	at, listed := m.Lists.places[key]
	switch {
	case !m.patterns.stand(name, use):
		m.Lists.set(key, use)
		if use.Wants() && !at.use.Wants() {
			m.patterns.noteListed(name)
		}
	case listed && use != 0 && m.patterns.stand(name, at.use): // that does no harm, and taking it out would cost a list
		m.Lists.set(key, at.use)
	default:
		m.Lists.set(key, 0)
	}
	m.env.AdvertStale = m.env.AdvertStale || m.version1Until != 0
}

// carried returns the topics that the node or its leaves have a use for. One may come twice.
func (m *Map) carried() []identity.Topic {
	ids := m.Leaves.Topics()
	for _, t := range m.Routes.topics() {
		if t.Use != 0 {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

// noteVersions looks for nodes of version 1, which read neither lists nor patterns.
func (m *Map) noteVersions() {
	e, was := m.env, m.version1Until != 0
	switch {
	case slices.ContainsFunc(m.Graph.Nodes(), func(a *wire.NodeAdvert) bool { return a.Protocol < 2 }),
		slices.ContainsFunc(m.Links.All, func(l *link.Link) bool { return l.Version < 2 }):
		m.version1Until = env.Never
	case was:
		m.version1Until = min(m.version1Until, e.Now+version1Linger)
	}
	e.AdvertStale = e.AdvertStale || !was && m.version1Until != 0
}

// topicsForAdvert returns those that go in the advert itself. With a node of version 1 about, that is all that fit, the node's own first.
func (m *Map) topicsForAdvert() []wire.TopicUse {
	if m.version1Until != 0 && m.version1Until <= m.env.Now {
		m.version1Until = 0
	}
	if m.version1Until == 0 {
		return m.Lists.usesOf(m.Lists.inAdvert)
	}
	var own, others []wire.TopicUse
	for _, id := range m.carried() {
		if t := (wire.TopicUse{Key: wire.KeyOf(id), Use: m.useOf(id)}); m.topics.IsOwn(id) || t.Use.ByLeaves() {
			own = append(own, t)
		} else {
			others = append(others, t)
		}
	}
	slices.SortFunc(own, wire.CompareUses)
	slices.SortFunc(others, wire.CompareUses)
	own = slices.Compact(own)
	var topics []wire.TopicUse
	counts := map[bool]int{}
	for i, t := range slices.Concat(own, others) {
		counts[t.Use.Wants()]++
		if counts[t.Use.Wants()] <= wire.MaxTopics {
			topics = append(topics, t)
		} else if i < len(own) && counts[t.Use.Wants()] == wire.MaxTopics+1 {
			m.env.Limits.Note(limits.Topics, fmt.Sprintf("nodes of the first release are told of only %d topics that this one follows, and as many that it holds; upgrade them", wire.MaxTopics))
		}
	}
	slices.SortFunc(topics, wire.CompareUses)
	return topics
}
