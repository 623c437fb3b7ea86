package testnet_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hearsay/hearsay/testnet"
)

// An event published during a cut arrives after the heal, through a node that does not subscribe.
func Example() {
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	net, err := testnet.Open(ctx, testnet.Line("a", "b", "c"))
	must(err)
	defer func() { must(net.Close()) }()
	a, c := net.Nodes()[0], net.Nodes()[2]

	sub, err := c.Subscribe(ctx, "chat")
	must(err)
	must(net.Cut("b", "c"))
	_, err = a.Publish(ctx, "chat", []byte("hello"))
	must(err)
	fmt.Println(net.Verdict().Missing)

	must(net.Heal())
	event, err := sub.Next(ctx)
	must(err)
	verdict := net.Verdict()
	fmt.Printf("%s: %d missing, %d promises broken\n", event.Data, len(verdict.Missing), len(verdict.Broken))
	// Output:
	// missing: reader 1 of c on "chat" lacks 1: a#1
	// hello: 0 missing, 0 promises broken
}
