package hearsay

import (
	"context"
	"io"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/storage/history"
)

// History sums up an exported history.
type History struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	TopicID identity.Topic `json:"topic_id"`
	// Name is empty for an owned topic.
	Name       string `json:"name,omitempty"`
	Publishers int    `json:"publishers"`
	// Runs is the number of signatures over the Events.
	Runs   uint64 `json:"runs"`
	Events uint64 `json:"events"`
	// Missing is how many events the file states that it lacks, as after retention or a revocation.
	Missing uint64 `json:"missing"`
	// Values is how many puts and deletions it has of the topic's table.
	Values uint64 `json:"values,omitempty"`
	// Added is how many events an import found to be new.
	Added uint64 `json:"added"`
}

// Export writes the signed events that the node now holds of a topic, with their
// adverts and its values, as a JSON object a line.
func (n *Node) Export(ctx context.Context, topic string, w io.Writer) (History, error) {
	return historyOf(history.Export(ctx, n.parts().PubSub, topic, w))
}

// Import checks an exported history as [Verify] does, and stores the events that
// the node lacks. What came before an error stays imported, and importing again is harmless.
func (n *Node) Import(ctx context.Context, r io.Reader) (History, error) {
	return historyOf(history.Import(ctx, n.parts().PubSub, r))
}

// Verify checks an exported history with no node or network: every signature and
// grant, each publisher's chain, causal order, and that the file is whole. Its
// error names the line, and wraps [ErrInvalidHistory] if the content is at fault.
//
// It cannot tell whether the file's maker left out the latest events, or a revocation.
func Verify(ctx context.Context, r io.Reader) (History, error) {
	return historyOf(history.Verify(ctx, r))
}

func historyOf(s history.Summary, err error) (History, error) {
	return History{TopicID: s.TopicID, Name: s.Name, Publishers: s.Publishers, Runs: s.Runs, Events: s.Events, Missing: s.Missing, Values: s.Values, Added: s.Added}, err
}
