package hearsay_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/hearsay/hearsay"
)

// must keeps the examples short.
func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	alice := must(hearsay.Open(ctx))
	defer alice.Close()
	bob := must(hearsay.Open(ctx, hearsay.Peers(alice.Addrs()...)))
	defer bob.Close()

	sub := must(bob.Subscribe(ctx, "logs.*"))
	must(alice.Publish(ctx, "logs.error", []byte("disk full")))

	event := must(sub.Next(ctx))
	fmt.Printf("%s #%d: %s\n", event.Topic, event.Seq, event.Data)
	// Output: logs.error #1: disk full
}

func ExampleNode_NewPublisher() {
	ctx := context.Background()
	node := must(hearsay.Open(ctx))
	defer node.Close()

	publisher := must(node.NewPublisher("readings"))
	for i := range 10_000 {
		if err := publisher.Publish(ctx, fmt.Append(nil, i)); err != nil {
			log.Panic(err) // says how many were published
		}
	}
	err := publisher.Flush(ctx)
	fmt.Println(publisher.Published(), err)
	// Output: 10000 <nil>
}

func ExampleNode_Request() {
	ctx := context.Background()
	node := must(hearsay.Open(ctx))
	defer node.Close()

	sub := must(node.Subscribe(ctx, "greet"))
	go func() {
		for event, err := range sub.Events(ctx) {
			if err == nil {
				_ = event.Reply(ctx, fmt.Appendf(nil, "hello, %s", event.Data))
			}
		}
	}()
	fmt.Printf("%s\n", must(node.Request(ctx, "greet", []byte("world"))).Data)
	// Output: hello, world
}

func ExampleMaxEvents() {
	ctx := context.Background()
	node := must(hearsay.Open(ctx))
	defer node.Close()

	sub := must(node.Subscribe(ctx, "price", hearsay.MaxEvents(1, hearsay.DropOldest)))
	for _, price := range []string{"10", "11", "12"} {
		must(node.Publish(ctx, "price", []byte(price)))
	}
	for event, err := range sub.Events(ctx) {
		if gap, ok := errors.AsType[*hearsay.GapError](err); ok {
			fmt.Println("missed", gap.Count)
			continue
		}
		fmt.Printf("now %s\n", event.Data)
		break
	}
	// Output:
	// missed 2
	// now 12
}

func ExampleQueue() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	node := must(hearsay.Open(ctx))
	defer node.Close()
	must(node.Publish(ctx, "orders", []byte("12 euros")))
	bill := func(order []byte) error {
		fmt.Printf("billed %s\n", order)
		stop() // one is enough for an example
		return nil
	}

	jobs := must(node.Subscribe(ctx, "orders", hearsay.Queue("billing"),
		hearsay.AckWait(time.Minute), hearsay.DeadLetter("failed.orders", 5)))
	defer jobs.Close()
	for job, err := range jobs.Events(ctx) {
		if err != nil {
			log.Print(err)
		} else if err := bill(job.Data); err != nil {
			_ = job.Refuse(time.Duration(job.Attempt())*time.Second, err.Error())
		} else {
			_ = job.Ack() // if this fails, the job comes again
		}
	}
	// Output: billed 12 euros
}

func ExampleDurable() {
	ctx := context.Background()
	node := must(hearsay.Open(ctx))
	defer node.Close()

	sub := must(node.Subscribe(ctx, "jobs", hearsay.Durable("worker")))
	must(node.Publish(ctx, "jobs", []byte("wash")))
	must(node.Publish(ctx, "jobs", []byte("dry")))
	if err := must(sub.Next(ctx)).Ack(); err != nil {
		log.Panic(err)
	}
	must(sub.Next(ctx)) // read, and never acknowledged
	sub.Close()

	sub = must(node.Subscribe(ctx, "jobs", hearsay.Durable("worker")))
	fmt.Printf("%s\n", must(sub.Next(ctx)).Data)
	// Output: dry
}
