package api

import (
	"errors"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// Notice is whatever in a subscription's stream is not an event. Exactly one of its
// pointers is set, and comes first in its JSON.
type Notice struct {
	// Subscribed opens every stream.
	Subscribed *Subscribed   `json:"subscribed,omitempty"`
	Gap        *messages.Gap `json:"gap,omitempty"`
	Fork       *Fork         `json:"fork,omitempty"`
	// CaughtUp follows the values of Topic.
	CaughtUp *CaughtUp `json:"caught_up,omitempty"`
	// TopicEnded says that there will be no more of Topic. The stream goes on if it has others.
	TopicEnded *Error `json:"topic_ended,omitempty"`
	// Error ends the stream.
	Error *Error `json:"error,omitempty"`

	Topic    string           `json:"topic,omitempty"`
	Position hearsay.Position `json:"position,omitzero"`
	topicID  identity.Topic   // of Position
}

// Subscribed says that a subscription is in place.
type Subscribed struct {
	// ID is for acknowledging and replying. Name stands for it in status and receipts.
	ID   string `json:"id"`
	Name string `json:"name"`
}

// CaughtUp has the Doubt of a hearsay.Value.
type CaughtUp struct {
	Doubt string `json:"doubt,omitempty"`
}

// Fork reports that a publisher signed two events under one seq.
type Fork struct {
	Publisher identity.Engine `json:"publisher"`
	Seq       uint64          `json:"seq"`
	IDs       [2]messages.ID  `json:"ids"`
	Message   string          `json:"message"`
	// Proof is what messages.ParseFork verifies. It holds an event, so it is empty for a token's stream of some keys.
	Proof []byte `json:"proof"`
}

// noticeOf returns the notice for an error that a subscription outlives, or else nil.
func noticeOf(err error) *Notice {
	if gap, ok := errors.AsType[*hearsay.GapError](err); ok {
		return &Notice{Gap: &gap.Gap, Topic: gap.Topic, Position: gap.Position, topicID: gap.TopicID}
	}
	if forked, ok := errors.AsType[*hearsay.ForkError](err); ok {
		f := forked.Fork
		fork := &Fork{f.Head.Publisher, f.Head.Seq, [2]messages.ID{f.Head.ID, f.Other()}, f.String(), f.Bytes()}
		return &Notice{Fork: fork, Topic: forked.Topic, Position: forked.Position, topicID: forked.TopicID}
	}
	if mark, ok := errors.AsType[*hearsay.CaughtUp](err); ok {
		return &Notice{CaughtUp: &CaughtUp{mark.Doubt}, Topic: mark.Topic}
	}
	if ended, ok := errors.AsType[*hearsay.TopicError](err); ok {
		return &Notice{TopicEnded: describe(ended.Err), Topic: ended.Topic}
	}
	return nil
}

// lastNotice returns the notice for the error that ends a stream.
func lastNotice(err error) *Notice {
	if errors.Is(err, hearsay.ErrClosed) {
		return &Notice{Error: &Error{Code: "closed", Message: "the node has stopped; subscribe again once it is back"}}
	}
	return &Notice{Error: describe(err)}
}

// kind is the notice's type in Server-Sent Events, where "error" is the browser's own.
func (n *Notice) kind() string {
	switch {
	case n.Subscribed != nil:
		return "subscribed"
	case n.Gap != nil:
		return "gap"
	case n.Fork != nil:
		return "fork"
	case n.CaughtUp != nil:
		return "caught_up"
	case n.TopicEnded != nil:
		return "topic_ended"
	}
	return "failed"
}
