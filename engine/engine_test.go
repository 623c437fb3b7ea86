package engine_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

func Example() {
	doubler, asker := engine.New(identity.NewKey(), 16), engine.New(identity.NewKey(), 16)
	defer doubler.Close()
	doubler.Start(func(mail engine.Mail) { mail.Reply(2 * mail.Body.(int)) })
	fmt.Println(asker.Ask(context.Background(), doubler, 21))
	// Output: 42 <nil>
}

func TestAFullMailboxRefusesOrWaitsAndKeepsOrder(t *testing.T) {
	e := engine.New(identity.NewKey(), 2)
	for i := range 2 {
		if err := e.TryPost(engine.Mail{Body: i}); err != nil {
			t.Fatal(err)
		}
	}
	if err := e.TryPost(engine.Mail{}); !errors.Is(err, messages.ErrBusy) {
		t.Fatalf("TryPost: %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := e.Post(ended, engine.Mail{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("Post: %v", err)
	}
	go func() { _ = e.Post(t.Context(), engine.Mail{Body: 2}) }()
	for i := range 3 {
		if mail, err := e.Receive(t.Context()); err != nil || mail.Body != i {
			t.Fatalf("mail %d is %v, %v", i, mail.Body, err)
		}
	}
}

func TestEveryPostedRequestIsAnsweredOnceAcrossClose(t *testing.T) {
	for range 200 {
		e := engine.New(identity.NewKey(), 4)
		e.Start(func(mail engine.Mail) { mail.Reply("done") })
		var posted, answered atomic.Int32
		var posters sync.WaitGroup
		for range 4 {
			posters.Go(func() {
				for range 20 {
					if e.Post(t.Context(), engine.Mail{OnReply: func(any) { answered.Add(1) }}) == nil {
						posted.Add(1)
					}
				}
			})
		}
		posters.Go(e.Close)
		posters.Wait()
		if posted.Load() != answered.Load() {
			t.Fatalf("%d posted, %d answered", posted.Load(), answered.Load())
		}
		if _, err := e.Ask(t.Context(), e, 1); !errors.Is(err, engine.ErrClosed) {
			t.Fatalf("after Close: %v", err)
		}
	}
}
