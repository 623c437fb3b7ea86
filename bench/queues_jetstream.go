package main

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// pullBatch is how many jobs a JetStream worker asks for ahead.
const pullBatch = 1024

// jetStreamQueue is one durable pull consumer. Each worker has its own connection, and the publisher the last.
type jetStreamQueue struct {
	workload
	network *natsNetwork
	workers [queueWorkers]jetstream.Consumer
	// watched is for asking the consumer's state.
	watched jetstream.Consumer
}

func (w workload) onJetStream(ctx context.Context, _ *rig, got figures) (err error) {
	n, err := startNATS(ctx, natsSetup{servers: 1, durable: true}, 1)
	defer func() { err = errors.Join(err, n.Close()) }()
	for i := 0; err == nil && i <= queueWorkers; i++ {
		err = n.join(ctx, false, nil)
	}
	if err != nil {
		return err
	}
	config := jetstream.ConsumerConfig{Durable: queueName, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: -1}
	if w.limitAttempts {
		config.MaxDeliver = maxAttempts
	}
	q := &jetStreamQueue{workload: w, network: n}
	if q.watched, err = n.streams[queueWorkers].CreateConsumer(ctx, stream, config); err != nil {
		return err
	}
	for i := range q.workers {
		if q.workers[i], err = n.streams[i].Consumer(ctx, stream, queueName); err != nil {
			return err
		}
	}
	return w.measure(ctx, q, got)
}

func (q *jetStreamQueue) publish(ctx context.Context) error {
	for i := range q.jobs {
		if err := q.network.Publish(ctx, queueWorkers, 0, jobPayload(i)); err != nil {
			return err
		}
	}
	return q.network.Flush(ctx, queueWorkers)
}

func (q *jetStreamQueue) work(ctx context.Context, worker int, done func([]byte)) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	consuming, err := q.workers[worker].Consume(func(job jetstream.Msg) {
		if err := job.Ack(); err != nil {
			fail(err)
			return
		}
		done(job.Data())
	}, jetstream.PullMaxMessages(pullBatch))
	if err != nil {
		return err
	}
	defer consuming.Stop()
	<-ctx.Done()
	return context.Cause(ctx)
}

func (q *jetStreamQueue) waiting(ctx context.Context) (int, error) { return q.unfinished(ctx) }

func (q *jetStreamQueue) unfinished(ctx context.Context) (int, error) {
	info, err := q.watched.Info(ctx)
	if err != nil {
		return 0, err
	}
	return int(info.NumPending) + info.NumAckPending, nil
}
