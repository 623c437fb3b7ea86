package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	// A run ends early when nothing has been delivered for this long. The rest count as lost.
	patience      = 30 * time.Second
	lossyPatience = 3 * time.Second
	poll          = time.Millisecond
)

// Result is what a run measured. A node's own events are not deliveries.
type Result struct {
	Workload
	DeliveriesPerS float64 `json:"deliveries_per_s"`
	// EventsPerS is the rate achieved, from the first publish to the last delivery. Latency alone
	// does not show a system that falls short of Rate by making its publishers wait.
	EventsPerS float64 `json:"events_per_s"`
	// WirePerPayload is the bytes sent over the bytes of payload delivered.
	WirePerPayload float64 `json:"wire_per_payload"`
	// P50 and P99 are from just before a publish to its delivery. Flat out, they mostly measure queues.
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
	Lost      int64   `json:"lost"`
	Delivered int64   `json:"delivered"`
	Seconds   float64 `json:"seconds"`
}

type run struct {
	Workload
	contender Contender
	system    System
	epoch     time.Time
	tallies   []tally
}

// Run measures one contender on one workload. It fails if events come out of order where they must not.
func Run(ctx context.Context, contender Contender, w Workload) (result Result, err error) {
	if err := w.Check(); err != nil {
		return result, err
	}
	w.Memory = w.budget()
	r := &run{Workload: w, contender: contender, epoch: time.Now(), tallies: make([]tally, w.Nodes)}
	for node := range r.tallies {
		t := &r.tallies[node]
		t.due = int64(w.Events - r.share(node))
		t.warmed, t.last = make([]bool, w.Publishers*w.Topics), make([]uint32, w.Publishers*w.Topics)
	}
	r.system, err = contender.Start(ctx, w, r.deliver)
	if err != nil {
		return result, err
	}
	start, sent, err := r.measure(ctx)
	err = errors.Join(err, r.system.Close())
	if err != nil {
		return result, err
	}
	return r.sum(start, sent)
}

// share is how many events a node publishes.
func (r *run) share(node int) int {
	if node >= r.Publishers {
		return 0
	}
	return (r.Events + r.Publishers - 1 - node) / r.Publishers
}

func (r *run) measure(ctx context.Context) (start time.Duration, sent uint64, err error) {
	if err := r.warmUp(ctx); err != nil {
		return 0, 0, err
	}
	runtime.GC()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var publishers sync.WaitGroup
	start, before := time.Since(r.epoch), r.system.Sent()
	for node := range r.Publishers {
		publishers.Go(func() {
			if err := r.publish(ctx, node); err != nil {
				cancel(err)
			}
		})
	}
	publishers.Wait()
	limit := patience
	if r.contender.Lossy {
		limit = lossyPatience
	}
	r.await(ctx, limit, func() bool { return r.behind(1) <= 0 })
	return start, r.system.Sent() - before, context.Cause(ctx)
}

// warmUp publishes until every stream has reached every node, so that the clock starts on a network that has formed.
func (r *run) warmUp(ctx context.Context) error {
	warmingUp := func() bool {
		for node := range r.tallies {
			if others := r.Publishers - min(max(r.Publishers-node, 0), 1); r.tallies[node].warm.Load() < int64(others*r.Topics) {
				return true
			}
		}
		return false
	}
	payload := make([]byte, headerSize)
	for round := 0; warmingUp(); round++ {
		if round == 60 {
			return errors.New("the network did not form within a minute")
		}
		for node := range r.Publishers {
			for topic := range r.Topics {
				header{stream: uint32(node*r.Topics + topic)}.put(payload)
				if err := r.system.Publish(ctx, node, topic, payload); err != nil {
					return err
				}
			}
			if err := r.system.Flush(ctx, node); err != nil {
				return err
			}
		}
		if !task.Sleep(ctx, time.Second) {
			return ctx.Err()
		}
	}
	return nil
}

func (r *run) publish(ctx context.Context, node int) error {
	payload, noise := make([]byte, r.Size), NewNoise(r.Size)
	share, start := r.share(node), time.Now()
	samples, window := newSampler(r.Events, node), r.window()
	lookEvery := max(window/r.Publishers/16, 1)
	for i := range share {
		if r.Rate > 0 {
			at := start.Add(time.Duration(float64(i*r.Publishers+node) / r.Rate * float64(time.Second)))
			if !task.Sleep(ctx, time.Until(at)) { // which sets no timer for an event that is due
				return ctx.Err()
			}
		}
		if i%lookEvery == 0 && !r.contender.Lossy {
			ahead := func() bool { return r.behind(float64(i)/float64(share)) <= int64(window) }
			if !ahead() && !r.await(ctx, patience, ahead) {
				return errors.Join(errors.New("deliveries have stopped"), ctx.Err())
			}
		}
		h := header{stream: uint32(node*r.Topics + i%r.Topics), number: uint32(i/r.Topics + 1)}
		if samples.take() {
			h.sent = time.Since(r.epoch)
		}
		copy(payload, noise.Next())
		h.put(payload)
		if err := r.system.Publish(ctx, node, i%r.Topics, payload); err != nil {
			return err
		}
	}
	return r.system.Flush(ctx, node)
}

// behind returns how many deliveries the slowest node lacks of that part of its due.
func (r *run) behind(part float64) (most int64) {
	for node := range r.tallies {
		t := &r.tallies[node]
		most = max(most, int64(part*float64(t.due))-t.delivered.Load())
	}
	return most
}

// await waits for done, for as long as deliveries keep coming.
func (r *run) await(ctx context.Context, limit time.Duration, done func() bool) bool {
	var seen int64
	for movedAt := time.Now(); !done(); {
		var total int64
		for node := range r.tallies {
			total += r.tallies[node].delivered.Load()
		}
		if total != seen {
			seen, movedAt = total, time.Now()
		}
		if time.Since(movedAt) > limit || !task.Sleep(ctx, poll) {
			return false
		}
	}
	return true
}

func (r *run) sum(start time.Duration, sent uint64) (Result, error) {
	result := Result{Workload: r.Workload}
	var latencies []time.Duration
	var end time.Duration
	for node := range r.tallies {
		t := &r.tallies[node]
		if t.disordered > 0 && !r.contender.Unordered {
			return result, fmt.Errorf("node %d got %d events out of order, twice or altered", node, t.disordered)
		}
		result.Delivered += t.delivered.Load()
		result.Lost += t.due - t.delivered.Load()
		latencies, end = append(latencies, t.latencies...), max(end, time.Duration(t.lastAt.Load()))
	}
	if len(latencies) == 0 {
		return result, errors.New("nothing was delivered")
	}
	slices.Sort(latencies)
	result.Seconds = (end - start).Seconds()
	result.DeliveriesPerS = float64(result.Delivered) / result.Seconds
	result.EventsPerS = result.DeliveriesPerS / float64(r.Nodes-1)
	result.WirePerPayload = float64(sent) / float64(result.Delivered) / float64(r.Size)
	result.P50, result.P99 = latencies[len(latencies)/2].Seconds()*1000, latencies[len(latencies)*99/100].Seconds()*1000
	return result, nil
}
