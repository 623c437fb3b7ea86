package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	// The probes start once the backlog has had time to fill every queue, and come a second apart.
	probesAfter = 5 * time.Second
	probes      = 15
	// requestTimeout is long, so that a slow answer is measured and not just counted.
	requestTimeout = 30 * time.Second
)

// besideBacklog times small events and requests while a backlog fills the link. The events and the replies go its way.
func (r *rig) besideBacklog(ctx context.Context, got figures) error {
	const bitsPerSecond = 256 * kbit
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	backlog := randomEvents(10_000, backlogEvent)
	l, err := r.lineAfter(ctx, backlog, shaped(bitsPerSecond, 100*time.Millisecond))
	if err != nil {
		return err
	}
	a, b := l.first(), l.last()
	questions, err := a.Subscribe(ctx, api.SubscribeOptions{Topics: []string{"ask"}, Replies: true})
	if err != nil {
		return err
	}
	readers.Go(func() { echo(ctx, questions) })
	small, _, err := b.follow(ctx, a, "small")
	if err != nil {
		return err
	}
	ask := func() error {
		_, err := b.Request(ctx, "ask", []byte("ping"), api.PublishOptions{Timeout: requestTimeout})
		return err
	}
	if err := ask(); err != nil {
		return fmt.Errorf("a request on the idle link: %w", err)
	}

	start := time.Now()
	bulk, err := b.subscribe(ctx, backlogTopic, "start")
	if err != nil {
		return err
	}
	var read events
	var bulkErr, eventErr, requestErr error
	readers.Go(func() { read, bulkErr = backlog.expect(bulk) })
	task.Sleep(ctx, probesAfter)
	var probing sync.WaitGroup
	var eventTimes, requestTimes []float64
	probing.Go(func() {
		// The events are alike, and the probes take them in the order in which they wait.
		var reading sync.Mutex
		eventTimes, eventErr = probe(ctx, func() error {
			if _, err := a.Publish(ctx, "small", []byte("tick"), api.PublishOptions{}); err != nil {
				return err
			}
			reading.Lock()
			defer reading.Unlock()
			_, err := nextEvent(small)
			return err
		})
	})
	probing.Go(func() { requestTimes, requestErr = probe(ctx, ask) })
	probing.Wait()
	cancel()
	readers.Wait()

	got["event median"], got["event worst"] = eventTimes[probes/2], eventTimes[probes-1]
	got["request median"], got["request worst"] = requestTimes[probes/2], requestTimes[probes-1]
	got["share"] = 100 * read.bytes() * 8 / bitsPerSecond / time.Since(start).Seconds()
	if errors.Is(bulkErr, ctx.Err()) { // the backlog outlasts the probes
		bulkErr = nil
	}
	return errors.Join(eventErr, requestErr, bulkErr)
}

// probe starts try once a second, and returns the seconds that each took, in rising order.
func probe(ctx context.Context, try func() error) ([]float64, error) {
	seconds, errs := make([]float64, probes), make([]error, probes)
	var trying sync.WaitGroup
	for i := range probes {
		trying.Go(func() {
			task.Sleep(ctx, time.Duration(i)*time.Second)
			start := time.Now()
			errs[i] = try()
			seconds[i] = time.Since(start).Seconds()
		})
	}
	trying.Wait()
	slices.Sort(seconds)
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) > 0 {
		return seconds, fmt.Errorf("%d of %d probes met %w", len(errs), probes, errs[0])
	}
	return seconds, nil
}

// echo answers each question with itself, until the subscription ends.
func echo(ctx context.Context, questions *api.Subscription) {
	for n := uint64(1); ; n++ {
		question, err := nextEvent(questions)
		if err != nil {
			return
		}
		_ = questions.Reply(ctx, n, question, nil) // the asker reports a reply that does not come
	}
}
