package pubsub_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/pubsub"
	"github.com/hearsay/hearsay/router"
)

// A node built by hand from a PubSub engine and a Router. With no Store and no
// Network it keeps its logs in memory and has no peers.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx, nodeKey := context.Background(), identity.NewKey()
	p, err := pubsub.New(pubsub.Config{Key: identity.NewKey(), NodeKey: nodeKey, Retention: engine.Retention{Events: 2}})
	check(err)
	defer func() { check(p.Close()) }()
	r, err := router.New(router.Config{Key: nodeKey, PubSub: p})
	check(err)
	defer r.Close()

	for _, word := range []string{"one", "two", "three"} {
		_, err := r.Publish(ctx, "count", []byte(word), router.PublishOptions{})
		check(err)
	}
	sub, err := r.Subscribe(ctx, []string{"count"}, router.SubscribeOptions{Start: messages.Start{Beginning: true}})
	check(err)
	for range 3 {
		event, err := sub.Next(ctx)
		if gap, ok := errors.AsType[*router.GapError](err); ok {
			fmt.Println("missed", gap.Count, "to", gap.Reason)
			continue
		}
		check(err)
		fmt.Printf("#%d: %s\n", event.Seq, event.Data)
	}
	entry := p.RoutingTable().Topics[0]
	fmt.Println(entry.Name, "retains", entry.Events)
	// Output:
	// missed 1 to retention
	// #2: two
	// #3: three
	// count retains 2
}
