package protocol

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

// Shared returns some of the topics that the node has for its own use, and the nodes that want any of those.
func (n *Node) Shared(most int) (topics []identity.Topic, nodes map[identity.Node]bool) {
	nodes = map[identity.Node]bool{}
	for _, s := range n.topics.all.Items {
		if len(topics) == most {
			break
		} else if !s.has(topiclog.Own) {
			continue
		}
		topics = append(topics, s.id())
		for _, use := range n.Map.Directory.Uses(s.id()) {
			if use.Use.Wants() {
				nodes[use.Node.Value()] = true
			}
		}
	}
	return topics, nodes
}
