// Engine shows an engine of your own: a key, a mailbox and a loop. This one
// subscribes to each topic that is advertised with the tag "alerts".
//
//	go run ./examples/engine
package main

import (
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
	return watch(ctx, watcher, here.Router().Engine(), log.New(out, "", 0))
}

// watch reads the engine's mail until it has had an alert, and a peer's word that more will come.
func watch(ctx context.Context, self, theRouter *engine.Engine, out *log.Logger) error {
	names := map[identity.Topic]string{}
	for subscribed, alerted := false, false; !subscribed || !alerted; {
		mail, err := self.Receive(ctx)
		if err != nil {
			return err
		}
		switch body := mail.Body.(type) {
		case messages.TopicAdvertReceived:
			// Each publisher has its own advert, so a topic can come up many times.
			if _, known := names[body.Topic]; known || !slices.Contains(body.Advert.Tags, "alerts") {
				continue
			}
			names[body.Topic] = body.Advert.Name
			out.Printf("advert: %s", body.Advert.Name)
			request := messages.TopicSubRequest{TopicRequest: messages.TopicRequest{Topic: body.Topic}, Start: messages.Start{Beginning: true}}
			if err := self.Request(ctx, theRouter, request); err != nil {
				return err
			}
		case messages.TopicSubscribed:
			if !subscribed {
				out.Printf("subscribed: %s", names[body.Topic])
			}
			subscribed = true
		case messages.EngineMessage:
			topic, _ := body.Dst.Topic()
			out.Printf("alert: %s: %s", names[topic], body.Body)
			alerted = true
		case error: // a gap or a fork, in its place among the messages
			out.Print(body)
		}
	}
	return nil
}
