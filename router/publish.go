package router

import (
	"context"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/internal/local/publish"
	"github.com/hearsay/hearsay/internal/local/requests"
	"github.com/hearsay/hearsay/messages"
)

// ErrNoReply means that a request was published and nobody answered in time.
var ErrNoReply = requests.ErrNoReply

// ErrNoInvitation means that a topic is private and this node has no invitation to it.
var ErrNoInvitation = remedy.ErrNoInvitation

// ErrDedupeMismatch means that a dedupe ID was used before, for an event with other content.
var ErrDedupeMismatch = publish.ErrDedupeMismatch

// PublishOptions says how to publish. The zero value reaches every subscriber.
type PublishOptions struct {
	// TTL, unless zero, is how long the event is worth handing over. A reader that comes later gets a gap.
	TTL time.Duration
	// Local keeps the message on this node and out of the log: only the present subscriptions get it.
	Local bool
	// Protocol says how to read the payload.
	Protocol messages.Protocol
	// Tags are added to this node's advert for a named topic.
	Tags []string
	// Replicas is how many neighbours must hold the event within Timeout, by
	// default 10 seconds. Otherwise the error is engine.ErrNotReplicated.
	Replicas int
	// Copies is the same for nodes, at any distance, that follow the topic on disk and sign a receipt.
	Copies  int
	Timeout time.Duration
	// Key, unless empty, says what the event is about, and readers can select by it. It is written as a topic's name is.
	Key string
	// Headers go beside the payload. With the key they may take up to messages.MaxAttributesBytes.
	Headers map[string]string
	// Dedupe, unless empty, makes it safe to try again: an event that this node has published on the topic under
	// that ID, within its engine.Retention.DedupeWindow, is not published again. With another payload, key, headers
	// or protocol the error is ErrDedupeMismatch. A Publisher's first event has the ID, and the others ID/2, ID/3 and so on.
	Dedupe string
}

// Receipt describes an event that was published.
type Receipt struct {
	// Topic is the topic's name or, for an owned topic, its identity as text.
	Topic     string          `json:"topic"`
	TopicID   identity.Topic  `json:"topic_id"`
	Publisher identity.Engine `json:"publisher"`
	// Seq and ID are zero for a message of Local scope.
	Seq uint64      `json:"seq"`
	ID  messages.ID `json:"id,omitzero"`
	// Accepted and Dropped name this node's subscriptions that took the event, and
	// those that had no room for it, in order of subscribing. They are never nil.
	Accepted []string `json:"accepted"`
	Dropped  []string `json:"dropped"`
	// Duplicate says that the event had been published before, under its dedupe ID. Both lists are then empty.
	Duplicate bool `json:"duplicate,omitempty"`
}

// Publish publishes data on a topic, given by name or identity, and returns when
// the event is durable. If the receipt has a Seq beside an error, or if ctx
// ended, the event may still be delivered.
func (r *Router) Publish(ctx context.Context, topic string, data []byte, options PublishOptions) (Receipt, error) {
	return r.publish(ctx, topic, Outgoing{Data: data}, options)
}

func (r *Router) publish(ctx context.Context, topic string, event Outgoing, options PublishOptions) (Receipt, error) {
	receipt, err := r.body().Publishing().Publish(ctx, topic, publish.Outgoing(event), publish.Options(options))
	return Receipt(receipt), err
}

// Reply is the answer to a request.
type Reply struct {
	Data []byte
	// From is the node that signed it.
	From identity.Node
	// Headers are nil unless the replier gave some.
	Headers map[string]string
}

// Request publishes data on a topic, and returns the first reply that a
// subscriber gives with Event.Reply. It waits until ctx ends or, if ctx has no
// deadline, for 10 seconds. At a deadline the error is ErrNoReply.
func (r *Router) Request(ctx context.Context, topic string, data []byte, options PublishOptions) (Reply, error) {
	reply, err := r.body().Publishing().Request(ctx, topic, data, publish.Options(options), func() {})
	return Reply(reply), err
}

// Publisher publishes on one topic without waiting for each event, which is many
// times faster. An event on a quiet topic goes at once. Others are batched while the node
// is busy with earlier ones, for half a millisecond at least, and for longer if readers
// cannot take runs any faster. Flush ends that wait.
//
// Events are published in order. After a failure none is, and every call returns
// the same *PublishError. A Publisher needs no closing, and closing the node
// flushes it. Its methods are safe for concurrent use.
type Publisher publish.Batcher

// NewPublisher returns a Publisher for a topic, given by name or identity.
func (r *Router) NewPublisher(topic string, options PublishOptions) (*Publisher, error) {
	p, err := r.body().Publishing().NewBatcher(topic, publish.Options(options), func(published, inDoubt uint64, cause error) error {
		return &PublishError{Published: published, InDoubt: inDoubt, Err: cause}
	})
	return (*Publisher)(p), err
}

// Publish accepts a copy of data, to be published after the events before it. It
// waits only while the node is a few MiB behind. If ctx ends first, data is not
// accepted and the Publisher can go on. Only Flush says that an event is durable.
func (p *Publisher) Publish(ctx context.Context, data []byte) error {
	return p.Send(ctx, Outgoing{Data: data})
}

// Outgoing is an event for [Publisher.Send].
type Outgoing struct {
	Data []byte
	// Key, unless empty, replaces that of the Publisher's options, and Headers add to theirs.
	Key     string
	Headers map[string]string
	// Dedupe, unless empty, is its own dedupe ID.
	Dedupe string
	// Put and Delete make it what the methods of those names publish.
	Put, Delete bool
}

// Send is Publish for an event with more than its Data.
func (p *Publisher) Send(ctx context.Context, event Outgoing) error {
	return (*publish.Batcher)(p).Publish(ctx, (*publish.Outgoing)(&event))
}

// Flush waits until every event accepted so far is durable.
func (p *Publisher) Flush(ctx context.Context) error { return (*publish.Batcher)(p).Flush(ctx) }

// Published returns how many events are durable so far. One whose dedupe ID had been published before counts.
func (p *Publisher) Published() uint64 { return (*publish.Batcher)(p).Published() }

// PublishError says how far a Publisher got.
type PublishError struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Published is how many events, counted from the Publisher's first, were published.
	Published uint64
	// InDoubt is how many after those were signed and may yet be delivered, as when
	// they are stored here but not on enough other nodes. No later one will be.
	InDoubt uint64
	Err     error
}

// Error gives the cause and both counts.
func (e *PublishError) Error() string {
	text := fmt.Sprintf("%v; %d events before that were published", e.Err, e.Published)
	if e.InDoubt > 0 {
		text += fmt.Sprintf(", and %d more may yet be delivered", e.InDoubt)
	}
	return text
}

// Unwrap returns the cause.
func (e *PublishError) Unwrap() error { return e.Err }
