package playground

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/topicname"
)

// A survey is the status of every node, taken once and arranged by topic.
type survey struct {
	nodes []surveyed
	// topics are sorted. Each is a name, or the identity of a topic that has none.
	topics      []string
	ids         map[string]identity.Topic // by name and by identity
	byID        map[identity.Node]string
	byPublisher map[identity.Engine]string
}

type surveyed struct {
	*member
	parts map[identity.Topic]hearsay.TopicStatus
	// patterns are what its subscribers ask for. A node's status has no topic
	// for a pattern until news of the topic's first event has come.
	patterns []string
}

func (p *Playground) survey() survey {
	s := survey{ids: map[string]identity.Topic{}, byID: map[identity.Node]string{}, byPublisher: map[identity.Engine]string{}}
	names := map[identity.Topic]string{}
	for _, m := range p.members {
		status := m.status()
		s.byID[status.ID], s.byPublisher[status.Publisher] = m.Name(), m.Name()
		n := surveyed{m, map[identity.Topic]hearsay.TopicStatus{}, p.patterns(m, status)}
		for _, t := range status.Topics {
			n.parts[t.TopicID] = t
			names[t.TopicID] = cmp.Or(t.Name, names[t.TopicID])
		}
		s.nodes = append(s.nodes, n)
	}
	for id, name := range names {
		names[id] = cmp.Or(name, id.String())
		s.ids[names[id]], s.ids[id.String()] = id, id
	}
	s.topics = slices.AppendSeq([]string{}, maps.Values(names))
	slices.Sort(s.topics)
	return s
}

// patterns returns what a node subscribes to, or will when it starts.
func (p *Playground) patterns(m *member, status hearsay.Status) (patterns []string) {
	if !m.Running() {
		for _, s := range p.subscribers {
			if s.member == m && s.state().Ended == "" {
				patterns = append(patterns, s.Pattern)
			}
		}
		return patterns
	}
	for _, s := range status.Subscriptions {
		if len(s.Tags) == 0 {
			patterns = append(patterns, s.Topics...)
		}
	}
	return patterns
}

func (n surveyed) wants(topic string) bool {
	covers := func(pattern string) bool { return topicname.Matches(pattern, topic) }
	return topic != "" && !identity.IsTopicIdentity(topic) && slices.ContainsFunc(n.patterns, covers)
}

// on returns each node's part in a topic.
func (s survey) on(topic string) (states []NodeState) {
	latest := map[string]uint64{}
	for _, n := range s.nodes {
		part := n.parts[s.ids[topic]]
		if n.wants(topic) {
			part.Role = engine.RoleSubscriber
		}
		state := NodeState{
			Name: n.Name(), Running: n.Running(), Leaf: n.leaf, Dir: n.Dir(), Dashboard: n.dashboard,
			Role: string(part.Role), Children: []string{}, Heads: map[string]uint64{},
		}
		for _, child := range part.Children {
			if name, ok := s.byID[child]; ok && state.Running {
				state.Children = append(state.Children, name)
			}
		}
		for _, head := range part.Heads {
			name := cmp.Or(s.byPublisher[head.Publisher], head.Publisher.String())
			state.Heads[name], latest[name] = head.Seq, max(latest[name], head.Seq)
		}
		states = append(states, state)
	}
	for i, state := range states {
		if state.Role == "subscriber" || state.Role == "relay" {
			for publisher, seq := range latest {
				states[i].Lag += seq - state.Heads[publisher]
			}
		}
	}
	return states
}
