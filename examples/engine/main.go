// Engine shows an engine of your own: a key, a mailbox and a loop. This one
// subscribes to each topic that is advertised with the tag "alerts", and catches
// up when they come faster than it reads its mail.
//
//	go run ./examples/engine
package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	here, err := hearsay.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, here.Close()) }()
	watcher := engine.New(identity.NewKey(), 64)
	defer watcher.Close()
	if err := here.Router().Register(watcher, router.EngineOptions{Notifications: true}); err != nil {
		return err
	}

	there, err := hearsay.Open(ctx, hearsay.Peers(here.Addrs()...))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, there.Close()) }()
	if _, err := there.Publish(ctx, "boiler", []byte("pressure high"), hearsay.Tags("alerts")); err != nil {
		return err
	}
	return watch(ctx, watcher, here, 1, log.New(out, "", 0))
}

// watch reads the engine's mail until it has had that many alerts.
func watch(ctx context.Context, self *engine.Engine, node *hearsay.Node, alerts int, out *log.Logger) error {
	names := map[identity.Topic]string{}
	consider := func(topic identity.Topic, name string, tags []string) {
		// Each publisher has its own advert, so a topic can come up many times.
		if _, known := names[topic]; known || !slices.Contains(tags, "alerts") {
			return
		}
		name = cmp.Or(name, topic.String())
		request := messages.TopicSubRequest{TopicRequest: messages.TopicRequest{Topic: topic}, Start: messages.Start{Beginning: true}}
		if err := self.Request(ctx, node.Router().Engine(), request); err != nil {
			out.Printf("cannot subscribe to %s: %v", name, err)
			return
		}
		names[topic] = name
		out.Printf("subscribed: %s", name)
	}
	for alerts > 0 {
		mail, err := self.Receive(ctx)
		if err != nil {
			return err
		}
		switch body := mail.Body.(type) {
		case messages.TopicAdvertReceived:
			consider(body.Topic, body.Advert.Name, body.Advert.Tags)
		case engine.NotificationsDropped:
			out.Printf("missed %d notifications; catching up", body.Count)
			for _, topic := range node.Topics() {
				consider(topic.ID, topic.Name, topic.Tags)
			}
		case messages.EngineMessage:
			topic, _ := body.Dst.Topic()
			out.Printf("alert: %s: %s", names[topic], body.Body)
			alerts--
		case error: // a gap or a fork, in its place among the messages
			out.Print(body)
		}
	}
	return nil
}
