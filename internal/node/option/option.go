// Package option is how the options of package hearsay are made and applied.
package option

import (
	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/router"
)

type setter[T any] struct{ set func(*T) }

// The options of package hearsay are defined from these, so that only this module can make or apply one.
type (
	// ForNode sets part of how to open a node.
	ForNode setter[wiring.Config]
	// ForPublish sets part of how to publish.
	ForPublish setter[router.PublishOptions]
	// ForSubscribe sets part of a Subscription.
	ForSubscribe setter[Subscription]
	// ForTopic sets part of a Topic.
	ForTopic setter[Topic]
)

// Topic is what an owned topic is made from.
type Topic struct {
	Tags    []string
	Private bool
}

// Subscription is what a subscription is opened from.
type Subscription struct {
	delivery.Options
	// Also are the topics after the first.
	Also []string
}

// Make returns an option of type O that calls set.
func Make[O ~struct{ set func(*T) }, T any](set func(*T)) O { return O{set} }

// Apply returns what options set, in order. A zero option sets nothing.
func Apply[O ~struct{ set func(*T) }, T any](options []O) (none T) {
	if len(options) == 0 {
		return none // which spares a plain publish the allocation below
	}
	settings := new(T)
	for _, option := range options {
		if set := setter[T](option).set; set != nil {
			set(settings)
		}
	}
	return *settings
}
