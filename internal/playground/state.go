package playground

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/router"
	"github.com/hearsay/hearsay/testnet"
)

// maxListed is the most topics that the page is offered. Any other can be typed.
const maxListed = 100

// State is the network as it is now, with one topic in detail. Its lists are never nil.
type State struct {
	Shape       string            `json:"shape"`
	Nodes       []NodeState       `json:"nodes"`
	Links       []testnet.Link    `json:"links"`
	Topics      []string          `json:"topics"`
	Subscribers []SubscriberState `json:"subscribers"`
	Streams     []Source          `json:"streams"`
	Verdict     testnet.Verdict   `json:"verdict"`
}

// NodeState is a node's part in the topic. A stopped node keeps what it had.
type NodeState struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	Dir     string `json:"dir"`
	// Dashboard is a link that signs in.
	Dashboard string `json:"dashboard"`
	// Role is empty if the node has no part.
	Role string `json:"role"`
	// Children are the nodes that it sends events to.
	Children []string `json:"children"`
	// Heads is the last seq that it has of each publisher, by the publisher's node.
	Heads map[string]uint64 `json:"heads"`
	// Lag is how many events it lacks that another node has. The lag in a node's own
	// status is less in a partition, since it counts only what neighbours announce.
	Lag uint64 `json:"lag"`
}

// SubscriberState is a subscriber and what became of its events.
type SubscriberState struct {
	Order
	router.Counts
	Name string `json:"name"`
	// Last is the start of the last payload read, and Ended says why it gets no more.
	Last  string `json:"last"`
	Ended string `json:"ended"`
}

// State returns a snapshot for a topic, given by name or identity.
func (p *Playground) State(topic string) State {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := State{Shape: p.shape, Links: p.network.Links(), Verdict: p.network.Verdict(), Subscribers: []SubscriberState{}, Streams: []Source{}}
	state.Nodes, state.Topics = p.nodeStates(topic)
	for _, s := range p.subscribers {
		counts := s.counts()
		s.mu.Lock()
		state.Subscribers = append(state.Subscribers, SubscriberState{s.Order, counts, s.name, s.last, s.ended})
		s.mu.Unlock()
	}
	for _, s := range p.streams {
		state.Streams = append(state.Streams, s.Source)
	}
	return state
}

func (p *Playground) nodeStates(topic string) (nodes []NodeState, topics []string) {
	if name, err := identity.CleanName(topic); err == nil {
		topic = name
	}
	byID, byPublisher := map[identity.Node]string{}, map[identity.Engine]string{}
	labels, parts := map[identity.Topic]string{}, make([]hearsay.TopicStatus, len(p.members))
	for i, m := range p.members {
		status := m.status()
		byID[status.ID], byPublisher[status.Publisher] = m.Name(), m.Name()
		for _, t := range status.Topics {
			if labels[t.TopicID] = cmp.Or(t.Name, labels[t.TopicID], t.TopicID.String()); labels[t.TopicID] == topic {
				parts[i] = t
			}
		}
	}
	latest := map[string]uint64{}
	for i, m := range p.members {
		n := NodeState{
			Name: m.Name(), Running: m.Running(), Dir: m.Dir(), Dashboard: m.dashboard,
			Role: string(parts[i].Role), Children: []string{}, Heads: map[string]uint64{},
		}
		for _, child := range parts[i].Children {
			if name, ok := byID[child]; ok && n.Running {
				n.Children = append(n.Children, name)
			}
		}
		for _, head := range parts[i].Heads {
			name := cmp.Or(byPublisher[head.Publisher], head.Publisher.String())
			n.Heads[name], latest[name] = head.Seq, max(latest[name], head.Seq)
		}
		nodes = append(nodes, n)
	}
	for i, n := range nodes {
		if n.Role == "subscriber" || n.Role == "relay" {
			for publisher, seq := range latest {
				nodes[i].Lag += seq - n.Heads[publisher]
			}
		}
	}
	topics = slices.AppendSeq([]string{}, maps.Values(labels))
	slices.Sort(topics)
	return nodes, topics[:min(len(topics), maxListed)]
}
