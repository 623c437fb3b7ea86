// Package demo tells a short story on real nodes. Every result that it prints is
// read from the nodes or a clock during the run, and the checker has the last word.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/testnet"
)

// patience is far more than the story needs, even on a busy machine.
const patience = time.Minute

// A show is one run. Its first error ends the story: later steps do nothing.
type show struct {
	ctx     context.Context
	out     io.Writer
	network *testnet.Network
	readers sync.WaitGroup
	err     error
}

// Run plays the story to out. It fails if the checker objects.
func Run(ctx context.Context, out io.Writer) error {
	return play(ctx, out, func(s *show) {
		s.say("Five nodes in a line, over libp2p on loopback. The last is not yet running.\n\n    a --- b --- c --- d     e")
		s.stop("e")
		s.threeSpeeds()
		s.partitionAndHeal()
		s.lateJoiner()
	})
}

func play(ctx context.Context, out io.Writer, story func(*show)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	network, err := testnet.Open(ctx, testnet.Line("a", "b", "c", "d", "e"))
	if err != nil {
		return err
	}
	s := &show{ctx: ctx, out: out, network: network}
	story(s)
	s.settle()
	verdict := network.Verdict()
	if len(verdict.Broken) > 0 {
		s.err = fmt.Errorf("the checker objects:\n%w", verdict.Broken)
	}
	s.say("\nChecker: %d published, %d delivered, %d reported as gaps, %d promises broken.", verdict.Acknowledged, verdict.Delivered, verdict.Gapped, verdict.Violations)
	s.say("To break a network yourself, run: hearsay testnet")
	err = network.Close()
	s.readers.Wait()
	return errors.Join(s.err, err)
}

func (s *show) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *show) say(format string, args ...any) {
	s.do(func() error {
		_, err := fmt.Fprintf(s.out, format+"\n", args...)
		return err
	})
}

func (s *show) on(name string, step func(*testnet.Node) error) {
	s.do(func() error {
		node, err := s.network.Node(name)
		if err != nil {
			return err
		}
		return step(node)
	})
}

func (s *show) stop(name string) { s.on(name, (*testnet.Node).Stop) }

// publish publishes the numbers from 1 to count, and returns how many were acknowledged.
func (s *show) publish(name, topic string, count int) (published int) {
	s.on(name, func(node *testnet.Node) error {
		for ; published < count; published++ {
			if _, err := node.Publish(s.ctx, topic, fmt.Append(nil, published+1)); err != nil {
				return err
			}
		}
		return nil
	})
	return published
}

func (s *show) await(what string, done func() bool) {
	s.do(func() error {
		for !done() {
			if !task.Sleep(s.ctx, time.Millisecond) {
				return fmt.Errorf("waiting until %s: %w", what, s.ctx.Err())
			}
		}
		return nil
	})
}

// settle waits until the checker finds nothing missing.
func (s *show) settle() {
	s.do(func() error {
		err := s.network.Settle(s.ctx)
		if err == nil {
			return nil
		} else if errors.Is(s.ctx.Err(), context.Canceled) { // interrupted, so nothing is known to be wrong
			return s.ctx.Err()
		}
		return fmt.Errorf("the checker objects:\n%w", err)
	})
}

// A reader counts what its subscription hands over.
type reader struct {
	*testnet.Subscription
	got, gapped atomic.Uint64
	payloads    chan string // the first few
}

func (s *show) subscribe(name, pattern string, options ...hearsay.SubscribeOption) *reader {
	r := &reader{payloads: make(chan string, 8)}
	s.on(name, func(node *testnet.Node) (err error) {
		r.Subscription, err = node.Subscribe(s.ctx, pattern, options...)
		return err
	})
	return r
}

// follow reads in the background until the subscription ends.
func (s *show) follow(r *reader) *reader {
	if s.err != nil {
		return r
	}
	s.readers.Go(func() {
		for {
			event, err := r.Next(s.ctx)
			if gap, ok := errors.AsType[*hearsay.GapError](err); ok {
				r.gapped.Add(gap.Count)
				continue
			} else if err != nil {
				return // the checker will say what it lacks
			}
			select {
			case r.payloads <- string(event.Data):
			default:
			}
			r.got.Add(1)
		}
	})
	return r
}
