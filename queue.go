package hearsay

import (
	"cmp"
	"time"

	"github.com/hearsay/hearsay/internal/node/option"
)

// Queue makes the subscription a worker of a durable queue, which all the nodes that name it share. It starts at the first event
// that is retained. Each event is a job, which a worker ends with its Ack or Refuse method.
//
// While the nodes are connected, each job goes to one worker, and jobs with the same [Key] are done in order. In a partition
// each side goes on, so a job may be done on both. The node stays a member until [Node.RemoveDurable].
func Queue(name string) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.Queue = cmp.Or(name, "\x00") }) // which is refused: with no name it must not be a plain reader
}

// AckWait takes an event back from a [Queue], [Durable] or [Group] reader that has neither acknowledged nor
// refused it, nor called its Working method, for that long. A late Ack still counts. Events that it has not
// come to go only to another reader. By default a reader keeps an event until it closes.
func AckWait(wait time.Duration) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.AckWait = wait })
}

// DeadLetter publishes an event on a topic once so many of its deliveries have failed, and then counts it as acknowledged. Its payload
// and key are unchanged, and headers named dead-letter-* say where it came from and why. A private topic's go only to a private one.
func DeadLetter(topic string, maxAttempts int) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.DeadLetter, s.MaxAttempts = topic, bound(maxAttempts) })
}
