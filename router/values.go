package router

import (
	"context"
	"iter"

	"github.com/hearsay/hearsay/internal/local/delivery"
)

// ErrNoValue means that a key has no value, or that none matches a pattern.
var ErrNoValue = delivery.ErrNoValue

// Value is the put that is a key's value.
type Value struct {
	Event
	// Doubt says why the node cannot know that it has the topic's latest values: it is cut off,
	// behind, or missed some. It is empty if there is no such reason, and set beside ErrNoValue too.
	Doubt string
}

// ValuesOptions says how to read values.
type ValuesOptions struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Observer reads what the node has, without fetching or following.
	Observer bool
}

// Values yields the values whose keys match a key or a pattern, in order of key unless the topic is private. If there is none, or
// reading fails, the last thing yielded is an error. The node follows the topic from then on. If it
// has just started, begun to follow or been cut off, it first catches up with the nodes that are within reach.
func (r *Router) Values(ctx context.Context, topic, pattern string, options ValuesOptions) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		doubt, err := r.body().Readers().Values(ctx, topic, pattern, options.Observer, func(ref delivery.Event, doubt string) bool {
			v := Value{Event{ref: ref}, doubt}
			v.load()
			return yield(v, nil)
		})
		if err != nil {
			yield(Value{Doubt: doubt}, err)
		}
	}
}

// Put is Publish for an event that also becomes the value of its key, in place of the versions that this node has.
// The node follows the topic from then on. It first waits to catch up as Values does, for up to 10 seconds.
func (r *Router) Put(ctx context.Context, topic, key string, data []byte, options PublishOptions) (Receipt, error) {
	return r.publish(ctx, topic, Outgoing{Key: key, Data: data, Put: true}, options)
}

// Delete is Put for an event that leaves its key with no value. Its protocol is messages.DeletionProtocol.
func (r *Router) Delete(ctx context.Context, topic, key string, options PublishOptions) (Receipt, error) {
	return r.publish(ctx, topic, Outgoing{Key: key, Delete: true}, options)
}
