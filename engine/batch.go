package engine

import (
	"errors"
	"time"

	"github.com/hearsay/hearsay/messages"
)

// ErrNotReplicated means that events were published, but too few peers held them in time.
var ErrNotReplicated = errors.New("not replicated")

// Batch is messages for one destination that move between engines as one piece
// of mail. The sender must leave them alone until it has the answer, a Receipt.
type Batch struct {
	Messages []messages.EngineMessage
	// Advert names the topic and this node's PubSub engine. A node's first
	// batch on a topic needs one, unless the node already knows the topic's name
	// or has been granted.
	Advert *messages.TopicAdvert
	// Replicas is how many neighbours must hold the events before the answer,
	// which says ErrNotReplicated if they do not by Deadline.
	Replicas int
	// Copies is the same for nodes, at any distance, that follow the topic on disk and sign a receipt.
	Copies   int
	Deadline time.Time
}

// Receipt answers a Batch. A batch for a topic is answered when its events are durable.
type Receipt struct {
	// Events are the batch's events, in order. Beside an error they are those that
	// were signed and may yet be delivered: none, all, or the first few. The rest never will be.
	Events []Slice
	Err    error
}

// Slice is the events of Run with indexes From up to but excluding To.
type Slice struct {
	Run      *messages.Run
	From, To int
}

// Len returns the number of events.
func (s Slice) Len() int { return s.To - s.From }
