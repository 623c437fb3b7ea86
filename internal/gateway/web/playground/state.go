package playground

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/router"
	"github.com/hearsay/hearsay/testnet"
)

// maxListed is the most topics that the page is offered, and the most lines on who is waiting.
const maxListed = 100

// State is the network as it is now, with one topic in detail. Its lists are never nil.
type State struct {
	Shape       string            `json:"shape"`
	Nodes       []NodeState       `json:"nodes"`
	Links       []testnet.Link    `json:"links"`
	Topics      []string          `json:"topics"`
	Subscribers []SubscriberState `json:"subscribers"`
	Streams     []Source          `json:"streams"`
	Verdict     Verdict           `json:"verdict"`
	// BadTopic says why the text that was asked for cannot be a topic, if it cannot.
	BadTopic string `json:"bad_topic"`
}

// NodeState is a node's part in the topic. A stopped node keeps what it had.
type NodeState struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	Leaf    bool   `json:"leaf"`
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
	nodes := p.survey()
	state := State{Shape: p.shape, Links: p.network.Links(), Verdict: p.verdict(nodes), Subscribers: []SubscriberState{}, Streams: []Source{}}
	topic, err := cleanTopic(topic)
	if err != nil {
		state.BadTopic = err.Error()
	}
	state.Nodes, state.Topics = nodes.on(topic), nodes.topics[:min(len(nodes.topics), maxListed)]
	for _, s := range p.subscribers {
		state.Subscribers = append(state.Subscribers, s.state())
	}
	for _, s := range p.streams {
		state.Streams = append(state.Streams, s.Source)
	}
	return state
}

// cleanTopic returns a name or an identity in normal form.
func cleanTopic(text string) (string, error) {
	if !identity.IsTopicIdentity(text) {
		return identity.CleanName(text)
	}
	id, err := identity.ParseTopic(text)
	if err != nil {
		return "", err
	}
	return id.String(), nil
}
