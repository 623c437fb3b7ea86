package router_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/pubsub"
	"github.com/hearsay/hearsay/router"
)

// A node built by hand, with no network and no disk, and an engine on it.
func Example() {
	ctx, key := context.Background(), identity.NewKey()
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ps, err := pubsub.New(pubsub.Config{Key: identity.NewKey(), NodeKey: key})
	must(err)
	defer func() { must(ps.Close()) }()
	r, err := router.New(router.Config{Key: key, PubSub: ps})
	must(err)
	defer r.Close()

	listener := engine.New(identity.NewKey(), 16)
	defer listener.Close()
	must(r.Register(listener, router.EngineOptions{}))
	chat, _, err := identity.NamedTopic("chat")
	must(err)
	must(listener.Request(ctx, r.Engine(), messages.TopicSubRequest{TopicRequest: messages.TopicRequest{Topic: chat}}))

	_, err = r.Publish(ctx, "chat", []byte("hello"), router.PublishOptions{})
	must(err)
	mail, err := listener.Receive(ctx)
	must(err)
	fmt.Printf("%s\n", mail.Body.(messages.EngineMessage).Body)
	// Output: hello
}
